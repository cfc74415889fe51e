"""`apply` on small and large files, and `sync kubernetes` on small and large clusters."""

import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import yaml

from benchmarks.rig import Rig, cpu_seconds, live_count, megabytes, table
from tests.support.kubernetes import Team, start_cluster
from tests.support.processes import RegistryProcess, clean_environ, wait_until


def main() -> None:
    files()
    clusters()


def files(sizes: tuple[int, ...] = (10, 1000, 10_000)) -> None:
    rows = []
    with Rig() as rig:
        for size in sizes:
            registry, path = rig.registry(), rig.folder / "agents.yaml"
            agents = [{"url": url, "weight": 2, "labels": {"env": "prod"}} for url in rig.fleet.urls(size)]
            for what, listed in (("New, until all are live", agents), ("Again", agents), ("Pruning all", [])):
                path.write_text(yaml.safe_dump({"agents": listed}))
                rows.append([size, what, *_apply(registry, path)])
            registry.kill()
    table("Applying a file", ["Agents", "Run", "Seconds", "Command's CPU s", "Registry's CPU s", "Revisions"], rows)


def _apply(registry: RegistryProcess, path: Path) -> list[float]:
    def counters() -> list[float]:
        revision = registry.http.get("/v1/agents", params={"limit": 1}).json()["revision"]
        command = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        return [time.perf_counter(), command, cpu_seconds(registry), int(revision.partition("-")[0])]

    before = counters()
    command = [sys.executable, "-m", "registry", "apply", str(path), "--prune", "--wait", "300"]
    subprocess.run(command, env=clean_environ(**registry.client_env), stdout=subprocess.DEVNULL, check=True)
    return [end - start for start, end in zip(before, counters(), strict=True)]


def clusters(sizes: tuple[int, ...] = (10, 1000)) -> None:
    """Each pod has a Service of its own, which is the most work for the command."""
    rows = []
    with Rig() as rig:
        cluster, pod = start_cluster(rig, rig.folder), SimpleNamespace(host="127.0.0.1", port=rig.fleet.port)
        for size in sizes:
            team = Team(cluster, rig.registry(), rig)
            for number in range(size):
                team.service(f"agent-{number}", path=f"/usual/{number}")
                team.pod(f"agent-{number}", pod)
            sync = team.sync()
            first, gone, back = _until_live(team, size), [], []
            for number in range(10):
                team.pod(f"agent-{number}", pod, ready=False)
                gone.append(_until_live(team, size - 1))
                team.pod(f"agent-{number}", pod)
                back.append(_until_live(team, size))
            rows.append(
                [size, first, statistics.median(gone), statistics.median(back), max(gone + back), megabytes(sync)]
            )
            sync.kill()
            team.registry.kill()
    header = ["Pods", "Start until all are live, s", "A pod leaves, s", "A pod is live, s", "Slowest, s", "MB"]
    table("Following a cluster", header, rows)


def _until_live(team: Team, count: int) -> float:
    started = time.perf_counter()
    wait_until(lambda: live_count(team.registry) == count, timeout=300, interval=0.01)
    return time.perf_counter() - started
