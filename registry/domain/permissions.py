"""Who is asking, and what they may do. Pure."""

import math
from collections.abc import Sequence
from typing import get_args

from msgspec import Struct

from registry.domain.records import AgentRecord, Holder
from registry.protocol.errors import Forbidden
from registry.protocol.schemas import DEFAULT_NAMESPACE, EVERY_NAMESPACE, Role

# A caller's `token_id` is a stored token's, or starts with one of these.
JWT_ID_PREFIX = "jwt:"
SET_ADMIN_ID_PREFIX = "admin-"  # the token of AGENT_REGISTRY_ADMIN_TOKEN

_ROLES = get_args(Role)  # weakest first


class Caller(Struct, frozen=True):
    token_id: str
    name: str
    owner: str
    role: Role
    home: str  # where it registers and resolves unless it names a namespace
    writes: frozenset[str] | None  # None is every namespace
    reads: frozenset[str] | None
    expires_at: float | None = None
    call_namespaces: tuple[str, ...] = ()  # as its token names them; an admin needs none
    made_from: str | None = None  # for a session, the id of the token that it was made from
    secret_number: int = 0  # which of that token's secrets was presented. Each rotation adds one

    @classmethod
    def of(
        cls,
        token_id: str,
        name: str,
        owner: str,
        role: Role,
        namespaces: Sequence[str] = (),
        read_namespaces: Sequence[str] = (),
        expires_at: float | None = None,
        call_namespaces: Sequence[str] = (),
    ) -> "Caller":
        """Make a caller from a token's rights. A token that names no namespace has `default`, and an admin has all."""
        readable = [*namespaces, *read_namespaces] or [DEFAULT_NAMESPACE]
        writable = namespaces if namespaces or read_namespaces else readable
        home = next((name for name in readable if name != EVERY_NAMESPACE), DEFAULT_NAMESPACE)
        writes, reads = (
            None if role == "admin" or EVERY_NAMESPACE in names else frozenset(names) for names in (writable, readable)
        )
        writes = frozenset() if role == "reader" else writes
        return cls(token_id, name, owner, role, home, writes, reads, expires_at, tuple(call_namespaces))

    @property
    def actor(self) -> str:
        """Its name in the audit trail."""
        return f"{self.name} ({self.token_id})"

    @property
    def origin_id(self) -> str:
        """The token id under which limits are counted. Sessions share the limits of the token that made them."""
        return self.made_from or self.token_id

    @property
    def as_holder(self) -> Holder:
        return Holder(self.token_id, self.name, self.expires_at, None if self.role == "admin" else self.owner)

    def covers(self, other: "Caller") -> bool:
        """Whether it may do all that the other may, for at least as long."""
        return (
            _ROLES.index(self.role) >= _ROLES.index(other.role)
            and _includes(self.reads, other.reads)
            and _includes(self.writes, other.writes)
            and (EVERY_NAMESPACE in self.call_namespaces or set(self.call_namespaces) >= set(other.call_namespaces))
            and (self.expires_at or math.inf) >= (other.expires_at or math.inf)
        )

    def can_read(self, namespace: str) -> bool:
        return self.reads is None or namespace in self.reads

    def can_call(self, namespace: str) -> bool:
        return self.role == "admin" or namespace in self.call_namespaces or EVERY_NAMESPACE in self.call_namespaces

    def require_admin(self) -> None:
        if self.role != "admin":
            raise Forbidden(f"This needs an admin's token, and yours is a {self.role}'s.")

    def require_write(self, namespace: str) -> None:
        if self is ANONYMOUS:
            raise Forbidden(NEEDS_A_TOKEN)
        if self.role == "reader":
            raise Forbidden("A reader's token changes nothing. Ask an admin for a publisher's.")
        if self.writes is not None and namespace not in self.writes:
            allowed = ", ".join(sorted(self.writes)) or "none"
            raise Forbidden(f"This token cannot write to the namespace {namespace!r}. It can write to: {allowed}.")

    def require_call(self, namespace: str, *, even_of_admin: bool = False) -> None:
        """Raise unless the caller may call in the namespace.

        The right to read or write does not imply this one, because the gateway reaches addresses that its callers
        cannot.
        """
        named = self.call_namespaces
        if namespace in named or EVERY_NAMESPACE in named or (self.role == "admin" and not even_of_admin):
            return
        advice = f"It can call in: {', '.join(named)}" if named else "Ask an admin for one with `--call-namespace`"
        raise Forbidden(f"This token cannot call agents in the namespace {namespace[:100]!r}. {advice}.")

    def require_control(self, agent: AgentRecord) -> None:
        self.require_write(agent.namespace)
        if self.role != "admin" and agent.owner != self.owner:
            raise Forbidden(f"The agent {agent.id} belongs to {agent.owner!r}. Only its owner or an admin changes it.")


def _includes(namespaces: frozenset[str] | None, others: frozenset[str] | None) -> bool:
    return namespaces is None or (others is not None and namespaces >= others)


ANONYMOUS = Caller.of("anonymous", "anonymous", "", "reader")
NEEDS_A_TOKEN = (
    "This needs a token, sent as `Authorization: Bearer TOKEN`. "
    "On the registry's machine, `agent-registry token show` prints one."
)
