"""An agent as the directory holds it: its record and its card, with its status worked out."""

from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from registry.cards import Card
from registry.domain import call_settings
from registry.domain.approval import ApprovalRules
from registry.domain.callers import is_restricted
from registry.domain.holding import CONTESTED
from registry.domain.lifecycle import STATUS_OF, all_problems, condition_of
from registry.domain.records import AgentRecord, CardRecord
from registry.domain.sampling import is_held_back
from registry.protocol.schemas import (
    Agent,
    Condition,
    Endpoint,
    Match,
    Problem,
    Skill,
    SkillName,
    Status,
    Withheld,
    skill_key,
)

_MOST_NAMED = 5
_NONE_IS_LEFT: dict[Condition, str] = {
    "awaiting": "It answers, but is not handed out until an admin approves one of its skills.",
    "blocked": "It answers, but an admin has blocked its skills.",
}


class Entry(Struct, frozen=True, eq=False, weakref=True, kw_only=True):
    """An agent's record, card and status.

    Skills that approval withholds are left out of `card` and `skills`, so that no interface can hand them out.
    """

    record: AgentRecord
    stored_card: CardRecord | None
    card: Card | None
    skills: tuple[Skill, ...]
    withheld: tuple[Withheld, ...] = ()
    barred_keys: frozenset[str] = frozenset()
    condition: Condition
    status: Status
    reason: str | None
    since: datetime  # when the agent came into its condition. This is not maintained for a live agent
    order: str  # its place in lists, which never changes, so that paging is stable

    @classmethod
    def of(
        cls,
        record: AgentRecord,
        stored: CardRecord | None,
        approval: ApprovalRules | None = None,
        since: datetime | None = None,
    ) -> "Entry":
        card = stored.card if stored else None
        condition, reason = condition_of(record)
        restricted: dict[str, Any] = {}
        if card and approval and (taken := approval.restrict(record, card)):
            restricted = {"withheld": taken.withheld, "barred_keys": taken.barred_keys}
            card = replace(card, skills=taken.skills) if taken.withheld else card
            if taken.withheld and not taken.skills and STATUS_OF[condition] == "live":
                condition = "awaiting" if any(it.state == "awaiting" for it in taken.withheld) else "blocked"
                reason = _NONE_IS_LEFT[condition]
        return cls(
            record=record,
            stored_card=stored,
            card=card,
            skills=card.skills if card else (),
            condition=condition,
            status=STATUS_OF[condition],
            reason=reason,
            since=since or record.registered_at,
            order=f"{round(record.registered_at.timestamp() * 1e6):014x}{record.id}",
            **restricted,
        )

    @property
    def card_problems(self) -> tuple[Problem, ...]:
        return self.stored_card.problems if self.stored_card else ()

    @property
    def reason_for_owner(self) -> str | None:
        """The reason, and also what is withheld or contested, which only the agent's owner and admins may learn."""
        sentences = [self.reason, CONTESTED if self.record.is_contested else None]
        for state, words in (("awaiting", "Awaiting an admin's approval"), ("blocked", "Blocked by an admin")):
            if skills := [it.skill for it in self.withheld if it.state == state]:
                more = f" and {len(skills) - _MOST_NAMED:,} more" if len(skills) > _MOST_NAMED else ""
                sentences.append(f"{words}: {', '.join(skills[:_MOST_NAMED])}{more}.")
        return " ".join(filter(None, sentences)) or None

    @property
    def is_routable(self) -> bool:
        """Whether it may be handed out. A catalog can be live too, but takes no calls."""
        return self.status == "live" and self.card is not None

    @property
    def weight(self) -> int:
        """The weight with which it is handed out. That is 0 if it is degraded, and clients try such agents last."""
        return 0 if self.condition == "degraded" else self.record.weight

    def skills_by_key(self) -> dict[str, Skill]:
        """Return its skills under the keys of their names and their ids. An id wins over another skill's name."""
        skills = self.skills[::-1]
        keyed = {skill_key(skill.name): skill for skill in skills} | {skill_key(skill.id): skill for skill in skills}
        return {key: skill for key, skill in keyed.items() if key not in self.barred_keys}

    def to_agent(self, checked_at: datetime | None = None) -> Agent:
        record, verdict, card = self.record, self.record.verdict, self.card
        return Agent(
            id=record.id,
            kind=record.kind,
            source_id=record.source_id,
            url=record.url,
            card_url=verdict.card_url,
            namespace=record.namespace,
            owner=record.owner,
            name=card.name if card else None,
            description=card.description if card else None,
            version=card.version if card else None,
            status=self.status,
            reason=self.reason,
            endpoint=verdict.endpoints[0] if verdict.endpoints else None,
            endpoints=verdict.endpoints,
            guarded=verdict.guarded,
            skills=self.skills,
            signature=verdict.signature,
            problems=all_problems(verdict, self.card_problems),
            weight=record.weight,
            labels=record.labels,
            draining=record.draining,
            leases=record.leases,
            registered_at=record.registered_at,
            checked_at=checked_at,
            condition=self.condition,
            degraded=self.condition == "degraded",
            not_ready=record.not_ready,
            held_by_samples=is_held_back(record),
            restricted=is_restricted(record),
            drained_by=record.drained_by,
            probe=record.probe,
            pin_origin=record.pin_origin,
            check_seconds=record.check_seconds,
            timeout_seconds=record.timeout_seconds,
            sent_card_digest=record.sent_card_digest,
            managed_by=record.managed_by,
            stale=record.stale,
            **call_settings.shown(record, call_settings.PUBLIC),
        )

    def to_match(self, skill: Skill, endpoint: Endpoint, *, fallback: bool = False) -> Match:
        record = self.record
        assert self.card is not None
        return Match(
            agent_id=record.id,
            namespace=record.namespace,
            owner=record.owner,
            name=self.card.name,
            version=self.card.version,
            skill=SkillName(skill.id, skill.name),
            endpoint=endpoint,
            weight=self.weight,
            on_trial=bool(record.weight and record.degraded and record.degraded.cause == "calls"),
            card_url=record.verdict.card_url,
            streaming="streaming" in self.card.capabilities,
            required_extensions=tuple(it["uri"] for it in self.card.extensions if it.get("required")),
            probe=record.probe,
            leases=record.leases,
            stale=record.stale,
            fallback=fallback,
            restricted=is_restricted(record),
            limited=bool(record.max_tasks or record.calls_per_minute),
        )
