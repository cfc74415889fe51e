"""A message to an agent that repeats it, through each interface, from 100 words to 10 MB."""

from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

from msgspec import json

from benchmarks import rig
from benchmarks.fleet import skill_id
from registry import DiscoveryClient, File
from tests.support.processes import RegistryProcess

SIZES = {"100 words": 500, "1 MB": 1_000_000, "10 MB": 10_000_000}
SKILL = skill_id(0)


def main() -> None:
    with rig.Rig() as bench:
        # By default, the console takes requests of up to 1 MiB.
        registry = bench.registry("--max-request-bytes", 16 * 2**20)
        [agent] = rig.fill(registry, bench.fleet.urls(1))
        with DiscoveryClient(registry.url, registry.token) as discovery:
            columns = [
                {name: rig.median_ms(it) for name, it in actions.items()}
                for size in SIZES.values()
                for actions in [_actions(registry, discovery, f"{agent['url']}/rpc", bench.folder, size)]
            ]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    rig.table("One message at a time, and its echo (medians, ms)", ["", *SIZES], rows)


def _actions(
    registry: RegistryProcess, discovery: DiscoveryClient, endpoint: str, folder: Path, size: int
) -> dict[str, Callable[[], Any]]:
    text, content = "word " * (size // 5), Random(0).randbytes(size)
    rows = {"rows": [{"id": number, "amount": 12.5, "note": "word word"} for number in range(size // 48)]}
    headers, gateway = rig.bearer(rig.caller_token(registry)), f"/call/default/{SKILL}/"
    (path := folder / "message.bin").write_bytes(content)

    def echoed(reply: Any) -> None:
        assert len(reply) >= 0.8 * size, reply

    def posting(url: str, method: str, params: Any) -> Callable[[], None]:
        body = json.encode({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        sent = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream", **headers}
        return lambda: echoed(registry.http.post(url, content=body, headers=sent).content)

    def sending(url: str, method: str = "SendMessage", **part: Any) -> Callable[[], None]:
        return posting(url, method, {"message": {"messageId": "1", "role": "ROLE_USER", "parts": [part]}})

    def cli(*words: Any, stdin: bytes = b"") -> bytes:
        return rig.run_python(registry, "-m", "registry", "call", SKILL, *words, stdin=stdin)

    tool_call = {"name": "call_skill", "arguments": {"skill": SKILL, "message": text}}
    return {
        "For scale: text, straight to the agent": sending(endpoint, text=text),
        "Gateway, text": sending(gateway, text=text),
        "Gateway, text as a stream": sending(gateway, "SendStreamingMessage", text=text),
        "Gateway, file": sending(gateway, raw=b64encode(content).decode()),
        "Gateway, data": sending(gateway, data=rows),
        "Client, text": lambda: echoed(discovery.call(SKILL, text).text),
        "Client, text as a stream": lambda: echoed("".join(piece.text for piece in discovery.stream(SKILL, text))),
        "Client, file": lambda: echoed(discovery.call(SKILL, files=[File("a", content)]).files[0].content),
        "Client, data": lambda: echoed(json.encode(discovery.call(SKILL, data=rows).data)),
        "CLI, text": lambda: echoed(cli("-", stdin=text.encode())),
        "CLI, file": lambda: cli("--file", path, "--save", folder / "replies"),
        "MCP call_skill, text": posting("/mcp", "tools/call", tool_call),
    }
