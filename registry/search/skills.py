"""The unit of search: each distinct skill, with the agents that offer it."""

from collections.abc import Collection, Iterator
from functools import cached_property
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

from registry.domain.entry import Entry
from registry.domain.filters import Selection
from registry.protocol.schemas import Skill, Status, skill_key
from registry.search.denials import split_denials
from registry.search.direction import Direction, direction_of
from registry.search.words import HUMP, fold, split, terms

if TYPE_CHECKING:
    from registry.search.bert import TokenIds
    from registry.search.model import Model

_MOST_CHARACTERS = 10_000  # of one field
_MOST_EXAMPLES, _MOST_DENIALS = 20, 12


class SkillOffering(NamedTuple):
    entry: Entry
    skill: Skill | None  # None for an agent that lists no skills
    profile: "Profile"


class Wording(NamedTuple):
    """The text of a skill. Agents with the same wording are indexed together, as replicas."""

    id: str
    name: str
    description: str
    tags: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()


def wordings(entry: Entry) -> dict[Wording, Skill | None]:
    """Return an agent's skills by wording. The card's description stands in for missing skills or descriptions."""
    card = entry.card
    if entry.record.kind == "catalog":
        return {}
    if card is None:
        return {Wording(entry.record.id, "", ""): None}  # found by its URL alone
    found: dict[Wording, Skill | None] = {
        Wording(skill.id, skill.name, skill.description or card.description, skill.tags, skill.examples): skill
        for skill in entry.skills
    }
    return found or {Wording("", card.name, card.description): None}


class Terms(str):
    """A set of terms, stored as one space-separated string in a tenth of the memory."""

    __slots__ = ()

    @classmethod
    def of(cls, found: Collection[str]) -> "Terms":
        return cls(f" {' '.join(found)} ")

    def __contains__(self, term: str) -> bool:  # type: ignore[override]
        return self.find(f" {term} ") >= 0


class IndexedSkill:
    def __init__(self, wording: Wording, row: int) -> None:
        self.wording, self.row = wording, row
        self.offerings: dict[str, SkillOffering] = {}  # by agent id
        self.agent_terms = Terms()  # from its agents' names, descriptions and URLs
        self.is_embedded = False
        self._tokens: list[TokenIds] = []

        identifier, name, description, tags, examples = wording
        self.title = " ".join(split(_clean(name)))
        if skill_key(identifier) != skill_key(name) and name:
            self.title = " ".join(dict.fromkeys(split(_clean(f"{name} {identifier}"))))
        description, self._own_denials = split_denials(_clean(description))
        self.denied = self._own_denials  # `read_agents` adds its agents' denials
        self.claims = [description.strip(), *map(_clean, examples[:_MOST_EXAMPLES])]

        found = terms(" ".join([self.title, *self.claims]))
        known = set(found)
        new_tags = [tag for tag in map(_clean, tags[:100]) if not known.issuperset(terms(tag))]
        self.terms = Terms.of(found + terms(" ".join(new_tags)))
        # The text to embed. The encoder reads only the start of a long text, so the most informative parts come first.
        parts = [self.claims[0], ", ".join(new_tags), *self.claims[1:]]
        self.text = f"{self.title}: {' '.join(filter(None, parts))}"[:1000] if self.title or description else ""
        self.text_hash = blake2b(self.text.encode(), digest_size=16).hexdigest()

    @property
    def is_skill(self) -> bool:
        return bool(self.wording.id and self.text)

    @cached_property
    def direction(self) -> Direction | None:
        # Examples are left out: "Translate this into French" shows one use, and rules out no other.
        titles = (_clean(title[:200]) for title in (self.wording.id, self.wording.name))
        return direction_of([title if " " in title else HUMP.sub(" ", title) for title in titles], self.claims[0][:300])

    def __contains__(self, term: object) -> bool:
        return isinstance(term, str) and (term in self.terms or term in self.agent_terms)

    def tokens(self, model: "Model") -> "list[TokenIds]":
        """Return the tokens of its title, and then of each of its claims."""
        self._tokens = self._tokens or [model.tokens(text[:1000]) for text in (self.title, *self.claims)]
        return self._tokens

    def eligible(self, selection: Selection, status: Status | None) -> Iterator[SkillOffering]:
        for offering in self.offerings.values():
            entry, skill, _ = offering
            if status in (None, entry.status) and (
                not selection.narrowed_by
                or (
                    selection.admits_skill(skill) and selection.admits_apart_from_skills(entry)
                    if skill
                    else selection.admits(entry)
                )
            ):
                yield offering

    def read_agents(self) -> bool:
        """Gather the terms and denials of its agents' own descriptions. Return whether the terms changed."""
        profiles = {offering.profile for offering in self.offerings.values()}
        self.denied = [*self._own_denials, *sorted({denied for profile in profiles for denied in profile.denied})][
            :_MOST_DENIALS
        ]
        found = {term for profile in profiles for term in profile.terms.split()}
        before, self.agent_terms = self.agent_terms, Terms.of(sorted(found.difference(self.terms.split())))
        return before != self.agent_terms


class Profile(NamedTuple):
    """What an agent says of itself, apart from its skills."""

    terms: Terms
    denied: tuple[str, ...]

    @classmethod
    def of(cls, entry: Entry) -> "Profile":
        name, description = (entry.card.name, entry.card.description) if entry.card else ("", "")
        description, denied = split_denials(_clean(description))
        return cls(Terms.of(set(terms(f"{_clean(name)} {description} {entry.record.url}"))), tuple(denied))


def _clean(text: str) -> str:
    return fold(text[:_MOST_CHARACTERS])
