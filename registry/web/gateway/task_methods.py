"""`ListTasks` and the methods of push configurations, which the gateway answers itself, in A2A 1.0 and 0.3."""

import re
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

import msgspec

from registry.calling.a2a.decoding import FieldError
from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.reading import JsonObject, read_field, read_id, read_object, read_state, read_strings
from registry.calling.a2a.serving import RpcExchange, invalid_params, read_count
from registry.calling.a2a.writing import WireFormat, write_event
from registry.domain.tasks import ListTasks, PushConfig
from registry.operations.gateway.request import CallRequest
from registry.operations.gateway.tasks.tasks import Tasks

_LARGEST_PAGE = 100
_LONGEST_FIELD = 8192
_ANY_STATE = (None, "", 0, "TASK_STATE_UNSPECIFIED")
_SCHEME = re.compile(r"[\w!#$%&'*+.^`|~-]*", re.ASCII)  # a token of RFC 9110


class TaskMethods:
    """Answers one request. Each method returns its result, or raises `FieldError`."""

    def __init__(self, tasks: Tasks, call: CallRequest, form: WireFormat, params: JsonObject) -> None:
        self._tasks, self._call, self._form, self._params = tasks, call, form, params
        self._is_legacy = form is not WireFormat.V1

    async def list_tasks(self) -> Any:
        query = _list_query(self._params)
        page = await self._tasks.list.page(self._call, query)
        empty: JsonObject = {"artifacts": []} if query.with_artifacts else {}
        tasks = [empty | write_event(task, self._form, wrapped=False) for task in page.tasks]
        return {"tasks": tasks, "nextPageToken": page.next_page_token, "pageSize": len(tasks), "totalSize": page.total}

    async def create_config(self) -> Any:
        params, task_id = self._params, self._required("taskId")
        inner = next((name for name in ("pushNotificationConfig", "config") if name in params), None)
        config = _read_config(params[inner], f"params.{inner}") if inner else _read_config(params, "params")
        config = msgspec.structs.replace(config, is_legacy=self._is_legacy)
        return self._written(task_id, await self._tasks.pushes.create(self._call, task_id, config))

    async def get_config(self) -> Any:
        """Return one push configuration. In A2A 0.3 its id may be left out, which selects the first."""
        task_id = self._task_id()
        id = read_id(self._params, "pushNotificationConfigId", "params") if self._is_legacy else self._required("id")
        for config in await self._tasks.pushes.configs(self._call, task_id):
            if id in ("", config.id):
                return self._written(task_id, config)
        raise A2aError("The task has no such push configuration.", ErrorCode.TASK_NOT_FOUND)

    async def list_configs(self) -> Any:
        """Return a task's push configurations. There are so few that they always fit on one page."""
        task_id = self._task_id()
        configs = [self._written(task_id, config) for config in await self._tasks.pushes.configs(self._call, task_id)]
        return configs if self._is_legacy else {"configs": configs, "nextPageToken": ""}

    async def delete_config(self) -> Any:
        id = self._required("pushNotificationConfigId" if self._is_legacy else "id")
        await self._tasks.pushes.delete(self._call, self._task_id(), id)
        return None if self._is_legacy else {}

    def _task_id(self) -> str:
        return self._required("id" if self._is_legacy else "taskId")

    def _required(self, name: str) -> str:
        if not (value := read_id(self._params, name, "params")):
            raise FieldError(f"params.{name}", "is missing")
        return value

    def _written(self, task_id: str, config: PushConfig) -> JsonObject:
        """Return a configuration in wire form, without the receiver's `credentials`, which are never shown again."""
        fields: JsonObject = {"id": config.id, "url": config.url} | ({"token": config.token} if config.token else {})
        if config.scheme:
            fields["authentication"] = {"schemes": [config.scheme]} if self._is_legacy else {"scheme": config.scheme}
        return {"taskId": task_id} | ({"pushNotificationConfig": fields} if self._is_legacy else fields)


# The methods, under their names in both A2A 1.0 and 0.3.
TASK_METHODS: dict[str, Callable[[TaskMethods], Awaitable[Any]]] = {
    name: method
    for method, names in {
        TaskMethods.list_tasks: ("ListTasks", "tasks/list"),
        TaskMethods.create_config: ("CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set"),
        TaskMethods.get_config: ("GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get"),
        TaskMethods.list_configs: ("ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list"),
        TaskMethods.delete_config: ("DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete"),
    }.items()
    for name in names
}


async def answer(tasks: Tasks, call: CallRequest, exchange: RpcExchange, params: Any) -> bytes:
    try:
        methods = TaskMethods(tasks, call, exchange.form, read_object(params or {}, "params"))
        return exchange.reply(await TASK_METHODS[exchange.method](methods))
    except FieldError as error:
        raise invalid_params(error) from error


def push_config_of(exchange: RpcExchange) -> PushConfig | None:
    """Return the push configuration that came with a message, if any."""
    if not exchange.push_config:
        return None
    try:
        config = _read_config(exchange.push_config, "params.configuration.taskPushNotificationConfig")
    except FieldError as error:
        raise invalid_params(error) from error
    return msgspec.structs.replace(config, is_legacy=exchange.form is not WireFormat.V1)


def _read_config(value: Any, path: str) -> PushConfig:
    fields, inner = read_object(value, path), f"{path}.authentication"
    authentication = read_object(fields.get("authentication") or {}, inner)
    credentials = _header_text(authentication, "credentials", inner)
    scheme = _header_text(authentication, "scheme", inner) or "".join(read_strings(authentication, "schemes")[:1])
    if not _SCHEME.fullmatch(scheme) or len(scheme) > _LONGEST_FIELD or (credentials and not scheme):
        raise FieldError(f"{inner}.scheme", "must be the name of an HTTP scheme, such as Bearer")
    if not (url := _text(fields, "url", path)):
        raise FieldError(f"{path}.url", "is missing")
    return PushConfig(url, _text(fields, "id", path), _header_text(fields, "token", path), scheme, credentials)


def _text(fields: JsonObject, name: str, path: str) -> str:
    if len(text := read_field(fields, name, str, "", path)) > _LONGEST_FIELD:
        raise FieldError(f"{path}.{name}", f"is longer than {_LONGEST_FIELD:,} characters")
    return text


def _header_text(fields: JsonObject, name: str, path: str) -> str:
    if not ((text := _text(fields, name, path)).isascii() and text.isprintable()):
        raise FieldError(f"{path}.{name}", "must be printable ASCII")
    return text


def _list_query(params: JsonObject) -> ListTasks:
    size = read_count(params, "pageSize", "params")
    if size is not None and not 1 <= size <= _LARGEST_PAGE:
        raise FieldError("params.pageSize", f"must be from 1 to {_LARGEST_PAGE}")
    return ListTasks(
        context_id=read_id(params, "contextId", "params"),
        state="" if params.get("status") in _ANY_STATE else read_state(params["status"], "params.status"),
        changed_since=_changed_since(params),
        page_size=size or ListTasks().page_size,
        page_token=read_field(params, "pageToken", str, "", "params"),
        history_length=read_count(params, "historyLength", "params"),
        with_artifacts=read_field(params, "includeArtifacts", bool, False, "params"),
    )


def _changed_since(params: JsonObject) -> float | None:
    if (given := params.get("statusTimestampAfter")) is None:
        return None
    try:
        moment = msgspec.convert(given, datetime)
    except msgspec.ValidationError:
        raise FieldError("params.statusTimestampAfter", "is not a time such as 2030-01-31T09:00:00Z") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
