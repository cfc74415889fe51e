"""The requests that change a token, and the reply to removing an owner."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from registry.protocol.schemas import Name, NamespaceOrAll, Role

_Namespaces = Annotated[tuple[NamespaceOrAll, ...], Meta(max_length=100)]

LONGEST_OVERLAP = 30 * 86_400


class TokenPatch(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """What is left out stays as it is. A token's owner cannot change."""

    name: Name | None = None
    role: Role | None = None
    namespaces: _Namespaces | None = None
    read_namespaces: _Namespaces | None = None
    call_namespaces: _Namespaces | None = None
    expires_at: Annotated[Annotated[datetime, Meta(tz=True)] | None, Meta(description="Null is never.")] | UnsetType = (
        UNSET
    )


class Rotation(Struct, frozen=True, forbid_unknown_fields=True):
    overlap_seconds: Annotated[
        int, Meta(ge=0, le=LONGEST_OVERLAP, description="How long the old secret still works. After a leak, give 0.")
    ] = 3600


class RemovedOwner(Struct, frozen=True, kw_only=True):
    """What was removed with an owner or, after a dry run, what would be."""

    owner: str
    dry_run: bool
    tokens: Annotated[list[str], Meta(description="Their names.")]
    sessions: Annotated[int, Meta(description="Browser sessions and sign-in links.")]
    agents: Annotated[list[str], Meta(description="Their URLs.")]
    credentials: Annotated[list[str], Meta(description="Their names.")]
    webhooks: Annotated[list[str], Meta(description="Their ids.")]
    approvals: Annotated[list[str], Meta(description="The approved skills. A block stays.")]
    callers: Annotated[list[str], Meta(description="The URLs of other owners' agents whose `callers` name it.")]
    calls: Annotated[int, Meta(description="Its calls in the call log. Its usage and its tasks go with them.")]
    skills_lost: Annotated[list[str], Meta(description="Each NAMESPACE/SKILL of which it had the last live agents.")]
