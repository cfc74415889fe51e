"""The connections that carry calls, against servers that answer in every way that HTTP allows, and in others."""

import asyncio

import pytest
from yarl import URL

from registry.domain.address_policy import Reach
from registry.outbound.client import NETWORK_ERRORS, OutboundClient, was_sent
from registry.protocol.connections import ConnectionPool, Peer
from registry.settings import Settings
from tests.support.harness import eventually

OK = b"HTTP/1.1 200 OK\r\n"
WHOLE = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n"


@pytest.fixture
async def server(cleanup):
    """Sends `response` to each request, in pieces of `piece` bytes. `call` gives the body that the client reads."""

    async def answer(reader, writer):
        server.connections += 1
        try:
            while await reader.readuntil(b"\r\n\r\n"):
                for start in range(0, len(server.response), server.piece):
                    writer.write(server.response[start : start + server.piece])
                    await writer.drain()
                    await asyncio.sleep(0)
                if server.closes:
                    break
        except (asyncio.IncompleteReadError, OSError):
            pass
        finally:
            writer.close()
            server.closed += 1

    async def open_(**headers):
        url = URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        return await outbound.open("POST", url, Reach.LOOPBACK, headers, b"", is_stream=True)

    async def call(**headers):
        response, body = await open_(**headers), b""
        try:
            while chunk := await response.read():
                body += chunk
        finally:
            response.release()
        return body

    server = await cleanup.enter_async_context(await asyncio.start_server(answer, "127.0.0.1"))
    cleanup.push_async_callback((outbound := OutboundClient(Settings())).close)
    vars(server).update(connections=0, closed=0, closes=False, piece=2**16, open=open_, call=call)
    return server


@pytest.mark.parametrize("piece", [1, 1000])
@pytest.mark.parametrize(
    ("response", "closes", "connections"),
    [
        (WHOLE, False, 1),
        (CHUNKED + b"0\r\nA-Trailer: 1\r\n\r\n", False, 1),
        (b"HTTP/1.1 103 Early Hints\r\n\r\n" + WHOLE, False, 1),
        (WHOLE.replace(OK, OK + b"Connection: close\r\n"), False, 2),
        (WHOLE.replace(b"200 OK", b"500 Internal Server Error"), False, 2),
        (b"HTTP/1.0 200 OK\r\n\r\nhello", True, 2),
    ],
)
async def test_a_body_is_read_whole_and_its_connection_reused_if_it_may_be(
    server, response, closes, connections, piece
):
    server.response, server.closes, server.piece = response, closes, piece

    assert ([await server.call(), await server.call()], server.connections) == ([b"hello"] * 2, connections)


async def test_one_callers_response_never_reaches_another(server):
    server.response = WHOLE + WHOLE.replace(b"hello", b"extra")
    assert [await server.call(), await server.call()] == [b"hello"] * 2

    server.response = CHUNKED  # and its reader leaves before the end
    (await server.open()).release()
    server.response = WHOLE
    assert (await server.call(), server.connections) == (b"hello", 4)


async def test_an_idle_connection_is_closed(server):
    server.response = WHOLE
    await server.call()

    await eventually(lambda: server.closed)


@pytest.mark.parametrize(
    "response",
    [b"", WHOLE[:-1], CHUNKED, b"SSH-2.0\r\n", b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n"],
)
async def test_a_response_that_is_cut_off_or_not_http_fails_as_sent(server, response):
    server.response, server.closes = response, True

    with pytest.raises(NETWORK_ERRORS) as failure:
        await server.call()
    assert was_sent(failure.value)


async def test_an_endless_head_and_a_header_with_a_line_break_are_refused(server):
    server.response = OK + b"X: " + b"x" * 200_000

    with pytest.raises(ValueError, match="not valid HTTP"):
        await server.call()
    with pytest.raises(ValueError, match="control character"):
        await server.call(X="a\r\nY: b")


async def test_nothing_is_read_ahead_of_a_slow_reader(server):
    server.response = OK + b"Content-Length: 1000000\r\n\r\n" + bytes(1_000_000)
    response = await server.open()
    await asyncio.sleep(0.05)

    assert len(await response.read()) < 10_000
    response.release()


async def test_only_silence_counts_against_the_time_limit(cleanup):
    async def trickle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(OK + b"Content-Length: 100\r\n\r\n")
        for _ in range(15):
            writer.write(b"a")
            await asyncio.sleep(0.05)
        await reader.read()
        writer.close()

    server = await cleanup.enter_async_context(await asyncio.start_server(trickle, "127.0.0.1"))
    connection = await ConnectionPool(silent_seconds=0.5).connect(Peer(*server.sockets[0].getsockname(), None), None)
    await connection.request("GET", "/", {}, b"")

    body = b""
    with pytest.raises(TimeoutError):
        while chunk := await connection.read():
            body += chunk
    assert body == b"a" * 15
