"""Finding agents by any part of a name or address, which search by whole words and meaning cannot do."""

import unicodedata
from collections.abc import Iterable, Iterator

from registry.catalog.catalog import Catalog
from registry.catalog.entry import Entry
from registry.catalog.filters import Selection

_MOST_WORDS = 10


class Finder:
    def __init__(self, catalog: Catalog) -> None:
        self._texts: dict[Entry, str] = {}
        catalog.subscribe(self._follow)

    def find(self, selection: Selection, typed: str) -> Iterator[Entry]:
        """The selection's agents that have every typed word."""
        texts, found = self._texts, None
        for word in folded(typed).split()[:_MOST_WORDS]:
            among: Iterable[Entry] = texts if found is None else found
            found = [entry for entry in among if word in texts[entry]]
        return filter(selection.admits, found or ())

    def _follow(self, before: Entry | None, after: Entry | None) -> None:
        if before:
            del self._texts[before]
        if after:
            self._texts[after] = folded(" ".join(_parts(after)))


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _parts(entry: Entry) -> Iterator[str]:
    record = entry.record
    yield from (record.id, record.url, record.owner, record.namespace, entry.card.name if entry.card else "")
    yield record.source_id or ""  # so a catalog's id finds its agents
    yield from (endpoint.url for endpoint in record.verdict.endpoints)
    yield from (f"{key}={value}" for key, value in record.labels.items())
    yield from (part for skill in entry.skills for part in (skill.id, skill.name, *skill.tags))
