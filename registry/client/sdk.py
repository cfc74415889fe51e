"""Calls A2A agents through the official SDK. Importing this needs a2a-sdk 1.x."""

from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any
from uuid import uuid4

import httpx
from a2a.client import Client, ClientCallContext, ClientConfig, ClientFactory
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict, ParseDict

from registry.client.faults import Fault, from_http, no_credential
from registry.client.messages import Artifact, Data, File, Message, Part, Update
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import Endpoint

_CANNOT_STREAM = (errors.UnsupportedOperationError, errors.MethodNotFoundError)
_NOT_UNDERSTOOD = (errors.MethodNotFoundError, errors.VersionNotSupportedError)


class SdkChannel:
    def __init__(self, endpoint: Endpoint, headers: dict[str, str], http: httpx.AsyncClient, grpc: Any = None) -> None:
        self._endpoint = endpoint
        self._http = http
        self._grpc = grpc
        self._context = ClientCallContext(service_parameters=headers)

    async def send(self, message: Message, *, stream: bool) -> AsyncGenerator[Update, None]:
        try:
            # Reading it back finds metadata that nests deeper than protobuf reads, before an agent is blamed for it.
            request = a2a.SendMessageRequest.FromString(_to_request(message).SerializeToString())
        except Exception as error:  # protobuf has no one class for a value that it cannot hold
            advice = "A file's content is bytes, metadata is a dict, and data nests about 30 levels at most."
            raise InvalidRequest(f"A2A cannot carry this message ({error}). {advice}") from error
        # An agent that turns out not to stream refuses before it starts.
        for streaming in (True, False) if stream else (False,):
            answered = False
            with _as_faults():
                try:
                    events: Any = self._client(streaming).send_message(request, context=self._context)
                    async with aclosing(events):
                        async for event in events:
                            answered = True
                            yield _from_event(event)
                    return
                except errors.A2AError as error:
                    if answered or not streaming or not isinstance(error, _CANNOT_STREAM):
                        raise

    async def poll(self, task_id: str) -> Update:
        with _as_faults():
            return _from_task(await self._client().get_task(a2a.GetTaskRequest(id=task_id), context=self._context))

    async def aclose(self) -> None:
        if self._grpc:
            await self._grpc.close()

    def _client(self, streaming: bool = False) -> Client:
        endpoint = self._endpoint
        # The SDK speaks 0.3 and 1.0. For what is sent here, 0.2 is the same as 0.3.
        legacy = endpoint.protocol_version.startswith("0.")
        interface = a2a.AgentInterface(
            url=endpoint.url,
            protocol_binding=endpoint.binding,
            protocol_version="0.3" if legacy else "1.0",
            tenant=endpoint.tenant,
        )
        card = a2a.AgentCard(supported_interfaces=[interface], capabilities=a2a.AgentCapabilities(streaming=True))
        config = ClientConfig(
            streaming=streaming,
            httpx_client=self._http,
            grpc_channel_factory=lambda _: self._grpc,
            supported_protocol_bindings=[endpoint.binding],
        )
        factory = ClientFactory(config)
        if self._grpc and legacy:
            # An import cycle in the SDK makes it lose this transport in a process that loaded its server half first.
            from a2a.compat.v0_3.grpc_transport import CompatGrpcTransport

            factory.register(endpoint.binding, CompatGrpcTransport.create)
        return factory.create(card)


@contextmanager
def _as_faults() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # for a malformed reply, the SDK lets its parsers' errors through
        raise _fault(error) from error


def _fault(error: Exception) -> Fault:
    cause = error.__cause__
    # The SDK has a class for each error that the protocol names. Those are the agent's own words.
    spoken = isinstance(error, errors.A2AError) and type(error).__module__ == errors.__name__
    if isinstance(error, _NOT_UNDERSTOOD):
        return Fault(str(error), started=False, unwell=True)
    if isinstance(cause, httpx.HTTPError) and not spoken:
        return from_http(cause)
    grpc_error: Any = cause if type(cause).__name__ == "AioRpcError" else None  # grpc may not be installed
    grpc_status = grpc_error and grpc_error.code().name
    if grpc_status in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
        return no_credential(str(error))
    if grpc_status == "UNIMPLEMENTED" and not spoken:
        return Fault(str(error), started=False, unwell=True)
    if isinstance(error, errors.A2AError):
        return Fault(str(error), started=True, unwell=not spoken)
    return Fault(f"its reply is not A2A: {error}", started=True, unwell=True)


def _to_request(message: Message) -> a2a.SendMessageRequest:
    request = a2a.SendMessageRequest(
        message=a2a.Message(
            message_id=str(uuid4()),
            role=a2a.ROLE_USER,
            parts=map(_to_part, message.parts),
            task_id=message.task_id,
            context_id=message.context_id,
        )
    )
    if message.metadata:
        request.message.metadata.update(message.metadata)
    return request


def _to_part(part: Part) -> a2a.Part:
    if isinstance(part, str):
        return a2a.Part(text=part)
    if isinstance(part, Data):
        return ParseDict({"data": part.value}, a2a.Part())
    if part.url:
        return a2a.Part(url=part.url, filename=part.name, media_type=part.media_type)
    return a2a.Part(raw=part.content or b"", filename=part.name, media_type=part.media_type)


def _from_event(event: a2a.StreamResponse) -> Update:
    match event.WhichOneof("payload"):
        case "task":
            return _from_task(event.task)
        case "message":
            message = event.message
            return Update("completed", message.task_id, message.context_id, _from_parts(message.parts))
        case "status_update":
            news = event.status_update
            return Update(_state(news.status), news.task_id, news.context_id, _from_parts(news.status.message.parts))
        case _:
            chunk = event.artifact_update
            artifact = Artifact(chunk.artifact.artifact_id, _from_parts(chunk.artifact.parts), chunk.append)
            return Update(None, chunk.task_id, chunk.context_id, artifacts=[artifact])


def _from_task(task: a2a.Task) -> Update:
    said = task.status.message
    # Some agents leave their answer only in the history.
    if not (said.parts or task.artifacts) and task.history and task.history[-1].role == a2a.ROLE_AGENT:
        said = task.history[-1]
    artifacts = [
        Artifact(artifact.artifact_id or str(index), _from_parts(artifact.parts))
        for index, artifact in enumerate(task.artifacts)
    ]
    return Update(_state(task.status), task.id, task.context_id, _from_parts(said.parts), artifacts)


def _state(status: a2a.TaskStatus) -> str:
    if status.state == a2a.TASK_STATE_UNSPECIFIED:
        return "working"
    name: str = a2a.TaskState.Name(status.state)
    return name.removeprefix("TASK_STATE_").lower().replace("_", "-")


def _from_parts(parts: Iterable[a2a.Part]) -> list[Part]:
    return [_from_part(part) for part in parts]


def _from_part(part: a2a.Part) -> Part:
    match part.WhichOneof("content"):
        case "data":
            return Data(MessageToDict(part.data))
        case "raw":
            return File(part.filename, part.raw, part.media_type)
        case "url":
            return File(part.filename, None, part.media_type, part.url)
        case _:
            return str(part.text)
