"""Serves a script and keeps it in the registry for as long as it listens."""

import logging
import re
import socket
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from ipaddress import ip_address

import uvicorn

from registry.host.app import create_app, is_loopback
from registry.host.card import ScriptCard
from registry.host.runner import Script
from registry.protocol.errors import ConfigurationError

GRACE_SECONDS = 10
# Below the ephemeral range, so that no outgoing connection takes an agent's port while it restarts.
_STABLE_PORTS = range(12_000, 22_000)
_MOST_REPLICAS = 100

log = logging.getLogger(__name__)


def serve(
    script: Script,
    register: Callable[[str], AbstractContextManager[object]],
    *,
    host: str,
    port: int | None,
    namespace: str | None = None,
    agent_url: str | None,
    caller_token: str | None,
    concurrency: int,
    max_request: int,
) -> None:
    """Serve until SIGINT or SIGTERM. `register` is given the agent's URL, and holds its lease."""
    if agent_url and not re.fullmatch(r"https?://[^/\s@]+(/\S*)?", agent_url):
        raise ConfigurationError("--agent-url must read like https://agents.example.com/hello, with no password.")
    if caller_token:
        caller_token = caller_token.strip()  # a secret from a file ends in a newline, which no caller can send
        if not re.fullmatch("[ -~]+", caller_token):
            raise ConfigurationError("--caller-token must be printable ASCII, as callers send it in a header.")
    if not caller_token and not (is_loopback(_url(host, 0)) and is_loopback(agent_url or _url(host, 0))):
        raise ConfigurationError(
            f"Anyone who reaches {agent_url or host} could run the script. "
            "Set AGENT_REGISTRY_CALLER_TOKEN (--caller-token) to a secret that callers must send."
        )
    for declared in script.card.inputs:
        if declared.type == "string" and re.search(r"(^|[_-])(file|path|dir)(name)?$", declared.name):
            log.warning("Callers may name any path here as `%s`. If it is a file, give it `type: file`.", declared.name)

    with _listen(host, stable_ports(script.card, namespace) if port is None else [port]) as listener:
        address, port = listener.getsockname()[:2]
        url = agent_url or _url(socket.getfqdn() if ip_address(address).is_unspecified else host, port)
        app = create_app(script, url, caller_token=caller_token, concurrency=concurrency, max_request=max_request)
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=GRACE_SECONDS)
        log.info("Serving %s at %s", script.card.name, url)
        with register(url):
            uvicorn.Server(config).run([listener])


def stable_ports(card: ScriptCard, namespace: str | None) -> list[int]:
    """Return ports to try, the same at each start, since the registry knows an agent by its URL.

    A replica takes the next free one.
    """
    keys = (ascii((str(card.project.resolve()), card.name, namespace, replica)) for replica in range(_MOST_REPLICAS))
    return [_STABLE_PORTS[zlib.crc32(key.encode()) % len(_STABLE_PORTS)] for key in keys]


def _listen(host: str, ports: Sequence[int]) -> socket.socket:
    """Listen on the first port that is free."""
    for port in ports:
        try:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            cause = error.strerror
    raise ConfigurationError(f"Cannot listen: {cause}. Choose another --host or --port.")


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
