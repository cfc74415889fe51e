"""Serves a script and keeps it in the registry for as long as it listens."""

import logging
import re
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager
from ipaddress import ip_address

import uvicorn

from registry.host.app import create_app, is_loopback
from registry.host.runner import Script
from registry.protocol.errors import ConfigurationError

GRACE_SECONDS = 10

log = logging.getLogger(__name__)


def serve(
    script: Script,
    register: Callable[[str], AbstractContextManager[object]],
    *,
    host: str,
    port: int,
    agent_url: str | None,
    caller_token: str | None,
    concurrency: int,
    max_request: int,
) -> None:
    """Returns after SIGINT or SIGTERM. `register` is given the agent's URL, and holds its lease."""
    if agent_url and not re.fullmatch(r"https?://[^/\s@]+(/\S*)?", agent_url):
        raise ConfigurationError("--agent-url must read like https://agents.example.com/hello, with no password.")
    if caller_token:
        caller_token = caller_token.strip()  # a secret from a file ends in a newline, which no caller can send
        if not re.fullmatch("[ -~]+", caller_token):
            raise ConfigurationError("--caller-token must be printable ASCII, as callers send it in a header.")
    if not caller_token and not (is_loopback(_url(host, port)) and is_loopback(agent_url or _url(host, port))):
        raise ConfigurationError(
            f"Anyone who reaches {agent_url or host} could run the script. "
            "Set AGENT_REGISTRY_CALLER_TOKEN (--caller-token) to a secret that callers must send."
        )
    for declared in script.card.inputs:
        if declared.type == "string" and re.search(r"(^|[_-])(file|path|dir)(name)?$", declared.name):
            log.warning("Callers may name any path here as `%s`. If it is a file, give it `type: file`.", declared.name)

    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        url = agent_url or _url(socket.getfqdn() if ip_address(address).is_unspecified else host, port)
        app = create_app(script, url, caller_token=caller_token, concurrency=concurrency, max_request=max_request)
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=GRACE_SECONDS)
        log.info("Serving %s at %s", script.card.name, url)
        with register(url):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConfigurationError(f"Cannot listen: {error.strerror}. Choose another --host or --port.") from None


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
