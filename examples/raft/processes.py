#!/usr/bin/env python3
"""Runs the store as three processes on loopback. Takes the path of raft_node."""

import contextlib
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


def expect(claim: str, expected: object, actual: object) -> None:
    if expected != actual:
        sys.exit(f"FAILED: {claim}: expected {expected!r}, got {actual!r}")
    print("ok:", claim)


def reserve_address(cleanup: contextlib.ExitStack) -> str:
    """A socket that is bound and does not listen keeps others from picking its port, and lets a node listen there."""
    holder = cleanup.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{holder.getsockname()[1]}"


def main(cleanup: contextlib.ExitStack) -> None:
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    program = [sys.argv[1], "--timeout", "60", "--nodes", ",".join(reserve_address(cleanup) for _ in range(3))]

    def serve(number: int) -> list[str]:
        return [*program, "serve", "--id", str(number), "--log", str(folder / f"{number}.log")]

    def start(number: int) -> subprocess.Popen[bytes]:
        node = cleanup.enter_context(subprocess.Popen(serve(number)))
        cleanup.callback(node.kill)
        return node

    def ask(*words: str) -> str:
        return subprocess.check_output([*program, *words], text=True).rstrip("\n")

    def put(key: str, value: str) -> None:
        """On a busy machine a put may get no answer in time. These keys are written once, so it can be repeated."""
        if all(subprocess.call([*program, "put", key, value]) != 0 for _ in range(30)):
            sys.exit(f"FAILED: the put of {key} is never acknowledged")

    twice = subprocess.run([*program, "--nodes", program[-1], "leader"], capture_output=True, text=True)
    expect("a node cannot be named twice", True, "named twice" in twice.stderr)

    nodes = [start(number) for number in range(3)]
    put("colour", "red")
    expect("a value is read back", "red", ask("get", "colour"))
    expect("an unknown key is empty", "", ask("get", "size"))

    leader = int(ask("leader"))
    nodes[leader].kill()
    nodes[leader].wait()
    expect("the value outlives its leader", "red", ask("get", "colour"))
    put("size", "large")

    nodes[leader] = start(leader)
    other = (leader + 1) % 3
    nodes[other].kill()
    nodes[other].wait()
    expect("the old leader catches up, and makes a majority", "large", ask("get", "size"))

    for node in nodes[:other] + nodes[other + 1 :]:
        node.terminate()
        expect("SIGTERM stops a node cleanly", 0, node.wait())
    for log in folder.glob("*.log"):
        log.write_bytes(log.read_bytes() + b"a torn record")
    (folder / "saved").write_bytes((folder / "0.log").read_bytes())
    (folder / "0.log").write_text("a shopping list")
    refused = subprocess.run(serve(0), capture_output=True, text=True, timeout=60)
    expect("a file that is no log is refused", (1, True), (refused.returncode, "is no log" in refused.stderr))
    (folder / "saved").replace(folder / "0.log")

    nodes = [start(number) for number in range(3)]
    expect("the values outlive all nodes", ["red", "large"], [ask("get", "colour"), ask("get", "size")])


with contextlib.ExitStack() as stack:
    main(stack)
