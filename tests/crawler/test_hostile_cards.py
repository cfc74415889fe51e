import asyncio
import json
import zlib

import httpx
import psutil
from aiohttp import web

from tests.support.harness import eventually
from tests.support.processes import RegistryProcess
from tests.support.stubs import reply

MB = 1024 * 1024


def bomb():
    """Gzip that inflates to 500 MB. After a full flush a block stands alone, so one can be repeated."""
    packer = zlib.compressobj(wbits=31)
    start, block = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (b"{", b" " * MB))
    return start + block * 500


async def drip(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(1)


async def test_hostile_cards_get_verdicts_under_a_memory_cap_and_hold_up_nobody(postgres, stubs, tmp_path):
    routes = {"bomb": reply(200, bomb(), Content_Encoding="gzip"), "deep": reply(200, "[" * 500_000)}
    hostile = {name: stubs.agent("echo", path=f"/{name}") for name in (*routes, "drip")}
    for name, route in (routes | {"drip": drip}).items():
        hostile[name].serve_card(route)
    for name, text in {"nul": "a\0b", "surrogate": "a\ud800b", "long": "".join(map(str, range(2528)))[:9000]}.items():
        hostile[name] = stubs.agent({"id": text, "tags": [text]}, path=f"/{name}", name=text, version=text)
    bombs = [stubs.agent("echo", path=f"/bomb{number}") for number in range(10)]
    for stub in bombs:
        stub.serve_card(routes["bomb"])

    with RegistryProcess(tmp_path, "--fetch-timeout", 4, database_url=postgres.create_database()) as registry:
        async with httpx.AsyncClient(base_url=registry.url, headers=registry.http.headers, timeout=60) as http:

            async def register(stub):
                return (await http.post("/v1/agents?wait=30", json={"url": stub.url})).raise_for_status().json()

            process = psutil.Process(registry.pid)
            before = peak = process.memory_info().rss
            waiting = {name: asyncio.create_task(register(stub)) for name, stub in hostile.items()}
            everything = asyncio.gather(*waiting.values(), *map(register, bombs))
            await eventually(lambda: any(path.startswith("/drip") for path in stubs.paths()))

            assert (await register(stubs.agent("healthy")))["status"] == "live"
            assert not waiting["drip"].done()
            while not everything.done():
                peak = max(peak, process.memory_info().rss)
                await asyncio.sleep(0.005)
            agents = {name: task.result() for name, task in waiting.items()}
            assert (await http.get("/v1/agents")).json()["total"] == 17

        assert peak - before < 100 * MB
        assert (agents["bomb"]["status"], "more than the limit" in agents["bomb"]["reason"]) == ("invalid", True)
        assert (agents["drip"]["status"], "in time" in agents["drip"]["reason"]) == ("down", True)
        assert agents["deep"]["status"] == "invalid"
        assert [agents[name]["status"] for name in ("nul", "surrogate", "long")] == ["live", "live", "invalid"]
        assert [line for line in map(json.loads, registry.log.splitlines()) if line["level"] == "error"] == []
