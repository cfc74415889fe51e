"""What a caller asked for, narrowed to what it may see. Every read of the directory goes through a `Selection`."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Struct
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from registry.cards import media_type, mode_matches
from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import EVERY_NAMESPACE, Endpoint, NamespaceOrAll, Skill, skill_key

# A `managed_by` value may end in this separator and a place. A filter without that ending matches every place.
PLACE_SEPARATOR = " @"

Text = Annotated[str, Meta(min_length=1, max_length=2048)]
Texts = Annotated[tuple[Text, ...], Meta(max_length=100)]
Namespaces = Annotated[tuple[NamespaceOrAll, ...], Meta(max_length=100)]


class Filters(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    skill: Annotated[Text | None, Meta(description="A skill's id or name, ignoring case and separators.")] = None
    tag: Annotated[Texts, Meta(description="Repeats; one skill must have them all.")] = ()
    input_mode: Annotated[Text | None, Meta(description="A media type, such as `text` or `image/*`.")] = None
    output_mode: Annotated[Text | None, Meta(description="A media type, such as `application/json`.")] = None
    binding: Annotated[Text | None, Meta(description="JSONRPC, HTTP+JSON, GRPC or PYTHON-A2A.")] = None
    capability: Annotated[Texts, Meta(description="Such as `streaming`, or an extension's URI. Repeats.")] = ()
    version: Annotated[Text | None, Meta(description="The agent's version, or a range such as `>=1.2,<2`.")] = None
    protocol_version: Annotated[Text | None, Meta(description="An A2A version, such as `1.0`, or a range.")] = None
    label: Annotated[Texts, Meta(description="`key=value`. Repeats; all must hold.")] = ()
    prefer: Annotated[Texts, Meta(description="As `label`, but agents that lack it are handed out last.")] = ()
    namespace: Annotated[Namespaces, Meta(description="Repeats. `*` is all that the token can read.")] = ()
    owner: Annotated[Text | None, Meta(description="The owner's name.")] = None
    managed_by: Annotated[Text | None, Meta(description="The file or cluster that declares it.")] = None
    signed: Annotated[bool | None, Meta(description="Whether the card's signature is valid.")] = None

    @property
    def filters(self) -> "Filters":
        """The filters alone, without the fields that a subclass adds."""
        return Filters(**{name: getattr(self, name) for name in Filters.__struct_fields__})


class Selection:
    """Filters and the namespaces to apply them in.

    Get one from `select`. Selections compare by value, so one can be the key of a cache.
    """

    def __init__(self, filters: Filters, namespaces: frozenset[str] | None) -> None:
        self.filters = filters
        self.namespaces = namespaces  # None is every namespace
        self.skill_key = filters.skill and skill_key(filters.skill)
        self._tags = [tag.casefold() for tag in filters.tag]
        self._input, self._output = (mode and media_type(mode) for mode in (filters.input_mode, filters.output_mode))
        self._binding = filters.binding and _binding_key(filters.binding)
        self._capabilities = [skill_key(capability) for capability in filters.capability]
        self._version = filters.version and _VersionRange("version", filters.version)
        self._protocol = filters.protocol_version and _VersionRange("protocol_version", filters.protocol_version)
        self._labels = [_label("label", text) for text in filters.label]
        self._preferred = [_label("prefer", text) for text in filters.prefer]
        self._of_skills = bool(self.skill_key or self._tags or self._input or self._output)
        self.narrowed_by = tuple(name for name in _NARROWING if getattr(filters, name) not in (None, ()))
        self._hash = hash((filters, namespaces))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selection) and (self.filters, self.namespaces) == (other.filters, other.namespaces)

    def sees(self, entry: Entry) -> bool:
        """Whether the agent is in a namespace that was asked for and may be read."""
        return self.namespaces is None or entry.record.namespace in self.namespaces

    def admits(self, entry: Entry) -> bool:
        """Whether the agent is visible and passes every filter. Its status is not looked at."""
        if not self.narrowed_by:
            return self.sees(entry)
        if not self.admits_apart_from_skills(entry):
            return False
        if not self._of_skills or any(map(self.admits_skill, entry.skills)):
            return True
        if not (card := entry.card) or card.skills:
            return False
        return self.admits_skill(Skill("", "", input_modes=card.input_modes, output_modes=card.output_modes))

    def admits_apart_from_skills(self, entry: Entry) -> bool:
        record, card, filters = entry.record, entry.card, self.filters
        capabilities = map(skill_key, card.capabilities if card else ())
        return (
            self.sees(entry)
            and self.skill_key not in entry.barred_keys
            and self.admits_owner(entry)
            and (filters.managed_by is None or filters.managed_by in _marks(record.managed_by or ""))
            and filters.signed in (None, record.verdict.signature == "valid")
            and all(record.labels.get(key) == value for key, value in self._labels)
            and not (self._version and not (card and self._version.holds(card.version)))
            and (not self._capabilities or _has_all(capabilities, self._capabilities))
            and not ((self._binding or self._protocol) and self.endpoint(entry) is None)
        )

    def is_fallback(self, entry: Entry) -> bool:
        return any(entry.record.labels.get(key) != value for key, value in self._preferred)

    def admits_owner(self, entry: Entry) -> bool:
        return self.filters.owner in (None, entry.record.owner)

    def admits_skill(self, skill: Skill) -> bool:
        return (
            (not self._tags or _has_all(map(str.casefold, skill.tags), self._tags))
            and (not self._input or any(mode_matches(self._input, mode) for mode in skill.input_modes))
            and (not self._output or any(mode_matches(self._output, mode) for mode in skill.output_modes))
            and (not self.skill_key or self.skill_key in (skill_key(skill.id), skill_key(skill.name)))
        )

    def endpoint(self, entry: Entry) -> Endpoint | None:
        """Return the agent's most preferred endpoint that answered and passes the filters, or None."""
        for endpoint in entry.record.verdict.endpoints:
            if self._binding and self._binding != _binding_key(endpoint.binding):
                continue
            if not self._protocol or self._protocol.holds(endpoint.protocol_version):
                return endpoint
        return None


_NARROWING = [name for name in Filters.__struct_fields__ if name not in ("namespace", "prefer")]


def select(caller: Caller, filters: Filters, *, at_home: bool = False) -> Selection:
    """Apply the filters within the namespaces that the caller can read.

    If they name no namespace, look in all of those, or with `at_home` only in the caller's own, as resolve does.
    """
    return select_within(caller.reads, caller.home if at_home else EVERY_NAMESPACE, filters)


def select_within(readable: frozenset[str] | None, unless_named: str, filters: Filters) -> Selection:
    named = frozenset(filters.namespace or [unless_named])
    if EVERY_NAMESPACE in named:
        return Selection(filters, readable)
    return Selection(filters, named if readable is None else named & readable)


class _VersionRange:
    def __init__(self, name: str, text: str) -> None:
        self._text = text = text.strip()
        is_range = text.startswith(tuple("<>=!~^"))
        try:
            self._range: SpecifierSet | None = SpecifierSet(text if is_range else f"=={text}")
        except ValueError:
            if is_range:
                raise InvalidRequest(f"`{name}` must be a version, or a range such as >=1.2,<2.") from None
            self._range = None  # a version such as "nightly" matches only itself

    def holds(self, version: str) -> bool:
        if version == self._text:
            return True
        parsed = _version(version)
        return bool(parsed and self._range is not None and self._range.contains(parsed, prereleases=True))


@lru_cache(maxsize=1024)
def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:
        return None


def _marks(managed_by: str) -> tuple[str, str]:
    return managed_by, managed_by.rpartition(PLACE_SEPARATOR)[0]


def _has_all(offered: Iterable[str], wanted: Iterable[str]) -> bool:
    return set(offered).issuperset(wanted)


def _binding_key(binding: str) -> str:
    return skill_key(binding).replace("+", "")  # in a query, an unescaped + arrives as a space


def _label(name: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InvalidRequest(f"`{name}` must read key=value, not {text[:100]!r}.")
    return key, value


EVERYTHING = Selection(Filters(), None)
