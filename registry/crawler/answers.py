"""What an endpoint's reply to a probe proves. Pure."""

import re
from typing import Literal

from msgspec import Struct

from registry.calling.a2a.errors import ErrorCode
from registry.calling.a2a.http import REQUEST_ID
from registry.calling.a2a.reading import read_error
from registry.domain.expectations import read_json
from registry.outbound.client import FailureKind, HttpReply
from registry.protocol.retry_after import retry_after_seconds
from registry.protocol.schemas import ProbeMode

# `no_method`: a server that does not know GetTask. `no_agent`: a reply that no A2A server gives.
ProbeResultKind = Literal["agent", "guarded", "no_method", "no_agent", "credential_refused"] | FailureKind

# The id of a task that no agent has. It is a UUID, since some agents accept nothing else.
NO_TASK = "7f3c1e52-9b0a-4d67-8a41-5e2d6c9f0b13"
_LONGEST_RETRY_AFTER = 120.0
_DENIALS = {401: 401, 403: 403, "UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403}
_NO_METHOD_ERRORS = (
    ErrorCode.JSON_PARSE,
    ErrorCode.INVALID_REQUEST,
    ErrorCode.METHOD_NOT_FOUND,
    ErrorCode.VERSION_NOT_SUPPORTED,
)
_SERVER_ERRORS = (ErrorCode.INTERNAL_ERROR, ErrorCode.INVALID_AGENT_RESPONSE, -32000)  # JSON-RPC's "server error"
_A2A_ERRORS = range(ErrorCode.EXTENSION_SUPPORT_REQUIRED, ErrorCode.TASK_NOT_FOUND + 1)

_NO_METHOD = re.compile(
    r"version.{0,30}not.supported|(unknown|unsupported) method|method.{0,30}not (found|supp)|not.?implemented", re.I
)
# This is strict, because a broken task store may say `failed to get task: host not found` or `relation "task" does not
# exist`.
_TASK_NOT_FOUND = re.compile(
    r"""(?<!relation ")task([\W_]|with|id|was|is|specified|but){0,30}(not.?found|(does not|doesn't) exist)"""
    r"|(unknown|no such|not find( the)?) task\b|no task (was )?found|任务.{0,8}(不存在|未找到)",
    re.I,
)
_MAY_BE_TASK_NOT_FOUND = re.compile(r"task.{0,60}(not.?(be )?found|does not exist)", re.I)
_AGENT_NOT_FOUND = re.compile(r"\b(agent|assistant)( with id)?:?( \S{1,80})?(?<!card)(?<!task) not found", re.I)
_EXTENSION_REQUIRED = re.compile(r"extension.?support.?required|required extension", re.I)


class ProbeResult(Struct, frozen=True):
    kind: ProbeResultKind
    message: str = ""  # follows the endpoint's URL in a sentence, and quotes nothing of the reply
    retry_after: float = 0.0
    is_reachable: bool = False  # whether `probe: "reachable"` accepts it
    denial: int = 0  # 401 or 403 if it is `guarded` by authentication, and 0 if by a rate limit

    def passes(self, mode: ProbeMode) -> bool:
        return self.kind in ("agent", "guarded") or (self.is_reachable and mode == "reachable")


AGENT = ProbeResult("agent")
NO_METHOD = ProbeResult(
    "no_method",
    "does not know GetTask (tasks/get before A2A 1.0), so it may be no A2A agent. "
    'Implement it, or register with probe: "reachable" to accept this reply',
    is_reachable=True,
)
_INTERNAL_ERROR = ProbeResult(
    "broken",
    "answered with an internal error. Check the agent's log. "
    'If that is how it answers for an unknown task, register with probe: "reachable"',
    is_reachable=True,
)
_NO_SUCH_AGENT = ProbeResult("no_agent", "says that it has no such agent")


def judge_jsonrpc(reply: HttpReply) -> ProbeResult:
    if guarded := _guarded(reply):
        return guarded
    body = read_json(reply.body)
    if (error := read_error(body)) and ("jsonrpc" in body or error.code < 0):
        if error.http_status:  # the error's code is an HTTP status
            return ProbeResult("guarded", f"answered {error.http_status}", denial=_DENIALS.get(error.http_status, 0))
        if error.code in _NO_METHOD_ERRORS:
            return NO_METHOD
        if said := _judge_message(f"{error.message}\n{error.data}"):
            return said
        # An MCP server, or a proxy that refuses us, has not read the request and cannot repeat its id.
        was_read = body.get("id") == REQUEST_ID and reply.status < 500
        if error.code in _SERVER_ERRORS:
            if was_read or reply.status == 200:
                return _INTERNAL_ERROR
        elif error.code in _A2A_ERRORS or was_read:
            return AGENT
    match body:
        case {"jsonrpc": _, "result": _} if reply.status == 200:
            return AGENT
        case {"jsonrpc": _, "error": {"code": int()}, "id": echoed} if echoed == REQUEST_ID and reply.status == 200:
            # An HTTP status in place of a JSON-RPC code.
            return _judge_message(str(body)) or (AGENT if body["error"]["code"] == 404 else _unexpected(reply))
        case dict() if reply.status in (400, 422) and not error:
            # Agno has a URL for each method. Its card names the one for streams, which says what it expected.
            only_streams = reply.url.path.endswith("/message:stream") and b"message/stream" in reply.body
            return AGENT if only_streams else NO_METHOD
    return _unexpected(reply)


def judge_rest(reply: HttpReply) -> ProbeResult:
    if guarded := _guarded(reply):
        return guarded
    if is_bare_404(reply):
        return NO_METHOD
    if isinstance(body := read_json(reply.body), dict | str):
        if reply.status < 400:
            return AGENT if isinstance(body, dict) and body.get("id") == NO_TASK else _unexpected(reply)
        if said := _judge_message(str(body)):
            return said
        if reply.status in (400, 404) and _MAY_BE_TASK_NOT_FOUND.search(_words(str(body))):
            return AGENT
        if reply.status in (400, 404, 405, 501):
            return NO_METHOD
    return _unexpected(reply)


def judge_grpc(status: str, message: str) -> ProbeResult:
    if status in ("UNAUTHENTICATED", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED"):
        return ProbeResult("guarded", f"answered {status}", denial=_DENIALS.get(status, 0))
    if status == "UNIMPLEMENTED":
        return NO_METHOD
    if said := _judge_message(message):
        return said
    # The Go and Java SDKs answer FAILED_PRECONDITION when a required extension is not asked for.
    if status in ("OK", "NOT_FOUND", "INVALID_ARGUMENT", "FAILED_PRECONDITION"):
        return AGENT
    return ProbeResult("broken", f"failed with the gRPC status {status}")


def with_credential_in_mind(answer: ProbeResult, *, was_sent: bool) -> ProbeResult:
    """For an agent with a stored credential, turn a denial into a failure. The gateway's calls would be denied too."""
    if not answer.denial:
        return answer
    if was_sent:
        message = f"{answer.message}, so it refuses the stored credential. Replace the credential"
    else:
        message = (
            f"{answer.message}, and no prefix of the stored credential covers it. Add one to the credential's `for`"
        )
    # A credential may be allowed to send messages, and not to read tasks.
    return ProbeResult("credential_refused", message, is_reachable=was_sent and answer.denial == 403)


def is_bare_404(reply: HttpReply) -> bool:
    """Whether it is a 404 with no body.

    The .NET SDK 0.3 answers that for an unknown task, but so may any server for an unknown path.
    """
    return reply.status == 404 and not reply.body


def says_agent_is_gone(card_reply: HttpReply) -> bool:
    """Whether a server that hosts many agents, asked for a card that it used to serve, says that the agent is gone."""
    message = _words(str(read_json(card_reply.body)))
    return card_reply.status in (400, 410) or (card_reply.status == 404 and bool(_AGENT_NOT_FOUND.search(message)))


def retry_after(reply: HttpReply) -> float:
    return min(retry_after_seconds(reply.headers.get("Retry-After")) or 0.0, _LONGEST_RETRY_AFTER)


def _judge_message(message: str) -> ProbeResult | None:
    """Judge an error by its text, or return None. Many servers give the wrong code, and only the text is right."""
    words = _words(message)
    if _TASK_NOT_FOUND.search(words) or _EXTENSION_REQUIRED.search(words):
        return AGENT
    if _NO_METHOD.search(words):
        return NO_METHOD
    return _NO_SUCH_AGENT if _AGENT_NOT_FOUND.search(words) else None


def _words(message: str) -> str:
    """Return the start of an error's message, without the task id that it may repeat from our request."""
    return message[:2000].replace(f"tasks/{NO_TASK}", "").replace(NO_TASK, "")


def _guarded(reply: HttpReply) -> ProbeResult | None:
    if reply.status in (401, 403, 429):
        return ProbeResult(
            "guarded", f"answered {reply.status}", retry_after(reply), denial=_DENIALS.get(reply.status, 0)
        )
    return None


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
