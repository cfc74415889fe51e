"""Embeddings by model and text hash, so that a restart or another node embeds nothing again."""

from collections.abc import Collection, Mapping, Set

from sqlalchemy import select

from registry.store.database import Database
from registry.store.tables import vectors

_DELETED_AT_ONCE = 500


async def load_vectors(database: Database, model: str, text_hashes: Collection[str]) -> dict[str, bytes]:
    wanted = (vectors.c.model == model) & database.among(vectors.c.text_hash, list(text_hashes))
    async with database.read() as connection:
        rows = await connection.execute(select(vectors.c.text_hash, vectors.c.vector).where(wanted))
        return {row.text_hash: row.vector for row in rows}


async def save_vectors(database: Database, model: str, by_text_hash: Mapping[str, bytes]) -> None:
    # Sorted, so that two nodes which save the same texts cannot deadlock.
    rows = [{"model": model, "text_hash": key, "vector": vector} for key, vector in sorted(by_text_hash.items())]
    if rows:
        async with database.statement() as connection:
            await connection.execute(database.dialect.insert_new(vectors).values(rows))


async def drop_vectors_except(database: Database, text_hashes: Set[str]) -> None:
    """Delete the vectors of all other texts, for every model. One deleted too soon is simply embedded again."""
    async with database.read(timeout=60) as connection:
        unused = list(set(await connection.scalars(select(vectors.c.text_hash))) - text_hashes)
    for start in range(0, len(unused), _DELETED_AT_ONCE):
        batch = unused[start : start + _DELETED_AT_ONCE]
        async with database.statement() as connection:
            await connection.execute(vectors.delete().where(database.among(vectors.c.text_hash, batch)))
