"""The registry as an A2A agent, over JSON-RPC in versions 1.0 and 0.3.

It answers each message at once and keeps no task, so it needs none of the SDK's server, nor the memory that takes.
"""

from typing import Any, Literal
from uuid import uuid4

import msgspec
from msgspec import Raw, Struct

from registry import __version__
from registry.protocol.errors import InvalidRequest, NotFound
from registry.protocol.schemas import explain
from registry.web.interop.routing import Adapter, Json, base_url, jsonrpc_error, jsonrpc_refusal
from registry.web.interop.tools import ResolveSkill, SearchAgents, Tool
from registry.web.request import WebRequest

NAME, SKILL = "Agent Registry", "find_agent"
DESCRIPTION = "Finds A2A agents that are running now, by skill or from a need in plain words."
EXAMPLES = ["Find an agent that translates English into Chinese", "Which agent can analyse a CSV file?"]

_NO_TASK = -32001, "Task not found: this agent answers at once, and keeps no tasks."
_NO_PUSH = -32003, "This agent sends no push notifications."
_NO_STREAM = -32004, "This agent does not stream. Send the message without streaming."
_NO_EXTENDED_CARD = -32004, "This agent has no extended card."
_NO_METHOD = -32601, "Method not found. Use SendMessage, or message/send for A2A 0.3."
_REFUSALS = {
    **dict.fromkeys(["GetTask", "CancelTask", "tasks/get", "tasks/cancel"], _NO_TASK),
    **dict.fromkeys(["SendStreamingMessage", "SubscribeToTask", "message/stream", "tasks/resubscribe"], _NO_STREAM),
    **dict.fromkeys(["GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"], _NO_EXTENDED_CARD),
}


class _Request(Struct):
    jsonrpc: Literal["2.0"]
    method: str
    id: str | int | None = None
    params: Raw = Raw(b"{}")


class _Part(Struct):
    text: str = ""
    data: Any = None


class _Message(Struct, rename="camel"):
    parts: list[_Part]
    context_id: str | None = None
    task_id: str | None = None


class _Params(Struct):
    message: _Message


adapter = Adapter(jsonrpc_refusal)


@adapter.route("GET", "/.well-known/agent-card.json", access="public")
async def own_card(request: WebRequest) -> Json:
    url = f"{base_url(request)}/a2a"
    how = 'Send the need as text, or a skill\'s id or name as the data {"skill": "…"}. Replies with text and data.'
    card: Json = {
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
                "description": f"Finds live agents, and gives their addresses. {how}",
                "tags": ["discovery", "registry"],
                "examples": EXAMPLES,
            }
        ],
        "securitySchemes": {
            "token": {"httpAuthSecurityScheme": {"scheme": "bearer"}, "type": "http", "scheme": "bearer"}
        },
        # For 0.3 clients, as are `type`, `scheme` and `security`.
        "url": url,
        "preferredTransport": "JSONRPC",
        "protocolVersion": "0.3",
    }
    if not request.operations.settings.public_reads:
        card |= {"securityRequirements": [{"schemes": {"token": {"list": []}}}], "security": [{"token": []}]}
    return card


@adapter.route("POST", "/a2a")
async def a2a(request: WebRequest) -> Json:
    body = await request.payload(Raw)
    try:
        call = msgspec.json.decode(body, type=_Request)
    except msgspec.DecodeError as error:
        return jsonrpc_error(-32600, f"That is no JSON-RPC request: {explain(error)}.")
    if request.headers.get("A2A-Version", "").partition(".")[0] not in ("", "0", "1"):
        return jsonrpc_error(-32009, "This agent speaks A2A 1.0 and 0.3. Set A2A-Version to one of them.", call.id)
    if call.method == "ListTasks":
        return _result(call, {"tasks": [], "nextPageToken": "", "pageSize": 0, "totalSize": 0})
    if call.method not in ("SendMessage", "message/send"):
        is_push = "pushnotificationconfig" in call.method.lower()
        return jsonrpc_error(*_REFUSALS.get(call.method, _NO_PUSH if is_push else _NO_METHOD), call.id)
    try:
        message = msgspec.json.decode(call.params, type=_Params).message
        if message.task_id:
            return jsonrpc_error(*_NO_TASK, call.id)
        text, data = await _answer(request, _question(message))
    except (msgspec.DecodeError, InvalidRequest) as error:
        return jsonrpc_error(-32602, f"Invalid params: {explain(error)}", call.id)

    reply = {"messageId": str(uuid4()), "contextId": message.context_id or str(uuid4())}
    if call.method == "message/send":
        parts = [{"kind": "text", "text": text}, {"kind": "data", "data": data}]
        return _result(call, {"kind": "message", "role": "agent", "parts": parts, **reply})
    return _result(call, {"message": {"role": "ROLE_AGENT", "parts": [{"text": text}, {"data": data}], **reply}})


def _question(message: _Message) -> Tool:
    for part in message.parts:
        if isinstance(part.data, dict) and ("skill" in part.data or "query" in part.data):
            return (ResolveSkill if "skill" in part.data else SearchAgents).read(part.data)
    if not (text := " ".join(part.text for part in message.parts).strip()):
        raise InvalidRequest('The message asks nothing. Send a need as text, or the data {"skill": "…"}.')
    return SearchAgents(text)


async def _answer(request: WebRequest, question: Tool) -> tuple[str, Json]:
    """Finding nobody is an answer too. Many clients show only a reply's text, so it says all that a caller needs."""
    try:
        data = await question.answer(request.operations, request.user)
    except NotFound as error:
        return error.detail, {"agents": [], "code": error.code, "suggestions": error.suggestions}
    return "\n".join(map(_line, data["agents"])) or "No live agent fits that. Ask in other words.", data


def _line(agent: Json) -> str:
    skill = f", skill {agent['skill']}" if agent["skill"] else ""
    line = f"{agent['name']} at {agent['url']} ({agent['binding']}{skill}). {agent.get('description', '')}"
    return " ".join(line.split())  # an agent's own text must not pass for another agent's line


def _result(call: _Request, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": call.id, "result": result}
