#!/usr/bin/env python3
"""usage: manual.py PAGE...

Follows Markdown pages from top to bottom, in one shell, and fails at the first step that fails.

- Each command of a shell block is run, and so is a command in inline code.
- A text block that comes next after a shell block is exactly what those commands must print on standard output.
- A block whose first line is a comment with a file's name is saved as that file.
- Any other C++ block is left to tests/docs. Any other block is an error, since nothing would check it.
- A command that is a step of .ci/run, word for word, is left to CI.
- The ports 7000 to 7009 are replaced with free ports, so that a page's clients reach only that page's servers.
"""

import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

CODE = re.compile(
    r"^(?P<indent> *)(?P<fence>```+|~~~+) *(?P<language>[^\n]*)\n(?P<block>.*?)^ *(?P=fence) *$"
    r"|(?P<unreadable>^[ >]*(?:```|~~~)[^\n]*|(?<=\n\n)(?: {4}|\t)[^\n]*|<pre\b|<code\b)"
    r"|(?P<ticks>`+)(?P<span>.+?)(?P=ticks)",
    re.MULTILINE | re.DOTALL,
)
FILE_NAME = re.compile(r"(?:#|//) ([\w/-]+\.[\w.]+)\n")
SHELLS = ("sh", "bash", "shell")
PORT = re.compile(r"\b700\d\b")
CI_SCRIPT = Path(__file__).resolve().parents[2] / ".ci/run"


def is_complete(text: str) -> bool:
    """Bash only warns of an unfinished here-document, and accepts a backslash at the end."""
    parsed = subprocess.run(["bash", "-n"], input=text, text=True, capture_output=True)
    return parsed.returncode == 0 and not parsed.stderr and not text.endswith("\\\n")


def commands_in(block: str) -> Iterator[str]:
    command = ""
    for line in block.splitlines(keepends=True):
        command += line
        if is_complete(command):
            if command.strip() and not command.lstrip().startswith("#"):
                yield command.strip()
            command = ""
    if command:
        sys.exit(f"manual.py: this is not a whole command: {command}")


def is_command(span: str) -> bool:
    """Tells `make install` and `tool --flag` from `co_await task`, `-Dtests` and `name`."""
    match = re.fullmatch(r"(?:\w+=\S* +)*([\w./~$][\w./+-]*) +(.+)", span)
    if match is None:
        return span.startswith(("./", ".ci/")) and shutil.which(span) is not None
    program, arguments = match.groups()
    return "/" in program or shutil.which(program) is not None or re.search(r"(^| )--?[a-zA-Z]", arguments) is not None


def announce(text: str) -> str:
    return f"printf '%s\\n' {shlex.quote(text)}"


def run(command: str, redirection: str = "") -> str:
    steps_of_ci = re.findall(r"^step (.+)$", CI_SCRIPT.read_text(), re.MULTILINE)
    if re.sub(r" +#.*", "", command) in steps_of_ci:
        return announce(f"$ {command}  (left to .ci/run)")
    # Without eval, the shell would go on after `false && true`.
    return f"{announce('$ ' + command)}; eval {shlex.quote(command)} {redirection}"


def run_and_compare(block: str, expected: str) -> Iterator[str]:
    yield "printed_by_block=$(mktemp)"
    yield from (run(command, '>>"$printed_by_block"') for command in commands_in(block))
    yield f'printf %s {shlex.quote(expected)} | diff --unified --label stated --label printed - "$printed_by_block"'
    yield 'rm "$printed_by_block"'


def text_of(block: re.Match[str]) -> str:
    return re.sub(f"(?m)^{block['indent']}", "", block["block"])


def steps_in(page: str) -> Iterator[str]:
    codes = list(CODE.finditer(page))
    blocks = [code for code in codes if code["block"] is not None]
    outputs = {a: b for a, b in pairwise(blocks) if a["language"] in SHELLS and b["language"] == "text"}
    for code in codes:
        if code["unreadable"] is not None:
            sys.exit(f"manual.py: put this in a plain fenced block: {code['unreadable']}")
        if code["span"] is not None:
            span = " ".join(code["span"].split()).replace("\\|", "|")  # a table escapes its bars
            if is_command(span):
                yield run(span)
            continue

        block = text_of(code)
        if code in outputs.values():
            continue
        if code in outputs:
            yield from run_and_compare(block, text_of(outputs[code]))
        elif code["language"] in SHELLS:
            yield from map(run, commands_in(block))
        elif name := FILE_NAME.match(block):
            yield f"printf %s {shlex.quote(block)} | install -D --mode=644 /dev/stdin {name[1]}"
        elif code["language"] != "cpp":
            sys.exit(f"manual.py: this block is neither shell commands nor a file with its name in a comment:\n{block}")


def reserve_port() -> socket.socket:
    """Linux no longer hands this port out as a free one, but a server that names the port can still bind it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def main() -> None:
    text = "\n".join(Path(page).read_text(encoding="utf-8") for page in sys.argv[1:])
    holders = {port: reserve_port() for port in set(PORT.findall(text))}
    steps = list(steps_in(PORT.sub(lambda port: str(holders[port[0]].getsockname()[1]), text)))
    if not steps:
        sys.exit(f"manual.py: {sys.argv[1]} has no command")
    end = "trap - EXIT"
    on_failure = "echo manual.py: the page stopped at the last command shown >&2; jobs -pr | xargs -r kill; exit 1"
    script = [f"trap '{on_failure}' EXIT", *steps, end]
    shell = ["bash", "-euo", "pipefail", "-c", "\n".join(script)]
    sys.exit(subprocess.run(shell, stdin=subprocess.DEVNULL).returncode)


if __name__ == "__main__":
    main()
