"""The two ways to call a skill, behind one interface. What comes through the gateway is folded here, as A2A says."""

import json
from dataclasses import dataclass, field
from uuid import uuid4

import aiohttp

from registry import AsyncDiscoveryClient, CallFailed, TaskFailed


@dataclass
class Got:
    """A reply, or an error. `state` is None for an error."""

    state: str | None = None
    text: str = ""
    task_id: str | None = None
    error: str = ""
    may_have_started: bool = True
    data: object = None
    retry_after: float | None = None
    states: list[str] = field(default_factory=list)  # that a stream went through


class ClientPath:
    name = "client"

    def __init__(self, url, token):
        self.discovery = AsyncDiscoveryClient(url, token)

    async def close(self):
        await self.discovery.close()

    async def call(self, skill, text, *, stream=False, idempotent=False):
        got = Got()
        try:
            if stream:
                async for reply in self.discovery.stream(skill, text, idempotent=idempotent):
                    got.text = reply.text if reply.replaces else got.text + reply.text
                    got.states.append(reply.state)
            else:
                got.text = (reply := await self.discovery.call(skill, text, idempotent=idempotent)).text
        except TaskFailed as failure:
            reply, got.text = failure.reply, failure.reply.text
        except CallFailed as failure:
            started = getattr(failure, "may_have_started", "No agent took" not in failure.detail)
            data = getattr(failure, "data", None)
            return Got(None, "", failure.task_id, failure.detail, started, data, failure.retry_after)
        got.state, got.task_id = reply.state, reply.task_id
        return got


class GatewayPath:
    name = "gateway"

    def __init__(self, url, token):
        headers = {"Authorization": f"Bearer {token}"}
        self.http = aiohttp.ClientSession(url, headers=headers, connector=aiohttp.TCPConnector(limit=0))

    async def close(self):
        await self.http.close()

    async def call(self, skill, text, *, stream=False, idempotent=False):
        message = {"kind": "message", "messageId": str(uuid4()), "role": "user", "parts": [{"text": text}]}
        method = "message/stream" if stream else "message/send"
        return await self.ask(f"{skill}/?idempotent={str(idempotent).lower()}", method, {"message": message})

    async def ask(self, target, method, params):
        got, artifacts, said = Got(), {}, ""
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        async with self.http.post(f"/call/default/{target}", json=body) as response:
            lines = (await response.text()).splitlines()
        for reply in (json.loads(line.removeprefix("data:")) for line in lines if line and line[0] != ":"):
            if error := reply.get("error"):
                facts = error.get("data") or {}
                if isinstance(facts, list):
                    facts = {"mayHaveStarted": "No agent took" not in error["message"]} | {
                        name: json.loads(value) if name == "mayHaveStarted" else value
                        for name, value in facts[-1].get("metadata", {}).items()
                    }
                wait = float(response.headers["Retry-After"]) if "Retry-After" in response.headers else None
                started = facts.get("mayHaveStarted", True)
                return Got(None, "", facts.get("taskId"), error["message"], started, error.get("data"), wait)
            event = reply["result"]
            if event["kind"] == "message":
                return Got("completed", _text(event, "\n"))
            got.task_id = event.get("taskId") or event["id"]
            for artifact in event.get("artifacts", [event["artifact"]] if "artifact" in event else []):
                before = artifacts[artifact["artifactId"]] if event.get("append") else ""
                artifacts[artifact["artifactId"]] = before + _text(artifact, "")
            if status := event.get("status"):
                got.state, said = status["state"], _text(status.get("message", {}), "\n")
                got.states.append(got.state)
                if event.get("final"):
                    break
        got.text = "\n".join(filter(None, artifacts.values())) or said
        return got


def _text(holder, between):
    return between.join(part.get("text", "") for part in holder.get("parts", []))
