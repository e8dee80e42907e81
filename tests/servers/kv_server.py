#!/usr/bin/env python3
"""usage: kv_server.py PROGRAM

Tests the key-value server on loopback: with redis-cli and redis-benchmark, and with bytes that those would not send.
"""

import contextlib
import os
import resource
import select
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Iterator
from pathlib import Path

PROGRAM = sys.argv.pop(1)
PATIENCE = 60  # seconds; only a hang takes this long


def run(*command: object, given: bytes = b"") -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, input=given, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout.decode()


def encode(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Client:
    def __init__(self, port: int, sent: bytes) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
        self.replies = self.socket.makefile("rb")
        self.socket.sendall(sent)

    def expect(self, wanted: bytes) -> "Client":
        got = self.replies.read(len(wanted))
        if got != wanted:
            raise AssertionError(f"expected {wanted[:200]!r}, got {got[:200]!r}")
        return self

    def close(self) -> None:
        self.replies.close()
        self.socket.close()


class Server:
    def __init__(self, *flags: object) -> None:
        self.process = subprocess.Popen(
            [PROGRAM, "--port", "0", "--workers", "2", *map(str, flags)], stdout=subprocess.PIPE, text=True
        )
        assert self.process.stdout
        with self.process.stdout as announcement:
            self.port = int(announcement.readline().rsplit(":", 1)[1])
        self.address = ["-h", "127.0.0.1", "-p", self.port]
        self.clients: list[Client] = []

    def cli(self, command: str) -> str:
        return run("redis-cli", *self.address, *command.split()).strip()

    def benchmark(self, flags: str) -> None:
        run("redis-benchmark", *self.address, "-q", *flags.split())

    def send(self, sent: bytes) -> Client:
        self.clients.append(Client(self.port, sent))
        return self.clients[-1]

    def blocked(self, command: bytes) -> Client:
        """The server sends the reply to PING only once the BLPOP behind it has begun to wait."""
        return self.send(b"PING\r\n" + command + b"\r\n").expect(b"+PONG\r\n")

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(PATIENCE)


@contextlib.contextmanager
def serving(*flags: object) -> Iterator[Server]:
    server = Server(*flags)
    try:
        yield server
        if server.process.poll() is None:
            for client in server.clients:
                client.close()
            assert server.stop() == 0
    finally:
        server.process.kill()
        server.process.wait()
        for client in server.clients:
            client.close()


class Test(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "data.aof"
        self.durable = ("--append-only-file", str(self.file))

    def converse(self, server: Server, *exchanges: tuple[str, str]) -> None:
        for command, reply in exchanges:
            self.assertRegex(server.cli(command), f"^{reply}$", command)

    def test_commands(self) -> None:
        with serving() as server:
            self.converse(
                server,
                ("get k", ""),
                ("set k 41", "OK"),
                ("Incr k", "42"),
                ("get k", "42"),
                ("del k k absent", "1"),
                ("set k 9223372036854775807", "OK"),
                ("incr k", "ERR value is not an integer.*"),
                ("set k 007", "OK"),
                ("incr k", "ERR value is not an integer.*"),
                ("set k v ex 0", "ERR invalid expire time"),
                ("set k v ex 9223372036854775807", "ERR invalid expire time"),
                ("set k v soon 1", "ERR syntax error"),
                ("set k v pxat 1", "OK"),
                ("get k", ""),
                ("set k v ex 1000", "OK"),
                ("get k", "v"),
                ("rpush k v", "WRONGTYPE.*"),
                ("blpop k 0", "WRONGTYPE.*"),
                ("rpush list b c", "2"),
                ("lpush list a", "3"),
                ("get list", "WRONGTYPE.*"),
                ("blpop absent list 0", "list\na"),
                ("lpop list", "b"),
                ("blpop absent 0.01", ""),
                ("blpop list nan", "ERR timeout.*"),
                ("get", "ERR unknown command, or wrong number of arguments"),
            )
            self.converse(server, ("set brief v px 30", "OK"))
            time.sleep(0.03)
            self.converse(server, ("get brief", ""))
            value = bytes(range(256)) * 8192
            client = server.send(encode(b"SET", b"\r\n\0", value) + encode(b"GET", b"\r\n\0") + b"QUIT\r\nPING\r\n")
            self.assertEqual(client.replies.read(), b"+OK\r\n$%d\r\n%s\r\n+OK\r\n" % (len(value), value))

    def test_redis_benchmark_and_pipelining(self) -> None:
        with serving() as server:
            server.benchmark("-c 50 -n 2000 -t ping,set,get,incr,lpush,lpop")
            server.benchmark("-c 10 -n 16000 -P 16 -t incr")
            self.converse(server, ("get counter:__rand_int__", "18000"))
            summary = run("redis-cli", *server.address, "--pipe", given=b"INCR n\n" * 5000)
            self.assertIn("errors: 0, replies: 5000", summary)
            client = server.send(b"")
            client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for byte in encode(b"INCR", b"n") + b"\r\n*0\r\nget n\r\n":
                client.socket.sendall(bytes([byte]))
            client.expect(b":5001\r\n$4\r\n5001\r\n")

    def test_bad_requests_get_an_error_and_a_closed_connection(self) -> None:
        malformed = [b"*x\r\n", b"*-1\r\n", b"*\n", b"*1\n", b"*1\r\n:1\r\n", b"*1\r\n$-1\r\n", b"*1\r\n$1\r\nab\r\n"]
        oversized = [b"*1\r\n$5000000\r\n", b"*99999999\r\n", b"*1\r\n$18446744073709551615\r\n", b"x" * 5000]
        oversized.append(encode(b"RPUSH", b"k", *[b"x" * 840_000] * 5))
        oversized.append(b"BLPOP k 0\r\n" + b"PING\r\n" * 700_000)
        with serving() as server:
            for requests, cause in (malformed, b"Bad message"), (oversized, b"longer than its limit"):
                for request in requests:
                    said = server.send(b"PING\r\n" + request + b"PING\r\n").replies.read()
                    self.assertRegex(said, rb"\A\+PONG\r\n-ERR Protocol error: .*" + cause + rb"\r\n\Z", request[:40])
            cut = server.send(b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n")
            cut.socket.shutdown(socket.SHUT_WR)
            self.assertIn(b"unexpected end of stream", cut.replies.read())
            self.converse(server, ("get k", ""))

    def test_blocked_clients_are_served_in_order_and_one_that_left_takes_nothing(self) -> None:
        with serving() as server:
            gone = server.blocked(b"BLPOP jobs 0\r\nPING")
            first = server.blocked(b"BLPOP other jobs jobs 0\r\nECHO next")
            second = server.blocked(b"BLPOP jobs 1000")
            gone.socket.shutdown(socket.SHUT_WR)
            self.assertEqual(gone.replies.read(), b"")
            self.converse(server, ("rpush jobs a b c", "3"), ("rpush other d", "1"), ("lpop jobs", "c"))
            first.expect(encode(b"jobs", b"a") + b"$4\r\nnext\r\n")
            second.expect(encode(b"jobs", b"b"))
            self.converse(server, ("lpop other", "d"))

    def test_each_blpop_gets_one_reply_and_no_element_is_lost_when_pushes_meet_timeouts(self) -> None:
        with serving() as server:
            poppers = [server.send(b"BLPOP jobs 0.00001\r\n" * 500 + b"QUIT\r\n") for _ in range(8)]
            server.benchmark("-c 2 -n 4000 rpush jobs job!")
            said = [popper.replies.read() for popper in poppers]
            self.assertEqual([replies.count(b"*") for replies in said], [500] * 8)
            left = int(server.cli("rpush jobs last")) - 1
            self.assertEqual(b"".join(said).count(b"job!") + left, 4000)

    def test_a_push_that_comes_as_a_blpop_begins_to_wait_gives_one_reply(self) -> None:
        # The many keys make BLPOP hold the store's lock for long. On one CPU, a push that waits for that lock usually
        # runs as soon as BLPOP has let go of it. The delays vary when the push comes, and any outcome must be right.
        keys = [b"%d" % n for n in range(10_000)]
        with serving() as server:
            for thread in Path(f"/proc/{server.process.pid}/task").iterdir():
                os.sched_setaffinity(int(thread.name), {min(os.sched_getaffinity(0))})
            pusher = server.send(b"")
            for delay in range(8):
                popper = server.send(encode(b"BLPOP", b"jobs", *keys, b"0") + b"QUIT\r\n")
                time.sleep(delay / 1000)
                pusher.socket.sendall(b"RPUSH jobs a\r\n")
                pusher.expect(b":1\r\n")
                popper.expect(encode(b"jobs", b"a") + b"+OK\r\n")

    def test_subscribers(self) -> None:
        def confirmation(kind: bytes, channel: bytes, count: int) -> bytes:
            return b"*3" + encode(kind, channel)[2:] + b":%d\r\n" % count

        with serving() as server:
            command = ["redis-cli", *map(str, server.address), "subscribe", "news"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as cli:
                self.addCleanup(cli.kill)
                assert cli.stdout
                self.assertEqual([cli.stdout.readline() for _ in range(3)], ["subscribe\n", "news\n", "1\n"])
                self.converse(server, ("publish news hello", "1"), ("publish other hello", "0"))
                self.assertEqual([cli.stdout.readline() for _ in range(3)], ["message\n", "news\n", "hello\n"])
                cli.kill()
            client = server.send(b"SUBSCRIBE a b a\r\nPING\r\n")
            client.expect(b"".join(confirmation(b"subscribe", *pair) for pair in [(b"a", 1), (b"b", 2), (b"a", 2)]))
            client.expect(encode(b"pong", b""))
            server.send(b"".join(b"PUBLISH a %d\r\n" % n for n in range(2000))).expect(b":1\r\n" * 2000)
            client.expect(b"".join(encode(b"message", b"a", b"%d" % n) for n in range(2000)))
            # The large messages stall the connection, so the next message and the PING then wait side by side.
            publisher = server.send(b"")
            for _ in range(5):
                for text in b"x" * 3_500_000, b"x" * 3_500_000, b"small":
                    publisher.socket.sendall(encode(b"PUBLISH", b"a", text))
                    publisher.expect(b":1\r\n")
                client.socket.sendall(b"PING\r\n")
                client.expect(encode(b"message", b"a", b"x" * 3_500_000) * 2)
                client.expect(encode(b"message", b"a", b"small") + encode(b"pong", b""))
            client.socket.sendall(b"GET k\r\nUNSUBSCRIBE\r\nGET k\r\n")
            self.assertIn(b"a subscriber may only", client.replies.readline())
            client.expect(confirmation(b"unsubscribe", b"a", 1) + confirmation(b"unsubscribe", b"b", 0) + b"$-1\r\n")

    def test_subscriptions_are_limited(self) -> None:
        with serving() as server:
            names = [b"%d" % n for n in range(4096)]
            requests = [[b"x" * 1025], names, [b"another"]]
            sent = b"".join(encode(b"SUBSCRIBE", *words) for words in requests)
            said = server.send(sent + b"QUIT\r\n").replies.read()
            self.assertRegex(said, rb"(?s)\A-ERR a client may.*:4096\r\n-ERR a client may[^\n]*\n\+OK\r\n\Z")

    def test_a_subscriber_that_does_not_read_is_dropped_and_others_go_on(self) -> None:
        with serving() as server:
            stalled, reading = (server.send(b"SUBSCRIBE c\r\n") for _ in range(2))
            for client in stalled, reading:
                client.expect(b"*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n")
            publisher = server.send(b"")
            text = b"x" * 500_000
            counts: list[bytes] = []
            while b":1\r\n" not in counts and len(counts) < 200:
                publisher.socket.sendall(encode(b"PUBLISH", b"c", text))
                counts.append(publisher.replies.readline())
                reading.expect(encode(b"message", b"c", text))
            self.assertEqual((counts[0], counts[-1]), (b":2\r\n", b":1\r\n"))
            self.assertLess(len(stalled.replies.read()), (len(counts) - 60) * len(text))

    def test_a_subscriber_outlasts_a_burst(self) -> None:
        with serving() as server:
            subscriber = server.send(b"SUBSCRIBE c\r\n").expect(b"*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n")
            server.benchmark("-c 50 -P 100 -n 25000 publish c " + "x" * 1000)
            subscriber.expect(encode(b"message", b"c", b"x" * 1000) * 25000)

    def test_a_client_that_does_not_read_is_not_read_either(self) -> None:
        with serving() as server:
            server.send(encode(b"SET", b"k", b"x" * 1_000_000)).expect(b"+OK\r\n")
            stalled = server.send(b"GET k\r\nINCR n\r\n" * 500)
            select.select([stalled.socket], [], [], PATIENCE)
            self.assertLess(int(server.cli("incr n")), 50)
            self.assertEqual(server.stop(), 0)

    def test_shutdown_answers_each_request_that_has_run(self) -> None:
        with serving(*self.durable) as server:
            waiting = [server.blocked(b"BLPOP jobs 0"), server.blocked(b"")]
            busy = server.send(b"INCR n\r\n").expect(b":1\r\n")
            server.process.terminate()
            last = reply = b":1"
            while reply:
                busy.socket.sendall(b"INCR n\r\n")
                last, reply = reply, busy.replies.readline()
            self.assertEqual([client.replies.read() for client in waiting], [b"", b""])
            for client in server.clients:
                client.close()
            self.assertEqual(server.process.wait(PATIENCE), 0)
        with serving(*self.durable) as server:
            self.converse(server, ("get n", str(int(last[1:]))))

    def test_what_was_answered_survives_a_crash(self) -> None:
        with serving(*self.durable) as server:
            server.benchmark("-c 20 -n 3200 -P 16 -t incr")
            waiting = server.blocked(b"BLPOP jobs 0")
            server.send(
                b"SET gone 1\nDEL gone\nSET lasting 1 EX 1000\nINCR lasting\nSET brief 1 PX 200\nINCR brief\n"
                b"RPUSH jobs a b c\nLPOP jobs\nQUIT\n"
            ).replies.read()
            waiting.expect(encode(b"jobs", b"a"))
            self.assertIn("another process", self.refusal())
            server.process.kill()
            server.process.wait()
        self.assertIn("is valid", run("redis-check-aof", self.file))
        time.sleep(0.2)
        with self.file.open("ab") as file:
            file.write(encode(b"SET", b"torn", b"value")[:-3])
        for count in "3201", "3202":
            with serving(*self.durable) as server:
                self.converse(server, ("incr counter:__rand_int__", count), ("get lasting", "2"))
                self.converse(server, ("get gone", ""), ("get brief", ""), ("get torn", ""))
                self.converse(server, ("lpop jobs", "c" if count == "3201" else ""))
        self.assertEqual(Path(f"{self.file}.unfinished").read_bytes(), encode(b"SET", b"torn", b"value")[:-3])

    def test_a_push_is_one_record(self) -> None:
        request = encode(b"RPUSH", b"key", b"a", b"b")
        with serving(*self.durable) as server:
            server.send(request).expect(b":2\r\n")
            self.assertEqual(self.file.read_bytes(), request)

    def refusal(self) -> str:
        command = [PROGRAM, "--port", "0", *self.durable]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        self.assertEqual(ended.returncode, 1)
        return ended.stderr

    def test_a_damaged_file_is_refused_and_left_as_it_is(self) -> None:
        good = encode(b"SET", b"k", b"v")
        causes = {b"a note": "at byte 0", good + b"?" + good: "at byte 27", encode(b"NO"): "no change"}
        causes |= {encode(b"BLPOP", b"k", b"0"): "no change", encode(b"SUBSCRIBE", b"c"): "no change"}
        for content, cause in causes.items():
            self.file.write_bytes(content)
            self.assertIn(cause, self.refusal())
            self.assertEqual(self.file.read_bytes(), content)

    def test_a_change_that_cannot_be_written_is_not_answered(self) -> None:
        # The server inherits an ignored SIGXFSZ, so a write past the limit fails as on a full disk.
        command = ["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh", PROGRAM, "--port", "0", *self.durable]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
            self.addCleanup(server.kill)
            assert server.stdout
            port = int(server.stdout.readline().rsplit(":", 1)[1])
            resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (10, 10))
            with contextlib.closing(Client(port, b"SET k v\r\n")) as client:
                self.assertEqual(client.replies.read(), b"")
            self.assertIn("cannot write", server.communicate(timeout=PATIENCE)[1])

    @unittest.skipUnless("--certificate" in run(PROGRAM, "--help"), "the server was built without TLS")
    def test_tls(self) -> None:
        certificate, key = self.folder / "server.pem", self.folder / "server.key"
        request = "req -x509 -noenc -days 1 -subj /CN=localhost -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        run("openssl", *request.split(), "-out", certificate, "-keyout", key)
        with serving("--certificate", certificate, "--key", key) as server:
            with contextlib.suppress(ConnectionResetError):
                self.assertNotIn(b"PONG", server.send(b"PING\r\n").replies.read())
            server.address += ["--tls", "--cacert", certificate]
            server.benchmark("-c 10 -n 3200 -P 16 -d 30000 -t set,get,incr")
            self.converse(server, ("get counter:__rand_int__", "3200"), ("blpop jobs 0.01", ""))


if __name__ == "__main__":
    unittest.main()
