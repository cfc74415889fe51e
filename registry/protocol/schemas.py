"""The requests and replies of the HTTP API, shared by the server and the client."""

import re
import unicodedata
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args

from msgspec import Meta, Struct, field

from registry.protocol.choice import draw_weight
from registry.protocol.samples import ProofKind, Sample, SampleReport

T = TypeVar("T")

Status = Literal["pending", "live", "draining", "down", "invalid"]
Signature = Literal["none", "valid", "invalid", "unverifiable"]
Role = Literal["reader", "publisher", "admin"]
ProbeMode = Literal["task", "reachable"]
RecordKind = Literal["agent", "catalog"]
ApprovalState = Literal["awaiting", "approved", "blocked"]
# A condition is a more detailed status. It is a separate field because released clients accept only the five statuses.
Condition = Literal[
    "down", "invalid", "degraded", "awaiting", "blocked", "pending", "draining", "stopped", "unproved", "live"
]


def _one_of(values: Any) -> Meta:
    """Declare an open enum for replies: OpenAPI lists today's values, and a client also accepts later ones."""
    return Meta(extra_json_schema={"enum": list(get_args(values))})


AnyStatus = Annotated[str, _one_of(Status)]
AnyCondition = Annotated[str, _one_of(Condition), Meta(description="Its status, in more detail.")]
AnySignature = Annotated[str, _one_of(Signature)]
AnyApprovalState = Annotated[str, _one_of(ApprovalState)]
AnyProbeMode = Annotated[str, _one_of(ProbeMode)]

DEFAULT_NAMESPACE = "default"
EVERY_NAMESPACE = "*"
EVERY_OWNER = "*"
KUBERNETES_NAMESPACE_LABEL = "kubernetes/namespace"

# Postgres cannot store NUL, and no name needs a control character.
_NO_CONTROLS = r"^[^\x00-\x1f\x7f]*(?![\s\S])"
_LABEL_KEY = r"^[^\x00-\x1f\x7f=]{1,100}(?![\s\S])"
_NAMESPACE = r"^[a-z0-9][a-z0-9._-]{0,62}(?![\s\S])"
_NAMESPACE_OR_ALL = r"^(\*|[a-z0-9][a-z0-9._-]{0,62})(?![\s\S])"
_CREDENTIAL = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}(?![\s\S])"
_CREDENTIAL_OR_NONE = r"^([A-Za-z0-9][A-Za-z0-9._-]{0,62})?(?![\s\S])"
_HEADER_OR_NONE = r"^[A-Za-z0-9_-]{0,100}(?![\s\S])"
_IN_WORDS = {
    _CREDENTIAL: "of up to 63 letters, digits and `._-`, such as `crm-key`",
    _CREDENTIAL_OR_NONE: "that is a credential's name, of up to 63 letters, digits and `._-`",
    _HEADER_OR_NONE: "that is a header's name, of up to 100 letters, digits, `-` and `_`",
    _NO_CONTROLS: "with no control characters",
    _LABEL_KEY: "of 1 to 100 characters, with no `=` or control character",
    _NAMESPACE: "of up to 63 lower-case letters, digits and `._-`, such as `billing`",
    _NAMESPACE_OR_ALL: "of up to 63 lower-case letters, digits and `._-`, such as `billing`, or `*`",
}
Name = Annotated[str, Meta(min_length=1, max_length=200, pattern=_NO_CONTROLS)]
Owner = Annotated[str, Meta(min_length=1, max_length=260, pattern=_NO_CONTROLS)]  # `oidc:` and the longest `sub`
Namespace = Annotated[str, Meta(pattern=_NAMESPACE)]
NamespaceOrAll = Annotated[str, Meta(pattern=_NAMESPACE_OR_ALL)]
CredentialName = Annotated[str, Meta(pattern=_CREDENTIAL)]
Restricted = Annotated[bool, Meta(description="It has a credential or `callers`, so call it through the gateway.")]
Stale = Annotated[bool, Meta(description="The registry could not check this agent when that was due.")]
Weight = Annotated[int, Meta(ge=0, le=1_000_000, description="Its share of calls. 0 is used only as a last resort.")]
CheckSeconds = Annotated[int, Meta(ge=0, le=10**8, description="Seconds between its checks. 0 is the default.")]
TimeoutSeconds = Annotated[
    int, Meta(ge=0, le=3600, description="Seconds that it may take to answer. 0 is the default.")
]
NotReady = Annotated[Name, Meta(description="Why the lease's holder takes no calls for now.")]
Labels = Annotated[
    dict[
        Annotated[str, Meta(pattern=_LABEL_KEY)],
        Annotated[str, Meta(max_length=250, pattern=_NO_CONTROLS)],
    ],
    Meta(max_length=64),
]

InputSchema = Annotated[dict[str, Any] | None, Meta(description="The JSON Schema of the data that the skill takes.")]
OutputSchema = Annotated[dict[str, Any] | None, Meta(description="The JSON Schema of the data that the skill gives.")]
Breaking = Annotated[tuple[str, ...], Meta(description="The first changes that could break callers, in words.")]

Samples = Annotated[tuple[Sample, ...], Meta(max_length=10, description="Messages that prove that it works.")]
AgentCredential = Annotated[
    str, Meta(pattern=_CREDENTIAL_OR_NONE, description="The name of one of its owner's credentials. Empty is none.")
]
Callers = Annotated[
    tuple[Owner, ...],
    Meta(max_length=200, description="The other owners who may call it through the gateway. `*` is all of them."),
]
ContextHeader = Annotated[
    str, Meta(pattern=_HEADER_OR_NONE, description="The header in which it gets a conversation's id. Empty is none.")
]
MaxTasks = Annotated[int, Meta(ge=0, le=1_000_000, description="How many tasks it runs at once. 0 is no limit.")]
SharesTasks = Annotated[bool, Meta(description="Whether its owner's replicas that say so keep tasks in one store.")]
CallsPerMinute = Annotated[
    int, Meta(ge=0, le=1_000_000, description="How many messages each owner may send in a minute. 0 is no limit.")
]

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SEPARATORS = re.compile(r"[\s_\-./:]+")


def expiry_fault(expires_at: datetime, now: float) -> str | None:
    """Return why a token cannot expire at this time, worded to follow the field's name, or None if it can."""
    if expires_at.year < 9000 and expires_at.timestamp() > now:
        return None
    return "must lie in the future, before the year 9000. Leave it out for a token that does not expire."


def skill_key(id_or_name: str) -> str:
    """Return the form in which skill ids and names are compared: without case or separators."""
    folded = unicodedata.normalize("NFKC", id_or_name).casefold()
    return _SEPARATORS.sub("", folded) or folded


def skill_identity(skill: "Skill | SkillName") -> str:
    """Return the key that a skill's replicas share: that of its id or, if the id is a random UUID, of its name."""
    return skill_key(skill.name if _UUID.fullmatch(skill.id) and skill.name else skill.id)


def spelled_identity(skill: "Skill") -> str:
    """Return the id or name from which `skill_identity` is made, as the card spells it."""
    return skill.id if skill_key(skill.id) == skill_identity(skill) else skill.name


def explain(error: Exception) -> str:
    """Return the message of a validation error, with any regular expression replaced by words."""
    message = str(error).replace("$.", "")
    for pattern, words in _IN_WORDS.items():
        message = message.replace(f"matching regex {pattern!r}", words)
    return message[:500]


class Problem(Struct, frozen=True, gc=False):
    """Something wrong with a card or an agent. The message ends with the fix."""

    severity: Annotated[str, _one_of(Literal["error", "warning"])]
    code: str
    path: str
    message: str


class Endpoint(Struct, frozen=True, gc=False, omit_defaults=True):
    url: str
    binding: str
    protocol_version: str
    tenant: str = ""


class FileInput(Struct, frozen=True, gc=False):
    """A file that a skill takes, as a part whose file name is this name and any extension."""

    name: str
    description: str = ""
    required: bool = False


class Skill(Struct, frozen=True, gc=False):
    """A skill. Its modes are media types: its own, or else the card's defaults."""

    id: str
    name: str
    description: str = ""
    tags: tuple[str, ...] = ()
    input_modes: tuple[str, ...] = ()
    output_modes: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    input_schema: InputSchema = None
    output_schema: OutputSchema = None
    canonical_input_mode: Annotated[str | None, Meta(description="The media type of data in `input_schema`.")] = None
    canonical_output_mode: Annotated[str | None, Meta(description="The media type of data in `output_schema`.")] = None
    file_inputs: tuple[FileInput, ...] = ()


class SkillName(Struct, frozen=True, gc=False):
    id: str
    name: str


class Withheld(Struct, frozen=True, gc=False):
    """A skill of the card that is not handed out."""

    skill: str
    state: AnyApprovalState


class Lease(Struct, frozen=True):
    id: str
    seconds: int


class _PlainCallSettings(Struct, frozen=True, kw_only=True):
    """The call settings that have the same type in requests and replies. In a reply, None is unset or private."""

    credential: AgentCredential | None = None
    callers: Callers | None = None
    context_header: ContextHeader | None = None
    max_tasks: MaxTasks | None = None
    calls_per_minute: CallsPerMinute | None = None
    shares_tasks: SharesTasks | None = None


class CallSettings(_PlainCallSettings, frozen=True, kw_only=True):
    """How an agent is called. None leaves a setting as it is."""

    samples: Samples | None = None


class Agent(_PlainCallSettings, frozen=True):
    """An agent. Only its owner and admins are shown its `samples`, `credential` and `callers`."""

    id: str
    kind: Annotated[str, _one_of(RecordKind), Meta(description="A catalog lists agents; it takes no calls.")]
    source_id: Annotated[str | None, Meta(description="The catalog that lists it, if that is how it came.")]
    url: str
    card_url: str | None
    namespace: str
    owner: str
    name: str | None
    description: str | None
    version: str | None
    status: AnyStatus
    reason: str | None
    endpoint: Endpoint | None
    endpoints: Annotated[tuple[Endpoint, ...], Meta(description="Every interface that answered, preferred first.")]
    guarded: Annotated[bool, Meta(description="The endpoint answered 401, 403 or 429, so a gateway may be speaking.")]
    skills: tuple[Skill, ...]
    signature: AnySignature
    problems: tuple[Problem, ...]
    weight: int
    labels: dict[str, str]
    draining: bool
    leases: Annotated[int, Meta(description="How many leases are current.")]
    registered_at: datetime
    checked_at: datetime | None
    # Fields added after the first release have defaults, so that the client can also read an earlier server.
    condition: AnyCondition | None = None
    degraded: Annotated[bool, Meta(description="It is live, but handed out last. `reason` says why.")] = False
    withheld: Annotated[tuple[Withheld, ...], Meta(description="For its owner and admins, and in no list.")] = ()
    not_ready: Annotated[str | None, Meta(description="Why it takes no new calls for now.")] = None
    drained_by: Annotated[str | None, Meta(description="The admin who drained it. Only an admin undoes that.")] = None
    probe: AnyProbeMode = "task"
    pin_origin: bool = False
    check_seconds: CheckSeconds = 0
    timeout_seconds: TimeoutSeconds = 0
    sent_card_digest: Annotated[str | None, Meta(description="The SHA-256 of its `card`, as compact JSON.")] = None
    managed_by: Annotated[str | None, Meta(description="The file or cluster that declares it.")] = None
    stale: Stale = False
    proved_by: Annotated[
        Annotated[str, _one_of(ProofKind)] | None,
        Meta(description="Its latest call or sample that succeeded or, if none has, its latest probe."),
    ] = None
    proved_at: datetime | None = None
    held_by_samples: Annotated[bool, Meta(description="It takes only the follow-ups of its open tasks.")] = False
    restricted: Restricted = False
    sample_results: Annotated[tuple[SampleReport, ...], Meta(description="For its owner and admins, in no list.")] = ()
    contested: Annotated[bool, Meta(description="Another owner holds its endpoint. For its owner and admins.")] = False
    # Untyped, so that a client reads the samples of a later server.
    samples: tuple[dict[str, Any], ...] | None = None


class RegisteredAgent(Agent, frozen=True, kw_only=True):
    lease: Lease | None = None


class AgentRegistration(CallSettings, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Registers a URL. For a URL that is already registered, a setting left out stays as it is."""

    url: Annotated[str, Meta(examples=["http://127.0.0.1:9001"], description="The agent's base URL, or its card's.")]
    namespace: Namespace | None = None
    lease_seconds: Annotated[int, Meta(ge=1, le=86_400)] | None = None
    weight: Weight | None = None
    labels: Labels | None = None
    card: Annotated[dict[str, Any], Meta(description="For where it cannot be fetched. `{}` clears it.")] | None = None
    probe: ProbeMode | None = None
    pin_origin: bool | None = None
    check_seconds: CheckSeconds | None = None
    timeout_seconds: TimeoutSeconds | None = None
    managed_by: Annotated[Name, Meta(description="Marks it. A URL registered otherwise is refused.")] | None = None
    not_ready: NotReady | None = None


class AgentPatch(CallSettings, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    weight: Weight | None = None
    labels: Labels | None = None
    draining: bool | None = None
    owner: Annotated[Owner, Meta(description="Hands the agent to another owner. Admins only.")] | None = None
    probe: ProbeMode | None = None
    pin_origin: bool | None = None
    check_seconds: CheckSeconds | None = None
    timeout_seconds: TimeoutSeconds | None = None


class Renewal(Lease, frozen=True):
    """The reply to a heartbeat, with the agent's state at the end of the long poll."""

    agent_id: str
    status: AnyStatus
    reason: str | None


class Match(Struct, frozen=True, kw_only=True):
    agent_id: str
    namespace: str
    owner: str
    name: str
    version: str
    skill: SkillName
    endpoint: Endpoint
    weight: int
    card_url: Annotated[str | None, Meta(description="Where the agent serves its own card, if it does.")] = None
    on_trial: Annotated[bool, Meta(description="Its calls have failed, and it recovers once one succeeds.")] = False
    # These save a caller from fetching the card or the agent's record.
    streaming: bool = False
    required_extensions: tuple[str, ...] = ()
    probe: AnyProbeMode = "task"
    leases: int = 0
    stale: Stale = False
    fallback: Annotated[bool, Meta(description="It does not match `prefer`, so it comes after those that do.")] = False
    restricted: Restricted = False
    limited: Annotated[bool, Meta(description="It has a limit, which only the gateway keeps.")] = False

    @property
    def draw_weight(self) -> float:
        return draw_weight(self.weight, fallback=self.fallback)


class Resolution(Struct, frozen=True, omit_defaults=True):
    matches: list[Match]
    revision: str
    stale: bool
    confidence: Annotated[float | None, Meta(description="With `q`: how sure the choice of skill is, up to 1.")] = None
    why: Annotated[str | None, Meta(description="With `q`: why this skill was chosen.")] = None
    call_namespaces: Annotated[tuple[str, ...], Meta(description="Where the token may call the gateway.")] = ()


class Candidate(Struct, frozen=True):
    """A skill that is near a question, but was not handed out. The caller may still ask for it by its id."""

    id: str
    name: str
    description: str
    why: Annotated[str, Meta(description="What it shares with the question, and what speaks against it.")]


class Hit(Struct, frozen=True, kw_only=True):
    """A `Match` found by search. Outside `status=live` it may have no endpoint, and an agent may have no skills."""

    agent_id: str
    namespace: str
    owner: str
    name: str
    version: str
    skill: SkillName | None
    endpoint: Endpoint | None
    weight: int
    description: str
    score: float
    status: AnyStatus
    replicas: int
    why: str
    card_url: str | None = None
    stale: Stale = False
    input_schema: InputSchema = None
    output_schema: OutputSchema = None


class Page(Struct, Generic[T], frozen=True):
    items: list[T]
    total: int
    next_cursor: str | None


class AgentPage(Page[Agent], frozen=True):
    revision: str
    stale: bool


class SearchPage(Page[Hit], frozen=True):
    mode: Annotated[str, _one_of(Literal["hybrid", "lexical"])]
    indexing: bool
    stale: bool


class SkillSummary(Struct, frozen=True):
    id: str
    name: str
    description: str
    live_agents: int
    agents: int


class TagSummary(Struct, frozen=True):
    tag: str
    live_agents: int
    agents: int


class ChangedValue(Struct, frozen=True):
    skill: Annotated[str | None, Meta(description="The skill's id, unless the field is the card's own.")]
    field: str
    old: str
    new: str


class CardChanges(Struct, frozen=True):
    """How a card differs from the one before. A pair is the old value and the new."""

    skills_added: tuple[str, ...] = ()
    skills_removed: tuple[str, ...] = ()
    skills_changed: tuple[str, ...] = ()
    name: tuple[str, str] | None = None
    version: tuple[str, str] | None = None
    endpoint: tuple[str, str] | None = None
    other_fields: tuple[str, ...] = ()
    values: Annotated[tuple[ChangedValue, ...], Meta(description="The first changed fields, as short text.")] = ()
    breaking: Breaking = ()


class HistoryEntry(Struct, frozen=True):
    at: datetime
    kind: Annotated[str, _one_of(Literal["card", "status"])]
    status: AnyStatus
    reason: str | None
    summary: str
    version: str | None = None
    changes: CardChanges | None = None
    condition: AnyCondition | None = None
    breaking: Breaking = ()


class Report(Struct, frozen=True):
    valid: bool
    dialect: str | None
    card: dict[str, Any] | None
    problems: list[Problem]
    signature: AnySignature = "none"
    sample_results: Annotated[tuple[SampleReport, ...], Meta(description="Only from the command `check`.")] = ()


class Event(Struct, frozen=True):
    """A change on the watch stream. `removed` also means that the agent left the filter, and carries its last state."""

    type: Annotated[str, _one_of(Literal["added", "updated", "removed"])]
    agent: Agent


class KeepAlive(Struct, frozen=True):
    """Sent as the event `keepalive` when a stream opens, when `stale` changes, and after five quiet seconds."""

    revision: str
    stale: bool


class TokenRequest(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: Name
    role: Role
    owner: Owner | None = None
    namespaces: Annotated[list[NamespaceOrAll], Meta(max_length=100)] | None = None
    read_namespaces: Annotated[list[NamespaceOrAll], Meta(max_length=100)] | None = None
    expires_at: Annotated[datetime, Meta(tz=True)] | None = None
    call_namespaces: Annotated[list[NamespaceOrAll], Meta(max_length=100)] | None = None


class Token(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    role: Annotated[str, _one_of(Role)]
    owner: str
    namespaces: tuple[str, ...]
    read_namespaces: tuple[str, ...]
    created_at: datetime
    expires_at: datetime | None
    call_namespaces: Annotated[tuple[str, ...], Meta(description="Where it may call, through the gateway.")] = ()
    last_used_at: Annotated[datetime | None, Meta(description="It may be up to a minute behind.")] = None


class NewToken(Token, frozen=True, kw_only=True):
    token: Annotated[str, Meta(description="The secret. It is shown once.")]


class Identity(Struct, frozen=True):
    """Whom a token stands for."""

    name: str
    owner: str
    role: Annotated[str, _one_of(Role)]
    namespace: Annotated[str, Meta(description="Where it registers and resolves unless it names a namespace.")]


class AuditEntry(Struct, frozen=True):
    revision: int
    at: datetime
    actor: str
    action: str
    subject: Annotated[str, Meta(description="The id of what changed, such as an agent or a token.")]
    changes: Annotated[dict[str, tuple[Any, Any]], Meta(description="Each field's old value and its new one.")]
    name: Annotated[str, Meta(description="What changed, in words, such as a skill and its owner.")] = ""


class ProblemDetails(Struct, frozen=True, omit_defaults=True):
    """An error, as RFC 9457 describes."""

    title: str
    status: int
    code: str
    detail: str
    suggestions: list[str] = field(default_factory=list)
    agents: list[dict[str, str | None]] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
