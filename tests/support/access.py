"""What the tests of access share."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx

from tests.support.processes import RegistryProcess

NOBODY = {"Authorization": ""}  # in place of the admin's token, which `registry.http` would send


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


async def status_of(registry, headers, path="/v1/agents"):
    return (await registry.http.get(path, headers=headers)).status_code


async def token_id(registry, name):
    [token] = [token for token in (await registry.get("/v1/tokens"))["items"] if token["name"] == name]
    return token["id"]


@asynccontextmanager
async def watching(registry, headers=None, **params):
    """The lines of a watch stream that has begun."""
    async with registry.http.stream("GET", "/v1/watch", headers=headers, params=params) as reply:
        assert reply.status_code == 200
        lines = reply.aiter_lines()
        while await anext(lines):  # the first keep-alive
            pass
        yield lines


async def until_the_end(lines):
    async with asyncio.timeout(20):
        return [line async for line in lines]


async def until(lines, text):
    """All that the stream says up to the first line with this text."""
    said = ""
    async with asyncio.timeout(20):
        while text not in said:
            said += await anext(lines) + "\n"
    return said


def fake_dns(**addresses):
    """A resolver for the names NAME.test. It asks no real one."""

    async def resolve(host):
        return addresses.get(host.removesuffix(".").removesuffix(".test"), [])

    return resolve


def as_installed(data_dir, *flags, **options):
    """`serve` as a user starts it, with an admin token of its own making."""
    return RegistryProcess(data_dir, *flags, env={"AGENT_REGISTRY_ADMIN_TOKEN": ""}, **options)


def admin_of(process):
    secret = (process.data_dir / "admin-token").read_text().strip()
    return httpx.AsyncClient(base_url=process.url, headers=bearer(secret), timeout=60, trust_env=False)


class HalfSent:
    """A POST that lacks its last byte."""

    @classmethod
    async def start(cls, cleanup, registry, path, body, headers):
        request, content = cls(), json.dumps(body).encode()
        request.reader, request.writer = await asyncio.open_connection("127.0.0.1", httpx.URL(registry.url).port)
        cleanup.callback(request.writer.close)
        lines = [f"POST {path} HTTP/1.1", "Host: registry.test", f"Content-Length: {len(content)}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        request.writer.write("\r\n".join([*lines, "", ""]).encode() + content[:-1])
        return request

    async def status(self):
        async with asyncio.timeout(20):
            return int((await self.reader.readline()).split()[1])

    async def finish(self):
        self.writer.write(b"}")
        return await self.status()
