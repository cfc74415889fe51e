"""One namespace's documents, by keyword and by vector. Namespaces share no statistics, so no score betrays another."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from registry.domain.entry import Entry
from registry.protocol.schemas import skill_key
from registry.search.documents import Document, Offer, Wording, wordings
from registry.search.keywords import Keywords

if TYPE_CHECKING:
    from registry.search.matrix import Matrix, Vector
    from registry.search.model import Model

Change = tuple[Entry | None, Entry | None]


class Index:
    def __init__(self) -> None:
        self.documents: dict[Wording, Document] = {}
        self.rows: dict[int, Document] = {}
        self.by_id: dict[str, list[Document]] = {}  # under the keys of their ids and names
        self.unembedded: dict[Document, None] = {}  # oldest first
        self.keywords = Keywords()
        self.matrix: Matrix | None = None
        self._free_rows: list[int] = []

    def apply(self, changes: Iterable[Change]) -> None:
        touched: dict[Document, None] = {}
        for before, after in changes:
            left = self._withdraw(before) if before else []
            joined = self._offer(after) if after else []
            if left != joined or (before and after and before.card is not after.card):
                touched |= dict.fromkeys(left + joined)

        rows: dict[int, tuple[str, str] | None] = {}
        for document in touched:
            if not document.offers:
                self._remove(document)
                rows[document.row] = None
            elif document.read_agents():
                rows[document.row] = document.terms, document.agent_terms
        if rows:
            self.keywords.update(rows)

    def put_vector(self, document: Document, vector: "Vector", model: "Model") -> None:
        if document in self.unembedded:  # else it was removed or embedded in the meantime
            del self.unembedded[document]
            self.matrix = self.matrix or model.matrix()
            document.vector = self.matrix.put(document.row, vector)
            document.tokens(model)  # now, so that no question waits for it

    def _withdraw(self, entry: Entry) -> list[Document]:
        documents = [self.documents[wording] for wording in wordings(entry)]
        for document in documents:
            del document.offers[entry.record.id]
        return documents

    def _offer(self, entry: Entry) -> list[Document]:
        documents = []
        for wording, skill in wordings(entry).items():
            documents.append(self.documents.get(wording) or self._add(wording))
            documents[-1].offers[entry.record.id] = Offer(entry, skill)
        return documents

    def _add(self, wording: Wording) -> Document:
        document = Document(wording, self._free_rows.pop() if self._free_rows else len(self.rows))
        self.documents[wording] = self.rows[document.row] = document
        for key in _keys(wording):
            self.by_id.setdefault(key, []).append(document)
        if document.text:
            self.unembedded[document] = None
        return document

    def _remove(self, document: Document) -> None:
        del self.documents[document.wording], self.rows[document.row]
        self._free_rows.append(document.row)
        self.unembedded.pop(document, None)
        if self.matrix:
            self.matrix.clear(document.row)
        for key in _keys(document.wording):
            self.by_id[key].remove(document)
            if not self.by_id[key]:
                del self.by_id[key]


def _keys(wording: Wording) -> set[str]:
    return {skill_key(wording.id), skill_key(wording.name)} - {""}
