"""MCP's extension for tasks. A host that supports it polls a long call itself, so its model sees only the result.

If the agent asks a question, the MCP task ends with the question as its result. The model answers with a new tool call.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from registry.calling.a2a.model import ACTIVE
from registry.calling.a2a.reading import JsonObject
from registry.cards.fields import shortened
from registry.operations.tools.handles import Handle
from registry.operations.tools.names import CANCEL_TASK, GET_TASK
from registry.protocol.errors import CallFailed, NotFound
from registry.web.interop.mcp.calling import TASK_LOST, ToolCall
from registry.web.interop.mcp.toolsets import SkillTools

EXTENSION = "io.modelcontextprotocol/tasks"

_WAIT_SECONDS = 1.0  # a call that ends sooner needs no task
_POLL_MS = 1000
_INTERNAL_ERROR = -32603


async def run_as_task(tools: SkillTools, call: ToolCall, name: str, arguments: JsonObject) -> JsonObject:
    """Run a tool. Return its result, or an MCP task if it is still running."""
    if name in (GET_TASK, CANCEL_TASK):
        return await tools.run(call, name, arguments)
    created = int(call.operations.clock())
    result = await tools.run(replace(call, wait=min(call.wait, _WAIT_SECONDS)), name, arguments)
    if (fields := result["structuredContent"])["state"] not in ACTIVE:
        return result
    return _task(call, f"{created}/{fields['task_id']}", "working", fields["text"]) | {"resultType": "task"}


async def get_task(tools: SkillTools, call: ToolCall, task_id: str) -> JsonObject:
    try:
        turn = await replace(call, wait=0).get(_read(task_id)[1])
    except NotFound as error:
        if error.code != TASK_LOST:
            raise
        return _task(call, task_id, "failed", error.detail) | {
            "error": {"code": _INTERNAL_ERROR, "message": error.detail}
        }
    if turn.fold.state in (*ACTIVE, "canceled"):
        return _task(call, task_id, "working" if turn.fold.state in ACTIVE else "cancelled", turn.fold.status_text)
    return _task(call, task_id, "completed") | {"result": await tools.result(call, turn) | {"resultType": "complete"}}


async def update_task(tools: SkillTools, call: ToolCall, task_id: str) -> JsonObject:
    """Only check the id: our tasks never ask the host for input, so there is nothing to update."""
    await replace(call, wait=0).get(_read(task_id)[1])
    return {}


async def cancel_task(tools: SkillTools, call: ToolCall, task_id: str) -> JsonObject:
    """Ask the agent to stop. The reply is only an acknowledgement, and `tasks/get` says whether it has stopped."""
    with suppress(CallFailed):
        await call.cancel(_read(task_id)[1])
    return {}


def _read(task_id: str) -> tuple[datetime, Handle]:
    """Split an MCP task id into the task's creation time and its handle."""
    created, _, handle = task_id.partition("/")
    if not (created.isdecimal() and len(created) <= 11):
        raise NotFound("Task not found: that is no id that this server gave out.")
    return datetime.fromtimestamp(int(created), UTC), Handle.read(handle)


def _task(call: ToolCall, task_id: str, status: str, remark: str = "") -> JsonObject:
    return {
        "taskId": task_id,
        "status": status,
        **({"statusMessage": shortened(remark, 500)} if remark else {}),
        "createdAt": _read(task_id)[0].isoformat(),
        "lastUpdatedAt": datetime.fromtimestamp(call.operations.clock(), UTC).isoformat(timespec="seconds"),
        "ttlMs": None,  # the agent decides how long the task is kept
        "pollIntervalMs": _POLL_MS,
    }
