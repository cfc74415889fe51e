"""Knows which agents are really there, and holds each answer to the times in docs/liveness.md."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf

from tests.support.programs import ROOT

_ROWS = re.findall(r"^\| (.+) \| (\d+) s \|$", (ROOT / "docs/liveness.md").read_text(), re.MULTILINE)


@dataclass(frozen=True)
class Bound:
    case: str
    seconds: int


def _bound(words):
    [(case, seconds)] = [row for row in _ROWS if words in row[0]]
    return Bound(case, int(seconds))


LEASED, KILLED, FROZEN, REGISTRY_FAILS = map(_bound, ["heartbeat", "or replaced", "freezes", "also fails"])


@dataclass
class Fault:
    what: str
    start: float
    end: float = inf


@dataclass
class Absence:
    what: str
    since: float
    bound: Bound
    is_reported: bool = False


class Judge:
    def __init__(self, timeline):
        self._timeline = timeline
        self._absences, self._registry_faults = {}, []
        self.skills = {}  # of every agent that there has been, by name
        self.longest = {}  # by bound: the seconds for which an absent agent was handed out, and the stall within them

    def present(self):
        return {(name, skill) for name, skill in self.skills.items() if name not in self._absences}

    def arrives(self, name, skill):
        self.skills[name] = skill
        self._absences.pop(name, None)
        self._timeline.note(f"{name} offers {skill}")

    def leaves(self, name, what, bound):
        self._absences[name] = Absence(what, self._timeline.now(), bound)
        self._timeline.counts["agents", what] += 1
        self._timeline.note(f"{name} is {what}")

    @contextmanager
    def registry_fault(self, what):
        self._registry_faults.append(fault := Fault(what, self._timeline.now()))
        print(self._timeline.note(what), flush=True)
        yield
        fault.end = self._timeline.now()
        self._timeline.note("the registry has recovered")

    def registry_fails(self):
        return any(fault.end == inf for fault in self._registry_faults)

    def faults_since(self, moment):
        return [fault for fault in self._registry_faults if fault.end >= moment]

    def handed_out(self, caller, name, skill, *, asked_at, stale):
        """An answer is as old as its request, so a slow reply is never held against the registry."""
        self._timeline.counts["handed out", "stale" if stale else "unmarked"] += 1
        if stale:
            return
        if self.skills.get(name) != skill:
            self._timeline.violation(f"{caller} handed out {name} for {skill}, which it has never offered.")
        if not (absence := self._absences.get(name)):
            return
        age, stall = asked_at - absence.since, self._timeline.stalled(absence.since, asked_at)
        # A fault that begins once the agent should have been out is no excuse.
        due = absence.since + absence.bound.seconds + stall
        faults = [it.what for it in self._registry_faults if it.start <= due and it.end >= absence.since]
        bound = REGISTRY_FAILS if faults else absence.bound
        self.longest[bound] = max(self.longest.get(bound, (0, 0)), (age, stall))
        if age - stall > bound.seconds and not absence.is_reported:
            absence.is_reported = True
            self._timeline.violation(
                f"{caller} handed out {name} unmarked {age:.1f} s after it was {absence.what}. The bound is "
                f"{bound.seconds} s, and the machine stalled for {stall:.1f} s. Faults: {', '.join(faults) or 'none'}."
            )
