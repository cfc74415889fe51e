"""Each feature through each interface, as one fleet grows from 100 agents to 100,000."""

import itertools
import random
import time
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks import rig
from benchmarks.fleet import REPLICAS, card, question, skill_id
from registry import DiscoveryClient
from tests.support.processes import RegistryProcess


def main(sizes: Sequence[int] = (100, 10_000, 100_000)) -> None:
    columns = []
    with rig.Rig() as bench:
        registry = bench.registry(model=True)
        for filled, size in itertools.pairwise((0, *sizes)):
            agents = rig.fill(registry, bench.fleet.urls(size - filled, start=filled))
            rig.until_indexed(registry)
            skills = [skill_id(number) for number in range(size // REPLICAS)]
            paths, headers = [f"/v1/resolve?skill={it}" for it in skills], rig.bearer(rig.reader_token(registry))
            rig.hammer(registry.url, paths, headers)
            rate = rig.median_load([rig.hammer(registry.url, paths, headers) for _ in range(3)]).rate
            column = {"Resolves a second": rate, "MB, with every skill indexed and resolved": rig.megabytes(registry)}
            with DiscoveryClient(registry.url, registry.token) as discovery:
                actions = _actions(registry, discovery, agents, skills)
                column |= {f"{name}, ms": rig.median_ms(action) for name, action in actions.items()}
            column["MB, after all of these"] = rig.megabytes(registry)
            registry.terminate()
            with rig.on_cores(rig.SERVER_CORE):
                started = time.perf_counter()
                registry.start()
            columns.append(column | {"Restart until ready, s": time.perf_counter() - started})
            rig.until_indexed(registry)
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    rig.table("One request at a time (medians)", ["", *(f"{size:,} agents" for size in sizes)], rows)


def _actions(
    registry: RegistryProcess, discovery: DiscoveryClient, agents: list[Any], skills: list[str]
) -> dict[str, Callable[[], Any]]:
    rng, http = random.Random(0), registry.http
    as_caller = rig.bearer(rig.caller_token(registry))
    weights = itertools.count(1)

    def agent() -> Any:
        return rng.choice(agents)

    def get(path: str, **params: Any) -> None:
        http.get(path, params=params, follow_redirects=False).raise_for_status()

    def post(path: str, body: Any, **headers: str) -> None:
        reply = http.post(path, json=body, headers=headers).raise_for_status()
        assert '"error":' not in reply.text[:80] and '"isError":true' not in reply.text, reply.text

    def change() -> None:
        http.patch(f"/v1/agents/{agent()['id']}", json={"weight": next(weights) % 9 + 1}).raise_for_status()

    def mcp(tool: str, **arguments: str) -> None:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        post("/mcp", call, Accept="application/json, text/event-stream", **as_caller)

    def a2a(path: str) -> None:
        message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": question(rng)}]}
        call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
        post(path, call, **{"A2A-Version": "1.0"}, **as_caller)

    def block_and_withdraw() -> None:
        decision = {"namespace": "default", "owner": "admin", "skill": rng.choice(skills), "state": "blocked"}
        http.delete(f"/v1/approvals/{http.post('/v1/approvals', json=decision).json()['id']}").raise_for_status()

    def run(*words: str) -> None:
        rig.run_python(registry, *words)

    return {
        "HTTP resolve": lambda: get("/v1/resolve", skill=rng.choice(skills)),
        "HTTP resolve, unknown skill": lambda: http.get("/v1/resolve", params={"skill": f"translat_{rng.random()}"}),
        "HTTP resolve by text": lambda: http.get("/v1/resolve", params={"q": question(rng)}),
        "HTTP search": lambda: get("/v1/search", q=question(rng)),
        "HTTP agent": lambda: get(f"/v1/agents/{agent()['id']}"),
        "HTTP card": lambda: get(f"/v1/agents/{agent()['id']}/card"),
        "HTTP history": lambda: get(f"/v1/agents/{agent()['id']}/history"),
        "HTTP list of 100": lambda: get("/v1/agents"),
        "HTTP check": lambda: post("/v1/check", card("https://agent.example", "usual", 1)),
        "HTTP register again, and wait": lambda: post("/v1/agents?wait=10", {"url": agent()["url"]}),
        "HTTP change": change,
        "HTTP change, then list by tag": lambda: (change(), get("/v1/agents", tag="invoice")),
        "HTTP change, then skills": lambda: (change(), get("/v1/skills")),
        "HTTP change, then tags": lambda: (change(), get("/v1/tags")),
        "HTTP usage": lambda: get("/v1/usage"),
        "HTTP dependents": lambda: get(f"/v1/agents/{agent()['id']}/dependents"),
        "HTTP approvals": lambda: get("/v1/approvals"),
        "HTTP block, then withdraw": block_and_withdraw,
        "HTTP audit": lambda: get("/v1/audit"),
        "HTTP metrics": lambda: get("/metrics"),
        "Gateway card": lambda: get(f"/call/default/{rng.choice(skills)}/.well-known/agent-card.json"),
        "Gateway call": lambda: a2a(f"/call/default/{rng.choice(skills)}/"),
        "Client call": lambda: discovery.call(skills[0], question(rng)),
        "Client resolve, warm": lambda: discovery.resolve(skills[0]),
        "Client search": lambda: discovery.search(question(rng)),
        'For scale: `python -c "import httpx"`': lambda: run("-c", "import httpx"),
        "CLI resolve": lambda: run("-m", "registry", "resolve", skills[0]),
        "CLI call": lambda: run("-m", "registry", "call", skills[0], question(rng)),
        "CLI usage": lambda: run("-m", "registry", "usage"),
        "CLI list": lambda: run("-m", "registry", "list"),
        "Console fleet": lambda: get("/"),
        "Console agent": lambda: get(f"/agents/{agent()['id']}"),
        "Console skills": lambda: get("/skills"),
        "Console skill": lambda: get(f"/skills/default/{rng.choice(skills)}"),
        "Console try a query": lambda: get("/try", q=question(rng)),
        "MCP resolve_skill": lambda: mcp("resolve_skill", skill=rng.choice(skills)),
        "MCP search_agents": lambda: mcp("search_agents", query=question(rng)),
        "MCP call_skill": lambda: mcp("call_skill", skill=rng.choice(skills), message=question(rng)),
        "ARD search": lambda: post("/ard/search", {"query": {"text": question(rng)}}),
        "ARD list": lambda: get("/ard/agents"),
        "ARD catalog (every agent)": lambda: get("/.well-known/ard.json"),
        "A2A find_agent": lambda: a2a("/a2a"),
        "python-a2a list (every agent)": lambda: get("/registry/agents"),
    }
