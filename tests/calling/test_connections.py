"""Messages to servers that close connections, ignore `Expect` or answer twice, and through proxies."""

import asyncio
import json
import re
import socket
import struct
from types import SimpleNamespace

import pytest

from registry.calling import transport
from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.model import Message, Part, SendMessage
from registry.client.credentials import Credentials
from registry.client.routes import CallHeaders, Routes
from registry.protocol.schemas import Endpoint


@pytest.fixture
async def server(cleanup):
    """A JSON-RPC agent that repeats a text. `on_head` may misbehave first, and returns True to close the connection."""

    async def serve(reader, writer):
        state.connections += 1
        try:
            if state.speaks_socks:
                for size, reply in ((3, b"\5\0"), (10, b"\5\0\0\1" + bytes(6))):
                    await reader.readexactly(size)
                    writer.write(reply)
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                state.heads.append(head)
                if state.on_head(head, writer):
                    break
                if "100-continue" in head and state.continues:
                    writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                call = json.loads(await reader.readexactly(int(re.search(r"Content-Length: (\d+)", head)[1])))
                state.runs.append(text := call["params"]["message"]["parts"][0]["text"])
                body = json.dumps({"id": state.fixed_id or call["id"], "result": {"parts": [{"text": text}]}}).encode()
                state.last = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
                writer.write(state.before_reply + state.last)
        except (asyncio.IncompleteReadError, OSError):
            pass
        finally:
            writer.close()

    async def send(text, host="127.0.0.1"):
        match = SimpleNamespace(owner="", endpoint=Endpoint(f"http://{host}:{state.port}/", "JSONRPC", "1.0"))
        channel = await state.routes.channel(match, CallHeaders(Credentials({}), ()))
        response = await channel.send(SendMessage(Message("m", "user", [Part(text)])))
        try:
            return (await response.next()).parts[0].text
        finally:
            await response.aclose()

    listener = await asyncio.start_server(serve, "127.0.0.1")
    cleanup.callback(listener.close)
    state = SimpleNamespace(send=send, port=listener.sockets[0].getsockname()[1], routes=Routes(None))
    vars(state).update(connections=0, heads=[], runs=[], on_head=lambda *_: False, continues=True)
    vars(state).update(fixed_id=None, before_reply=b"", speaks_socks=False)
    cleanup.push_async_callback(lambda: state.routes.close())
    return state


@pytest.mark.parametrize(("fixed_id", "connections"), [(None, 2), ("1", 4)])
async def test_a_connection_is_reused_only_once_its_agent_has_repeated_an_id(server, fixed_id, connections):
    server.fixed_id = fixed_id

    assert ([await server.send(text) for text in "abcd"], server.connections) == ([*"abcd"], connections)


@pytest.mark.parametrize("resets", [False, True])
async def test_a_connection_that_closes_as_a_message_begins_costs_nothing(server, resets):
    def close_every_other(head, writer):
        if resets:
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return len(server.heads) % 2

    server.on_head = close_every_other

    assert [await server.send(text) for text in "abcd"] == server.runs == [*"abcd"]


async def test_a_server_that_closes_every_connection_unread_has_not_started(server):
    server.on_head = lambda *_: True

    with pytest.raises(A2aError) as failure:
        await server.send("a")
    assert not failure.value.outcome.started


async def test_a_server_that_ignores_expect_is_waited_for_once_and_gets_a_new_connection_each_time(server, monkeypatch):
    monkeypatch.setattr(transport, "CONTINUE_SECONDS", 0.05)
    server.continues = False

    assert [await server.send(text) for text in "abc"] == server.runs == [*"abc"]
    assert (["Expect" in head for head in server.heads], server.connections) == ([True, False, False], 3)


async def test_a_server_that_refuses_expect_gets_the_message_without(server):
    refusal = b"HTTP/1.1 417 Expectation Failed\r\nContent-Length: 0\r\n\r\n"
    server.on_head = lambda head, writer: "Expect" in head and not writer.write(refusal)

    assert [await server.send(text) for text in "ab"] == server.runs == [*"ab"]


async def test_a_second_answer_to_one_request_never_reaches_the_next(server):
    for text in ("warm", "Alice's"):
        await server.send(text)
    server.on_head = lambda head, writer: len(server.heads) == 3 and writer.write(server.last)
    assert await server.send("Bob's") == "Bob's"  # the stray answer came before his message had gone

    await server.send("Alice's again")
    server.before_reply = server.last
    with pytest.raises(A2aError, match="answered another request"):
        await server.send("Bob's again")

    server.before_reply, before = b"", server.connections
    for text in "abc":
        assert await server.send(text) == text
    assert server.connections == before + 3  # so that it cannot happen again


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_variable_is_obeyed_except_for_loopback(server, monkeypatch, scheme):
    for name in ("no_proxy", "NO_PROXY", "http_proxy", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{server.port}")
    server.routes = Routes(None)

    assert await server.send("a") == "a"
    server.speaks_socks = scheme == "socks5"
    assert await server.send("b", "127.0.0.2") == "b"

    target = f"http://127.0.0.2:{server.port}/" if scheme == "http" else "/"
    assert [head.split()[1] for head in server.heads] == ["/", target]
