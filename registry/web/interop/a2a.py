"""The registry as an A2A agent, over JSON-RPC in versions 1.0 and 0.3.

It answers each message at once and keeps no tasks, so it does without the SDK's server and the memory that it takes.
"""

from email.utils import formatdate
from hashlib import sha256
from uuid import uuid4

import msgspec
from litestar import MediaType, Response

from registry import __version__
from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import A2aOperation, Message, Part, SendMessage, is_streaming
from registry.calling.a2a.reading import JsonObject
from registry.calling.a2a.serving import RpcExchange
from registry.protocol.bearer import bearer_security
from registry.protocol.errors import InvalidRequest, NotFound
from registry.web.admission import base_url
from registry.web.interop.routing import Adapter, jsonrpc_refusal
from registry.web.interop.tools import ResolveSkill, SearchAgents, Tool
from registry.web.request import WebRequest

NAME, SKILL = "Agent Registry", "find_agent"
DESCRIPTION = "Finds A2A agents that are running now, by skill or from a need in plain words."
EXAMPLES = ["Find an agent that translates English into Chinese", "Which agent can analyse a CSV file?"]

_HOW_TO_ASK = 'Send the need as text, or a skill\'s id or name as the data {"skill": "…"}.'
_NO_TASKS = {"tasks": [], "nextPageToken": "", "pageSize": 0, "totalSize": 0}
_STARTED_AT = formatdate(usegmt=True)  # the card changes only with the version and the settings

adapter = Adapter(jsonrpc_refusal)


@adapter.route("GET", "/.well-known/agent-card.json", access="public")
async def own_card(request: WebRequest) -> Response[bytes]:
    card = msgspec.json.encode(_card(f"{base_url(request)}/a2a", request.operations.settings.public_reads))
    etag = f'"{sha256(card).hexdigest()[:32]}"'
    headers = {"Cache-Control": "max-age=60", "ETag": etag, "Last-Modified": _STARTED_AT}
    if etag in request.headers.get("If-None-Match", ""):
        return Response(b"", status_code=304, headers=headers)
    return Response(card, media_type=MediaType.JSON, headers=headers)


def _card(url: str, public_reads: bool) -> JsonObject:
    return {
        "name": NAME,
        "description": DESCRIPTION,
        "version": __version__,
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version} for version in ("1.0", "0.3")
        ],
        "capabilities": {"streaming": False, "pushNotifications": False},
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": [
            {
                "id": SKILL,
                "name": "Find an agent",
                "description": f"Finds live agents, and gives their URLs. {_HOW_TO_ASK} Replies with text and data.",
                "tags": ["discovery", "registry"],
                "examples": EXAMPLES,
            }
        ],
        **bearer_security("token", required=not public_reads),
        # For 0.3 clients.
        "url": url,
        "preferredTransport": "JSONRPC",
        "protocolVersion": "0.3",
    }


@adapter.route("POST", "/a2a")
async def a2a(request: WebRequest) -> Response[bytes]:
    exchange = RpcExchange()
    try:
        body = bytes(await request.payload(msgspec.Raw))
    except InvalidRequest as error:
        is_json = "json" in request.headers.get("Content-Type", "json")
        refusal = A2aError(error.detail, ErrorCode.JSON_PARSE if is_json else ErrorCode.CONTENT_TYPE_NOT_SUPPORTED)
        return Response(exchange.error(refusal), status_code=error.status, media_type=MediaType.JSON)
    try:
        message = _message(exchange.read(body, request.headers.get("A2A-Version", "")))
        text, data = await _answer(request, _question(message))
        parts = [Part(text), Part(data=data)]
        reply = exchange.result(Message(str(uuid4()), "agent", parts, context_id=message.context_id or str(uuid4())))
    except InvalidRequest as error:
        reply = exchange.error(A2aError(error.detail, ErrorCode.INVALID_PARAMS))
    except A2aError as error:
        if exchange.method == "ListTasks":
            reply = msgspec.json.encode({"jsonrpc": "2.0", "id": exchange.request_id, "result": _NO_TASKS})
        else:
            reply = exchange.error(error)
    return Response(reply, media_type=MediaType.JSON)


def _message(operation: A2aOperation) -> Message:
    if is_streaming(operation):
        raise A2aError(
            "This agent does not stream. Send the message without streaming.", ErrorCode.UNSUPPORTED_OPERATION
        )
    if not isinstance(operation, SendMessage) or operation.message.task_id:
        raise A2aError("Task not found: this agent answers at once, and keeps no tasks.", ErrorCode.TASK_NOT_FOUND)
    return operation.message


def _question(message: Message) -> Tool:
    for part in message.parts:
        if isinstance(part.data, dict) and ("skill" in part.data or "query" in part.data):
            return (ResolveSkill if "skill" in part.data else SearchAgents).read(part.data)
    if text := " ".join(part.text or "" for part in message.parts).strip():
        return SearchAgents(text)
    if any(part.url or part.raw for part in message.parts):
        raise A2aError(f"This agent reads no files. {_HOW_TO_ASK}", ErrorCode.CONTENT_TYPE_NOT_SUPPORTED)
    raise InvalidRequest(f"The message asks nothing. {_HOW_TO_ASK}")


async def _answer(request: WebRequest, question: Tool) -> tuple[str, JsonObject]:
    """Return the answer as text and as data. Finding no agent is an answer too, not an error.

    Many clients show only a reply's text, so the text holds all that a caller needs.
    """
    try:
        data = await question.answer(request.operations, request.user)
    except NotFound as error:
        data = {"agents": [], "code": error.code, "suggestions": error.suggestions}
        return error.detail, data | ({"candidates": msgspec.to_builtins(error.candidates)} if error.candidates else {})
    return "\n".join(map(_line, data["agents"])) or "No live agent fits that. Ask in other words.", data


def _line(agent: JsonObject) -> str:
    skill = f", skill {agent['skill']}" if agent["skill"] else ""
    line = f"{agent['name']} at {agent['url']} ({agent['binding']}{skill}). {agent.get('description', '')}"
    return " ".join(line.split())  # drop line breaks, so that an agent's text cannot forge another agent's line
