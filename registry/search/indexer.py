"""The background work of search: fetching and loading the models, embedding new skills, and storing their vectors."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from registry import memory
from registry.search import ENGLISH_COMPANION
from registry.search.searcher import Searcher
from registry.settings import DEFAULT_MODEL, Settings, flag
from registry.store.database import Database, DatabaseUnavailable
from registry.store.vectors import drop_vectors_except, load_vectors, save_vectors

if TYPE_CHECKING:
    from registry.search.bert import Bert
    from registry.search.entailment import Entailment
    from registry.search.matrix import Vector
    from registry.search.model import Model

log = logging.getLogger(__name__)

T = TypeVar("T")

_BATCH = 256
_FIRST_RETRY, _LAST_RETRY = 30.0, 3600.0
_TIDY_INTERVAL = 900.0
_TICK, _LONGEST_WAIT, _BURST_RATE = 0.25, 30.0, 100


class Indexer:
    def __init__(self, settings: Settings, database: Database, searcher: Searcher) -> None:
        self._settings, self._database, self._searcher = settings, database, searcher
        self.is_loading = _is_named(settings.model)  # until each model has been tried once
        self._pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4), "embedding", _lower_priority)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow())
            if _is_named(self._settings.model):
                tasks.create_task(self._load())
                tasks.create_task(self._tidy_now_and_then())
            else:
                log.info("search is lexical, as --model is none")

    async def tidy(self) -> None:
        """Delete the stored vectors of texts that are no longer on any card."""
        if in_use := await self._searcher.text_hashes():  # an empty directory may simply not have loaded yet
            await drop_vectors_except(self._database, in_use)

    async def _tidy_now_and_then(self) -> None:
        while True:
            await asyncio.sleep(_TIDY_INTERVAL)
            with suppress(DatabaseUnavailable):
                await self.tidy()

    async def _follow(self) -> None:
        changed = self._searcher.changed
        while True:
            await changed.wait()
            await self._wait_out_a_burst()
            changed.clear()
            await self._searcher.catch_up()
            if model := self._searcher.model:
                await self._embed_all(model)

    async def _wait_out_a_burst(self) -> None:
        """Wait while registrations flood in, to leave them the CPU.

        A question empties the backlog, which ends the wait.
        """
        for _ in range(round(_LONGEST_WAIT / _TICK)):
            backlog = self._searcher.backlog
            await asyncio.sleep(_TICK)
            if self._searcher.backlog - backlog < _BURST_RATE * _TICK:
                break

    async def _embed_all(self, model: "Model") -> None:
        await self._save(model, await self._searcher.take_unsaved())
        reported_at, has_reported = time.monotonic(), False
        while True:
            waiting, left = await self._searcher.waiting(_BATCH)
            if not waiting:
                break
            if time.monotonic() - reported_at > 5:
                log.info("indexing skills", extra={"left": left})
                reported_at, has_reported = time.monotonic(), True
            vectors = await self._vectors(model, {skill.text_hash: skill.text for _, skill in waiting})
            await self._searcher.put_vectors(model, waiting, vectors)
            await self._searcher.catch_up()
        if has_reported:
            log.info("every skill is indexed")

    async def _restore(self, model: "Model") -> None:
        """Load a first batch of stored vectors, before any question can cause them to be computed again."""
        await self._searcher.catch_up()
        waiting, _ = await self._searcher.waiting(_BATCH)
        stored = await self._stored(model, [skill.text_hash for _, skill in waiting])
        await self._searcher.put_vectors(model, waiting, stored)

    async def _stored(self, model: "Model", text_hashes: Collection[str]) -> "dict[str, Vector]":
        with suppress(DatabaseUnavailable):  # stored vectors are only a cache
            stored = await load_vectors(self._database, model.name, text_hashes)
            return {text_hash: model.decode(data) for text_hash, data in stored.items()}
        return {}

    async def _vectors(self, model: "Model", texts: dict[str, str]) -> "dict[str, Vector]":
        stored = await self._stored(model, texts)
        missing = [text_hash for text_hash in texts if text_hash not in stored]
        loop = asyncio.get_running_loop()
        made = await asyncio.gather(*(loop.run_in_executor(self._pool, model.embed, texts[key]) for key in missing))
        await self._save(model, vectors := dict(zip(missing, made, strict=True)))
        return vectors | stored

    async def _save(self, model: "Model", vectors: "dict[str, Vector]") -> None:
        with suppress(DatabaseUnavailable):
            await save_vectors(
                self._database, model.name, {key: model.encode(vector) for key, vector in vectors.items()}
            )

    async def _load(self) -> None:
        memory.return_large_blocks()
        settings = self._settings
        main = await self._keep_trying(settings.model, _encoder, "search is lexical", "model")
        companion = settings.english_model or (ENGLISH_COMPANION if settings.model == DEFAULT_MODEL else "none")
        english = None
        if _is_named(companion):
            english = await _try_loading(companion, _encoder, "search goes on without it", "english_model")

        from registry.search.model import Model

        model = await asyncio.to_thread(Model, main, english)
        await self._restore(model)
        self._searcher.model = model
        self._searcher.changed.set()
        log.info("search is hybrid", extra={"model": settings.model})

        if _is_named(name := settings.entailment_model):
            outcome = "resolve answers only what a card spells out"
            self._searcher.entailment = await self._keep_trying(name, _entailment, outcome, "entailment_model")
            log.info("resolve takes a second look", extra={"model": name})
        self.is_loading = False

    async def _keep_trying(self, name: str, load: Callable[[Path], T], outcome: str, setting: str) -> T:
        pause = _FIRST_RETRY
        while (loaded := await _try_loading(name, load, outcome, setting)) is None:
            self.is_loading = False
            await asyncio.sleep(pause)
            pause = min(4 * pause, _LAST_RETRY)
        return loaded


async def _try_loading(name: str, load: Callable[[Path], T], outcome: str, setting: str) -> T | None:
    def fetch() -> Path:
        from registry.search.download import model_folder

        return model_folder(name)

    try:
        return await asyncio.to_thread(load, await _abandonable(fetch))
    except Exception as error:  # the hub, the tokenizer and the runtime each have errors of their own
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        fix = f"Give {flag(setting)} a name on the Hugging Face hub, a folder that holds a model, or none."
        log.warning(f"cannot load the model, so {outcome}", extra={"model": name, "cause": cause, "fix": fix})
        return None


def _encoder(folder: Path) -> "Bert":
    from registry.search.bert import Bert

    return Bert(folder)


def _entailment(folder: Path) -> "Entailment":
    from registry.search.entailment import Entailment

    return Entailment(folder)


async def _abandonable(job: Callable[[], T]) -> T:
    """Run a job on a daemon thread, so that it cannot delay the process's exit."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(job())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, name="download", daemon=True).start()
    return await asyncio.wrap_future(result)


def _is_named(model: str) -> bool:
    return model.strip().lower() not in ("none", "")


def _lower_priority() -> None:
    if sys.platform == "linux":  # elsewhere, `nice` applies to the whole process
        os.nice(10)
