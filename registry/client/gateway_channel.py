"""A channel to the gateway, at any node of the registry and with the registry's token."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace
from yarl import URL

from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.model import NO_MESSAGE, A2aOperation, SendMessage, Task, TaskEvent, TaskStatus
from registry.calling.a2a.writing import WireFormat
from registry.calling.attempt import Attempt
from registry.calling.channel import Channel, Response
from registry.calling.route import Route
from registry.client.cache import Match
from registry.client.gateway import through_gateway
from registry.client.location import Location
from registry.protocol.calls import REPLICA_HEADER
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Endpoint

_PROXY_STATUSES = (404, 502, 503, 504)  # what a load balancer answers when no gateway is behind it


@dataclass(kw_only=True)
class GatewayChannel(Channel):
    """Tries the registry's nodes in turn, as long as that cannot deliver a message twice."""

    location: Location
    path: str
    attempt: Attempt = field(init=False, repr=False)  # updated with the replica and task that the gateway reports
    replicas: Sequence[Match] = ()  # those that the gateway may choose from
    is_idempotent: bool = False
    is_unreachable: bool = False  # whether the last request found no gateway at any node

    def __post_init__(self) -> None:
        self._route, self.router = self.router, self._route_with_token
        self._token: str | None = None

    async def send(self, operation: A2aOperation, form: WireFormat | None = None) -> Response:
        if isinstance(operation, SendMessage) and operation.message is NO_MESSAGE:  # it would be logged as a call
            raise A2aError("the gateway needs no probe, since it says whether a message has started")
        await self.location.renew_token_async()
        refusal = failure = None
        self.is_unreachable, path = False, self.path + "&idempotent=true" * self.is_idempotent
        for node in self.location.nodes():
            self.endpoint, self._token = Endpoint(node.url + path.replace("?&", "?"), "JSONRPC", "1.0"), node.token
            try:
                return await self._send_to_node(operation, form)
            except A2aError as error:
                is_absent = _finds_no_gateway(error)
                if not (is_absent or error.http_status == 503):  # a node answers 503 while it shuts down
                    raise
                self.location.demote(self.endpoint.url)
                if self.sent_at and isinstance(operation, SendMessage):
                    raise
                refusal, failure = refusal if is_absent else error, error
        self.is_unreachable = not refusal
        assert failure
        raise refusal or failure

    def take_facts(self, error: A2aError) -> None:
        """Update the attempt from the gateway's error. Only the gateway knows whether an agent got the message."""
        info, fold = _error_info(error), self.attempt.fold
        facts = info.get("metadata", {})
        if (task_id := facts.get("taskId")) and not fold.task_id:
            fold.task_id, fold.context_id = task_id, facts.get("contextId", "")
        if facts.get("mayHaveStarted") == "true":
            # A node that stops cuts off the call but not the task, which any node can then poll.
            was_cut_off = info.get("reason") == "REGISTRY_UNAVAILABLE"
            if was_cut_off and task_id and not fold.is_task:
                fold.add(Task(fold.task_id, fold.context_id, TaskStatus("working")))
            if was_cut_off or not error.outcome.started:
                error.outcome = Outcome.BROKEN
        elif facts.get("mayHaveStarted") == "false":
            self.sent_at = None
            error.outcome = Outcome.UNAVAILABLE if error.outcome.is_failure else error.outcome

    async def _send_to_node(self, operation: A2aOperation, form: WireFormat | None) -> Response:
        response = _GatewayResponse(self, await super().send(operation, form), isinstance(operation, SendMessage))
        agent_id = response.headers.get(REPLICA_HEADER)
        if chosen := next((match for match in self.replicas if match.agent_id == agent_id), None):
            self.attempt.match = replace(through_gateway(chosen), gateway_path=self.path)
        if not response.is_stream:
            await response.read_ahead()
        return response

    async def _route_with_token(self, url: URL) -> Route:
        route = await self._route(url)
        return route._replace(headers={"Authorization": f"Bearer {self._token}"} if self._token else {})


class _GatewayResponse:
    def __init__(self, channel: GatewayChannel, response: Response, is_to_message: bool) -> None:
        self._channel, self._response, self._is_to_message = channel, response, is_to_message
        self.is_stream, self.headers = response.is_stream, response.headers
        self._read_ahead: list[TaskEvent | None] = []

    async def read_ahead(self) -> None:
        """Raise a node's refusal now, while the request can still go to another node."""
        async with aclosing(self):
            self._read_ahead = [None, await self.next()]

    async def next(self) -> TaskEvent | None:
        try:
            return self._read_ahead.pop() if self._read_ahead else await self._response.next()
        except A2aError as error:
            if self._is_to_message:
                self._channel.take_facts(error)
            raise

    async def aclose(self) -> None:
        await self._response.aclose()


def _error_info(error: A2aError) -> Mapping[str, Any]:
    """Return the `ErrorInfo` that starts the data of every gateway error, or an empty mapping."""
    match error.data:
        case [{"metadata": {"mayHaveStarted": _}} as info, *_]:
            return dict(info)
        case _:
            return {}


def _finds_no_gateway(error: A2aError) -> bool:
    if info := _error_info(error):
        return info.get("reason") == "NO_GATEWAY"
    return bool(error.network) or error.http_status in _PROXY_STATUSES
