"""What the registry stores. Records are frozen: a write makes a new one."""

from collections.abc import Callable
from datetime import datetime
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec import Struct

from registry.cards import Card
from registry.domain.address_policy import Reach
from registry.protocol.schemas import Endpoint, ProbeMode, Problem, Role, Signature

Clock = Callable[[], float]

# Due times that put a check ahead of every background check, in this order, or off the schedule.
SUSPECTED, REGISTERED, NEVER = 0.0, 1.0, 1e18
# Registries that follow each other would keep an agent that its owner removed alive between them for ever.
# So each counts up a catalog entry's `metadata.hops`, and past this many nobody takes it.
MOST_HOPS = 4


class Verdict(Struct, frozen=True, omit_defaults=True):
    """What the last check found."""

    outcome: Literal["pending", "live", "down", "invalid"] = "pending"
    reason: str | None = None
    card_digest: str | None = None  # the last good card
    card_url: str | None = None  # None if the card was sent with the registration, or has yet to be fetched again
    card_is_public: bool = False  # so it may point only at public addresses
    signature: Signature = "none"
    endpoints: tuple[Endpoint, ...] = ()
    guarded: bool = False
    problems: tuple[Problem, ...] = ()  # of this check; the card's own are kept with the card
    is_catalog: bool = False  # the URL serves an ARD catalog, so there is no card or endpoint


class AgentRecord(Struct, frozen=True, omit_defaults=True):
    """Everything about an agent whose change takes a revision."""

    id: str
    namespace: str
    url: str
    address: str  # the same for every spelling of the URL within the namespace
    owner: str
    registered_at: datetime
    reach: Reach = Reach.ALLOWED
    weight: int = 1
    labels: dict[str, str] = {}
    draining: bool = False
    probe: ProbeMode = "task"
    pin_origin: bool = False
    sent_card_digest: str | None = None
    permanent: bool = False  # once registered without a lease, so never deleted automatically
    leases: int = 0
    lease_end: Literal["released", "lapsed"] | None = None  # how the last lease ended, until it is revived
    lease_ended_at: float | None = None
    source_id: str | None = None  # the catalog that lists it, if that is how it came
    hops: int = 0  # how many catalogs it came through
    verdict: Verdict = Verdict()

    @property
    def card_digest(self) -> str | None:
        return self.verdict.card_digest

    @property
    def served_from(self) -> str:
        """The address from which its card's local and relative addresses are repaired."""
        return self.url if self.pin_origin else self.verdict.card_url or self.url


class CheckState(Struct, frozen=True):
    """An agent's place in the crawler's schedule."""

    agent_id: str
    host: str
    due_at: float = REGISTERED  # while claimed, when the claim expires
    claim: str | None = None
    # Each request for a check counts `asked` up. A finished check sets `answered` to what it was when claimed.
    asked: int = 0
    answered: int = 0
    checked_at: float | None = None
    card_source: str | None = None  # where the search for the card ended, before any redirect
    etag: str | None = None


class LeaseRecord(Struct, frozen=True):
    id: str
    agent_id: str
    seconds: int
    expires_at: float
    lapsed: bool = False


class AgentState(Struct, frozen=True):
    """All that one write may read and change."""

    agent: AgentRecord
    check: CheckState
    leases: tuple[LeaseRecord, ...] = ()


class CardRecord(Struct, frozen=True):
    digest: str
    card: Card
    problems: tuple[Problem, ...]


class PublishedCard(Struct, frozen=True):
    record: CardRecord
    data: bytes


class TokenRecord(Struct, frozen=True, omit_defaults=True):
    id: str
    digest: str
    name: str
    role: Role
    owner: str
    namespaces: tuple[str, ...]
    read_namespaces: tuple[str, ...]
    created_at: datetime
    expires_at: datetime | None = None
    # `generated` is a data folder's admin token. A `link` is traded, once, for a browser's `session`.
    kind: Literal["api", "generated", "link", "session"] = "api"
    parent_id: str | None = None  # a link or session ends with the token that it was made from
    revoked: bool = False


class Position(NamedTuple):
    """A place in the change log. The nonce tells a revision from its namesake in a restored database."""

    revision: int
    nonce: str

    def __str__(self) -> str:
        return f"{self.revision}-{self.nonce}"


class LogEntry(Struct, frozen=True):
    previous: Position
    position: Position
    at: datetime
    actor: str
    action: str
    before: AgentRecord | TokenRecord | None
    after: AgentRecord | TokenRecord | None

    @property
    def record(self) -> AgentRecord | TokenRecord:
        """What changed, as it last stood."""
        record = self.after or self.before
        assert record is not None
        return record


def digest(data: bytes) -> str:
    return sha256(data).hexdigest()
