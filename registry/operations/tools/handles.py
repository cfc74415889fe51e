"""The one id with which a model follows a task or a conversation. Any node can read it, as nothing is stored."""

from typing import NamedTuple

from registry.operations.gateway.ids import ID_PREFIX
from registry.protocol.errors import NotFound


class Handle(NamedTuple):
    """An id of the gateway's, and where it was given out. The gateway verifies that they belong together."""

    namespace: str
    skill: str
    id: str

    @classmethod
    def read(cls, text: str) -> "Handle":
        if handle := cls._parse(text):
            return handle
        raise NotFound("Task not found: that is no id that a tool gave out. Pass it on exactly as it came.")

    @classmethod
    def id_in(cls, text: str) -> str:
        """The gateway's id in a handle. Other text, such as a context id that the caller made up, stays as it is."""
        return handle.id if (handle := cls._parse(text)) else text

    def __str__(self) -> str:
        return "/".join(self) if self.id.startswith(ID_PREFIX) else self.id

    @classmethod
    def _parse(cls, text: str) -> "Handle | None":
        namespace, _, rest = text.partition("/")
        skill, _, id = rest.rpartition("/")
        return cls(namespace, skill, id) if namespace and skill and id.startswith(ID_PREFIX) else None
