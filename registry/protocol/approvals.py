"""The requests and replies of /v1/approvals."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from registry.protocol.schemas import AnyApprovalState, Namespace, Owner, Page

EVERY_SKILL = "*"
Decided = Literal["approved", "blocked"]


class Decision(Struct, frozen=True, forbid_unknown_fields=True):
    namespace: Namespace
    owner: Owner
    skill: Annotated[
        str,
        Meta(max_length=2048, pattern=r"^[^\x00]+$", description="A skill's id, or `*` for all of the owner's."),
    ]
    state: Decided


class Approval(Struct, frozen=True):
    """Where one owner's skill stands in a namespace."""

    id: str
    namespace: str
    owner: str
    skill: str
    state: AnyApprovalState
    agents: Annotated[int, Meta(description="From how many agents it is withheld.")]
    decided_by: str | None = None
    decided_at: datetime | None = None
    warning: Annotated[str | None, Meta(description="Of a new decision: why it applies to no agent yet.")] = None


class ApprovalPage(Page[Approval], frozen=True):
    required: Annotated[list[str], Meta(description="The namespaces that require approval. `*` is all.")]
