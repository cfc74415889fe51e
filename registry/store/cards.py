"""Stored cards, and the rows of skills, tags and modes made from them."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from msgspec.structs import asdict
from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.cards import Card
from registry.domain.records import CardRecord, PublishedCard
from registry.store.database import Database
from registry.store.tables import agents, cards, history, skill_modes, skill_tags, skills

# Per card and table. A small card can give 1,000 skills 128 modes each, and every other write would wait for them.
_MOST_ROWS = 10_000

CARD_RECORDS = select(cards.c.digest, cards.c.card, cards.c.problems)


async def load_cards(
    database: Database, connection: AsyncConnection, digests: Collection[str]
) -> dict[str, CardRecord]:
    rows = await connection.execute(CARD_RECORDS.where(database.among(cards.c.digest, digests))) if digests else ()
    return {row.digest: CardRecord(*row) for row in rows}


async def published_bytes(database: Database, digest: str) -> bytes | None:
    async with database.read() as connection:
        data: bytes | None = await connection.scalar(select(cards.c.published).where(cards.c.digest == digest))
    return data


async def save_cards(database: Database, connection: AsyncConnection, published: Collection[PublishedCard]) -> None:
    rows = [asdict(it.record) | {"interfaces": it.record.card.interfaces, "published": it.data} for it in published]
    if rows:
        await connection.execute(database.dialect.insert_new(cards), rows)


async def clear_skills(database: Database, connection: AsyncConnection, agent_ids: Collection[str]) -> None:
    for table in (skills, skill_tags, skill_modes) if agent_ids else ():
        await connection.execute(table.delete().where(database.among(table.c.agent_id, agent_ids)))


async def add_skills(connection: AsyncConnection, card_by_agent: Mapping[str, Card]) -> None:
    for table, rows_of in ((skills, _skill_rows), (skill_tags, _tag_rows), (skill_modes, _mode_rows)):
        rows = [
            {"agent_id": agent_id, **row}
            for agent_id, card in card_by_agent.items()
            for row in islice(rows_of(card), _MOST_ROWS)
        ]
        if rows:
            await connection.execute(table.insert(), rows)


def row_count(card: Card) -> int:
    """About how many rows a card makes."""
    count = sum(1 + len(skill.tags) + len(skill.input_modes) + len(skill.output_modes) for skill in card.skills)
    return min(count, 3 * _MOST_ROWS)


def _skill_rows(card: Card) -> Iterator[dict[str, str]]:
    return ({"skill_id": skill.id, "name": skill.name, "description": skill.description} for skill in card.skills)


def _tag_rows(card: Card) -> Iterator[dict[str, str]]:
    return ({"skill_id": skill.id, "tag": tag} for skill in card.skills for tag in skill.tags)


def _mode_rows(card: Card) -> Iterator[dict[str, str]]:
    return (
        {"skill_id": skill.id, "direction": direction, "media_type": mode}
        for skill in card.skills
        for direction, modes in (("input", skill.input_modes), ("output", skill.output_modes))
        for mode in modes
    )


async def drop_unused_cards(
    database: Database, connection: AsyncConnection, among: Collection[str] | None = None
) -> None:
    # An agent's current card is always the newest in its history.
    unused = cards.delete().where(
        ~exists().where(history.c.card_digest == cards.c.digest),
        ~exists().where(agents.c.sent_card_digest == cards.c.digest),
    )
    await connection.execute(unused if among is None else unused.where(database.among(cards.c.digest, among)))
