"""One namespace's index of keywords and vectors. Namespaces share no statistics, so a score leaks nothing of others."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from registry.domain.entry import Entry
from registry.protocol.schemas import skill_key
from registry.search.keywords import Keywords
from registry.search.skills import IndexedSkill, Profile, SkillOffering, Wording, wordings

if TYPE_CHECKING:
    from registry.search.matrix import Matrix, Vector
    from registry.search.model import Model


class SkillIndex:
    def __init__(self) -> None:
        self.skills: dict[Wording, IndexedSkill] = {}
        self.rows: dict[int, IndexedSkill] = {}
        self.by_key: dict[str, list[IndexedSkill]] = {}  # by the keys of their ids and names
        self.unembedded: dict[IndexedSkill, None] = {}  # oldest first
        self.keywords = Keywords()
        self.matrix: Matrix | None = None
        self._free_rows: list[int] = []

    def apply(self, changes: Iterable[tuple[Entry | None, Entry | None]]) -> None:
        """Apply changes to agents, each given as its entry before and after."""
        touched: dict[IndexedSkill, None] = {}
        for before, after in changes:
            left = self._withdraw(before) if before else {}
            # Most changes are only of status, so the card's text need not be parsed again.
            same = (
                next(iter(left.values())).profile if left and before and after and before.card is after.card else None
            )
            joined = self._offer(after, same or Profile.of(after)) if after else []
            if not same or list(left) != joined:
                touched |= dict.fromkeys([*left, *joined])

        rows: dict[int, tuple[str, str] | None] = {}
        for skill in touched:
            if not skill.offerings:
                self._remove(skill)
                rows[skill.row] = None
            elif skill.read_agents():
                rows[skill.row] = skill.terms, skill.agent_terms
        if rows:
            self.keywords.update(rows)

    def put_vector(self, skill: IndexedSkill, vector: "Vector", model: "Model") -> None:
        if skill in self.unembedded:  # otherwise it was removed or embedded meanwhile
            del self.unembedded[skill]
            self.matrix = self.matrix or model.matrix()
            self.matrix.put(skill.row, vector)
            skill.is_embedded = True
            skill.tokens(model)  # cache its tokens now, so that no question waits for them

    def _withdraw(self, entry: Entry) -> dict[IndexedSkill, SkillOffering]:
        skills = (self.skills[wording] for wording in wordings(entry))
        return {skill: skill.offerings.pop(entry.record.id) for skill in skills}

    def _offer(self, entry: Entry, profile: Profile) -> list[IndexedSkill]:
        skills = []
        for wording, declared in wordings(entry).items():
            skills.append(self.skills.get(wording) or self._add(wording))
            skills[-1].offerings[entry.record.id] = SkillOffering(entry, declared, profile)
        return skills

    def _add(self, wording: Wording) -> IndexedSkill:
        skill = IndexedSkill(wording, self._free_rows.pop() if self._free_rows else len(self.rows))
        self.skills[wording] = self.rows[skill.row] = skill
        for key in _keys(wording):
            self.by_key.setdefault(key, []).append(skill)
        if skill.text:
            self.unembedded[skill] = None
        return skill

    def _remove(self, skill: IndexedSkill) -> None:
        del self.skills[skill.wording], self.rows[skill.row]
        self._free_rows.append(skill.row)
        self.unembedded.pop(skill, None)
        if self.matrix:
            self.matrix.clear(skill.row)
        for key in _keys(skill.wording):
            self.by_key[key].remove(skill)
            if not self.by_key[key]:
                del self.by_key[key]


def _keys(wording: Wording) -> set[str]:
    return {skill_key(wording.id), skill_key(wording.name)} - {""}
