"""Calls agents built on python-a2a, which speak an early draft of A2A that the official SDK does not."""

import json
from collections.abc import AsyncGenerator
from typing import Any
from uuid import uuid4

import httpx
import msgspec

from registry.client.faults import Fault, from_http
from registry.client.messages import Artifact, Data, File, Message, Part, Update


class _Status(msgspec.Struct):
    state: str
    message: Any = None


class _Task(msgspec.Struct, rename="camel"):
    id: str
    status: _Status
    session_id: str | None = None
    artifacts: list[dict[str, Any]] = []


class PythonA2aChannel:
    def __init__(self, url: str, headers: dict[str, str], http: httpx.AsyncClient) -> None:
        self._url = httpx.URL(url)
        self._headers = headers
        self._http = http

    async def send(self, message: Message, *, stream: bool) -> AsyncGenerator[Update, None]:
        # Its own stream carries nothing but the finished task, so one request serves both.
        task = {
            "id": message.task_id or str(uuid4()),
            "sessionId": message.context_id,
            "message": {"role": "user", "content": {"type": "text", "text": _as_text(message)}},
            "metadata": message.metadata or {},
        }
        yield await self._post("send", task)

    async def poll(self, task_id: str) -> Update:
        return await self._post("get", {"id": task_id})

    async def aclose(self) -> None:
        pass

    async def _post(self, action: str, body: dict[str, Any]) -> Update:
        url = self._url.copy_with(path=f"{self._url.path.rstrip('/')}/tasks/{action}")
        # Sent bare: inside JSON-RPC, python-a2a loses the cause of a failure.
        try:
            response = await self._http.post(url, json=body, headers=self._headers)
            try:
                return read_task(response.content)  # a failed one comes as a 500
            except msgspec.DecodeError as error:
                response.raise_for_status()
                raise Fault(f"its reply is not a task: {error}", started=True, unwell=True) from error
        except httpx.HTTPError as error:
            raise from_http(error) from error


def _as_text(message: Message) -> str:
    """Its messages have a single content, and its agents read text. Data goes as JSON on the next line."""
    lines = []
    for part in message.parts:
        if isinstance(part, File):
            raise Fault("a python-a2a agent takes no files; send the content as text", started=False, unwell=False)
        lines.append(part if isinstance(part, str) else json.dumps(part.value, ensure_ascii=False))
    return "\n".join(lines)


def read_task(body: bytes) -> Update:
    task = msgspec.json.decode(body, type=_Task)
    state = "working" if task.status.state in ("waiting", "unknown") else task.status.state
    artifacts = [Artifact(str(index), _parts(artifact)) for index, artifact in enumerate(task.artifacts)]
    # When a message handler raises, the task "completes" with the error as its only part.
    match artifacts:
        case [Artifact(parts=[Data({"error": str(cause), **rest})])] if not rest:
            return Update("failed", task.id, task.session_id, [cause])
    return Update(state, task.id, task.session_id, _parts(task.status.message), artifacts)


def _parts(content: Any) -> list[Part]:
    match content:
        case None:
            return []
        case {"parts": list(parts)}:
            return [found for part in parts for found in _parts(part)]
        case {"content": inner}:
            return _parts(inner)
        case {"type": "error", "message": cause}:
            return [Data({"error": cause})]
        case {"data": value}:
            return [Data(value)]
        case str(text) | {"text": str(text)} | {"error": str(text)} | {"message": str(text)}:
            return [text]
        case _:
            return [Data(content)]
