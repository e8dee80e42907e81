"""Makes signatures fit to show: without attributes and internal types, and laid out by clang-format."""

import re
import subprocess

SIMPLIFICATIONS = [
    (r'\s*\[\[(?:"(?:[^"\\]|\\.)*"|[^"\]])*\]\]', ""),
    (r"\s*\bROUSE_[A-Z_]+\b", ""),  # macros that stand for attributes
    (r"\binline ", ""),
    (r" = default$", ""),
    # The guard for g++ 12 returns a class that derives from the one that users know.
    (r"detail::HandleFor<W>", "JoinHandle<WorkOutput<W>>"),
    (r"detail::MiscompiledIf<(.*), detail::is_miscompiled_\w+<\w+>>", r"\1"),
    # These parameters serve dumps, overload resolution and lifetimes. Users pass none of them.
    (r"(, )?(std::source_location place|detail::MadeAt made) = std::source_location::current\(\)", ""),
    (r", const detail::SpawnSite<W>& site = \{\}", ""),
    (r", detail::NoArgument\.\.\. \w+|, (None|More)\.\.\.", ""),
    (r", detail::FullExpression&& expression = \{\}", ""),
    (r"detail::InPlaceAt made", "std::in_place_t"),
    # The comment says what an internal future gives, and the members of an internal base are listed.
    (r"^((?:template <.*?> )?)detail::\w+(?:<[^()]*>)? (\w+\()", r"\1auto \2"),
    (r"^(\w+<TlsRef>|Tls(Write|WriteAll|Finish)|Closed<BroadcastRing>|WeakEnd<.*>) (?=\w+\()", "auto "),
    (r" : public detail::.*", ""),
]

# Such an overload does what the one before it does, and only lets the compiler warn of a temporary.
GUARD_OVERLOAD = "template <detail::TemporaryBytes "

SEPARATOR = "\n// next\n"


def simplified(signature: str) -> str:
    for pattern, replacement in SIMPLIFICATIONS:
        signature = re.sub(pattern, replacement, signature).strip()
    return signature


def declared(signatures: list[str]) -> list[str]:
    return [simplified(each) + ";" for each in signatures if not each.startswith(GUARD_OVERLOAD)]


def formatted(blocks: list[str]) -> list[str]:
    """Lays out all the blocks of code in one run of clang-format."""
    style = "{BasedOnStyle: Google, ColumnLimit: 110, DerivePointerAlignment: false}"
    command = ["clang-format-19", f"--style={style}"]
    text = subprocess.run(command, input=SEPARATOR.join(blocks), stdout=subprocess.PIPE, text=True, check=True).stdout
    return [block.strip() for block in text.split(SEPARATOR)]
