"""A toolset as an MCP server, on the official SDK."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import anyio
from mcp import MCPError, Method, types
from mcp.server import Server, ServerRequestContext
from mcp.server.caching import CacheHint
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from sse_starlette.sse import AppStatus

from registry import __version__
from registry.calling.a2a.reading import JsonObject
from registry.cards.fields import shortened
from registry.domain.filters import Filters
from registry.operations import Operations
from registry.protocol.errors import InvalidRequest, NotFound
from registry.web.errors import as_registry_error
from registry.web.interop.mcp import tasks
from registry.web.interop.mcp.calling import ToolCall
from registry.web.interop.mcp.results import error_result
from registry.web.interop.mcp.toolsets import NoSuchTool, RegistryTools, SkillTools, Toolset
from registry.web.request import send_body, until_dropped

Context = ServerRequestContext[Any, Any]

_TRACE_HEADERS = ("traceparent", "tracestate", "baggage")
_ASKED = "mcp_request"  # a key of the ASGI scope


class McpRequest(NamedTuple):
    """A request whose token, URL and body have passed the registry's checks. At /mcp it has no namespace."""

    namespace: str
    filters: Filters
    body: bytes


class McpServers:
    def __init__(self, operations: Operations) -> None:
        self._of_registry = _McpServer(operations, RegistryTools())
        self._of_skills = _McpServerWithTasks(operations, SkillTools())
        AppStatus.enable_automatic_graceful_drain = False  # or SIGTERM would cut streams off before `--call-grace`

    async def answer(self, asked: McpRequest, scope: Any, receive: Any, send: Any) -> None:
        unread, has_started = [{"type": "http.request", "body": asked.body}], False

        async def receive_body() -> Any:
            return unread.pop() if unread else await anyio.sleep_forever()

        async def send_noting_start(message: Any) -> None:
            nonlocal has_started
            has_started = True
            await send(message)

        async def end_once_dropped() -> None:
            """Cancel the call when the host hangs up. With no sessions, its result could never be delivered."""
            await until_dropped(receive)
            group.cancel_scope.cancel()

        # Only progress needs a stream.
        accepted = b",".join(value for name, value in scope["headers"] if name == b"accept")
        streams = b'"progressToken"' in asked.body and b"text/event-stream" in accepted
        transport = StreamableHTTPSessionManager(
            (self._of_skills if asked.namespace else self._of_registry).sdk,
            stateless=True,
            json_response=not streams,
            max_request_body_size=max(len(asked.body), 1),
        )
        async with transport.run(), anyio.create_task_group() as group:
            group.start_soon(end_once_dropped)
            await transport.handle_request({**scope, _ASKED: asked}, receive_body, send_noting_start)
            group.cancel_scope.cancel()
        if not has_started:
            await send_body(send, 499, b"")  # nginx's status for a client that hung up; only the log sees it


class _McpServer:
    def __init__(self, operations: Operations, tools: Toolset) -> None:
        self._operations, self._tools = operations, tools
        self.sdk: Server[Any] = Server(
            "agent-registry",
            version=__version__,
            instructions=tools.instructions,
            cache_hints={"tools/list": CacheHint(ttl_ms=0, scope="private")},  # skills come and go
            # None of our arguments goes in a header.
            # Without this, the SDK would list every tool on each call to find that out.
            get_tool_input_schema=lambda name: None,
        )
        self.sdk.add_request_handler("tools/list", types.PaginatedRequestParams, self._list_tools)
        self.sdk.add_request_handler("tools/call", types.CallToolRequestParams, self._call_tool)

    async def _list_tools(self, context: Context, params: types.PaginatedRequestParams) -> JsonObject:
        is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        try:
            page = self._tools.page(self._tool_call(context), params.cursor or None, may_combine=is_modern)
        except InvalidRequest as error:
            raise MCPError(types.INVALID_PARAMS, error.detail) from None
        return _complete(page)

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> JsonObject:
        try:
            return _complete(await self._run(context, params.name, params.arguments or {}))
        except NoSuchTool as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        except Exception as error:  # return it as a result, so that the model reads it and can try again
            return _complete(error_result(as_registry_error(error).detail))

    async def _run(self, context: Context, name: str, arguments: JsonObject) -> JsonObject:
        return await self._tools.run(self._tool_call(context), name, arguments)

    def _tool_call(self, context: Context) -> ToolCall:
        assert context.request is not None
        scope, meta, steps = context.request.scope, context.meta or {}, count(1)

        async def report(remark: str) -> None:
            await context.session.report_progress(next(steps), message=shortened(remark, 500) or None)

        asked: McpRequest = scope[_ASKED]
        given: Any = meta if "traceparent" in meta else context.request.headers
        return ToolCall(
            self._operations,
            scope["user"],
            asked.namespace,
            asked.filters,
            trace_headers={name: given[name] for name in _TRACE_HEADERS if _fits_a_header(given.get(name))},
            body_bytes=len(asked.body),
            wait=self._operations.settings.tool_wait,
            report=report if "progress_token" in meta else None,
        )


class _TaskParams(types.RequestParams):
    task_id: str


class _TaskResult(types.Result, extra="allow"):
    pass


class _McpServerWithTasks(_McpServer):
    _tools: SkillTools

    def __init__(self, operations: Operations, tools: SkillTools) -> None:
        super().__init__(operations, tools)
        self.sdk.extensions[tasks.EXTENSION] = {}
        for verb, answer in (("get", tasks.get_task), ("update", tasks.update_task), ("cancel", tasks.cancel_task)):
            method = Method(f"tasks/{verb}", _TaskParams, _TaskResult, name_param="taskId")
            self.sdk.add_method(method, partial(self._answer_about_task, answer))

    async def _run(self, context: Context, name: str, arguments: JsonObject) -> JsonObject:
        if _has_tasks(context):
            return await tasks.run_as_task(self._tools, self._tool_call(context), name, arguments)
        return await super()._run(context, name, arguments)

    async def _answer_about_task(
        self,
        answer: Callable[[SkillTools, ToolCall, str], Awaitable[JsonObject]],
        context: Context,
        params: _TaskParams,
    ) -> Any:
        if not _has_tasks(context):
            required: JsonObject = {"requiredCapabilities": {"extensions": {tasks.EXTENSION: {}}}}
            raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, f"This needs {tasks.EXTENSION}.", required)
        try:
            return await answer(self._tools, self._tool_call(context), params.task_id)
        except Exception as error:
            code = types.INVALID_PARAMS if isinstance(error, NotFound) else types.INTERNAL_ERROR
            raise MCPError(code, as_registry_error(error).detail) from None


def _has_tasks(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    return bool(capabilities and tasks.EXTENSION in (capabilities.extensions or ()))


def _complete(result: JsonObject) -> JsonObject:
    return {"resultType": "complete"} | result


def _fits_a_header(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= 8192 and value.isascii() and value.isprintable()
