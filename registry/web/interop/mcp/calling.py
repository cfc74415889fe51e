"""The tools that call agents, and `ToolCall`, which takes each of their calls through the gateway."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Annotated, Any
from uuid import uuid4

from msgspec import Meta, field
from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import CancelTask, GetTask, Message, Part, SendMessage
from registry.calling.a2a.reading import JsonObject
from registry.calling.timing import backoff
from registry.domain.filters import Filters, Text
from registry.domain.permissions import Caller
from registry.operations import Operations
from registry.operations.gateway.request import CallRequest
from registry.operations.tools.calls import QUIET_SECONDS, Report
from registry.operations.tools.handles import Handle
from registry.protocol.errors import CallFailed, InvalidRequest, NotFound, RegistryError
from registry.protocol.schemas import EVERY_NAMESPACE, Skill
from registry.protocol.skill_schemas import MEDIA_TYPE_SCHEMAS
from registry.web.interop.mcp.files import Files, file_parts
from registry.web.interop.mcp.results import Turn
from registry.web.interop.mcp.skill_tool import require_no_faults
from registry.web.interop.tools import Arguments

Compose = Callable[[Skill | None], Awaitable[list[Part]]]

TASK_LOST = "task_lost"  # the code of an error for a task that its agent no longer knows

_TaskId = Annotated[str, Meta(description="The `task_id` from an earlier result.")]


@dataclass
class ToolCall:
    """One tool call. `namespace` and `filters` come from the server's URL, and are empty at /mcp."""

    operations: Operations
    caller: Caller
    namespace: str
    filters: Filters
    trace_headers: Mapping[str, str]
    body_bytes: int
    wait: float  # seconds; a task that runs longer is returned as a handle
    report: Report | None

    async def send(
        self, namespace: str, skill_name: str, compose: Compose, *, task_id: str = "", context_id: str = ""
    ) -> Turn:
        try:
            request = self._admit(namespace, skill_name)
        except RegistryError as error:
            self.log_refusal(namespace, skill_name, error)
            raise
        offer = self.operations.offers.of_skill(self.caller, request.selection)
        skill = offer.skill if offer else None
        if offer and offer.entry.card and MEDIA_TYPE_SCHEMAS in offer.entry.card.capabilities:
            request.extensions = [MEDIA_TYPE_SCHEMAS]
        typed = skill and skill.canonical_output_mode
        modes = tuple(dict.fromkeys((typed, *skill.output_modes))) if skill and typed else ()

        async def operation() -> SendMessage:
            request.held.add_request(self.body_bytes)
            message = Message(str(uuid4()), "user", await compose(skill), task_id, context_id)
            return SendMessage(message, accepted_output_modes=modes)

        with _explained(request):
            fold = await self.operations.tool_calls.send(request, operation, self.wait, self.report)
        return Turn(namespace, skill_name, fold, skill)

    async def get(self, task: Handle) -> Turn:
        """Poll until the task ends, asks for input or the wait is over. A model cannot pause between its own calls."""
        deadline, pauses, reported, reported_at = monotonic() + self.wait, backoff(0.05, 1.0), "", -inf
        while not (turn := await self._ask(task, GetTask(task.id))).fold.is_final and monotonic() < deadline:
            if self.report and (turn.fold.status_text != reported or monotonic() - reported_at >= QUIET_SECONDS):
                reported, reported_at = turn.fold.status_text, monotonic()
                await self.report(reported)
            await asyncio.sleep(min(next(pauses), deadline - monotonic()))
        return turn

    async def cancel(self, task: Handle) -> Turn:
        return await self._ask(task, CancelTask(task.id))

    async def check(self, schema: JsonObject, value: Any) -> list[str]:
        return await self.operations.schema_checker.faults(self.caller.owner, schema, value)

    def log_refusal(self, namespace: str, skill_name: str, error: Exception) -> None:
        self.operations.gateway.log_refusal(self.caller, namespace, skill_name, error, self.trace_headers)

    async def _ask(self, task: Handle, operation: GetTask | CancelTask) -> Turn:
        with _explained(request := self._admit(task.namespace, task.skill)):
            fold = await self.operations.tool_calls.ask(request, operation)
        offer = self.operations.offers.of_skill(self.caller, request.selection)
        return Turn(task.namespace, task.skill, fold, offer.skill if offer else None)

    def _admit(self, namespace: str, skill_name: str) -> CallRequest:
        if not self.namespace:
            self.caller.require_call(namespace, even_of_admin=True)
        elif namespace != self.namespace:
            raise NotFound("Task not found: its id was given out in another namespace.")
        request = self.operations.gateway.admit(self.caller, namespace, replace(self.filters, skill=skill_name))
        request.headers.update(self.trace_headers)
        return request


@contextmanager
def _explained(request: CallRequest) -> Iterator[None]:
    """Put the task's handle in an error's message if the task may still run, since a model reads only the message."""
    try:
        yield
    except (A2aError, RegistryError) as error:
        facts, detail = request.facts(), error.message if isinstance(error, A2aError) else error.detail
        if facts["mayHaveStarted"] and "taskId" in facts:
            task = Handle(request.namespace, request.selection.filters.skill or "", facts["taskId"])
            raise CallFailed(f"{detail} Its `task_id` is {task}") from error
        if isinstance(error, RegistryError):
            raise
        if error.code == ErrorCode.TASK_NOT_FOUND:
            raise NotFound(detail, code=TASK_LOST if request.match else None) from error
        raise CallFailed(detail) from error


class CallingTool(Arguments, frozen=True):
    async def run(self, call: ToolCall) -> Turn:
        raise NotImplementedError


class _WithContent(CallingTool, frozen=True, kw_only=True):
    message: Annotated[str, Meta(description="What the agent should do, with all that it needs to know.")] = ""
    data: Annotated[JsonObject, Meta(description="Structured input, for a skill that takes JSON.")] = field(
        default_factory=dict
    )
    files: Files = field(default_factory=list)

    def parts(self, data_mode: str = "") -> list[Part]:
        data = [Part(data=self.data, media_type=data_mode)] * bool(self.data)
        if not (parts := [*[Part(self.message)] * bool(self.message.strip()), *data, *file_parts(self.files)]):
            raise InvalidRequest("`message` is blank. Say what the agent should do.")
        return parts


class CallSkill(_WithContent, frozen=True, kw_only=True):
    """Send a message to a live agent with this skill, and get its answer. The agent may act on it. If `state` is
    `input-required`, the text is a question: call again with your answer, and the same skill and `task_id`."""

    skill: Annotated[Text, Meta(description="A `skill` from search_agents.")]
    namespace: Annotated[str, Meta(max_length=63, description="The agent's, if it is not in yours.")] = ""
    task_id: Annotated[str, Meta(description="To answer that task's question.")] = ""
    context_id: Annotated[str, Meta(description="From an earlier reply, to go on with that conversation.")] = ""
    wait_seconds: Annotated[
        float,
        Meta(ge=0, description="For long work: after this time, get a `task_id` to follow. 0 waits for the answer."),
    ] = 0

    async def run(self, call: ToolCall) -> Turn:
        caller, named = call.caller, call.caller.call_namespaces
        namespace = self.namespace or (caller.home if {caller.home, EVERY_NAMESPACE} & {*named} else named[0])

        async def compose(skill: Skill | None) -> list[Part]:
            if not (self.data and skill and skill.input_schema is not None) or self.task_id:
                return self.parts()
            faults = await call.check(skill.input_schema, self.data)
            if not self.message.strip():  # with a message, which may hold the rest, misfit data is sent untyped
                require_no_faults(faults)
            return self.parts("" if faults else skill.canonical_input_mode or "")

        call.wait = min(self.wait_seconds, call.wait) if self.wait_seconds else inf
        task_id, context_id = Handle.id_in(self.task_id), Handle.id_in(self.context_id)
        return await call.send(namespace, self.skill, compose, task_id=task_id, context_id=context_id)


class ReplyToAgent(_WithContent, frozen=True, kw_only=True):
    """Answer an agent's question, with its `task_id`. Or go on with a conversation, with its `context_id`."""

    message: Annotated[str, Meta(description="Your answer, or your next message.")] = ""
    task_id: _TaskId = ""
    context_id: Annotated[str, Meta(description="The `context_id` from an earlier result.")] = ""

    async def run(self, call: ToolCall) -> Turn:
        if not (self.task_id or self.context_id):
            raise InvalidRequest("Give the `task_id` or the `context_id` from the result that you reply to.")
        namespace, skill_name, _ = Handle.read(self.task_id or self.context_id)

        async def compose(skill: Skill | None) -> list[Part]:
            return self.parts()

        task_id, context_id = Handle.id_in(self.task_id), Handle.id_in(self.context_id)
        return await call.send(namespace, skill_name, compose, task_id=task_id, context_id=context_id)


class GetAgentTask(CallingTool, frozen=True):
    """Wait a short while for a running task, and get its result. If `state` is still `working`, call this again."""

    task_id: _TaskId
    wait: Annotated[bool, Meta(description="False gives its state at once.")] = True

    async def run(self, call: ToolCall) -> Turn:
        call.wait *= self.wait
        return await call.get(Handle.read(self.task_id))


class CancelAgentTask(CallingTool, frozen=True):
    """Ask the agent to stop a task. What it has already done is not undone."""

    task_id: _TaskId

    async def run(self, call: ToolCall) -> Turn:
        return await call.cancel(Handle.read(self.task_id))
