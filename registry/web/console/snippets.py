"""Commands and code for users to copy. Anything that a user typed is quoted, so that it stays one argument."""

import shlex
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import msgspec

# Snippets pass the token explicitly.
# On the registry's machine, the CLI and the client would otherwise fall back on the admin's.
_TOKEN = "AGENT_REGISTRY_TOKEN"
_YOUR_TOKEN = f"${{{_TOKEN}:?set it to your token}}"
_AUTHORIZATION = f'-H "Authorization: Bearer {_YOUR_TOKEN}"'
_PRINTING = {
    "resolve_all": "for match in {}:\n        print(match.name, match.endpoint.url)",
    "search": "for hit in {}:\n        print(hit.name, hit.why)",
    "call": "reply = {}\n    print(reply.text)",
    "register": 'with {}:\n        input("Registered. Press Enter to leave.")',
}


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


def send_message(gateway_url: str, part: Mapping[str, Any]) -> str:
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [part]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    # Pasted into a terminal, a control character would act even between quotes.
    sent = "".join(filter(str.isprintable, msgspec.json.encode(body).decode()))
    return curl(gateway_url, "POST", body=sent, body_type="application/json") + " \\\n  -H 'A2A-Version: 1.0'"


def command(url: str, *words: str, token: bool) -> str:
    given = f'{_TOKEN}="{_YOUR_TOKEN}" \\\n' if token else ""
    return f"{given}agent-registry {shlex.join(words)} \\\n  --url {shlex.quote(url)}"


def python(url: str, method: str, arguments: Mapping[str, Any], *, token: bool = True) -> str:
    given = ", ".join(
        f"{name}={list(value) if isinstance(value, tuple) else value!r}" for name, value in arguments.items()
    )
    imports = ("import os\n" if token else "") + "from registry import DiscoveryClient\n\n"
    reading, passing = (
        (f"token = os.environ[{_TOKEN!r}]  # set it to your token\n", ", token=token") if token else ("", "")
    )
    use = _PRINTING[method].format(f"discovery.{method}({given})")
    return f"{imports}{reading}with DiscoveryClient({url!r}{passing}) as discovery:\n    {use}"
