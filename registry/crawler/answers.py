"""What an endpoint's reply to a probe proves. Pure."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from registry.outbound.client import FailureKind, HttpReply

# `no_method` would come from any JSON-RPC server. `no_agent` is a reply that no A2A server gives.
ProbeResultKind = Literal["agent", "guarded", "no_method", "no_agent"] | FailureKind

NO_TASK = "7f3c1e52-9b0a-4d67-8a41-5e2d6c9f0b13"  # a UUID, as some agents insist on, that no agent has made
_LONGEST_RETRY_AFTER = 120.0
_A2A_ERRORS = range(-32008, -32000)
_NO_METHOD_ERRORS = (-32700, -32600, -32601, -32009)
_NO_METHOD = re.compile(r"version.{0,30}not.supported|(unknown|unsupported) method|method.{0,30}not (found|supp)", re.I)
_TASK_NOT_FOUND = re.compile(r"task.{0,60}(not.?found|does not exist)|(unknown|no such) task", re.I)


class ProbeResult(Struct, frozen=True):
    kind: ProbeResultKind
    message: str = ""  # follows the endpoint's URL in a sentence, and quotes nothing of the reply
    retry_after: float = 0.0


NO_METHOD = ProbeResult(
    "no_method",
    "does not know GetTask (tasks/get before A2A 1.0), so it may be no A2A agent. "
    'Implement it, or register with probe: "reachable" to accept this reply',
)


def judge_jsonrpc(reply: HttpReply) -> ProbeResult:
    if guarded := _guarded(reply):
        return guarded
    match _json(reply):
        case {"error": {"code": int(code)} as error} as body if "jsonrpc" in body or code < 0:
            if code in _NO_METHOD_ERRORS or _NO_METHOD.search(str(error.get("message"))[:500]):
                return NO_METHOD
            # Any other error counts if the server read our request, as a gateway or an MCP server would not have.
            understood = body.get("id") == NO_TASK and reply.status < 500
            if code in _A2A_ERRORS or understood:
                return ProbeResult("agent")
        case {"jsonrpc": _, "result": _} if reply.status == 200:
            return ProbeResult("agent")
    return _unexpected(reply)


def judge_rest(reply: HttpReply) -> ProbeResult:
    if guarded := _guarded(reply):
        return guarded
    if isinstance(body := _json(reply), dict):
        # A framework's own 404 often repeats the path, which has "tasks" in it too.
        words = reply.body[:2000].decode(errors="replace").replace(f"/tasks/{NO_TASK}", "")
        if (reply.status in (400, 404) and _TASK_NOT_FOUND.search(words)) or (
            reply.status == 200 and body.get("id") == NO_TASK
        ):
            return ProbeResult("agent")
        if reply.status in (400, 404, 405, 501):
            return NO_METHOD
    return _unexpected(reply)


def retry_after(reply: HttpReply) -> float:
    value = reply.headers.get("Retry-After", "").strip()
    try:
        seconds = (
            float(value) if value.isdigit() else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
        )
    except (ValueError, TypeError):
        return 0.0
    return min(max(seconds, 0.0), _LONGEST_RETRY_AFTER)


def _guarded(reply: HttpReply) -> ProbeResult | None:
    return (
        ProbeResult("guarded", f"answered {reply.status}", retry_after(reply))
        if reply.status in (401, 403, 429)
        else None
    )


def _unexpected(reply: HttpReply) -> ProbeResult:
    if reply.status == 408 or (reply.status >= 500 and reply.status != 501):
        return ProbeResult("broken", f"answered {reply.status}, a server error")
    if reply.location:
        what = f"{reply.status}, a redirect"
    else:
        what = f"{reply.status} with HTML" if reply.body.lstrip().startswith(b"<") else str(reply.status)
    return ProbeResult(
        "no_agent", f"answered {what}, which is no A2A reply. Make the card name the agent's task endpoint"
    )


def _json(reply: HttpReply) -> Any:
    try:
        return msgspec.json.decode(reply.body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
