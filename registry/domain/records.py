"""What the registry stores. Records are frozen: a write makes a new one."""

from collections.abc import Callable
from datetime import datetime
from enum import IntEnum
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from registry.cards import Card, Parsed
from registry.domain.address_policy import Reach
from registry.protocol.approvals import Decided
from registry.protocol.contests import Rival
from registry.protocol.samples import Sample, SampleResult
from registry.protocol.schemas import EVERY_OWNER, Endpoint, ProbeMode, Problem, RecordKind, Role, Signature

Clock = Callable[[], float]
CheckResult = Literal["pending", "live", "down", "invalid"]
LeaseEnd = Literal["released", "lapsed"]

# Two special values of `due_at`. A requested check is due at `REGISTERED` or earlier, and `NEVER` takes a check off the
# schedule.
REGISTERED, NEVER = 1.0, 1e18
# A hop limit for catalog entries (`metadata.hops`). Without one, registries that follow each other's catalogs would
# pass a removed agent back and forth for ever.
MOST_HOPS = 4


class Verdict(Struct, frozen=True, omit_defaults=True):
    """What the last check found."""

    outcome: CheckResult = "pending"
    reason: str | None = None
    card_digest: str | None = None  # the last good card
    card_url: str | None = None  # None if the card was sent with the registration, or has yet to be fetched again
    card_is_public: bool = False  # the card came from a public address, so it may point only at public addresses
    signature: Signature = "none"
    endpoints: tuple[Endpoint, ...] = ()
    guarded: bool = False
    problems: tuple[Problem, ...] = ()  # of this check; the card's own are kept with the card


class Inheritance(Struct, frozen=True):
    """Settings left by the last agent at a URL. They stay only if the new agent's card has the same name."""

    card_name: str
    settings: tuple[str, ...]
    call_settings: tuple[str, ...] = ()  # separate, since release 0.2.0 fails on an unknown name in `settings`


class Degradation(Struct, frozen=True):
    """Why a live agent is handed out last."""

    cause: Literal["calls", "busy"]  # its calls fail where its replicas' succeed; or it is too busy for its probe
    reason: str
    since: float
    skill_key: str = ""  # of the skill whose calls failed


class Holding(Struct, frozen=True, omit_defaults=True):
    """Which private endpoints an agent holds, and who else claims them. `domain/holding.py` has the rules."""

    endpoints_digest: str = ""  # covers its endpoints, their addresses and its owner, as last judged
    card_digest: str = ""  # the start of its card's digest at that time
    sites: tuple[str, ...] = ()  # the hosts and addresses that it holds, each with its port
    url_address: str = ""  # the private IP address behind the agent's URL, unless the URL spells that address
    rivals: tuple[Rival, ...] = ()
    contested: bool = False  # false with rivals means that the agent may share the endpoint with them


class Record(Struct, frozen=True, omit_defaults=True):
    """Something whose changes go through the change log, and that every process holds in memory."""

    id: str


class AgentRecord(Record, frozen=True):
    """A registered URL, with all of its fields whose changes go through the change log."""

    namespace: str
    url: str
    url_key: str  # the same for every spelling of the URL within the namespace
    owner: str
    registered_at: datetime
    kind: RecordKind = "agent"  # what the URL serves. A catalog has no card or endpoint
    reach: Reach = Reach.ALLOWED
    weight: int = 1
    labels: dict[str, str] = {}
    draining: bool = False
    drained_by: str | None = None  # if an admin drained it, that admin's owner name
    probe: ProbeMode = "task"
    pin_origin: bool = False
    check_seconds: int = 0  # 0 is the registry's setting, here and for the timeout
    timeout_seconds: int = 0
    managed_by: str | None = None  # the file or cluster that declares it
    inherited: Inheritance | None = None  # set until its card has been seen
    sent_card_digest: str | None = None
    permanent: bool = False  # once registered without a lease, so never deleted automatically
    leases: int = 0
    not_ready: str | None = None  # the reason, while every current lease says that it is not ready
    degraded: Degradation | None = None
    stale: bool = False  # its check is due but cannot be completed, so its last verdict stands unconfirmed
    lease_end: LeaseEnd | None = None  # how the last lease ended, until it is revived
    lease_ended_at: float | None = None
    lapse_reason: str | None = None  # set if more is known than that no heartbeat came
    source_id: str | None = None  # the catalog that lists it, if it was found through one
    hops: int = 0  # how many catalogs it came through
    verdict: Verdict = Verdict()
    # The fields below are stored in the annex (`store/annex.py`). A new one needs a default, but no migration.
    samples: tuple[Sample, ...] = ()
    # The token that declared the samples. They are sent only while it, or its owner, may call.
    samples_token_id: str = ""
    credential: str = ""
    callers: tuple[str, ...] = (EVERY_OWNER,)
    has_own_callers: bool = False  # if false, `callers` is the default or comes from its catalog
    context_header: str = ""
    max_tasks: int = 0  # 0 is no limit, here and for the quota
    calls_per_minute: int = 0
    sample_verdict: Literal["", "pending", "failed"] = ""  # empty unless its samples hold it back
    sample_reason: str = ""
    was_proved: bool = False  # whether a guarded agent has been shown to work, which its probe cannot show
    holding: Holding | None = None  # None until a release that knows holds has checked it
    allowed_endpoints: str = ""  # the `endpoints_digest` that an admin has allowed it to share
    handed_from: str = ""  # the earlier owner under which it had an admin's reach. Handing it back restores that
    later_fields: tuple[tuple[str, Any], ...] = ()  # fields that a later release stored, to write back unchanged
    shares_tasks: bool = False

    @property
    def card_digest(self) -> str | None:
        return self.verdict.card_digest

    @property
    def is_contested(self) -> bool:
        """Whether another owner holds its endpoint, so that the registry must send it no message."""
        return self.holding is not None and self.holding.contested

    @property
    def served_from(self) -> str:
        """The URL against which its card's local and relative URLs are repaired."""
        return self.url if self.pin_origin else self.verdict.card_url or self.url

    @property
    def endpoint_reach(self) -> Reach:
        """A card from a public address may name only public endpoints."""
        return Reach.PUBLIC if self.verdict.card_is_public and not self.pin_origin else self.reach


def handed_over(agent: AgentRecord, owner: str) -> AgentRecord:
    """Return the agent with a new owner, and without the credential and samples of the previous one."""
    if owner == agent.owner:
        return agent
    return replace(
        agent, owner=owner, credential="", samples=(), samples_token_id="", sample_verdict="", sample_reason=""
    )


class Lane(IntEnum):
    """A class of checks. Each owner has a queue in each lane."""

    REQUESTED = 0
    PRIORITY = 1  # background checks of agents that are in use, or that have just failed
    ROUTINE = 2


class CheckState(Struct, frozen=True):
    """An agent's place in the crawler's schedule."""

    agent_id: str
    host: str
    due_at: float = REGISTERED  # while claimed, when the claim expires
    claim: str | None = None
    # Generation counters: a request for a check counts `requested` up, and a finished check sets `completed` to the
    # value that it saw when it was claimed.
    requested: int = 0
    completed: int = 0
    checked_at: float | None = None
    card_source: str | None = None  # where the search for the card ended, before any redirect
    etag: str | None = None
    owner: str = ""  # the agent's, repeated so that one index holds every queue
    lane: Lane = Lane.REQUESTED
    wanted_until: float = 0.0  # until then, one of its skills counts as in use
    cards_skipped: int = 0  # checks in a row that were only a probe
    answered_at: float | None = None  # when the agent itself, and not a guard in front of it, last answered a probe


class SampleState(Struct, frozen=True):
    """One sample's place in the crawler's schedule, and what has become of it."""

    id: str
    agent_id: str
    owner: str
    due_at: float  # while claimed, when the claim expires
    is_required: bool  # it must pass before the agent is handed out
    claim: str | None = None
    failures: int = 0  # in a row
    fault: str = ""  # of the last failure
    passed_at: float = 0.0
    prompted_at: float = 0.0  # the time of the latest early run, which may be in the near future
    card_version: str | None = None
    result: SampleResult | None = None


class CrawlGap(NamedTuple):
    """A time during which no crawler ran."""

    started_at: float
    ended_at: float


class Holder(Struct, frozen=True):
    """The token that last renewed a lease."""

    token_id: str
    name: str
    expires_at: float | None
    owner: str | None = None  # the only owner whose leases it can renew. None for an admin's token


class LeaseRecord(Struct, frozen=True):
    id: str
    agent_id: str
    seconds: int
    expires_at: float
    lapsed: bool = False
    not_ready: str | None = None
    holder: Holder | None = None


class AgentState(Struct, frozen=True):
    """All that one write may read and change."""

    agent: AgentRecord
    check: CheckState
    leases: tuple[LeaseRecord, ...] = ()
    samples: tuple[SampleState, ...] = ()


class CardRecord(Struct, frozen=True):
    digest: str
    card: Card
    problems: tuple[Problem, ...]


class PublishedCard(Struct, frozen=True):
    """A usable card, with the bytes from which it was read."""

    record: CardRecord
    data: bytes

    @classmethod
    def of(cls, data: bytes, parsed: Parsed) -> "PublishedCard":
        assert parsed.card is not None
        return cls(CardRecord(digest(data), parsed.card, parsed.problems), data)


class OldSecret(Struct, frozen=True):
    """A token's secret from before a rotation, which works until the overlap ends."""

    number: int
    digest: str
    ends_at: float


class TokenRecord(Record, frozen=True):
    digest: str
    name: str
    role: Role
    owner: str
    namespaces: tuple[str, ...]
    read_namespaces: tuple[str, ...]
    created_at: datetime
    expires_at: datetime | None = None
    # `generated` is a data folder's admin token. A `link` is exchanged, once, for a browser's `session`.
    kind: Literal["api", "generated", "link", "session"] = "api"
    parent_id: str | None = None  # a link or session ends with the token that it was made from
    revoked: bool = False
    call_namespaces: tuple[str, ...] = ()
    secret_number: int = 0  # each rotation adds one. A link or session has the number of the secret that made it
    old_secrets: tuple[OldSecret, ...] = ()


class KeptDrain(Record, frozen=True):
    """Remembers that an admin drained another owner's agent, even after the agent is deleted.

    Its id is the agent's `url_key`.
    """

    owner: str
    drained_by: str


class ApprovalRecord(Record, frozen=True):
    """An admin's decision on one owner's skill in a namespace, or on all of them."""

    namespace: str
    owner: str
    skill: str
    state: Decided
    decided_by: str
    decided_at: datetime


class ApprovalRequirement(Record, frozen=True):
    """Says that a namespace requires approval. Its id is the namespace, or `*`."""


class WebhookRecord(Record, frozen=True):
    """All of a webhook but its URL and its secret, which must stay out of the change log."""

    name: str | None
    owner: str
    namespaces: tuple[str, ...]
    events: tuple[str, ...]  # empty is all
    format: str
    console_url: str  # the registry's URL as the webhook's creator knew it
    created_at: datetime
    # These three describe the token whose rights the webhook has.
    token_id: str
    role: Role
    expires_at: datetime | None
    disabled: bool = False


class CredentialRecord(Record, frozen=True):
    """All of a credential but its secrets, which must stay out of the change log."""

    owner: str
    name: str
    prefixes: tuple[str, ...]
    kinds: tuple[str, ...]
    query_names: tuple[str, ...]  # so that a node without the key can still remove these parameters from URLs
    reach: Reach  # applies to its requests for OAuth tokens
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None  # of its certificate
    digest: str = ""  # of its encrypted secrets, so that a node can tell whether its decrypted copy is current


# The record types, by the names under which the change log stores them.
RECORD_TYPES: dict[str, type[Record]] = {
    "agent": AgentRecord,
    "token": TokenRecord,
    "drain": KeptDrain,
    "approval": ApprovalRecord,
    "approval requirement": ApprovalRequirement,
    "webhook": WebhookRecord,
    "credential": CredentialRecord,
}


class Position(NamedTuple):
    """A place in the change log. A restored database uses revisions again, and the nonce tells them apart."""

    revision: int
    nonce: str

    def __str__(self) -> str:
        return f"{self.revision}-{self.nonce}"


class LogEntry(Struct, frozen=True):
    """One record's change. For a type of record that only a later release knows, both sides are None."""

    previous: Position
    position: Position
    at: datetime
    actor: str
    action: str
    subject: str  # the record's id
    before: Record | None
    after: Record | None


def digest(data: bytes) -> str:
    return sha256(data).hexdigest()
