"""Shares one node's slots and tickets with the others, through the database."""

import asyncio
import math
import secrets
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from sqlalchemy.ext.asyncio import AsyncConnection

from registry.capacity.turns import AgentQueue
from registry.domain.slots import StoredTask
from registry.store.database import Database, DatabaseUnavailable
from registry.store.slots import SlotStore

RENEW_SECONDS, _LEASE_SECONDS = 1.0, 3.0


@dataclass
class Occupancy:
    """The state that a round works on. The round changes `queues`, and adds the tasks that it starts to `started`."""

    in_use: Mapping[str, Counter[str]] = field(default_factory=dict)  # by agent, and then by owner
    slot_of: dict[str, str] = field(default_factory=dict)  # by the id of a running task
    queues: dict[str, AgentQueue] = field(default_factory=dict)
    started: list[StoredTask] = field(default_factory=list)


class Sharing:
    """Each node holds a lease. When it lapses, the node's tickets are dropped and its tasks pass to another node."""

    def __init__(self, database: Database) -> None:
        self._clock, self._settings = database.clock, database.settings
        self.node = secrets.token_hex(8)
        self.store = SlotStore(database, self.node)
        self.on_orphan: Callable[[StoredTask], None] | None = None  # if None, this node takes over no tasks
        self.has_peers = False
        self._held: dict[str, StoredTask] = {}
        self._unsaved: dict[str, StoredTask] = {}  # the next round stores each that is still held, and deletes the rest
        self._queued_at: set[str] = set()  # the agents whose stored queues may have tickets of this node
        self._renewed_at = -math.inf

    @property
    def has_news(self) -> bool:
        return bool(self._unsaved or self._queued_at) or self._must_renew()

    def hold(self, task: StoredTask) -> None:
        """Mark the task as held by this node. The next round stores it, as it is by then."""
        self._held[task.id] = self._unsaved[task.id] = task

    def release(self, task: StoredTask) -> None:
        self._held.pop(task.id, None)
        self._unsaved[task.id] = task

    def own_occupancy(self) -> Occupancy:
        """Return the occupancy from this node's own tasks, for use while the database is down."""
        in_use: defaultdict[str, Counter[str]] = defaultdict(Counter)
        holders = [(task.slot, task) for task in self._held.values() if task.slot]
        for task in dict(holders).values():
            in_use[task.agent_id][task.owner] += 1
        slot_of = {task.task_id: slot for slot, task in holders if task.task_id}
        return Occupancy(in_use, slot_of)

    @asynccontextmanager
    async def round(
        self, wanted: Collection[str], watched: Collection[str], task_ids: Collection[str]
    ) -> AsyncIterator[Occupancy]:
        """Run one round, in a transaction that excludes all other nodes' rounds.

        Only `wanted` agents' slots are counted.
        """
        store, started = self.store, list[StoredTask]()
        unsaved, self._unsaved = self._unsaved, {}
        freed = {task.agent_id for task in unsaved.values() if task.id not in self._held}
        agent_ids = {*wanted, *watched, *freed, *self._queued_at}
        try:
            async with store.locked() as connection:
                await self._save(connection, unsaved.values())
                if self._must_renew():
                    await self._renew(connection)
                stored = await store.read_queues(connection, agent_ids)
                queues = {agent_id: AgentQueue(stored.get(agent_id, ())) for agent_id in agent_ids}
                in_use = await store.count_slots(connection, wanted)
                yield Occupancy(in_use, await store.slots_of(connection, task_ids), queues, started)

                self._queued_at |= {*wanted}
                changed = {id: queue.tickets for id, queue in queues.items() if queue.tickets != stored.get(id, [])}
                await store.save_tasks(connection, started)
                await store.save_queues(connection, changed)
                await self._wake_others(connection, [queues[agent_id] for agent_id in {*changed, *freed}])
        except BaseException:
            # The commit may still have succeeded, so have the next round delete the slots that no call received.
            self._unsaved |= unsaved | {task.id: task for task in started}
            self._renewed_at = min(self._renewed_at, self._clock() - RENEW_SECONDS)
            raise
        self._held |= {task.id: task for task in started}
        self._queued_at = {agent_id for agent_id, queue in queues.items() if self.node in queue.nodes}

    async def until_writable(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            with suppress(DatabaseUnavailable):
                async with self.store.locked() as connection:
                    return await self.store.hold_lease(connection, self._clock() + _LEASE_SECONDS)

    async def leave(self) -> None:
        """Store unsaved tasks and end the lease, so that another node takes over at once."""
        if self._held or self._unsaved or self._queued_at:
            async with self.store.locked() as connection:
                await self._save(connection, self._unsaved.values())
                await self.store.hold_lease(connection, until=0)

    def _must_renew(self) -> bool:
        return self._clock() >= self._renewed_at + RENEW_SECONDS

    async def _save(self, connection: AsyncConnection, tasks: Collection[StoredTask]) -> None:
        running = [task for task in tasks if task.id in self._held]
        await self.store.delete_tasks(connection, [task.id for task in tasks if task.id not in self._held])
        await self.store.save_tasks(connection, running)

    async def _renew(self, connection: AsyncConnection) -> None:
        self._renewed_at = now = self._clock()
        await self.store.hold_lease(connection, now + _LEASE_SECONDS)
        self.has_peers = await self.store.drop_dead_nodes(connection, now) > 1
        if self.on_orphan:
            for task in await self.store.take_over(connection, now - self._settings.call_timeout):
                if task.id not in self._held and task.id not in self._unsaved:
                    self._held[task.id] = task
                    self.on_orphan(task)

    async def _wake_others(self, connection: AsyncConnection, queues: Collection[AgentQueue]) -> None:
        """Wake the next other node in each queue that may have a free slot. That node wakes the one after it."""
        others = ([node for node in queue.nodes if node != self.node] for queue in queues if queue.free > 0)
        for node in {nodes[0] for nodes in others if nodes}:
            await self.store.wake(connection, node)
