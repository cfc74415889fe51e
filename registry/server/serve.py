"""Runs the registry's processes: `serve`, `crawl` and `migrate`."""

import asyncio
import errno
import gc
import logging
import math
import resource
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvicorn
import uvloop

from registry import __version__
from registry.build import commit
from registry.domain.permissions import Caller
from registry.local import LocalRegistry, announce, local_url, write_private
from registry.operations.tokens import new_secret
from registry.protocol.errors import ConfigurationError
from registry.server.app import create_app
from registry.server.garbage import collect_when_grown
from registry.server.http import HttpProtocol
from registry.server.logs import configure_logging
from registry.server.node import Node
from registry.server.workers import supervise
from registry.settings import Settings

log = logging.getLogger(__name__)

_STOP_SECONDS = 2


def serve(settings: Settings) -> None:
    """Serve until a signal. Anything that can prevent a start is checked before the workers run, and raised once."""
    _prepare(settings)
    with _bind(settings) as listener:
        uvloop.run(_introduce(settings, local_url(*listener.getsockname()[:2])))
        if settings.workers == 1:
            _work(settings, listener)
        else:
            with tempfile.TemporaryDirectory(prefix="agent-registry-") as folder:
                supervise(partial(_work, settings, listener, Path(folder)), settings.workers, settings.call_grace)


def crawl(settings: Settings) -> None:
    async def run() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        node = Node(settings)
        async with node.crawling():
            log.info("crawling", extra={"database": node.database.dialect.place})
            await stop.wait()

    _prepare(settings)
    uvloop.run(run())


def migrate(settings: Settings) -> str:
    """Migrate the database, and return its name."""

    async def run() -> str:
        node = Node(settings)
        async with node.open():
            return node.database.dialect.place

    _prepare(settings)
    return uvloop.run(run())


class _Server(uvicorn.Server):
    def __init__(self, node: Node, workers_folder: Path | None) -> None:
        config = uvicorn.Config(
            create_app(node, workers_folder),
            http=HttpProtocol,
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,  # `Entrance` reads them, for the requests that need them
            backlog=16_384,  # after a restart, a whole fleet comes back at once
            # Longer than a proxy's, so that a proxy never reuses a connection that we have closed.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
        super().__init__(config)
        self._operations = node.operations

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._collecting = asyncio.create_task(collect_when_grown())
        if self.started:
            log.info("ready")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._operations.begin_shutdown()
        if self._operations.gateway.is_busy:
            self.config.timeout_graceful_shutdown = _STOP_SECONDS + math.ceil(self._operations.settings.call_grace)
        await super().shutdown(sockets)


def _work(settings: Settings, listener: socket.socket, workers_folder: Path | None = None) -> None:
    async def run() -> None:
        server = _Server(Node(settings), workers_folder)
        await server.serve([listener])
        if not server.started:
            sys.exit(1)

    configure_logging(settings)
    gc.disable()
    # While threads parse large cards, the event loop waits this long for the GIL after each system call.
    sys.setswitchinterval(0.0002)
    # uvicorn raises the signal again once it has shut down. A requested stop should exit with 0.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    with suppress(KeyboardInterrupt):
        uvloop.run(run())


def _prepare(settings: Settings) -> None:
    configure_logging(settings)
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.data_dir).close()
    except OSError as error:
        detail = (
            f"Cannot write in the data folder {settings.data_dir}: {error.strerror}. Choose another with --data-dir."
        )
        raise ConfigurationError(detail) from error
    # Each lease keeps a connection open, and the usual soft limit is 1,024.
    with suppress(ValueError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _bind(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.socket(family)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        advice = (
            "Stop what listens there, or choose another --port"
            if error.errno == errno.EADDRINUSE
            else "Check --host and --port"
        )
        raise ConfigurationError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. {advice}."
        ) from error
    return listener


async def _introduce(settings: Settings, url: str) -> None:
    """Migrate, make sure that there is an admin token, and tell this machine's users where the registry is."""
    node = Node(settings)
    async with node.open():
        secret, admin = await _admin(node)
        announce(settings.data_dir, LocalRegistry(url, secret))
        place = node.database.dialect.place
        log.info("starting", extra={"url": url, "database": place, "version": __version__, "commit": commit()})
        if sys.stdout.isatty():
            link = await node.operations.tokens.sign_in_link(admin)
            console = f"{(settings.public_url or url).rstrip('/')}/sign-in?link={link}"
            print(f"\nAgent Registry is at {url}\nSign in to its console, once: {console}\n")


async def _admin(node: Node) -> tuple[str, Caller]:
    """Return the configured admin token, or else the data folder's, which is replaced if missing or revoked."""
    if (secret := node.settings.admin_token) and (admin := node.operations.access.known(secret)):
        return secret, admin
    path = node.settings.data_dir / "admin-token"
    secret = path.read_text().strip() if path.exists() else ""
    while not (secret and (admin := await node.operations.tokens.adopt(secret))):
        secret = new_secret()
        write_private(path, f"{secret}\n".encode())
    return secret, admin
