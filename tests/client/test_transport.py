import asyncio

from registry.calling.a2a.http import AgentRequest
from registry.client.transport import AgentHttp


async def test_a_proxy_variable_is_obeyed_except_for_loopback(monkeypatch):
    request_lines = []

    async def answer(reader, writer):
        request_lines.append((await reader.readuntil(b"\r\n\r\n")).splitlines()[0].decode())
        writer.write(b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.0 200 OK\r\nContent-Type: a/b\r\n\r\nup to the end")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        port = server.sockets[0].getsockname()[1]
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{port}")
        http = AgentHttp(None)
        for host in ("localhost", "127.0.0.2"):
            response = http.send(AgentRequest("GET", f"http://{host}:{port}/a", {}, None), {})
            assert [item async for item in response] == [(200, "a/b"), b"up to the end"]
        await http.close()

    assert request_lines == ["GET /a HTTP/1.1", f"GET http://127.0.0.2:{port}/a HTTP/1.1"]
