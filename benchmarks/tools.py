"""Skills as MCP tools: listing 200 to 20,000 of them, and what a call costs beside the gateway's own."""

import time
from collections.abc import Sequence
from typing import Any

import httpx
from msgspec import Raw, json

from benchmarks import rig
from benchmarks.fleet import skill_id

_SKILLS_IN_A_CARD = 10
_REVISIONS = ("2025-11-25", "2026-07-28")


def main(sizes: Sequence[int] = (200, 2000, 20_000)) -> None:
    rows = []
    with rig.Rig() as bench:
        for shape in ("", "typed"):
            registry, filled = bench.registry(), 0
            http = bench.enter_context(httpx.Client(base_url=registry.url, trust_env=False, timeout=60))
            http.headers.update(rig.bearer(rig.caller_token(registry)))
            _request(http, _REVISIONS[0], "ping")  # it loads the SDK
            for size in sizes:
                agents = size // _SKILLS_IN_A_CARD
                rig.fill(registry, bench.fleet.urls(agents - filled, f"{shape}{_SKILLS_IN_A_CARD}", start=filled))
                filled, started = agents, time.perf_counter()
                assert _list_all(http, _REVISIONS[0]) == size + 3
                first = (time.perf_counter() - started) * 1000
                times = [rig.median_ms(lambda: _list_all(http, revision)) for revision in _REVISIONS]  # noqa: B023
                rows.append([size, shape or "untyped", first, *times, *_calls(http, bool(shape))])
            registry.terminate()
    header = ["Tools", "Skills", "First list", *(f"List, {revision}" for revision in _REVISIONS), "Call", "A2A call"]
    rig.table("Every page of /mcp/default, and one call (medians, ms)", header, rows)


def _list_all(http: httpx.Client, revision: str) -> int:
    count, cursor = 0, {}
    while True:
        page = _request(http, revision, "tools/list", **cursor)
        count += len(json.decode(page["tools"], type=list[Raw]))
        if "nextCursor" not in page:
            return count
        cursor = {"cursor": json.decode(page["nextCursor"])}


def _calls(http: httpx.Client, is_typed: bool) -> list[float]:
    arguments = {"document": "d1", "copies": 2} if is_typed else {"message": "hello"}
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"data": arguments}]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}

    def as_tool() -> None:
        result = _request(http, _REVISIONS[1], "tools/call", name=skill_id(0), arguments=arguments)
        assert not json.decode(result["isError"]), bytes(result["content"])

    def over_a2a() -> None:
        assert "result" in http.post(f"/call/default/{skill_id(0)}/", json=body).json()

    return [rig.median_ms(as_tool), rig.median_ms(over_a2a)]


def _request(http: httpx.Client, revision: str, method: str, **params: Any) -> dict[str, Raw]:
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision}
    if revision >= "2026":
        headers |= {"Mcp-Method": method, "Mcp-Name": params.get("name", "")}
        meta = {"protocolVersion": revision, "clientCapabilities": {}}
        params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    reply = http.post("/mcp/default", json=body, headers=headers).raise_for_status()
    return json.decode(json.decode(reply.content, type=dict[str, Raw])["result"], type=dict[str, Raw])
