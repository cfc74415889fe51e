"""What nodes tell each other about the tasks that agents run, and the calls that wait for them."""

import secrets

from msgspec import Struct, field

SAMPLES_OWNER = ""  # samples wait under this name, which no owner can have


class Ticket(Struct, frozen=True, array_like=True):
    """A place in an agent's queue, for all the calls that one owner has waiting at one node."""

    owner: str
    node: str
    urgent: bool = False


class StoredTask(Struct, kw_only=True):
    """A message that an agent is working on. It holds ids, and none of the message."""

    id: str = field(default_factory=lambda: secrets.token_hex(12))
    owner: str  # the caller's
    namespace: str
    skill: str
    agent_id: str
    task_id: str = ""  # the id that the caller sees. Empty until the agent has sent one
    slot: str | None  # a message to a running task shares that task's slot. None if the task is only watched
    node: str  # the node that watches the task
    started_at: float
