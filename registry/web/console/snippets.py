"""Commands to copy. Whatever a user typed stays one argument in them. Pure."""

import shlex
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import msgspec

_AUTHORIZATION = '-H "Authorization: Bearer $(agent-registry token show)"'


def curl(
    url: str,
    method: str = "GET",
    *,
    query: Mapping[str, Any] = {},
    body: Any = None,
    body_type: str | None = None,
    token: bool = True,
) -> str:
    options = ["-X", method] if method != "GET" else ["-G"] if query else []
    lines = [shlex.join(["curl", *options, url])]
    lines += [_AUTHORIZATION] if token else []
    for name, given in query.items():
        for value in given if isinstance(given, tuple) else [given]:
            text = str(value).lower() if isinstance(value, bool) else str(value)
            # Pasted into a terminal, a control character would act even between quotes.
            readable = f"--data-urlencode {shlex.quote(f'{name}={text}')}"
            lines.append(readable if text.isprintable() else f"-d {urlencode({name: text})}")
    if body_type:
        sent = body if isinstance(body, str) else msgspec.json.encode(body).decode()
        lines += [f"-H 'Content-Type: {body_type}'", f"--data-binary {shlex.quote(sent)}"]
    return " \\\n  ".join(lines)


def python(url: str, result: str, method: str, arguments: Mapping[str, Any]) -> str:
    given = ", ".join(
        f"{name}={list(value) if isinstance(value, tuple) else value!r}" for name, value in arguments.items()
    )
    return (
        "from registry import DiscoveryClient\n\n"
        f"with DiscoveryClient({url!r}) as discovery:\n"
        f"    {result} = discovery.{method}({given})"
    )
