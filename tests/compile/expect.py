#!/usr/bin/env python3
"""usage: expect.py FILE COMPILER [ARG...]

Compiles FILE once. A line that ends in `// expect: PATTERN` must cause exactly one error or warning, whose text or
notes match the regular expression. No other line may cause any. `// expect from clang:` and `// expect before g++ 13:`
apply to those compilers only. `// expect first:` lets more errors follow the first.
"""

import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

EXPECTATION = re.compile(r"// expect( first| from clang| before g\+\+ 13)?: (.*)")
DIAGNOSTIC = re.compile(r"\S+: (fatal error|error|warning): ")
# g++ says where a template was used before the diagnostic. Everything else comes after it.
PREFACE = re.compile(r"\S+: +(In |At |required )")


def compilers_named(compiler: list[str]) -> set[str | None]:
    """Returns the forms of `expect` that apply to the compiler."""
    macros = subprocess.check_output([*compiler, "-dM", "-E", "-x", "c++", os.devnull], text=True)
    if "__clang__" in macros:
        return {None, " first", " from clang"}
    return {None, " first", " before g++ 13"} if re.search(r"__GNUC__ 1[12]\b", macros) else {None, " first"}


def split_diagnostics(output: str) -> list[str]:
    found = [""]
    for line in output.splitlines(keepends=True):
        if (DIAGNOSTIC.match(line) or PREFACE.match(line)) and DIAGNOSTIC.search(found[-1]):
            found.append("")
        found[-1] += line
    return [text for text in found if DIAGNOSTIC.search(text)]


def main(source: str, compiler: list[str]) -> int:
    names = compilers_named(compiler)
    expected = {
        number: match
        for number, line in enumerate(Path(source).read_text().splitlines(), start=1)
        if (match := EXPECTATION.search(line)) and match[1] in names
    }
    no_limit = ["-ferror-limit=0"] if " from clang" in names else []
    command = [*compiler, *no_limit, "-fsyntax-only", source]
    run = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}, check=False)

    caused = defaultdict(list)
    for text in split_diagnostics(run.stderr):
        place = re.search(rf"^{re.escape(source)}:(\d+):\d+:", text, re.MULTILINE)
        # The compiler quotes the line, whose own comment must not satisfy the pattern.
        caused[int(place[1]) if place else 0].append(EXPECTATION.sub("", text))

    failed = run.returncode != 0 and not caused
    if failed:
        print(run.stderr)
    for number in sorted(expected.keys() | caused.keys()):
        want = expected.get(number)
        texts = caused[number][:1] if want and want[1] == " first" else caused[number]
        if not want or len(texts) != 1 or not re.search(want[2], texts[0]):
            print(f"{source}:{number}: expected {want[2] if want else 'nothing'}, but got:", *texts, sep="\n")
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
