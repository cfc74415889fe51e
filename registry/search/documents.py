"""What is searched: each distinct skill, with the agents that offer it."""

from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

from registry.domain.entry import Entry
from registry.domain.filters import Selection
from registry.protocol.schemas import Skill, Status, skill_key
from registry.search.direction import Conversions, is_translator
from registry.search.negation import split_denials
from registry.search.words import fold, has_cjk, split, terms

if TYPE_CHECKING:
    from registry.search.bert import Tokens
    from registry.search.matrix import Vector
    from registry.search.model import Model

_MOST_CHARACTERS = 10_000  # of one field
_MOST_EXAMPLES = 20


class Offer(NamedTuple):
    entry: Entry
    skill: Skill | None  # None for an agent that lists no skills


class Wording(NamedTuple):
    """The words of a skill. Agents whose wording is the same are replicas."""

    id: str
    name: str
    description: str
    tags: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()


def wordings(entry: Entry) -> dict[Wording, Skill | None]:
    """A card's own description stands in where it has no skills, or a skill has none."""
    card = entry.card
    if entry.record.kind == "catalog":
        return {}
    if card is None:
        return {Wording(entry.record.id, "", ""): None}  # found by its address alone
    found: dict[Wording, Skill | None] = {
        Wording(it.id, it.name, it.description or card.description, it.tags, it.examples): it for it in card.skills
    }
    return found or {Wording("", card.name, card.description): None}


class Terms(str):
    """Terms joined by spaces, in a tenth of the memory of a set."""

    __slots__ = ()

    @classmethod
    def of(cls, found: Collection[str]) -> "Terms":
        return cls(f" {' '.join(found)} ")

    def __contains__(self, term: str) -> bool:  # type: ignore[override]
        return self.find(f" {term} ") >= 0


class Document:
    def __init__(self, wording: Wording, row: int) -> None:
        self.wording, self.row = wording, row
        self.offers: dict[str, Offer] = {}  # by agent id
        self.agent_terms = Terms()  # of its agents' names, descriptions and addresses
        self.agents_deny: list[str] = []
        self.vector: Vector | None = None
        self._tokens: list[Tokens] = []

        identifier, name, description, tags, examples = wording
        self.title = " ".join(split(_clean(name)))
        if skill_key(identifier) != skill_key(name) and name:
            self.title = " ".join(dict.fromkeys(split(_clean(f"{name} {identifier}"))))
        description, self.denied = split_denials(_clean(description))
        self.claims = [description.strip(), *map(_clean, examples[:_MOST_EXAMPLES])]

        found = terms(" ".join([self.title, *self.claims]))
        known = set(found)
        new_tags = [tag for tag in map(_clean, tags[:100]) if not known.issuperset(terms(tag))]
        self.terms = Terms.of(found + terms(" ".join(new_tags)))
        # What is embedded. The encoder reads only the start of a long text, so the most telling parts come first.
        parts = [self.claims[0], ", ".join(new_tags), *self.claims[1:]]
        self.text = f"{self.title}: {' '.join(filter(None, parts))}"[:1000] if self.title or description else ""
        self.text_hash = blake2b(self.text.encode(), digest_size=16).hexdigest()
        self.is_cjk = has_cjk(self.text)

    @property
    def is_skill(self) -> bool:
        return bool(self.wording.id and self.text)

    @cached_property
    def conversions(self) -> Conversions:
        # Not its examples: "Translate this into French" shows one use, and rules out no other.
        return Conversions(_clean(self.wording.id), _clean(self.wording.name), self.claims[0][:1000])

    @cached_property
    def is_translator(self) -> bool:
        return is_translator(_clean(f"{self.wording.id}\n{self.wording.name}"), self.claims[0][:1000])

    def __contains__(self, term: object) -> bool:
        return isinstance(term, str) and (term in self.terms or term in self.agent_terms)

    def tokens(self, model: "Model") -> "list[Tokens]":
        """Of its title, then of each of its claims."""
        self._tokens = self._tokens or [model.tokens(text[:1000]) for text in (self.title, *self.claims)]
        return self._tokens

    def eligible(self, selection: Selection, status: Status | None) -> Iterator[Offer]:
        for offer in self.offers.values():
            entry, skill = offer
            if status in (None, entry.status) and (
                not selection.narrowed_by
                or (
                    selection.admits_skill(skill) and selection.admits_apart_from_skills(entry)
                    if skill
                    else selection.admits(entry)
                )
            ):
                yield offer

    def read_agents(self) -> bool:
        """Take in what its agents say of themselves, and say whether that changed its terms."""
        profiles = [profile(offer.entry) for offer in self.offers.values()]
        denials = dict.fromkeys(denied for it in profiles for denied in it.denied)
        self.agents_deny = [denied for denied in denials if denied not in self.denied]
        found = set[str]().union(*(it.terms for it in profiles))
        before, self.agent_terms = self.agent_terms, Terms.of(sorted(found.difference(self.terms.split())))
        return before != self.agent_terms


class Profile(NamedTuple):
    """What an agent says of itself, apart from its skills."""

    terms: tuple[str, ...]
    denied: list[str]


def profile(entry: Entry) -> Profile:
    card = entry.card
    return _profile(entry.record.url, card.name if card else "", card.description[:_MOST_CHARACTERS] if card else "")


@lru_cache(maxsize=16_384)
def _profile(url: str, name: str, description: str) -> Profile:
    description, denied = split_denials(_clean(description))
    return Profile(tuple({*terms(f"{_clean(name)} {description} {url}")}), denied)


def _clean(text: str) -> str:
    return fold(text[:_MOST_CHARACTERS])
