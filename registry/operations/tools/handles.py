"""A handle is the single id with which a model follows a task or conversation. Any node can read it without state."""

from typing import NamedTuple

from registry.operations.gateway.ids import ID_PREFIX
from registry.protocol.errors import NotFound


class Handle(NamedTuple):
    """A gateway id, with the namespace and skill that issued it. The gateway verifies that they belong together."""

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
        """Return the gateway's id from a handle.

        Other text, such as a caller's own context id, is returned unchanged.
        """
        return handle.id if (handle := cls._parse(text)) else text

    def __str__(self) -> str:
        return "/".join(self) if self.id.startswith(ID_PREFIX) else self.id

    @classmethod
    def _parse(cls, text: str) -> "Handle | None":
        namespace, _, rest = text.partition("/")
        skill, _, id = rest.rpartition("/")
        return cls(namespace, skill, id) if namespace and skill and id.startswith(ID_PREFIX) else None
