"""Every decision on a skill, and every skill that awaits one, kept in order as agents and decisions change."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace
from sortedcontainers import SortedDict

from registry.directory.directory import Directory
from registry.domain.approval import approval_id
from registry.domain.entry import Entry
from registry.domain.lifecycle import is_abandoned
from registry.domain.records import ApprovalRecord
from registry.protocol.approvals import EVERY_SKILL, Approval
from registry.protocol.schemas import Withheld, skill_key


class ApprovalList:
    def __init__(self, directory: Directory) -> None:
        self.by_id: dict[str, Approval] = {}
        self.by_state: defaultdict[str | None, SortedDict] = defaultdict(SortedDict)  # None has them all
        self._decisions = directory.records(ApprovalRecord)
        self._agents: Counter[str] = Counter()  # by approval id, the number of agents from which the skill is withheld
        self._awaiting: Counter[str] = Counter()  # how many of those agents await a decision
        directory.subscribe(self._follow_agent)
        directory.subscribe_to(ApprovalRecord, self._follow_decision)

    def _follow_agent(self, before: Entry | None, after: Entry | None) -> None:
        for entry, sign in ((before, -1), (after, 1)):
            if entry and entry.withheld:
                namespace, owner = entry.record.namespace, entry.record.owner
                for withheld in _withheld_from(entry):
                    id = approval_id(namespace, owner, withheld.skill)
                    self._agents[id] += sign
                    self._awaiting[id] += sign * (withheld.state == "awaiting")
                    self._place(Approval(id, namespace, owner, withheld.skill, "awaiting", 0))

    def _follow_decision(self, before: ApprovalRecord | None, after: ApprovalRecord | None) -> None:
        if record := after or before:
            self._place(Approval(record.id, record.namespace, record.owner, record.skill, "awaiting", 0))

    def _place(self, undecided: Approval) -> None:
        id, agents = undecided.id, self._agents[undecided.id]
        key = f"{undecided.namespace}\0{undecided.owner}\0{skill_key(undecided.skill)[:100]}\0{id}"
        if old := self.by_id.pop(id, None):
            del self.by_state[None][key], self.by_state[old.state][key]
        if decision := self._decisions.get(id):
            self._add(
                key,
                Approval(
                    id,
                    decision.namespace,
                    decision.owner,
                    decision.skill,
                    decision.state,
                    agents,
                    decision.decided_by,
                    decision.decided_at,
                ),
            )
        elif self._awaiting[id]:
            self._add(key, replace(undecided, agents=agents))
        if not agents:
            del self._agents[id], self._awaiting[id]

    def _add(self, key: str, approval: Approval) -> None:
        self.by_id[approval.id] = self.by_state[None][key] = self.by_state[approval.state][key] = approval


def _withheld_from(entry: Entry) -> Iterator[Withheld]:
    """Yield the skills withheld from an agent. If blocks leave it with none, it also counts under `EVERY_SKILL`."""
    if not is_abandoned(entry.record):
        yield from entry.withheld
    if entry.condition == "blocked" and entry.withheld[0].skill != EVERY_SKILL:
        yield Withheld(EVERY_SKILL, "blocked")
