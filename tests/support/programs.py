"""Finds the programs that tests and benchmarks run, and obtains those that are missing.

`python -m tests.support.programs postgres chromium` does so ahead of time.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"


class MissingProgram(RuntimeError):
    pass


@dataclass(frozen=True)
class Package:
    """A program's names in each package manager, and where it lives when it is not on PATH."""

    conda: str = ""
    apt: str = ""
    brew: str = ""
    commands: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    file: str = ""  # its name in the conda package, if that is another


PACKAGES = {
    "postgres": Package(
        conda="postgresql",
        apt="postgresql",
        brew="postgresql@17",
        places=(
            "usr/lib/postgresql/*/bin/postgres",
            "usr/pgsql-*/bin/postgres",
            "opt/homebrew/opt/postgresql*/bin/postgres",
            "usr/local/opt/postgresql*/bin/postgres",
        ),
    ),
    "chromium": Package(
        apt="chromium fonts-noto-cjk",
        brew="--cask google-chrome",
        commands=("chromium-browser", "google-chrome"),
        places=("Applications/Google Chrome.app/Contents/MacOS/Google Chrome",),
    ),
    "nginx": Package(conda="nginx", apt="nginx-light", brew="nginx", places=("usr/sbin/nginx",)),
    "haproxy": Package(apt="haproxy", brew="haproxy", places=("usr/sbin/haproxy",)),
    "caddy": Package(conda="caddy", apt="caddy", brew="caddy"),
    "curl": Package(conda="curl", apt="curl", brew="curl"),
    "jq": Package(conda="jq", apt="jq", brew="jq"),
    "pgbouncer": Package(apt="pgbouncer", brew="pgbouncer", places=("usr/sbin/pgbouncer",)),
    "node": Package(conda="nodejs", apt="nodejs npm", brew="node"),
    "node-22": Package(conda="nodejs=22", file="node", brew="node@22", places=("opt/homebrew/opt/node@22/bin/node",)),
    "wrk": Package(apt="wrk", brew="wrk"),
    "promtool": Package(apt="prometheus", brew="prometheus"),
    "prometheus": Package(apt="prometheus", brew="prometheus"),
    "jaeger-all-in-one": Package(conda="jaeger-all-in-one"),
    "etcd": Package(conda="etcd"),
    "kube-apiserver": Package(conda="kubernetes-server"),
    "helm": Package(conda="kubernetes-helm", brew="helm"),
    "consul": Package(conda="consul", brew="hashicorp/tap/consul"),
}
POSTGRES_TOOLS = {"initdb", "pg_ctl", "pg_isready", "psql", "createdb", "pg_dump", "pg_restore", "pg_basebackup"}


@cache
def program(name: str) -> Path:
    """The path of a program in `PACKAGES` or `POSTGRES_TOOLS`."""
    if name in POSTGRES_TOOLS:
        return program("postgres").with_name(name)  # The tools must be of the server's own version.
    if found := _find(name):
        return found
    with exclusive(CACHE / "programs.lock"):
        return _find(name) or _obtain(name)


@contextmanager
def exclusive(lock: Path) -> Iterator[None]:
    """Keep other processes, such as parallel test workers, out of the block."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _find(name: str) -> Path | None:
    package = PACKAGES[name]
    candidates = [
        *filter(None, map(shutil.which, (name, *package.commands))),
        *(path for place in package.places for path in sorted(Path("/").glob(place), reverse=True)),
        *(CACHE / "programs" / name).glob(f"*bin/{package.file or name}"),
    ]
    if not candidates:
        return None
    # Postgres's tools lie beside the real file. Others keep their link, since a launcher may go by its name.
    return Path(candidates[0]).resolve() if name == "postgres" else Path(candidates[0])


def _obtain(name: str) -> Path:
    failures = ""
    for commands in _ways_to_install(name):
        for command in commands:
            print(f"Installing {name}: {' '.join(command)}", file=sys.stderr)
            result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            if result.returncode:
                failures += f"\n`{' '.join(command)}` failed: {result.stdout[-500:].strip()}"
        if found := _find(name):
            return found
    raise MissingProgram(f"{name} is not installed and could not be obtained. Install it and put it on PATH.{failures}")


def _ways_to_install(name: str) -> Iterator[list[list[str]]]:
    package, is_root = PACKAGES[name], os.geteuid() == 0
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    # Root runs Postgres as another user, who cannot reach a checkout in a private folder.
    out_of_reach = name == "postgres" and is_root and not all(up.stat().st_mode & 0o001 for up in CACHE.parents)
    if package.conda and conda and not out_of_reach:
        prefix = str(CACHE / "programs" / name)
        yield [[conda, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", package.conda]]
    if package.apt and shutil.which("apt-get") and (is_root or shutil.which("sudo")):
        apt = [*([] if is_root else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qy"]
        yield [[*apt, "update"], [*apt, "install", "--no-install-recommends", *package.apt.split()]]
    if package.brew and shutil.which("brew"):
        yield [["brew", "install", *package.brew.split()]]


if __name__ == "__main__":
    try:
        for wanted in sys.argv[1:]:
            program(wanted)
    except MissingProgram as error:
        sys.exit(str(error))
