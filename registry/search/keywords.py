"""BM25 over rows of terms, using tantivy. Queries are built directly from terms, so no character is query syntax."""

from collections.abc import Collection, Mapping
from functools import cache

from tantivy import Document, Index, Occur, Query, Schema, SchemaBuilder

_AGENT_WEIGHT = 0.5


class Keywords:
    def __init__(self) -> None:
        self._index = Index(_schema())
        self._index.config_reader(reload_policy="manual")

    def update(self, rows: Mapping[int, tuple[str, str] | None]) -> None:
        """Set each row's two fields: its skill's terms and its agents' terms, joined by spaces.

        None deletes the row.
        """
        # The writer is not kept, because it owns threads and there is an index for each namespace.
        writer = self._index.writer(num_threads=1, heap_size=15_000_000)
        for row, fields in rows.items():
            writer.delete_documents_by_term("row", row)
            if fields:
                document = Document(skill=fields[0], agent=fields[1])
                document.add_integer("row", row)
                writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()

    def scores(self, query: Query, limit: int) -> dict[int, float]:
        """Return the BM25 score of each matching row, best first."""
        searcher = self._index.searcher()
        hits = searcher.search(query, limit, count=False).hits
        rows = searcher.fast_field_values("row", [address for _, address in hits])
        return {int(row or 0): score for row, (score, _) in zip(rows, hits, strict=True)}


def any_of(terms: Collection[str]) -> Query:
    def in_field(name: str) -> Query:
        return Query.boolean_query([(Occur.Should, Query.term_query(_schema(), name, term, "freq")) for term in terms])

    return in_field("skill").or_should_match(Query.boost_query(in_field("agent"), _AGENT_WEIGHT))


@cache
def _schema() -> Schema:
    builder = SchemaBuilder().add_integer_field("row", indexed=True, fast=True)
    for name in ("skill", "agent"):
        builder.add_text_field(name, tokenizer_name="whitespace", index_option="freq")
    return builder.build()
