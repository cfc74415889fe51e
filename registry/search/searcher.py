"""Keeps the indexes in step with the directory, and runs questions against them, all off the event loop."""

import asyncio
import os
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from registry.directory.directory import Directory
from registry.domain.entry import Entry
from registry.domain.filters import Selection
from registry.fairness import FairSemaphore, ShareExceeded
from registry.protocol.errors import RateLimited
from registry.protocol.schemas import Status
from registry.search.fit import Fit, first_look, second_look
from registry.search.question import readings
from registry.search.ranking import DEPTH, Ranking
from registry.search.skill_index import SkillIndex
from registry.search.skills import IndexedSkill, SkillOffering

if TYPE_CHECKING:
    from registry.search.entailment import Entailment
    from registry.search.matrix import Vector
    from registry.search.model import Model

T = TypeVar("T")
Waiting = tuple[SkillIndex, IndexedSkill]

Rank = Callable[[Status | None, int], Ranking]  # ranks one question, given a status and a depth

_THREADS = 4
# A waiting question costs its length plus a fixed amount.
# One owner has room for about 60 short ones, or 8 of 8,000 characters.
_FIXED_COST, _QUEUE_CAPACITY = 1000, 128_000
_CHANGES_AT_ONCE = 1000
_EMBEDDED_ON_DEMAND = 32


class Searcher:
    def __init__(self, directory: Directory) -> None:
        self.model: Model | None = None
        self.entailment: Entailment | None = None
        self.changed = asyncio.Event()
        # Each queue uses half the processors. The slow entailment model has its own, so that no search waits for it.
        slots = max(min(os.cpu_count() or 1, 8) // 2, 1)
        self._pool, self._look_pool = ThreadPoolExecutor(_THREADS, "search"), ThreadPoolExecutor(slots, "second-look")
        self._queue = FairSemaphore(min(slots, _THREADS // 2), _QUEUE_CAPACITY)
        self._look_queue = FairSemaphore(slots, _QUEUE_CAPACITY)
        # The lock guards the fields below it. The event loop only writes `_pending`, so it never waits for the lock.
        self._pending: dict[str, Entry | None] = {}
        self._lock = threading.Lock()
        self._entries: dict[str, Entry] = {}
        self._indexes: defaultdict[str, SkillIndex] = defaultdict(SkillIndex)
        self._unsaved: dict[str, Vector] = {}
        directory.subscribe(self._note)

    @property
    def backlog(self) -> int:
        """How many agents have changed since the indexes last caught up."""
        return len(self._pending)

    def _note(self, before: Entry | None, after: Entry | None) -> None:
        if entry := after or before:
            self._pending[entry.record.id] = after
            self.changed.set()

    async def ask(
        self, owner: str, text: str, selection: Selection, answer: Callable[[Rank], T], *, to_resolve: bool = False
    ) -> T:
        """Update the indexes, then call `answer` on a thread with a function that ranks the visible skills."""

        def job() -> T:
            model = self.model
            question, *other_readings = readings(
                text, to_resolve=to_resolve, recase=model.recase if model else str.lower
            )
            if model:
                model.embed(question.text)  # cached; done outside the lock, so that questions can overlap
            with self._lock:
                seen = selection.namespaces
                indexes = [index for name, index in self._indexes.items() if seen is None or name in seen]
                if model:
                    self._embed_newcomers(model, indexes)

                def rank(status: Status | None, depth: int) -> Ranking:
                    ranking = Ranking(question, indexes, model, selection, status, depth)
                    if other_readings and not ranking.has_close_skill:
                        return Ranking(other_readings[0], indexes, model, selection, status, depth)
                    return ranking

                return answer(rank)

        async with _turn(self._queue, owner, text):
            await self.catch_up()
            try:
                return await self._run(job)
            finally:
                if self._unsaved:
                    self.changed.set()

    async def choose(self, owner: str, text: str, selection: Selection, status: Status | None) -> Fit:
        """Return how well the best skill fits the question. Its `chosen` is None if no skill does what is asked."""
        ranking = await self.ask(owner, text, selection, lambda rank: rank(status, DEPTH), to_resolve=True)
        if fit := first_look(ranking, can_look_again=bool(self.entailment)):
            return fit
        assert self.entailment
        async with _turn(self._look_queue, owner, text):
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._look_pool, second_look, ranking, self.entailment)

    async def offerings(self, skill: IndexedSkill, selection: Selection) -> list[SkillOffering]:
        """Return the skill's current offerings, since agents may have come and gone during a second look."""
        await self.catch_up()
        return await self._locked(lambda: list(skill.eligible(selection, None)))

    async def catch_up(self) -> None:
        # Work in slices, so that a shutdown waits for at most one.
        # Later changes are left out, so a question is not starved.
        for _ in range(0, len(self._pending), _CHANGES_AT_ONCE):
            await self._locked(self._apply_some)

    async def waiting(self, limit: int) -> tuple[list[Waiting], int]:
        """Return some skills that have no vector, the newest of each namespace, and how many there are in all."""

        def collect() -> tuple[list[Waiting], int]:
            behind = [index for index in self._indexes.values() if index.unembedded]
            share = limit // max(len(behind), 1) + 1
            chosen = [(index, skill) for index in behind for skill in islice(reversed(index.unembedded), share)]
            return chosen[:limit], sum(len(index.unembedded) for index in behind)

        return await self._locked(collect)

    async def put_vectors(self, model: "Model", waiting: Iterable[Waiting], vectors: "dict[str, Vector]") -> None:
        """Give the waiting skills their vectors, which are keyed by text hash."""

        def put() -> None:
            for index, skill in waiting:
                if vector := vectors.get(skill.text_hash):
                    index.put_vector(skill, vector, model)

        await self._locked(put)

    async def take_unsaved(self) -> "dict[str, Vector]":
        """Return and forget the vectors that were computed on demand for questions, keyed by text hash."""

        def take() -> "dict[str, Vector]":
            taken, self._unsaved = self._unsaved, {}
            return taken

        return await self._locked(take)

    async def text_hashes(self) -> set[str]:
        await self.catch_up()
        return await self._locked(
            lambda: {skill.text_hash for index in self._indexes.values() for skill in index.rows.values()}
        )

    def _apply_some(self) -> None:
        changes: defaultdict[str, list[tuple[Entry | None, Entry | None]]] = defaultdict(list)
        for agent_id in list(self._pending)[:_CHANGES_AT_ONCE]:
            before, after = self._entries.pop(agent_id, None), self._pending.pop(agent_id)
            if after:
                self._entries[agent_id] = after
            if entry := after or before:
                changes[entry.record.namespace].append((before, after))
        for namespace, its_changes in changes.items():
            self._indexes[namespace].apply(its_changes)
            if not self._indexes[namespace].rows:
                del self._indexes[namespace]

    def _embed_newcomers(self, model: "Model", indexes: list[SkillIndex]) -> None:
        """Embed new skills now, so that an agent is found as soon as it is live.

        A large backlog is left to the indexer.
        """
        if sum(len(index.unembedded) for index in indexes) <= _EMBEDDED_ON_DEMAND:
            for index in indexes:
                for skill in list(index.unembedded):
                    self._unsaved[skill.text_hash] = vector = model.embed(skill.text)
                    index.put_vector(skill, vector, model)

    async def _locked(self, job: Callable[[], T]) -> T:
        def run() -> T:
            with self._lock:
                return job()

        return await self._run(run)

    async def _run(self, job: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, job)


@asynccontextmanager
async def _turn(queue: FairSemaphore, owner: str, question: str) -> AsyncIterator[None]:
    try:
        async with queue.slot(owner, size=min(_FIXED_COST + len(question), _QUEUE_CAPACITY // 8)):
            yield
    except ShareExceeded:
        raise RateLimited("Too many questions are waiting. Send fewer at once.", retry_after=1) from None
