"""Decides when a change in a skill, an agent, a card or an approval is announced to webhooks. Pure.

An alert holds what was last announced about one subject, and what was last seen. An event is the difference between the
two. So no event is lost if part of the change log goes unread, however long no process was running.
"""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

SubjectKind = Literal["skill", "approval", "agent", "card"]

# The states of a skill, an agent or an approval. A card's state is its digest. An IDLE or GONE subject is neither
# healthy nor at fault, so those states are never announced. A DEGRADED skill has live agents whose calls all fail.
OK, DEGRADED, DOWN, IDLE, GONE = "ok", "degraded", "down", "idle", "gone"
_SEVERITY = {OK: 0, IDLE: 0, GONE: 0, DEGRADED: 1, DOWN: 2}

# A sudden failure is announced after this delay, because an agent that shuts down cleanly may stop listening a moment
# before it releases its lease.
CONFIRM_SECONDS = 1.0
FLAP_COUNT, FLAP_WINDOW = 3, 900.0
STEADY_SECONDS = 120.0  # for how long a flapping subject must be better before that is announced
# How long an alert is kept after its subject has gone, so that a skill's return is announced and a request for approval
# is not announced twice.
_KEPT_SECONDS: dict[SubjectKind, float] = {"skill": 7 * 86_400, "approval": 86_400, "agent": 0, "card": 0}
_EXPIRY = "credential:"


class Subject(NamedTuple):
    kind: SubjectKind
    key: str  # an agent's id, or a skill's identity
    namespace: str = ""
    owner: str = ""

    @classmethod
    def of_expiry(cls, credential: str, namespace: str, owner: str) -> "Subject":
        """Return the subject for a credential whose certificate will soon expire.

        It has the kind "approval", since it too waits for a person, and a node of release 0.2.0 could not read alerts
        of a new kind. Its key cannot clash with a skill's, which never has a colon.
        """
        return cls("approval", f"{_EXPIRY}{credential}", namespace, owner)

    @property
    def is_expiry(self) -> bool:
        return self.kind == "approval" and self.key.startswith(_EXPIRY)


class Observation(NamedTuple):
    state: str
    sudden: bool = True  # false if a deploy could explain the change
    exists: bool = True
    names: tuple[str, ...] = ()  # the skill's spellings in cards; or, for a card, the skills that are withheld


class Alert(Struct, frozen=True, omit_defaults=True):
    subject: Subject
    announced: str
    seen: str
    since: float
    names: tuple[str, ...] = ()
    due_at: float | None = None  # when `seen` is to be announced
    forget_at: float | None = None
    setbacks: tuple[float, ...] = ()  # the last few times at which the subject got worse, or its card changed
    owner: str = ""  # the owner in whose queue its events wait. This never changes, so that they stay in order

    @property
    def wake_at(self) -> float | None:
        return self.forget_at if self.due_at is None else self.due_at

    @property
    def is_flapping(self) -> bool:
        return len(self.setbacks) == FLAP_COUNT and self.since - self.setbacks[0] < FLAP_WINDOW


def baseline(subject: Subject, found: Observation, now: float) -> Alert | None:
    """Return the first alert of a subject that existed before any webhook did. Its state is not announced."""
    if not found.exists:
        return None
    return Alert(subject, OK if found.state == IDLE else found.state, found.state, now, found.names)


def advance(
    subject: Subject, alert: Alert | None, found: Observation, now: float, grace: float
) -> tuple[Alert | None, bool]:
    """Return the alert after this observation, or None to forget it, and whether to announce its state now."""
    if alert is None:
        if not found.exists or (subject.kind == "skill" and found.state == DOWN):
            return None, False  # a skill that never worked has not been lost
        alert = Alert(subject, found.state if subject.kind == "card" else OK, IDLE, now)
    if found.state != alert.seen:
        alert = _card_changed(alert, found, now) if subject.kind == "card" else _state_changed(alert, found, now, grace)
    is_due = alert.due_at is not None and alert.due_at <= now
    if is_due:
        alert = replace(alert, announced=alert.seen, due_at=None)
    if found.exists:
        # A card keeps the names of the version that was last announced.
        is_ahead = subject.kind == "card" and alert.seen != alert.announced
        return replace(alert, names=alert.names if is_ahead else found.names, forget_at=None), is_due
    forget_at = now + _KEPT_SECONDS[subject.kind] if alert.forget_at is None else alert.forget_at
    return (None if forget_at <= now else replace(alert, forget_at=forget_at)), is_due


def _state_changed(alert: Alert, found: Observation, now: float, grace: float) -> Alert:
    """Schedule the announcement of a new state.

    Flapping delays good news but never bad news, so a flapping subject stays announced as bad.
    """
    is_setback = _SEVERITY[found.state] > _SEVERITY[alert.seen]
    setbacks = (*alert.setbacks, now)[-FLAP_COUNT:] if is_setback else alert.setbacks
    alert = replace(alert, seen=found.state, since=now, setbacks=setbacks)
    if found.state in (alert.announced, IDLE, GONE):
        return replace(alert, due_at=None)
    if _SEVERITY[found.state] > _SEVERITY[alert.announced]:
        return replace(alert, due_at=now + (CONFIRM_SECONDS if found.sudden else grace))
    return replace(alert, due_at=now + (STEADY_SECONDS if alert.is_flapping else 0))


def _card_changed(alert: Alert, found: Observation, now: float) -> Alert:
    """Schedule the announcement of a new card.

    A card that keeps changing is announced once in each `FLAP_WINDOW`, with all its changes together.
    """
    if found.state in (alert.announced, GONE):
        return replace(alert, seen=found.state, since=now, due_at=None)
    alert = replace(alert, seen=found.state, since=now, setbacks=(*alert.setbacks, now)[-FLAP_COUNT:])
    return replace(alert, due_at=alert.due_at or now + (FLAP_WINDOW if alert.is_flapping else 0))
