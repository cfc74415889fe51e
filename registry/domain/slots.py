"""What nodes tell each other about the tasks that agents run, and the calls that wait for them."""

from msgspec import Struct

SAMPLES_OWNER = ""  # samples wait under this name, which no owner can have


class Ticket(Struct, frozen=True, array_like=True):
    """A place in an agent's queue, for all the calls that one owner has waiting at one node."""

    owner: str
    node: str
    urgent: bool = False


class StoredTask(Struct, kw_only=True):
    """A message that an agent is working on. It holds ids, and none of the message."""

    id: str
    owner: str  # the caller's
    namespace: str
    skill: str
    agent_id: str
    task_id: str = ""  # as the caller knows it. Empty until the agent has told it
    slot: str  # a message to a running task shares that task's slot
    node: str  # the one that will free the slot
    started_at: float
