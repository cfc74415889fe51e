"""Translates task and context ids between agents and the gateway's callers.

An agent's id is wrapped before a caller sees it. The wrapping names the replica, so that any node can route a
follow-up, and its MAC ties it to the caller's owner and the skill. A context id that the caller made up reaches the
agent as a UUID derived from it.
"""

import hmac
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple
from uuid import UUID, uuid4

import msgspec
from msgspec import msgpack
from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.http import only_streams
from registry.calling.a2a.model import (
    A2aOperation,
    ArtifactUpdate,
    Message,
    SendMessage,
    Task,
    TaskEvent,
)
from registry.directory.directory import Directory
from registry.operations.gateway.task_stores import Scope, store_of
from registry.protocol.schemas import Endpoint, Match

ID_PREFIX = "gw1."
_MAC_BYTES = 16
_LONGEST_MADE_UP = 500
_MOST_REFERENCES = 100
_MOST_SKILLS_TRIED = 200  # when looking for the skill that issued a referenced task's id
_MOST_REMEMBERED_BYTES = 65_536
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}", re.IGNORECASE)


class ReplicaRef(NamedTuple):
    """Identifies a replica, together with its endpoint.

    Without the endpoint, a publisher could get any id wrapped, and then point its card at another owner's agent.
    """

    agent_id: str
    endpoint_digest: bytes
    store: str = ""  # set if it shares its tasks, so that its ids outlive it

    def is_of(self, match: Match) -> bool:
        return self[:2] == (match.agent_id, endpoint_digest(match.endpoint))

    def shares_with(self, other: "ReplicaRef") -> bool:
        return self[:2] == other[:2] or (bool(self.store) and self.store == other.store)


class Reference(NamedTuple):
    """A task that a message refers to. It may be at any replica of any skill, but must belong to the caller's owner."""

    replica: ReplicaRef
    id: str
    shown: str


class NamedId(NamedTuple):
    """An id in the caller's request, as its agent knows it."""

    agent_id: str
    kind: str  # "task" or "context"
    id: str


class _Wrapped(NamedTuple):
    replica: ReplicaRef
    id: str
    made_up_context: str = ""  # kept in a task's id, so that `GetTask` can return it too
    context_id: str = ""  # only where the agent needs it to find the task
    conversation_id: str = ""  # only for an agent with a `context_header`
    context_replica: ReplicaRef | None = None  # in a task's id, if its context's id names another replica


_decode = msgpack.Decoder(_Wrapped).decode


@lru_cache(maxsize=4096)
def endpoint_digest(endpoint: Endpoint) -> bytes:
    return blake2b(msgpack.encode((endpoint.url, endpoint.tenant)), digest_size=12).digest()


class IdTranslator:
    """Translates the ids of one call. Pass the caller's operation to `inward`, and then each event to `outward`."""

    def __init__(self, key: bytes, owner: str, scope: Scope, directory: Directory) -> None:
        self._key, self.owner, self._scope, self._directory = key, owner, scope, directory
        self.replica: ReplicaRef | None = None  # the replica that has the caller's task or context
        self.names_task = False
        self._context_replica: ReplicaRef | None = None  # so that a context keeps its id at every replica of a store
        self._given: dict[tuple[str, str], str] = {}  # the wrapped ids that the caller sent, by kind and agent's id
        self._replicas: dict[str, ReplicaRef] = {}
        self.references: list[Reference] = []
        self.named: list[NamedId] = []
        self.derived_context = ""
        self._made_up_context = self._conversation_id = ""
        self._shown: dict[tuple[str, str, str], str] = {}  # by the agent, the kind of id, and the agent's own id
        self._remembered_bytes = 0

    @property
    def conversation_id(self) -> str:
        """The value for `context_header`.

        A first turn has no context yet, so it gets a new id, which wrapped ids carry.
        """
        if not self._conversation_id:
            # An id that was issued before the agent set the header carries no conversation id, so derive one.
            context, home = next((id for kind, id in self._given if kind == "context"), ""), self._context_replica
            named = NamedId(home.agent_id, "context", context) if context and home else None
            known = UUID(bytes=self._digest(("conversation", self.owner, *named)), version=4) if named else uuid4()
            self._conversation_id = self.derived_context or str(known)
        return self._conversation_id

    def inward(self, operation: A2aOperation) -> A2aOperation:
        if not isinstance(operation, SendMessage):
            task = self._unwrap_task(operation.task_id)
            return replace(operation, task_id=task.id, context_id=task.context_id)
        message = operation.message
        if len(message.reference_task_ids) > _MOST_REFERENCES:
            raise A2aError(f"`referenceTaskIds` has more than {_MOST_REFERENCES} ids.", ErrorCode.INVALID_PARAMS)
        for shown in message.reference_task_ids:
            task = self._verify("task", shown, of_any_skill=True)
            self.references.append(Reference(task.replica, task.id, shown))
        # An agent may answer a repeated message id with the first message's task, and two owners may both count from 1.
        # So an id that is not a UUID gets a prefix for its owner.
        is_unique = not message.message_id or _UUID.fullmatch(message.message_id)
        message = replace(
            message,
            message_id=message.message_id if is_unique else self._owners_mark() + message.message_id,
            task_id=message.task_id and self._unwrap_task(message.task_id).id,
            context_id=message.context_id and self._context_inward(message.context_id),
        )
        return replace(operation, message=message)

    def addressed_to(self, match: Match, operation: A2aOperation) -> A2aOperation:
        """Unwrap the references to this replica's tasks.

        Others stay wrapped, as their bare ids could match other tasks here.
        """
        if not (self.references and isinstance(operation, SendMessage)):
            return operation
        here = self._replica_of(match)
        ids = tuple(task.id if task.replica.shares_with(here) else task.shown for task in self.references)
        return replace(operation, message=replace(operation.message, reference_task_ids=ids))

    def outward(self, event: TaskEvent, match: Match) -> TaskEvent:
        context_id = event.context_id if only_streams(match.endpoint) else ""

        def show(kind: str, id: str) -> str:
            if kind == "message":
                return id.removeprefix(self._owners_mark()) if id.startswith(ID_PREFIX) else id
            if kind == "reference":
                if id.startswith(ID_PREFIX):
                    return id
                kind = "task"
            if not id or (kind, id) == ("context", self.derived_context):
                return id and self._made_up_context
            known = self._given.get((kind, id)) or self._shown.get((match.agent_id, kind, id))
            return known or self._wrap(kind, id, match, context_id)

        return _with_ids(event, show)

    def _replica_of(self, match: Match) -> ReplicaRef:
        if not (replica := self._replicas.get(match.agent_id)):
            store = store_of(entry.record) if (entry := self._directory.entries.get(match.agent_id)) else ""
            replica = self._replicas[match.agent_id] = ReplicaRef(
                match.agent_id, endpoint_digest(match.endpoint), store
            )
        return replica

    def _wrap(self, kind: str, id: str, match: Match, context_id: str) -> str:
        """Wrap an agent's id.

        Trailing empty fields are omitted, since a node of 0.2.0 refuses fields it does not know.
        """
        here, home = self._replica_of(match), self._context_replica
        replica = here if kind == "task" else home or here
        more: tuple[object, ...] = (self._made_up_context, context_id) if kind == "task" else ()
        if kind == "task" and home and home != here:
            more = (*more, self._conversation_id, home)
        elif self._conversation_id:
            more = (*(more or ("", "")), self._conversation_id)
        body = msgpack.encode((replica if replica.store else replica[:2], id, *more))
        shown = ID_PREFIX + urlsafe_b64encode(self._mac(kind, self._scope, body) + body).rstrip(b"=").decode()
        self._remembered_bytes += len(shown)
        if self._remembered_bytes < _MOST_REMEMBERED_BYTES:
            self._shown[match.agent_id, kind, id] = shown
        return shown

    def _verify(self, kind: str, shown: str, *, of_any_skill: bool = False) -> _Wrapped:
        with suppress(ValueError, msgspec.DecodeError):
            data = urlsafe_b64decode(shown.removeprefix(ID_PREFIX) + "==")
            mac, wrapped = data[:_MAC_BYTES], _decode(body := data[_MAC_BYTES:])
            scopes = self._scopes_of(wrapped.replica) if of_any_skill else [self._scope]
            if any(hmac.compare_digest(mac, self._mac(kind, scope, body)) for scope in scopes):
                self._shown[wrapped.replica.agent_id, kind, wrapped.id] = shown
                if not wrapped.replica.store:  # a shared store survives restarts, so it never reuses an id
                    self.named.append(NamedId(wrapped.replica.agent_id, kind, wrapped.id))
                return wrapped
        code = ErrorCode.TASK_NOT_FOUND if kind == "task" else ErrorCode.INVALID_PARAMS
        raise A2aError(f"{kind.title()} not found: its id was not given out at this URL to this token's owner.", code)

    def _scopes_of(self, replica: ReplicaRef) -> Iterator[Scope]:
        yield self._scope
        if entry := self._directory.entries.get(replica.agent_id):
            yield from ((entry.record.namespace, key) for key in islice(entry.skills_by_key(), _MOST_SKILLS_TRIED))

    def _unwrap(self, kind: str, shown: str) -> _Wrapped:
        wrapped = self._verify(kind, shown)
        if self.replica and not self.replica.shares_with(wrapped.replica):
            raise A2aError("The message's ids belong to different replicas of the skill.", ErrorCode.INVALID_PARAMS)
        self.replica, self._context_replica = (
            self.replica or wrapped.replica,
            wrapped.context_replica or wrapped.replica,
        )
        self._conversation_id = self._conversation_id or wrapped.conversation_id
        self._given[kind, wrapped.id] = shown
        return wrapped

    def _unwrap_task(self, shown: str) -> _Wrapped:
        task, self.names_task = self._unwrap("task", shown), True
        if task.made_up_context:
            self._derive(task.made_up_context)
        return task

    def _context_inward(self, shown: str) -> str:
        if shown.startswith(ID_PREFIX):
            return self._unwrap("context", shown).id
        if len(shown) > _LONGEST_MADE_UP:
            raise A2aError(f"`contextId` is longer than {_LONGEST_MADE_UP} characters.", ErrorCode.INVALID_PARAMS)
        return self._derive(shown)

    def _derive(self, made_up: str) -> str:
        digest = self._digest(("made up", self.owner, self._scope[0], made_up))
        self._made_up_context, self.derived_context = made_up, str(UUID(bytes=digest, version=4))
        return self.derived_context

    def _owners_mark(self) -> str:
        return f"{ID_PREFIX}{self._digest(('message', self.owner)).hex()}."

    def _mac(self, kind: str, scope: Scope, body: bytes) -> bytes:
        return self._digest((kind, self.owner, *scope, body))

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
            and tuple(show("reference", id) for id in message.reference_task_ids),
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
