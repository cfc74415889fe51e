"""Which of an owner's skills may be handed out in a namespace. Pure."""

from typing import NamedTuple

from registry.cards import Card
from registry.domain.records import AgentRecord, ApprovalRecord, ApprovalRequirement, digest
from registry.protocol.approvals import EVERY_SKILL
from registry.protocol.schemas import EVERY_NAMESPACE, ApprovalState, Skill, Withheld, skill_key
from registry.protocol.schemas import spelled_identity as spelled_identity


class Restrictions(NamedTuple):
    """What approval withholds from one agent."""

    skills: tuple[Skill, ...]  # the skills that it may still offer
    withheld: tuple[Withheld, ...]
    barred_keys: frozenset[str]  # the skill ids and names under which it must not be found


class ApprovalRules:
    def __init__(self) -> None:
        self.required: set[str] = set()
        self._decided: dict[tuple[str, str], dict[str, ApprovalState]] = {}  # by namespace and owner, then by key

    def put(self, record: ApprovalRecord | ApprovalRequirement, *, present: bool) -> None:
        if isinstance(record, ApprovalRequirement):
            (self.required.add if present else self.required.discard)(record.id)
        elif present:
            self._decided.setdefault((record.namespace, record.owner), {})[skill_key(record.skill)] = record.state
        else:
            del self._decided[record.namespace, record.owner][skill_key(record.skill)]

    def requires_approval(self, namespace: str) -> bool:
        return namespace in self.required or EVERY_NAMESPACE in self.required

    def state(self, namespace: str, owner: str, key: str) -> ApprovalState:
        """Return a skill's state. A block wins over an approval, even if only one of them is for every skill."""
        decided = self._decided.get((namespace, owner), {})
        states = (decided.get(key), decided.get(EVERY_SKILL))
        if "blocked" in states:
            return "blocked"
        return "awaiting" if "approved" not in states and self.requires_approval(namespace) else "approved"

    def is_blocked(self, namespace: str, owner: str, *spellings: str) -> bool:
        """Whether a block covers a skill under any of these ids and names."""
        if (namespace, owner) not in self._decided:
            return False
        return any(self.state(namespace, owner, skill_key(spelling)) == "blocked" for spelling in spellings)

    def restrict(self, agent: AgentRecord, card: Card) -> Restrictions | None:
        """Return what approval withholds from the agent, or None if it withholds nothing."""
        namespace, owner = agent.namespace, agent.owner
        if not (self.requires_approval(namespace) or self._decided.get((namespace, owner))):
            return None
        left, withheld, barred = [], [], set()
        # Search also finds an agent with no skills, so the decision on all of its owner's skills applies to it.
        for skill in card.skills or [Skill(EVERY_SKILL, EVERY_SKILL)]:
            # A skill whose id is a UUID is normally known by its name, since each replica has a different UUID. A block
            # may still name the UUID.
            is_blocked_by_id = self._decided.get((namespace, owner), {}).get(skill_key(skill.id)) == "blocked"
            spelled = skill.id if is_blocked_by_id else spelled_identity(skill)
            identity, name = skill_key(spelled), skill_key(skill.name)
            by_identity, by_name = self.state(namespace, owner, identity), self.state(namespace, owner, name)
            # Only the identity can be approved, since an owner can give a skill any name. A name that is not approved
            # is barred, so that it cannot draw the calls of a skill with that id.
            state = "blocked" if by_name == "blocked" else by_identity
            if state == "approved":
                left.append(skill)
            else:
                withheld.append(Withheld(spelled, state))
                barred.add(identity)
            if by_name != "approved":
                barred.add(name)
        kept = tuple(left) if card.skills and withheld else card.skills
        return Restrictions(kept, tuple(withheld), frozenset(barred)) if barred else None


def approval_id(namespace: str, owner: str, skill: str) -> str:
    return digest(f"{namespace}\0{owner}\0{skill_key(skill)}".encode())[:24]
