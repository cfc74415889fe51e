"""A private, throw-away Postgres cluster, and a pooler for it."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tests.support.processes import Process, free_port
from tests.support.programs import program

_ALWAYS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "300",
    "dynamic_shared_memory_type": "mmap",  # In the data folder, so that `kill` leaves nothing elsewhere.
}
_UNLESS_DURABLE = {"fsync": "off", "full_page_writes": "off"}


class Postgres(Process):
    """`kill`, `freeze` and `thaw` act on the whole cluster; `start` brings it back with the same port and data.

    Commits survive `kill` either way. `durable` adds the cost of fsync, for benchmarks.
    """

    stop_signal = signal.SIGINT  # Postgres's fast shutdown: SIGTERM would wait for every client to leave.

    def __init__(self, *, durable: bool = False, **settings: str) -> None:
        self.port = free_port()
        self._password = secrets.token_hex(12)
        self._home = tempfile.TemporaryDirectory(prefix="postgres-")
        home, user = Path(self._home.name), _unprivileged_user()
        (home / "password").write_text(self._password)
        if user:
            for path in (home, home / "password"):
                shutil.chown(path, user["user"], user["group"])
        initdb = "--pgdata=data --username=postgres --auth=password --pwfile=password --encoding=UTF8 --no-locale"
        _run(program("initdb"), *initdb.split(), "--no-sync", cwd=home, **user)

        settings = _ALWAYS | ({} if durable else _UNLESS_DURABLE) | settings
        flags = [f"--{name}={value}" for name, value in settings.items()]
        command = [program("postgres"), "-D", "data", "-p", str(self.port), *flags]
        super().__init__(command, env={"LC_ALL": "C"}, cwd=home, **user)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres:{self._password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, template: str | None = None) -> str:
        """The URL of a new database. `template` is the URL or name of one to copy, which nobody is connected to."""
        name = "test_" + secrets.token_hex(6)
        self.sql(f'CREATE DATABASE {name} TEMPLATE "{(template or "template1").rpartition("/")[2]}"')
        return self.url(name)

    def sql(self, statement: str, url: str | None = None) -> str:
        """Run a statement in psql, and return its rows, one a line."""
        return _run(program("psql"), "-XqAt", "-c", statement, url or self.url()).strip()

    def stop(self) -> None:
        self.terminate()

    def kill(self) -> None:
        super().kill()
        # Postgres would not start again if another process had meanwhile got the PID in its lock file.
        Path(self._home.name, "data", "postmaster.pid").unlink(missing_ok=True)

    def is_ready(self) -> bool:
        return subprocess.run([program("pg_isready"), "-q", "-d", self.url()]).returncode == 0

    def close(self) -> None:
        self.popen.send_signal(signal.SIGQUIT)  # As quick as SIGKILL, but it frees its shared memory.
        self.terminate()
        super().close()
        self._home.cleanup()


class PgBouncer(Process):
    """In transaction mode. With a `pool_size` of 1, every client gets the same session."""

    def __init__(self, cluster: Postgres, pool_size: int = 1) -> None:
        self.port, self._cluster = free_port(), cluster
        self._home = tempfile.TemporaryDirectory(prefix="pgbouncer-")
        home = Path(self._home.name)
        home.chmod(0o755)
        (home / "users").write_text(f'"postgres" "{urlsplit(cluster.url()).password}"')
        (home / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={cluster.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = plain\nauth_file = users\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
        )
        super().__init__([program("pgbouncer"), "pgbouncer.ini"], cwd=home, **_unprivileged_user())

    def url(self, direct_url: str) -> str:
        return direct_url.replace(f":{self._cluster.port}/", f":{self.port}/")

    def is_ready(self) -> bool:
        return "process up" in self.log

    def close(self) -> None:
        super().close()
        self._home.cleanup()


def _unprivileged_user() -> dict[str, Any]:
    """Options for `subprocess`, because Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _run(*command: str | Path, **options: Any) -> str:
    result = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed: {result.stderr}")
    return result.stdout
