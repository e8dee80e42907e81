"""usage: chat_client.py PORT PID. Checks the chat server on loopback, and ends it with SIGTERM."""

import asyncio
import os
import re
import signal
import socket
import sys

from websockets.legacy.client import WebSocketClientProtocol, connect

PORT, PID = map(int, sys.argv[1:])


def expect(claim: str, expected: object, actual: object) -> None:
    if expected != actual:
        sys.exit(f"FAILED: {claim}: expected {expected!r}, got {actual!r}")
    print(f"ok: {claim}")


async def join(receive_buffer: int = 1 << 20) -> WebSocketClientProtocol:
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    connection.connect(("127.0.0.1", PORT))
    return await connect(f"ws://127.0.0.1:{PORT}/", sock=connection, ping_interval=None)


async def check_conversation() -> None:
    clients = [await join() for _ in range(20)]
    said = [f"grüße {number}" for number in range(len(clients))]
    await asyncio.gather(*(client.send(text) for client, text in zip(clients, said, strict=True)))
    heard = [tuple([str(await client.recv()) for _ in said]) for client in clients]
    expect("a client hears everybody", sorted(said), sorted(heard[0]))
    expect("all clients hear the same order", 1, len(set(heard)))

    await clients[0].send(b"\xff")
    await clients[0].send(["in ", "three ", "fragments"])
    expect("binary is left out, and fragments are joined", "in three fragments", await clients[1].recv())
    await (await clients[1].ping())

    await clients[2].send("x" * 4097)
    await clients[2].wait_closed()
    expect("a message that is too long closes its connection", 1009, clients[2].close_code)

    clients[3].transport.abort()
    await clients[1].send("still here")
    expect("the others go on after a reset", "still here", await clients[1].recv())
    await asyncio.gather(*(client.close() for client in clients))
    expect("the closing handshake is answered", 1000, clients[1].close_code)


async def check_plain_http() -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", PORT)
    writer.write(b"GET / HTTP/1.1\r\nHost: here\r\n\r\n")
    expect("a request that is no upgrade is refused", b"HTTP/1.1 400 Bad Request\r\n", await reader.readline())
    writer.close()


async def check_slow_client() -> None:
    count = 4000  # far more bytes than the kernel's buffers hold
    slow, fast = await join(receive_buffer=65536), await join()
    slow.transport.pause_reading()
    for number in range(count):
        await fast.send(f"{number:4096}")
        if int(await fast.recv()) != number:
            sys.exit(f"FAILED: the fast client did not get message {number}")
    slow.transport.resume_reading()
    received = missed = 0
    while received + missed < count:
        notice = re.fullmatch(r"\(you missed (\d+) messages\)", str(await slow.recv()))
        missed += int(notice[1]) if notice else 0
        received += not notice
    expect("a slow client is told of each message that it missed", count, received + missed)
    expect("the server did not keep them for it", True, missed > 0)
    await asyncio.gather(slow.close(), fast.close())


async def check_shutdown() -> None:
    with socket.create_connection(("127.0.0.1", PORT)) as silent:
        client = await join()
        os.kill(PID, signal.SIGTERM)
        await client.wait_closed()
        expect("a shutdown says that the server is going away", 1001, client.close_code)
        expect("a handshake that never comes is cancelled", b"", silent.recv(1))


async def main() -> None:
    await check_conversation()
    await check_plain_http()
    await check_slow_client()
    await check_shutdown()


asyncio.run(main())
