"""Task and context ids as the gateway's callers see them.

An agent's id is wrapped: the wrapping names the replica, so that any node can route a follow-up, and its MAC ties it to
the caller's owner and the skill. A context id that the caller made up reaches the agent as a UUID derived from it.
"""

import hmac
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple
from uuid import UUID

from msgspec import msgpack
from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.http import only_streams
from registry.calling.a2a.model import (
    A2aOperation,
    ArtifactUpdate,
    Message,
    SendMessage,
    SubscribeToTask,
    Task,
    TaskEvent,
)
from registry.protocol.schemas import Endpoint, Match

_PREFIX = "gw1."
_MAC_BYTES = 16
_LONGEST_MADE_UP = 500
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}", re.IGNORECASE)


class ReplicaRef(NamedTuple):
    """The endpoint counts, or a publisher could have any id wrapped, and then point its card at another's agent."""

    agent_id: str
    endpoint_digest: bytes


class _Wrapped(NamedTuple):
    replica: ReplicaRef
    id: str
    made_up_context: str = ""  # a task's, so that it also comes back from `GetTask`
    context_id: str = ""  # only where the agent needs it to find the task


_decode = msgpack.Decoder(_Wrapped).decode


@lru_cache(maxsize=4096)
def endpoint_digest(endpoint: Endpoint) -> bytes:
    return blake2b(msgpack.encode((endpoint.url, endpoint.tenant)), digest_size=12).digest()


class IdTranslator:
    """For one call: `inward` takes the caller's operation, and then `outward` each of the agent's events."""

    def __init__(self, key: bytes, owner: str, namespace: str, skill_key: str) -> None:
        self._key, self._owner, self._namespace, self._skill_key = key, owner, namespace, skill_key
        self.replica: ReplicaRef | None = None  # that the caller's ids name
        self.derived_context = ""
        self._made_up_context = ""
        self._shown: dict[tuple[str, str], str] = {}  # by kind and the agent's id

    def inward(self, operation: A2aOperation) -> A2aOperation:
        if not isinstance(operation, SendMessage):
            task = self._unwrap_task(operation.task_id)
            if isinstance(operation, SubscribeToTask):
                return SubscribeToTask(task.id)
            return replace(operation, task_id=task.id, context_id=task.context_id)
        message = operation.message
        # An agent may answer a repeated message id with the first one's task, and two owners may both count from 1.
        is_unique = not message.message_id or _UUID.fullmatch(message.message_id)
        message = replace(
            message,
            message_id=message.message_id if is_unique else self._owners_mark() + message.message_id,
            task_id=message.task_id and self._unwrap_task(message.task_id).id,
            context_id=message.context_id and self._context_inward(message.context_id),
            reference_task_ids=tuple(self._unwrap("task", it).id for it in message.reference_task_ids),
        )
        return replace(operation, message=message)

    def outward(self, event: TaskEvent, match: Match) -> TaskEvent:
        context_id = event.context_id if only_streams(match.endpoint) else ""

        def show(kind: str, id: str) -> str:
            if kind == "message":
                return id.removeprefix(self._owners_mark()) if id.startswith(_PREFIX) else id
            return id and (self._shown.get((kind, id)) or self._wrap(kind, id, match, context_id))

        return _with_ids(event, show)

    def next_replica(self) -> None:
        """Another replica may use the same ids as the last, for other tasks."""
        self._shown = {key: shown for key, shown in self._shown.items() if shown == self._made_up_context}

    def _wrap(self, kind: str, id: str, match: Match, context_id: str) -> str:
        replica = (match.agent_id, endpoint_digest(match.endpoint))
        body = msgpack.encode((replica, id, self._made_up_context, context_id) if kind == "task" else (replica, id))
        shown = _PREFIX + urlsafe_b64encode(self._mac(kind, body) + body).rstrip(b"=").decode()
        if len(self._shown) < 100:
            self._shown[kind, id] = shown
        return shown

    def _unwrap(self, kind: str, shown: str) -> _Wrapped:
        data = b""
        with suppress(ValueError):
            data = urlsafe_b64decode(shown.removeprefix(_PREFIX) + "==")
        mac, body = data[:_MAC_BYTES], data[_MAC_BYTES:]
        if not hmac.compare_digest(mac, self._mac(kind, body)):
            code = ErrorCode.TASK_NOT_FOUND if kind == "task" else ErrorCode.INVALID_PARAMS
            raise A2aError(
                f"{kind.title()} not found: its id was not given out at this URL to this token's owner.", code
            )
        wrapped = _decode(body)
        if self.replica not in (None, wrapped.replica):
            raise A2aError("The message's ids belong to different replicas of the skill.", ErrorCode.INVALID_PARAMS)
        self.replica, self._shown[kind, wrapped.id] = wrapped.replica, shown
        return wrapped

    def _unwrap_task(self, shown: str) -> _Wrapped:
        task = self._unwrap("task", shown)
        if task.made_up_context:
            self._derive(task.made_up_context)
        return task

    def _context_inward(self, shown: str) -> str:
        if shown.startswith(_PREFIX):
            return self._unwrap("context", shown).id
        if len(shown) > _LONGEST_MADE_UP:
            raise A2aError(f"`contextId` is longer than {_LONGEST_MADE_UP} characters.", ErrorCode.INVALID_PARAMS)
        return self._derive(shown)

    def _derive(self, made_up: str) -> str:
        digest = self._digest(("made up", self._owner, self._namespace, made_up))
        self._made_up_context, self.derived_context = made_up, str(UUID(bytes=digest, version=4))
        self._shown["context", self.derived_context] = made_up
        return self.derived_context

    def _owners_mark(self) -> str:
        return f"{_PREFIX}{self._digest(('message', self._owner)).hex()}."

    def _mac(self, kind: str, body: bytes) -> bytes:
        return self._digest((kind, self._owner, self._namespace, self._skill_key, body))

    def _digest(self, fields: tuple[str | bytes, ...]) -> bytes:
        return blake2b(msgpack.encode(fields), key=self._key, digest_size=_MAC_BYTES).digest()


def _with_ids(event: TaskEvent, show: Callable[[str, str], str]) -> TaskEvent:
    def in_message(message: Message) -> Message:
        return replace(
            message,
            message_id=show("message", message.message_id),
            task_id=show("task", message.task_id),
            context_id=show("context", message.context_id),
            reference_task_ids=message.reference_task_ids
            and tuple(show("task", it) for it in message.reference_task_ids),
        )

    if isinstance(event, Message):
        return in_message(event)
    task_id, context_id = show("task", event.task_id), show("context", event.context_id)
    if isinstance(event, ArtifactUpdate):
        return replace(event, task_id=task_id, context_id=context_id)
    status = replace(event.status, message=in_message(event.status.message)) if event.status.message else event.status
    if isinstance(event, Task):
        return Task(task_id, context_id, status, event.artifacts, tuple(map(in_message, event.history)), event.metadata)
    return replace(event, task_id=task_id, context_id=context_id, status=status)
