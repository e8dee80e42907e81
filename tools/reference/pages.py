"""Writes the declarations as pages of Markdown."""

import re
import textwrap
from collections import Counter
from fnmatch import fnmatch
from itertools import groupby

from declarations import Declaration
from signatures import declared, formatted, simplified
from statements import (
    CANCEL_SAFETY,
    DRAINING_ANSWERS,
    ERRORS,
    LABELS,
    NEEDS_DRAINING,
    Statements,
    draining_answer,
    is_only_a_future,
    statement,
    walk,
)

# Each page's name, its title, and its headers in their order. A header goes to the page that names it, or
# else to the first that has a pattern for it.
AREAS = [
    ("core", "Futures, tasks and errors", "coro/* core/future core/poll core/result core/errors core/* version rouse"),
    ("runtime", "Runtimes and spawning", "runtime/runtime runtime/*runtime runtime/spawn* runtime/join* runtime/*"),
    ("time", "Time", "time/sleep time/timeout time/*"),
    ("flow", "Combinators and scopes", "flow/join* flow/select flow/scope flow/task_set flow/*"),
    ("sync", "Channels and locks", "sync/channel sync/sender sync/rec* sync/oneshot sync/broadcast sync/watch sync/*"),
    ("streams", "Streams of items", "streams/stream streams/*"),
    ("fibers", "Fibers", "fiber/*"),
    ("sockets", "Sockets", "io/tcp io/udp io/unix io/address io/*socket* io/byte_stream io/async_fd io/owned_fd"),
    ("files", "Files", "io/file io/fs"),
    ("processes", "Child processes, signals and standard streams", "io/process io/command io/signals io/standard*"),
    ("bytes", "Streams of bytes, and frames", "io/stream io/bytes io/* framing/codec framing/framed* framing/*"),
    ("tls", "TLS", "tls tls/stream tls/*"),
    ("overload", "Rate limits, retries and pools", "overload/*"),
    ("observing", "Metrics, dumps and traces", "runtime/metrics observe/* runtime/stall runtime/trace"),
    ("simulation", "The simulator", "sim/simulate sim/explore sim/*"),
    ("adapters", "Asio, Beast and libcurl", "asio asio/token asio/* curl"),
]

NOTICE = "<!-- `tools/dev docs` generates this page from the headers. Edit their comments instead. -->"

INDEX = """\
Every name is in the namespace `rouse`, and those in `rouse::detail` may change with any release. `<rouse/rouse.hpp>`
includes all the headers but those of TLS, Asio and libcurl. Signatures leave out attributes, and the last parameter by
which some calls learn their caller's `std::source_location`.

- **Errors** lists the codes that a call's `Result` may hold, and the exceptions that the call or its future throws.
  "The system's" are `errno` values, which compare equal to `std::errc`. Three causes are not repeated: a call that
  allocates may throw `std::bad_alloc`, the first timer throws `std::system_error` if its thread cannot be started, and
  using a handle, a socket or a channel's end that is empty or was moved from throws `UsageError`.
- **Cancel safety** says what has happened if a future is [cancelled](../cancellation.md) before it ends.
- **Needs draining** marks the futures that a cancellation may wait for. [One table](draining.md) lists them.

What a class or a header states holds for each of its calls, unless the call says otherwise."""

DRAINING = """\
To [cancel](../cancellation.md) a future is to drain it and then destroy it. A future that is not in this table needs no
drain, unless it is a `Task` that awaits one that is.

- **Yes**: the drain has to wait. If the future is destroyed without a drain, its destructor blocks and drains it.
- **Only if**: the future passes the drain on to the futures that it holds, and needs none for itself.
- **No, but**: the future can be destroyed at any time, but a drain does more than the destructor."""


def escaped(text: str) -> str:
    """A comment's only markup is the backtick."""
    special = r"[<*\[\\|&~]|\b_|_\b"
    parts = re.split(r"(`[^`]*`)", text)
    return "".join(part if index % 2 else re.sub(special, r"\\\g<0>", part) for index, part in enumerate(parts))


def wrapped(text: str, bullet: str = "") -> str:
    """Breaks no line inside code, or before a word that would start a list, a quotation or a heading."""
    glued = re.sub(r"`[^`]*`| (?=[-+>#=]|\d+[.)])", lambda found: found[0].replace(" ", "\0"), text)
    indent = " " * len(bullet)
    lines = textwrap.wrap(
        glued, 120, initial_indent=bullet, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(lines).replace("\0", " ")


def table(*rows: tuple[str, str]) -> str:
    """A `|` would end its cell even inside code."""
    lines = ["| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|---|---|", *lines[1:]])


def code(signatures: list[str]) -> str:
    return "```cpp\n" + "\n".join(dict.fromkeys(signatures)) + "\n```"


class Reference:
    def __init__(self, headers: list[Declaration]) -> None:
        self.statements = Statements(headers)
        self.areas: dict[str, list[Declaration]] = {}
        named = {f"<rouse/{name}.hpp>": page for page, _, patterns in AREAS for name in patterns.split()}
        left = headers
        for page, _, patterns in AREAS:
            for pattern in patterns.split():
                matching = [each for each in left if fnmatch(each.name, f"<rouse/{pattern}.hpp>")]
                matching = [each for each in matching if named.get(each.name, page) == page]
                left = [header for header in left if header not in matching]
                self.areas.setdefault(page, []).extend(matching)
        if left:
            raise SystemExit(f"{left[0].name} belongs to no page: add it to AREAS in tools/reference/pages.py")

        self.targets: dict[str, dict[str, str]] = {}  # each heading's anchor, on each page that has it
        self.expanded: dict[str, str] = {}  # for an internal class, the alias under which its members are listed
        self.anchors: Counter[tuple[str, str]] = Counter()
        self.page = ""

    def heading(self, level: int, name: str) -> str:
        """Notes the anchor that git hosts give to the heading. They number the anchors that repeat."""
        anchor = re.sub(r"[^\w -]", "", name.lower()).replace(" ", "-")
        earlier = self.anchors[self.page, anchor]
        self.anchors[self.page, anchor] += 1
        self.targets.setdefault(name, {}).setdefault(self.page, f"{anchor}-{earlier}" if earlier else anchor)
        return f"{'#' * level} `{name}`"

    def link(self, name: str) -> str:
        anchors = self.targets.get(name, {"": ""})
        page = self.page if self.page in anchors else next(iter(anchors))
        return f"[`{name}`]({'' if page == self.page else page + '.md'}#{anchors[page]})"

    def prose(self, declaration: Declaration) -> list[str]:
        labels = tuple(f"{label}: " for label in LABELS)
        blocks = [wrapped(escaped(text)) for text in declaration.comment if not text.startswith(labels)]
        items = []
        for label in LABELS:
            text = escaped(statement(declaration, label))
            owner = self.statements.cover(declaration, label)
            if owner and label == ERRORS and text != "none.":
                text += f" {'See also' if text else 'see'} {self.link(owner.name)}."
            elif owner and not text:
                # A statement on draining names its exceptions, and so would mislead in the entry of one of them.
                text = escaped(statement(owner, label)) if label == CANCEL_SAFETY else f"see {self.link(owner.name)}."
            if text:
                items.append(wrapped(f"**{label}:** {text.strip()}", "- "))
        return blocks + ["\n".join(items)] * bool(items)

    def entry(self, declaration: Declaration) -> list[str]:
        """A declaration's code and comment. The members that have no entries of their own are part of it."""
        members = sorted(declaration.members, key=lambda each: not each.is_constructor)
        if is_only_a_future(declaration):
            members = []
        elif declaration.expands:
            first = self.expanded.setdefault(declaration.expands, declaration.name)
            if first != declaration.name:
                same = f"It has the same members as {self.link(first)}."
                return [code(declared(declaration.signatures)), *self.prose(declaration), same]

        values = [each for each in members if each.kind == "value" or is_only_a_future(each)]
        bare = [each for each in members if not each.comment and not each.members and each not in values]
        lines = declared(declaration.signatures)
        inner = [line for each in bare for line in declared(each.signatures)]
        if declaration.kind == "class" and inner:
            opening = " {" if re.search(r"\bstruct \w+;", lines[0]) else " { public:"
            lines = [lines[0].removesuffix(";") + opening, *inner, "};"]
        else:
            lines += inner

        blocks = [code(lines), *self.prose(declaration)]
        if values:
            blocks.append("\n".join(self.item(each) for each in values))
        return blocks + self.entries([each for each in members if each not in values + bare], 4)

    def item(self, member: Declaration) -> str:
        signature = f"class {member.short_name}" if member.kind == "class" else simplified(member.signatures[0])
        return wrapped(f"`{signature}`" + (": " + escaped(" ".join(member.comment)) if member.comment else ""), "- ")

    def entries(self, declarations: list[Declaration], level: int) -> list[str]:
        blocks = []
        for name, overloads in groupby(declarations, lambda each: each.name):
            blocks.append(self.heading(level, name))
            blocks += [block for each in overloads for block in self.entry(each)]
        return blocks

    def contents(self, header: Declaration) -> str:
        names = dict.fromkeys(each.name for each in header.members if not is_only_a_future(each))
        return ", ".join(self.link(name) for name in names)

    def area(self, title: str, headers: list[Declaration]) -> list[str]:
        body = []
        for header in headers:
            if header.comment or header.members:
                body += [self.heading(2, header.name), *self.prose(header)]
                body += self.entries(header.members, 3)
        rows = [(self.link(each.name), self.contents(each)) for each in headers if each.members]
        return [f"# {title}", "[All pages, and how to read them](README.md)", table(("Header", "Names"), *rows), *body]

    def index(self) -> list[str]:
        def names(page: str) -> str:
            found = [each for header in self.areas[page] for each in header.members if not is_only_a_future(each)]
            return ", ".join(dict.fromkeys(f"`{each.name}`" for each in found))

        rows = [(f"[{title}]({page}.md)", names(page)) for page, title, _ in AREAS if self.areas[page]]
        return ["# Reference", INDEX, table(("Page", "Names"), *rows)]

    def draining(self) -> list[str]:
        found = [each for area in self.areas.values() for each in walk(area)]
        names: dict[str, dict[str, None]] = {}
        for answer in DRAINING_ANSWERS:
            for each in found:
                if draining_answer(each) == answer:
                    names.setdefault(statement(each, NEEDS_DRAINING), {})[self.link(each.name)] = None
        rows = [(", ".join(links), escaped(text[0].upper() + text[1:])) for text, links in names.items()]
        return ["# The futures that need draining", DRAINING, table(("Future", "Needs draining"), *rows)]

    def pages(self) -> dict[str, str]:
        """Each file's name and text."""
        made = {}
        # A link may point to a later heading, so the first pass only finds the anchors.
        for _ in range(2):
            self.anchors.clear()
            for page, title, _ in AREAS:
                self.page = page
                if self.areas[page]:
                    made[page] = self.area(title, self.areas[page])
        self.page = ""
        made |= {"README": self.index(), "draining": self.draining()}
        return {f"{name}.md": finished(blocks) for name, blocks in made.items()}


def finished(blocks: list[str]) -> str:
    page = "\n\n".join([NOTICE, *blocks]) + "\n"
    parts = re.split(r"(?<=```cpp\n)(.*?)(?=\n```)", page, flags=re.DOTALL)
    if len(parts) > 1:
        parts[1::2] = formatted(parts[1::2])
    return "".join(parts)
