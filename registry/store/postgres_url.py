"""Reads a Postgres URL as managed services print it.

By itself, asyncpg would pass the options that it does not know to the server, which refuses them.
"""

import logging
import os
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

from registry.protocol.tls import tls_context

log = logging.getLogger(__name__)

# Every database session of a registry has a name that starts with this.
APPLICATION_NAME = "agent-registry"

# These options are for other drivers and their pools. Our own timeouts and pings do the work of keepalives.
_IGNORED = {
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"),
    *("fallback_application_name", "gssencmode", "load_balance_hosts", "sslcompression", "sslsni"),
    *("pgbouncer", "supa", "connection_limit", "pool_timeout", "pool_max_conns", "uselibpqcompat"),
}
_SSL_MODES = {"true": "require", "1": "require", "no-verify": "require", "false": "disable", "0": "disable"}


def connect_arguments(url: str) -> dict[str, Any]:
    """Return the keyword arguments for `asyncpg.connect`."""
    base, _, query = url.partition("?")
    options = {name: value for name, value in parse_qsl(query) if name not in _IGNORED}
    arguments: dict[str, Any] = {"timeout": max(float(options.pop("connect_timeout", 0)), 4)}
    options["application_name"] = f"{APPLICATION_NAME} {options.get('application_name', '')}".strip()

    other_spelling = options.pop("ssl", None)
    if mode := options.get("sslmode") or other_spelling:
        options["sslmode"] = mode = _SSL_MODES.get(mode.lower(), mode)
    roots = options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    has_no_roots = not roots and not Path("~/.postgresql/root.crt").expanduser().exists()
    if roots == "system" or (mode == "verify-full" and has_no_roots):
        # As in libpq, the system's authorities are trusted only together with a check of the host's name.
        arguments["ssl"] = context = tls_context()
        if certificate := options.get("sslcert"):
            context.load_cert_chain(certificate, options.get("sslkey"), options.get("sslpassword"))
    if options.pop("channel_binding", None) == "require" and mode != "verify-full" and roots != "system":
        log.warning("the database driver has no channel binding; set sslmode=verify-full to authenticate the server")
    return arguments | {"dsn": f"{base}?{urlencode(options)}"}
