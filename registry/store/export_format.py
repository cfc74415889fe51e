"""The lines of an export file. Only what is declared here is exported, so a new table or column is private by default.

The file holds what a registry was told and has found out, and nothing that is specific to one installation or one
moment. So two registries with the same contents write the same bytes. A new field needs a default, for older files.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from sqlalchemy import Table

from registry.calling.a2a.model import STATES
from registry.cards import Card
from registry.domain.address_policy import Reach
from registry.domain.records import CheckResult, Degradation, Inheritance, LeaseEnd, OldSecret
from registry.protocol.approvals import Decided
from registry.protocol.schemas import (
    CardChanges,
    Condition,
    CredentialName,
    Endpoint,
    Labels,
    Namespace,
    NamespaceOrAll,
    ProbeMode,
    Problem,
    RecordKind,
    Role,
    Signature,
    Status,
    Weight,
)
from registry.store import tables

VERSION = 3

# What both databases can hold.
_Text = Annotated[str, Meta(pattern=r"^[^\x00]*$")]
_Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
_Time = Annotated[datetime, Meta(tz=True)]


class Header(Struct):
    format: Literal["agent-registry-export"]
    version: int


class Line(Struct, tag_field="table", forbid_unknown_fields=True):
    """A row. Each field is the column of the same name."""


class CardLine(Line, tag="cards", kw_only=True):
    digest: _Text
    card: Card
    problems: tuple[Problem, ...]
    interfaces: tuple[Endpoint, ...]
    published: bytes
    parser_version: _Count = 0


class AgentLine(Line, tag="agents", kw_only=True):
    id: _Text
    namespace: Namespace
    url: _Text
    url_key: _Text
    owner: _Text
    registered_at: _Time
    kind: RecordKind
    reach: Reach
    weight: Weight
    labels: Labels
    draining: bool
    probe: ProbeMode
    pin_origin: bool
    sent_card_digest: _Text | None
    permanent: bool
    leases: _Count
    lease_end: LeaseEnd | None
    lease_ended_at: float | None
    source_id: _Text | None
    hops: _Count
    drained_by: _Text | None = None
    check_seconds: _Count = 0
    timeout_seconds: _Count = 0
    managed_by: _Text | None = None
    lapse_reason: _Text | None = None
    inherited: Inheritance | None = None
    not_ready: _Text | None = None
    degraded: Degradation | None = None
    stale: bool = False
    outcome: CheckResult
    reason: _Text | None
    card_digest: _Text | None
    card_url: _Text | None
    card_is_public: bool
    signature: Signature
    endpoints: tuple[Endpoint, ...]
    guarded: bool
    problems: tuple[Problem, ...]
    annex: dict[str, Any] | None = None


class HistoryLine(Line, tag="history", kw_only=True):
    agent_id: _Text
    # Counted back from each agent's newest entry, so that whatever happens after an import comes later.
    revision: Annotated[int, Meta(ge=-(2**31), le=0)]
    kind: Literal["card", "status"]
    at: _Time
    status: Status
    reason: _Text | None
    card_digest: _Text | None
    version: _Text | None
    changes: CardChanges | None
    condition: Condition | None = None


class LeaseLine(Line, tag="leases", kw_only=True):
    id: _Text
    agent_id: _Text
    seconds: _Count
    lapsed: bool
    not_ready: _Text | None = None


class TokenLine(Line, tag="tokens", kw_only=True):
    id: _Text
    digest: _Text
    name: _Text
    role: Role
    owner: _Text
    namespaces: tuple[str, ...]
    read_namespaces: tuple[str, ...]
    created_at: _Time
    expires_at: _Time | None
    call_namespaces: tuple[str, ...] = ()
    secret_number: _Count = 0
    old_secrets: tuple[OldSecret, ...] = ()


class DrainLine(Line, tag="drains", kw_only=True):
    id: _Text
    owner: _Text
    drained_by: _Text


class ApprovalLine(Line, tag="approvals", kw_only=True):
    id: _Text
    namespace: Namespace
    owner: _Text
    skill: _Text
    state: Decided
    decided_by: _Text
    decided_at: _Time


class RequirementLine(Line, tag="approval_requirements"):
    id: NamespaceOrAll


class CredentialLine(Line, tag="credentials", kw_only=True):
    id: _Text
    owner: _Text
    name: CredentialName
    prefixes: tuple[str, ...]
    kinds: tuple[str, ...]
    query_names: tuple[str, ...]
    reach: Reach
    created_at: _Time
    updated_at: _Time
    expires_at: _Time | None
    digest: _Text
    encrypted: bytes


class SecretLine(Line, tag="secrets", kw_only=True):
    """A secret of the registry's own. It is exported only if the registry has a secret key to encrypt it with."""

    name: _Text
    secret: bytes  # encrypted, unlike the column


class EndpointHoldLine(Line, tag="endpoint_holds", kw_only=True):
    id: _Text
    site: _Text
    root: _Text
    owner: _Text
    holder: _Text
    agent_id: _Text
    url: _Text
    binding: _Text
    tenant: _Text | None
    card_url: _Text | None
    card_name: _Text
    held_at: float


class OwnersLine(Line, kw_only=True):
    """A row that the gateway remembers for an owner.

    Its ids are derived from the gateway's secret, so it is useless without that.
    """

    id: _Text
    owner: _Text
    used_at: float


class ConversationLine(OwnersLine, tag="conversations", kw_only=True):
    agent_id: _Text
    task_store: _Text
    moves: _Count
    has_failed: bool


class KeyLine(OwnersLine, tag="idempotency_keys", kw_only=True):
    digest: _Text
    holder: _Text
    held_until: float
    task_id: _Text
    was_answered: bool
    context_moved: _Text


class ListedTaskLine(OwnersLine, tag="listed_tasks", kw_only=True):
    scope: _Text
    agent_id: _Text
    task_id: _Text
    context_id: _Text
    context_key: _Text
    state: Annotated[str, Meta(pattern=f"^({'|'.join(STATES)})$")]
    status_at: Annotated[float, Meta(ge=-1e10, le=1e11)]


class PushTargetLine(OwnersLine, tag="push_targets", kw_only=True):
    task_key: _Text
    token_id: _Text
    by_admin: bool
    config: bytes
    is_encrypted: bool
    pushed: _Text
    not_before: float


class WatchLine(Line, tag="tasks", kw_only=True):
    """A task that is watched for its pushes. Tasks that hold a slot are short-lived, and are not exported."""

    id: _Text
    owner: _Text
    namespace: Namespace
    skill: _Text
    agent_id: _Text
    task_id: _Text
    started_at: float


class End(Line, tag="end"):
    """Shows that the file is whole."""

    rows: int


# This is the order in the file. No row refers to a later one, and approvals come before the agents that they restrict.
LINES: dict[type[Line], Table] = {
    ApprovalLine: tables.approvals,
    RequirementLine: tables.approval_requirements,
    SecretLine: tables.secrets,
    CredentialLine: tables.credentials,
    CardLine: tables.cards,
    EndpointHoldLine: tables.endpoint_holds,
    AgentLine: tables.agents,
    TokenLine: tables.tokens,
    DrainLine: tables.drains,
    HistoryLine: tables.history,
    LeaseLine: tables.leases,
    ConversationLine: tables.conversations,
    KeyLine: tables.idempotency_keys,
    ListedTaskLine: tables.listed_tasks,
    PushTargetLine: tables.push_targets,
    WatchLine: tables.tasks,
}


def upgrade(line: Any, version: int) -> Any:
    """Convert a decoded line of an earlier format to the current one."""
    if version == 1 and isinstance(line, dict) and line.get("table") == "agents":
        line["url_key"] = line.pop("address", None)
        line["kind"] = "catalog" if line.pop("is_catalog", False) else "agent"
    return line
