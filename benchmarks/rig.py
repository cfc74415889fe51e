"""What the benchmarks share. A server, with its database, has one core; the load and the fleet have another."""

import asyncio
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import psutil
import uvloop
from msgspec import json

from benchmarks.fleet import Fleet
from registry.settings import Settings
from tests.support.postgres import Postgres
from tests.support.processes import Process, RegistryProcess, clean_environ, wait_until
from tests.support.programs import program

_CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, LOAD_CORE = _CORES[0], _CORES[-1]
CONNECTIONS, WRITERS = 32, 16


@contextmanager
def on_cores(*cores: int) -> Iterator[None]:
    """Processes that start inside the block keep to these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


class Rig(ExitStack):
    def __enter__(self) -> "Rig":
        self.enter_context(on_cores(LOAD_CORE))
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self.fleet = self.enter_context(Fleet())
        self.postgres = self.serve(lambda: Postgres(durable=True))
        return self

    def serve(self, start: Callable[[], Any], core: int = SERVER_CORE) -> Any:
        with on_cores(core):
            return self.enter_context(start())

    def registry(
        self, *flags: Any, model: bool = False, database_url: str = "", core: int = SERVER_CORE, **options: Any
    ) -> RegistryProcess:
        """On default settings, apart from the model. `http` has the admin's token."""
        url = database_url or self.postgres.create_database()
        flags = (*flags, "--model", Settings.model) if model else flags
        registry = self.serve(lambda: RegistryProcess(self.folder, *flags, database_url=url, **options), core)
        registry.database_url = url
        if model:
            until_indexed(registry)
        return registry


def until_indexed(registry: RegistryProcess) -> None:
    def is_done() -> bool:
        page = registry.http.get("/v1/search", params={"q": "anything"}).json()
        return page["mode"] == "hybrid" and not page["indexing"]

    wait_until(is_done, timeout=1800, interval=1)


def live_count(registry: RegistryProcess) -> int:
    return int(registry.http.get("/v1/agents", params={"status": "live", "limit": 1}).json()["total"])


class Burst(NamedTuple):
    rate: float
    load_share: float  # of its core, that the sender used


def send_all(
    method: str, urls: Sequence[str], bodies: Iterable[Any], headers: Mapping[str, str]
) -> tuple[list[Any], Burst]:
    """Send each body, from 16 connections spread over the URLs. JSON is written before the clock, and read after it."""
    remaining, replies = iter([json.encode(body) for body in bodies]), []

    async def writer(session: aiohttp.ClientSession, url: str) -> None:
        for body in remaining:
            async with session.request(method, url, data=body) as response:
                replies.append(await response.read())
                assert response.status < 300, replies[-1]

    async def run() -> None:
        async with aiohttp.ClientSession(headers={"Content-Type": "application/json", **headers}) as session:
            await asyncio.gather(*(writer(session, urls[n % len(urls)]) for n in range(WRITERS)))

    started, cpu = time.perf_counter(), time.thread_time()
    uvloop.run(run())
    seconds, cpu = time.perf_counter() - started, time.thread_time() - cpu
    return list(map(json.decode, replies)), Burst(len(replies) / seconds, cpu / seconds)


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def register(registry: RegistryProcess, urls: Sequence[str], **fields: Any) -> tuple[list[Any], Burst]:
    return send_all(
        "POST", [f"{registry.url}/v1/agents"], ({"url": url, **fields} for url in urls), bearer(registry.token)
    )


def fill(registry: RegistryProcess, urls: Sequence[str]) -> list[Any]:
    """Register agents, and wait until they are live."""
    wanted = live_count(registry) + len(urls)
    agents, _ = register(registry, urls)
    wait_until(lambda: live_count(registry) >= wanted, timeout=900, interval=0.25)
    return agents


def reader_token(registry: RegistryProcess) -> str:
    return str(registry.http.post("/v1/tokens", json={"name": "orchestrator", "role": "reader"}).json()["token"])


def caller_token(registry: RegistryProcess, owner: str = "caller") -> str:
    request = {"name": owner, "role": "reader", "call_namespaces": ["default"]}
    return str(registry.http.post("/v1/tokens", json=request).json()["token"])


def run_python(registry: RegistryProcess, *words: Any, stdin: bytes = b"") -> bytes:
    """What a new process prints, with this registry as its own."""
    env = clean_environ(**registry.client_env)
    return subprocess.run([sys.executable, *words], input=stdin, env=env, check=True, capture_output=True).stdout


@dataclass(frozen=True)
class Load:
    rate: float
    p99_ms: float


def hammer(url: str, paths: Sequence[str], headers: Mapping[str, str], seconds: int = 5) -> Load:
    """GET a random one of the paths, from 32 connections, with wrk."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        listed = ",".join(f'"{path}"' for path in paths)
        script.write(
            f"local paths, made = {{{listed}}}, {{}}\n"
            "function init() for i, path in ipairs(paths) do made[i] = wrk.format('GET', path) end end\n"
            "function request() return made[math.random(#made)] end\n"
            "function done(all, latency) print('RESULT', all.requests / all.duration * 1e6,"
            " latency:percentile(99) / 1000, all.errors.status + all.errors.timeout) end\n"
        )
        script.flush()
        command = [program("wrk"), "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script.name, url]
        command += [f"-H{name}: {value}" for name, value in headers.items()]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rate, p99, errors = map(float, re.findall(r"RESULT\s+(\S+)\s+(\S+)\s+(\S+)", output)[0])
    assert not errors, output
    return Load(rate, p99)


def median_load(loads: Sequence[Load]) -> Load:
    return Load(statistics.median(it.rate for it in loads), statistics.median(it.p99_ms for it in loads))


def median_ms(action: Callable[[], Any], *, seconds: float = 0.5, at_least: int = 5) -> float:
    """After one run to warm up."""
    action()
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < at_least or time.perf_counter() < deadline:
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def megabytes(process: Process) -> float:
    return float(psutil.Process(process.pid).memory_info().rss / 1e6)


def cpu_seconds(process: Process) -> float:
    """Of a process and its children, living or ended."""
    main, total = psutil.Process(process.pid), 0.0
    for member in (main, *main.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table in Markdown, with three figures to a number."""

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n", *(f"| {' | '.join(map(cell, line))} |" for line in lines), sep="\n", flush=True)
