"""Stored cards, and the rows of skills, tags and modes made from them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any

from sqlalchemy import Row, bindparam, case, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.cards import PARSER_VERSION, Card, parse_card
from registry.domain.records import CardRecord, PublishedCard
from registry.settings import Settings
from registry.store.database import Database
from registry.store.tables import agents, cards, history, skill_modes, skill_tags, skills

# The limit for each card and table. A small card can give 1,000 skills 128 modes each, and every other write would wait
# while those rows were inserted.
_MOST_ROWS = 10_000

_REREAD_AT_ONCE = 200

_IS_OUTDATED = cards.c.parser_version < PARSER_VERSION
CARD_RECORDS = select(
    cards.c.digest, cards.c.card, cards.c.problems, case((_IS_OUTDATED, cards.c.published)).label("outdated_bytes")
)

# An agent's current card is always the newest in its history.
_IS_UNUSED = (
    ~exists().where(history.c.card_digest == cards.c.digest),
    ~exists().where(agents.c.sent_card_digest == cards.c.digest),
)
UNUSED_CARDS = select(cards.c.digest).where(*_IS_UNUSED)


def card_from_row(row: Row[Any, Any, Any, Any], settings: Settings) -> CardRecord:
    """Decode a row of `CARD_RECORDS`, parsing the card again if an earlier parser read it.

    If this parser refuses it, the old card stays, with the new problems.
    """
    if row.outdated_bytes is None:
        return CardRecord(row.digest, row.card, row.problems)
    parsed = parse_card(row.outdated_bytes, settings)
    return CardRecord(row.digest, parsed.card or row.card, parsed.problems)


async def load_cards(
    database: Database, connection: AsyncConnection, digests: Collection[str]
) -> dict[str, CardRecord]:
    rows = await connection.execute(CARD_RECORDS.where(database.among(cards.c.digest, digests))) if digests else ()
    return {row.digest: card_from_row(row, database.settings) for row in rows}


async def published_bytes(database: Database, digest: str) -> bytes | None:
    async with database.read() as connection:
        data: bytes | None = await connection.scalar(select(cards.c.published).where(cards.c.digest == digest))
    return data


async def save_cards(database: Database, connection: AsyncConnection, published: Collection[PublishedCard]) -> None:
    if rows := [_parsed_columns(it.record) | {"digest": it.record.digest, "published": it.data} for it in published]:
        await connection.execute(database.dialect.insert_new(cards), rows)


async def reread_cards(database: Database) -> None:
    """Parse again the cards that an earlier parser read, and store the results and their agents' skills."""
    async with database.read(timeout=None) as connection:
        outdated = list(await connection.scalars(select(cards.c.digest).where(_IS_OUTDATED)))
        users = select(agents.c.card_digest, agents.c.id).where(agents.c.card_digest.is_not(None))
        agent_ids = defaultdict(list)
        for digest, agent_id in await connection.execute(users) if outdated else ():
            agent_ids[digest].append(agent_id)
    for start in range(0, len(outdated), _REREAD_AT_ONCE):
        async with database.read(timeout=None) as connection:
            reread = await load_cards(database, connection, outdated[start : start + _REREAD_AT_ONCE])
        # Write in parts, since every other write waits meanwhile. The cards go last, so that an interrupted run is
        # repeated at the next start.
        for part in _in_parts({id: record.card for digest, record in reread.items() for id in agent_ids[digest]}):
            async with database.write(timeout=None) as (connection, _):
                still = await connection.execute(users.where(database.among(agents.c.id, part)))
                current = {id: reread[digest].card for digest, id in still if digest in reread}
                await clear_skills(database, connection, current)
                await add_skills(connection, current)
        if rows := [_parsed_columns(record) | {"key": digest} for digest, record in reread.items()]:
            async with database.write(timeout=None) as (connection, _):
                await connection.execute(cards.update().where(cards.c.digest == bindparam("key")), rows)


def _in_parts(card_by_agent: Mapping[str, Card]) -> Iterator[list[str]]:
    """Yield the agents' ids in groups whose cards make about `_MOST_ROWS` rows."""
    part, rows = [], 0
    for agent_id, card in card_by_agent.items():
        part.append(agent_id)
        if (rows := rows + 1 + row_count(card)) >= _MOST_ROWS:
            yield part
            part, rows = [], 0
    if part:
        yield part


def _parsed_columns(record: CardRecord) -> dict[str, Any]:
    card = record.card
    return {"card": card, "problems": record.problems, "interfaces": card.interfaces, "parser_version": PARSER_VERSION}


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
    """Estimate how many rows a card makes."""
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


async def drop_unused_cards(database: Database, connection: AsyncConnection, among: Collection[str]) -> None:
    await connection.execute(cards.delete().where(*_IS_UNUSED, database.among(cards.c.digest, among)))
