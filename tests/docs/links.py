#!/usr/bin/env python3
"""usage: links.py FOLDER

Checks that each relative link in the folder's Markdown pages leads to a file, and to a heading or an anchor in it.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

FOLDERS = ("benchmarks", "docs", "examples", "tests", "tools")
FENCED_BLOCK = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
# Inline code matches first, so that a lambda in it is not taken for a link.
CODE_OR_LINK = re.compile(r"`[^`]*`|\]\((?![a-z]+:)([^)\s]+)\)")


def prose_of(page: Path) -> str:
    return FENCED_BLOCK.sub("", page.read_text(encoding="utf-8"))


@cache
def anchors_in(page: Path) -> set[str]:
    """Names the headings as GitHub does, which numbers those that repeat."""
    prose = prose_of(page)
    headings = Counter(
        re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in re.findall(r"(?m)^#+ (.+)$", prose)
    )
    repeats = {f"{name}-{number}" for name, count in headings.items() for number in range(1, count)}
    return {*headings, *repeats, *re.findall(r'<a (?:id|name)="([^"]+)"', prose)}


def broken_links(page: Path) -> Iterator[str]:
    for link in (match[1] for match in CODE_OR_LINK.finditer(prose_of(page)) if match[1]):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists():
            yield f"{page}: {link}: there is no such file"
        elif anchor and target.suffix == ".md" and anchor not in anchors_in(target):
            yield f"{page}: {link}: there is no such heading"


def main() -> None:
    top = Path(sys.argv[1])
    pages = [top / "README.md", *(page for folder in FOLDERS for page in sorted((top / folder).rglob("*.md")))]
    if problems := [problem for page in pages for problem in broken_links(page)]:
        sys.exit("\n".join(problems))
    print(f"The links of {len(pages)} pages resolve.")


if __name__ == "__main__":
    main()
