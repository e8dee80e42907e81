"""Generates the reference from the headers' comments. `tools/dev docs` runs it."""

import argparse
import sys
from pathlib import Path

from declarations import read_headers
from pages import Reference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("include", type=Path, help="the folder that holds rouse/")
    parser.add_argument("output", type=Path, help="the folder of the pages")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is stale")
    arguments = parser.parse_args()

    reference = Reference(read_headers(arguments.include))
    if faults := reference.statements.faults():
        sys.exit("\n".join([*faults, "Complete these comments, as docs/development.md describes."]))

    wanted = {arguments.output / name: text for name, text in reference.pages().items()}
    present = {path: path.read_text() for path in arguments.output.glob("*.md")}
    stale = sorted(path for path in wanted | present if wanted.get(path) != present.get(path))
    if stale and arguments.check:
        lines = [f"{path} does not match the headers" for path in stale]
        sys.exit("\n".join([*lines, "Run `tools/dev docs`, and commit the pages."]))

    arguments.output.mkdir(exist_ok=True)
    for path in stale:
        if path in wanted:
            path.write_text(wanted[path])
        else:
            path.unlink()
    print(f"The reference in {arguments.output} is current.")


if __name__ == "__main__":
    main()
