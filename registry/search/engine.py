"""Keeps the indexes in step with the directory, and runs questions against them, all off the event loop."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from registry.directory.directory import Directory
from registry.domain.entry import Entry
from registry.domain.filters import Selection
from registry.search.documents import Document
from registry.search.index import Change, Index
from registry.search.question import Question

if TYPE_CHECKING:
    from registry.search.matrix import Vector
    from registry.search.model import Model

T = TypeVar("T")
Waiting = tuple[Index, Document]

_CHANGES_AT_ONCE = 1000
_EMBEDDED_ON_DEMAND = 32


class Engine:
    def __init__(self, directory: Directory) -> None:
        self.model: Model | None = None
        self.changed = asyncio.Event()
        self._pool = ThreadPoolExecutor(4, "search")
        # The event loop writes `_pending` and never waits for the lock, which guards all below it.
        self._pending: dict[str, Entry | None] = {}
        self._lock = threading.Lock()
        self._entries: dict[str, Entry] = {}
        self._indexes: defaultdict[str, Index] = defaultdict(Index)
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
        self, text: str, selection: Selection, answer: "Callable[[Question, list[Index], Model | None], T]"
    ) -> T:
        """Call `answer` with the indexes that the selection sees, once they hold every change so far."""

        def job() -> T:
            question, model = Question(text), self.model
            if model:
                model.embed(question.text)  # outside the lock, so that questions overlap; the model remembers it
            with self._lock:
                indexes = [
                    it
                    for name, it in self._indexes.items()
                    if selection.namespaces is None or name in selection.namespaces
                ]
                if model:
                    self._embed_newcomers(model, indexes)
                return answer(question, indexes, model)

        await self.catch_up()
        try:
            return await self._run(job)
        finally:
            if self._unsaved:
                self.changed.set()

    async def catch_up(self) -> None:
        # In slices, so that a shutdown waits for one at most. A question waits only for the changes made before it.
        for _ in range(0, len(self._pending), _CHANGES_AT_ONCE):
            await self._locked(self._apply_some)

    async def waiting(self, limit: int) -> tuple[list[Waiting], int]:
        """Documents that have no vector, the newest of each namespace in turn, and how many there are in all."""

        def collect() -> tuple[list[Waiting], int]:
            behind = [index for index in self._indexes.values() if index.unembedded]
            share = limit // max(len(behind), 1) + 1
            chosen = [(index, document) for index in behind for document in islice(reversed(index.unembedded), share)]
            return chosen[:limit], sum(len(index.unembedded) for index in behind)

        return await self._locked(collect)

    async def put_vectors(self, model: "Model", waiting: Iterable[Waiting], vectors: "dict[str, Vector]") -> None:
        """`vectors` are by text hash."""

        def put() -> None:
            for index, document in waiting:
                if vector := vectors.get(document.text_hash):
                    index.put_vector(document, vector, model)

        await self._locked(put)

    async def take_unsaved(self) -> "dict[str, Vector]":
        """The vectors that questions made on demand, by text hash."""

        def take() -> "dict[str, Vector]":
            taken, self._unsaved = self._unsaved, {}
            return taken

        return await self._locked(take)

    async def text_hashes(self) -> set[str]:
        await self.catch_up()
        return await self._locked(
            lambda: {it.text_hash for index in self._indexes.values() for it in index.rows.values()}
        )

    def _apply_some(self) -> None:
        changes: defaultdict[str, list[Change]] = defaultdict(list)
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

    def _embed_newcomers(self, model: "Model", indexes: list[Index]) -> None:
        """So that an agent is found by meaning as soon as it is live. A large backlog is left to the background."""
        if sum(len(index.unembedded) for index in indexes) <= _EMBEDDED_ON_DEMAND:
            for index in indexes:
                for document in list(index.unembedded):
                    self._unsaved[document.text_hash] = vector = model.embed(document.text)
                    index.put_vector(document, vector, model)

    async def _locked(self, job: Callable[[], T]) -> T:
        def run() -> T:
            with self._lock:
                return job()

        return await self._run(run)

    async def _run(self, job: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, job)
