"""Which replica's card describes a skill, at the gateway and as a tool."""

from collections.abc import Iterable
from typing import NamedTuple

from registry.domain.callers import may_call
from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.protocol.schemas import Skill, skill_identity


class Offer(NamedTuple):
    """A skill, with the replica whose card describes it."""

    entry: Entry
    skill: Skill


def representative(offers: Iterable[tuple[Entry, Skill]], caller: Caller) -> Offer | None:
    """Choose the replica that describes a skill, of those the caller may call: live, then heaviest, then oldest."""
    allowed = [
        Offer(entry, skill)
        for entry, skill in offers
        if may_call(entry.record, caller)
        and not entry.record.is_contested
        and not (entry.barred_keys and skill_identity(skill) in entry.barred_keys)
    ]
    return min(allowed, key=_precedence) if allowed else None


def _precedence(offer: Offer) -> tuple[bool, int, str]:
    return not offer.entry.is_routable, -offer.entry.weight, offer.entry.order
