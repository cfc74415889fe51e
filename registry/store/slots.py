"""Slots in use, the agents' queues, and the leases of the nodes that hold either."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager

from msgspec.structs import asdict
from sqlalchemy import bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.domain.slots import StoredTask, Ticket
from registry.store.database import Database
from registry.store.tables import nodes, queues, tasks

# Longer than a frozen node can keep the lock. Otherwise the other nodes would conclude that the database is away, and
# each would count slots alone.
_TIMEOUT = 6.0


class SlotStore:
    """Reads and writes slots. Statements are built once, since a free slot stays unused during each transaction."""

    def __init__(self, database: Database, node: str) -> None:
        self._database, self._node, dialect = database, node, database.dialect
        ids = bindparam("ids", type_=dialect.text_list)
        self._delete_tasks = tasks.delete().where(dialect.among(tasks.c.id, ids))
        self._save_task = database.replace(tasks)
        self._save_queue = database.replace(queues)
        self._save_lease = database.replace(nodes)
        self._delete_queues = queues.delete().where(dialect.among(queues.c.agent_id, ids))
        self._read_queues = select(queues).where(dialect.among(queues.c.agent_id, ids))
        self._count_slots = (
            select(tasks.c.agent_id, tasks.c.owner, func.count(tasks.c.slot.distinct()))
            .where(dialect.among(tasks.c.agent_id, ids), tasks.c.slot.is_not(None))
            .group_by(tasks.c.agent_id, tasks.c.owner)
        )

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[AsyncConnection]:
        async with self._database.exclusive("slots", _TIMEOUT) as connection:
            yield connection

    async def hold_lease(self, connection: AsyncConnection, until: float) -> None:
        await connection.execute(self._save_lease, {"id": self._node, "held_until": until})

    async def save_tasks(self, connection: AsyncConnection, running: Collection[StoredTask]) -> None:
        if running:
            await connection.execute(self._save_task, [asdict(task) for task in running])

    async def delete_tasks(self, connection: AsyncConnection, ids: Collection[str]) -> None:
        if ids:
            await connection.execute(self._delete_tasks, {"ids": list(ids)})

    async def count_slots(self, connection: AsyncConnection, agent_ids: Collection[str]) -> dict[str, Counter[str]]:
        """Count the slots in use, by agent and then by owner."""
        in_use: dict[str, Counter[str]] = {agent_id: Counter() for agent_id in agent_ids}
        if agent_ids:
            for agent_id, owner, count in await connection.execute(self._count_slots, {"ids": list(agent_ids)}):
                in_use[agent_id][owner] = count
        return in_use

    async def slots_of(self, connection: AsyncConnection, task_ids: Collection[str]) -> dict[str, str]:
        """Return the slot of each of these tasks that holds one."""
        if not task_ids:
            return {}
        holding = select(tasks.c.task_id, tasks.c.slot).where(
            self._database.among(tasks.c.task_id, task_ids), tasks.c.slot.is_not(None)
        )
        return dict((await connection.execute(holding)).all())

    async def read_queues(self, connection: AsyncConnection, agent_ids: Collection[str]) -> dict[str, list[Ticket]]:
        if not agent_ids:
            return {}
        return dict((await connection.execute(self._read_queues, {"ids": list(agent_ids)})).all())

    async def save_queues(self, connection: AsyncConnection, changed: Mapping[str, Sequence[Ticket]]) -> None:
        if emptied := [agent_id for agent_id, tickets in changed.items() if not tickets]:
            await connection.execute(self._delete_queues, {"ids": emptied})
        if rows := [{"agent_id": agent_id, "tickets": tickets} for agent_id, tickets in changed.items() if tickets]:
            await connection.execute(self._save_queue, rows)

    async def drop_dead_nodes(self, connection: AsyncConnection, now: float) -> int:
        """Delete the nodes whose leases have lapsed, and their tickets, but not their tasks. Count the live nodes."""
        leases = (await connection.execute(select(nodes))).all()
        if dead := {node for node, held_until in leases if held_until <= now}:
            await connection.execute(nodes.delete().where(nodes.c.held_until <= now))
            changed = {
                agent_id: [ticket for ticket in tickets if ticket.node not in dead]
                for agent_id, tickets in await connection.execute(select(queues))
                if any(ticket.node in dead for ticket in tickets)
            }
            await self.save_queues(connection, changed)
        return len(leases) - len(dead)

    async def take_over(self, connection: AsyncConnection, given_up_before: float) -> list[StoredTask]:
        """Take over the tasks of dead nodes.

        A task with no id cannot be watched, so it keeps its slot until it is old enough to give up.
        """
        is_orphan = tasks.c.node.not_in(select(nodes.c.id))
        await connection.execute(
            tasks.delete().where(is_orphan, tasks.c.task_id == "", tasks.c.started_at < given_up_before)
        )
        taking = tasks.update().where(is_orphan, tasks.c.task_id != "").values(node=self._node).returning(tasks)
        return [StoredTask(**row) for row in (await connection.execute(taking)).mappings()]

    async def wake(self, connection: AsyncConnection, node: str) -> None:
        await self._database.dialect.notify(connection, node)

    async def read_load(self, agent_ids: Collection[str]) -> tuple[dict[str, Counter[str]], dict[str, list[Ticket]]]:
        """Return the agents' slots in use and their queues, without taking the lock."""
        async with self._database.read() as connection:
            return await self.count_slots(connection, agent_ids), await self.read_queues(connection, agent_ids)
