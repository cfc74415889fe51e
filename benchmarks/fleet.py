"""A fleet of any size, served by one small process. An agent is a path, and its card is made from that path."""

import asyncio
import random
import socket
import sys
from contextlib import ExitStack
from typing import Any
from uuid import uuid4

import uvicorn
import uvloop
from msgspec import json

from tests.support.processes import HttpProcess, free_port
from tests.support.typed_cards import record, typed_skills

HOSTS = 50
REPLICAS = 5
_VERBS = [
    "translate",
    "summarise",
    "classify",
    "extract",
    "convert",
    "schedule",
    "forecast",
    "validate",
    "search",
    "rank",
    "annotate",
    "price",
]
_NOUNS = [
    "invoice",
    "contract",
    "ticket",
    "photo",
    "recording",
    "shipment",
    "payroll",
    "article",
    "flight",
    "recipe",
    "ledger",
    "survey",
    "claim",
]
_FIELDS = {"document": "string", "copies": "integer", "language": "string", "urgent": "boolean"}
_PLACES = ["Lisbon", "Osaka", "Nairobi", "Lima", "Oslo", "Hanoi", "Quito", "Perth", "Turin", "Accra", "Chengdu"]


def skill_id(number: int) -> str:
    return f"{_VERBS[number % len(_VERBS)]}_{_NOUNS[number % len(_NOUNS)]}_{number}"


def question(rng: random.Random) -> str:
    return f"please {rng.choice(_VERBS)} this {rng.choice(_NOUNS)} from {rng.choice(_PLACES)}, ref {rng.random():.6f}"


def skills_of(shape: str, number: int) -> list[int]:
    """`usual` has five replicas of each skill; `wide`, 50 skills a card; in `same`, all offer one skill.

    A shape that is a number has that many skills of its own.
    """
    if shape.isdigit():
        return [number * int(shape) + offset for offset in range(int(shape))]
    group = number // REPLICAS
    return {"wide": [group * 50 + offset for offset in range(50)], "same": [0]}.get(shape, [group])


def card(url: str, shape: str, number: int) -> dict[str, Any]:
    """With `typed` before its shape, each skill has schemas of its own."""
    plain = _plain_card(url, shape.removeprefix("typed"), number)
    if not shape.startswith("typed"):
        return plain
    fields = {name: {"type": kind, "description": f"The {name} that it is about."} for name, kind in _FIELDS.items()}
    schemas = {"input": record("document", **fields), "output": record(**fields)}
    return plain | typed_skills(*(skill | schemas for skill in plain["skills"]))


def _plain_card(url: str, shape: str, number: int) -> dict[str, Any]:
    return {
        "name": f"Agent {number // REPLICAS}",
        "description": "One of a fleet that is made for measuring.",
        "version": "1.0.0",
        "supportedInterfaces": [{"url": f"{url}/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        "capabilities": {"streaming": True},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": [
            {
                "id": (name := skill_id(skill)),
                "name": name.replace("_", " "),
                "description": "Will {} a {} for desk {} in {}.".format(*name.split("_"), _PLACES[skill % 11]),
                "tags": name.split("_")[:2],
            }
            for skill in skills_of(shape, number)
        ],
    }


async def app(scope: Any, receive: Any, send: Any) -> None:
    """/SHAPE/NUMBER/… is an agent, which answers a message with the same parts, after 5 s if its text is `slow`.

    After a request to /close, no connection is kept alive. After one to /hang, every tenth agent stops answering.
    """
    _, shape, number, *_ = (scope["path"] + "/0").split("/")
    status, headers, body, media_type = 200, dict(scope["headers"]), b"{}", b"application/json"
    _seen.add(shape)
    if "hang" in _seen and int(number) % 10 == 9:
        while (await receive())["type"] != "http.disconnect":
            pass
        return
    if scope["method"] == "POST":
        chunks = [await receive()]
        while chunks[-1].get("more_body"):
            chunks.append(await receive())
        request = json.decode(b"".join(chunk.get("body", b"") for chunk in chunks))
        if (request["params"].get("message") or {}).get("parts") == [{"text": "slow"}]:
            await asyncio.sleep(5)
        body = json.encode({"jsonrpc": "2.0", "id": request["id"], **_answer(request["params"].get("message"))})
        if request["method"] == "SendStreamingMessage":
            body, media_type = b"data: %s\n\n" % body, b"text/event-stream"
    elif b"if-none-match" in headers:
        status, body = 304, b""
    elif scope["path"].endswith("/agent-card.json"):
        body = json.encode(card(f"http://{headers[b'host'].decode()}/{shape}/{number}", shape, int(number)))
    replied = [(b"content-type", media_type), (b"content-length", b"%d" % len(body)), (b"etag", b'"1"')]
    replied += [(b"connection", b"close")] if "close" in _seen else []
    await send({"type": "http.response.start", "status": status, "headers": replied})
    await send({"type": "http.response.body", "body": body})


def _answer(message: dict[str, Any] | None) -> dict[str, Any]:
    if not message:
        return {"error": {"code": -32001, "message": "Task not found"}}
    status, artifact = {"state": "TASK_STATE_COMPLETED"}, {"artifactId": "1", "parts": message["parts"]}
    return {
        "result": {"task": {"id": (id := str(uuid4())), "contextId": id, "status": status, "artifacts": [artifact]}}
    }


_seen: set[str] = set()


class Fleet(HttpProcess):
    def __init__(self) -> None:
        self.ports = [free_port() for _ in range(HOSTS)]
        command = [sys.executable, "-m", "benchmarks.fleet", *map(str, self.ports)]
        super().__init__(command, port=self.ports[-1], ready_path="/ready")

    def urls(self, count: int, shape: str = "usual", start: int = 0) -> list[str]:
        # Not by the last digit, or the agents that hang would all share a few hosts.
        return [f"http://127.0.0.1:{self.ports[n // 10 % HOSTS]}/{shape}/{n}" for n in range(start, start + count)]


if __name__ == "__main__":
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", int(port)))) for port in sys.argv[1:]]
        config = uvicorn.Config(app, lifespan="off", log_level="error", access_log=False, proxy_headers=False)
        uvloop.run(uvicorn.Server(config).serve(listeners))
