"""The gateway's entry point. It admits calls, holds them open within their owners' limits, and relays them."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from registry.caching import cached
from registry.calling.a2a.model import A2aOperation, TaskEvent
from registry.calling.a2a.writing import method_of
from registry.directory.directory import Directory
from registry.domain.filters import Filters, Selection
from registry.domain.offers import representative
from registry.domain.permissions import Caller
from registry.operations.access import Access, OpenRequest
from registry.operations.calls import Calls
from registry.operations.gateway.barring import Barring
from registry.operations.gateway.call_logging import CallLogging
from registry.operations.gateway.capacity import Capacity
from registry.operations.gateway.card import skill_card
from registry.operations.gateway.channels import Channels
from registry.operations.gateway.conversations import Conversations
from registry.operations.gateway.limits import CallBytes, OpenCalls
from registry.operations.gateway.placing import Placing
from registry.operations.gateway.relay import Emit, RelayParts
from registry.operations.gateway.request import NOT_STARTED, CallRequest
from registry.operations.gateway.tasks.tasks import Tasks
from registry.operations.resolving import Resolving
from registry.operations.usage import Usage
from registry.operations.verdicts import Verdicts
from registry.protocol.errors import NotFound, RegistryUnavailable, Unauthorized
from registry.settings import MIB
from registry.store.database import Database


class Gateway:
    def __init__(
        self,
        channels: Channels,
        directory: Directory,
        access: Access,
        resolving: Resolving,
        verdicts: Verdicts,
        usage: Usage,
        calls: Calls,
        capacity: Capacity,
        database: Database,
    ) -> None:
        self.keys, self.capacity, self._settings = channels.keys, capacity, database.settings
        self._access, self._resolving, self._calls = access, resolving, calls
        self._open: dict[CallRequest, OpenRequest] = {}
        placing, barring = Placing(directory, resolving), Barring(directory, self._open.items())
        self._parts = RelayParts(
            channels,
            directory,
            self.keys,
            placing,
            verdicts,
            usage,
            barring,
            capacity,
            database,
            Conversations(database, directory),
        )
        self.tasks = Tasks(self._parts, access)
        self._open_calls = OpenCalls(self._settings)

    @property
    def is_busy(self) -> bool:
        return bool(self._open)

    def take_over_tasks(self) -> None:
        """From now on, watch the tasks of nodes that die. The directory and the keys must be loaded."""
        capacity, following = self.capacity, self.tasks.following
        capacity.slots.sharing.on_orphan = lambda task: (capacity if task.slot else following).take_over(task)

    def admit(self, caller: Caller, namespace: str, filters: Filters) -> CallRequest:
        """Check that the caller may call in the namespace, and start a request for the skill that `filters` names."""
        if not self._settings.gateway:
            raise NotFound("This node runs with --no-gateway. Call through another.", code="no_gateway")
        caller.require_call(namespace)
        held, headers = CallBytes(self._open_calls, caller), dict[str, str]()
        logging = CallLogging(self._calls, caller, namespace, filters.skill or "", headers)
        return CallRequest(caller, namespace, _selection(filters, namespace), held, logging, headers=headers)

    def log_refusal(
        self, caller: Caller, namespace: str, skill: str, error: Exception, trace_headers: Mapping[str, str]
    ) -> None:
        """Log a call that was not admitted."""
        CallLogging(self._calls, caller, namespace, skill, trace_headers).end(error, NOT_STARTED)

    async def card(self, request: CallRequest, url: str) -> dict[str, Any]:
        """Return the skill's card, even while no replica is live, so that a client can start before its agents do."""
        selection = request.selection
        offers = [offer for offer in self._resolving.replicas.offering(selection) if selection.admits(offer[0])]
        if not (offer := representative(offers, request.caller)):
            raise await self._parts.placing.refusal(request)
        assert offer.entry.card is not None
        return skill_card(offer.entry.card, offer.skill, url)

    @asynccontextmanager
    async def held_open(self, request: CallRequest) -> AsyncIterator[OpenRequest]:
        """Hold a call open, and log it however it ends.

        The call outlives its token's expiry.
        It is cut off by a revocation, a block, or the end of a shutdown's grace period.
        """
        caller = request.caller
        try:
            self._open_calls.open(caller)
            try:
                # A call uses two connections.
                # The lower `greed` leaves a third of them for the owner's leases and streams.
                with self._access.connection(caller, 2, greed=2):
                    held = self._access.held_open(caller, grace=self._settings.call_grace, expires=False)
                    async with held as open_request:
                        self._open[request] = open_request
                        yield open_request
            finally:
                self._open.pop(request, None)
                self._open_calls.close(caller, request.held)
            if open_request.was_cut_short:
                if request.cut_off_by:
                    raise request.cut_off_by
                if not self._access.is_closing:
                    raise Unauthorized("The token, or its issuer's key, was revoked during the call.")
                raise RegistryUnavailable("The gateway is stopping, and the call was cut off. Its task may still run.")
        except BaseException as error:
            request.logging.end(error, request.facts())
            raise
        request.logging.end(None, {})

    async def relay(self, request: CallRequest, operation: A2aOperation, emit: Emit | None = None) -> TaskEvent:
        """Relay an operation, and return the reply.

        For a stream, return the last event and pass the others to `emit`.
        """
        request.operation = operation
        request.logging.read(method_of(operation))
        return await self.tasks.relay(request, operation, emit)


@cached(4 * MIB)
def _selection(filters: Filters, namespace: str) -> Selection:
    return Selection(filters, frozenset([namespace]))
