"""What the gateway remembers of tasks and conversations, and the requests that it answers from that. Pure.

A row holds ids and states, and no part of a message. Its `owner` is the caller's owner, and its retention counts from
`used_at`.
"""

from hashlib import blake2b

from msgspec import Struct, msgpack

from registry.calling.a2a.model import Task

KEY_SECONDS = 86_400.0  # how long an idempotency key is remembered


def row_id(*fields: str) -> str:
    """Hash the fields into a key of fixed size, since callers and agents choose ids of any length."""
    return blake2b(msgpack.encode(fields), digest_size=16).hexdigest()


class Row(Struct, gc=False):
    id: str
    owner: str
    used_at: float


class Conversation(Row):
    """The replica that serves a conversation whose context id the caller chose."""

    agent_id: str
    task_store: str = ""  # set if the replica shares its tasks with others
    moves: int = 0  # how often it has moved, so that a late write cannot undo a move
    has_failed: bool = False  # whether its last turn failed while the replica was degraded


class IdempotencyKey(Row):
    digest: str  # of the first message
    holder: str  # identifies the call that sends that message
    held_until: float  # that call renews this for as long as it may still learn its task's id
    task_id: str = ""
    was_answered: bool = False
    context_moved: str = ""  # why the first call moved its conversation, if it did


class ListedTask(Row):
    scope: str  # the `row_id` of its namespace and skill
    agent_id: str
    task_id: str
    context_id: str
    context_key: str
    state: str
    status_at: float  # the time in its status, or `used_at` if the agent gives none


class PushTarget(Row):
    """A stored push configuration, and the state of its deliveries."""

    task_key: str
    token_id: str  # of the token that set it
    by_admin: bool
    config: bytes  # a `PushConfig`, as JSON
    is_encrypted: bool
    pushed: str = ""  # identifies the status that was pushed last
    not_before: float = 0.0  # until this time, a push is under way or is waiting to be retried


class PushConfig(Struct, frozen=True, omit_defaults=True):
    url: str
    id: str = ""
    token: str = ""
    scheme: str = ""
    credentials: str = ""
    is_legacy: bool = False  # it was set in A2A 0.3, so its receiver expects that form


class ListTasks(Struct, frozen=True, kw_only=True):
    context_id: str = ""
    state: str = ""
    changed_since: float | None = None
    page_size: int = 50
    page_token: str = ""
    history_length: int | None = None
    with_artifacts: bool = False


class TaskPage(Struct, frozen=True):
    tasks: list[Task]
    next_page_token: str
    total: int
