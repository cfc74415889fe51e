"""Keeps one agent registered: holds its lease, and registers it again when the registry has forgotten it."""

import asyncio
import logging
import os
from contextlib import suppress
from time import monotonic

import httpx
import msgspec

from registry.calling.timing import backoff
from registry.client.background import Tasks
from registry.client.exchange import ApiRequest, decode, path_of
from registry.client.link import Link, is_transient, log
from registry.protocol.errors import Conflict, NoLiveAgent, NotFound, RegistryError
from registry.protocol.schemas import AgentPatch, AgentRegistration, Lease

RELEASE_SECONDS = 2.0  # the longest that an unreachable registry can delay an agent's exit
_STARTING_SECONDS = 5.0  # for this long, nothing is logged about an agent that is not listening yet
_SHORTEST_HEARTBEAT = 0.1  # a node that is shutting down answers at once, and must not be flooded


class _AgentStatus(msgspec.Struct):
    """The only fields read from a heartbeat's reply, so that a newer registry may add fields and statuses."""

    status: str
    reason: str | None = None


class _Registered(_AgentStatus, kw_only=True):
    id: str
    lease: Lease


class LeaseKeeper:
    """Keeps one lease. It has its own link, because one pool shared by hundreds of leases is slow to search."""

    def __init__(self, link: Link, registration: AgentRegistration) -> None:
        self.status = "pending"
        self.reason: str | None = "The registry has not answered yet."
        self.agent_id: str | None = None
        self._pid = os.getpid()
        self._started_at = monotonic()
        self._link = link
        self._registration = registration
        self._lease: Lease | None = None
        self._readiness_changed = asyncio.Event()
        self._settings_lost = False
        self._error: RegistryError | None = None
        self._logged: tuple[str, str | None] | None = None
        self._status_changed = asyncio.Event()
        self._registering = asyncio.Lock()
        self._release: asyncio.Task[None] | None = None
        self._tasks = Tasks()

    async def start(self) -> None:
        self._tasks.start(self._keep())

    async def wait_live(self, timeout: float) -> None:
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._settled(), timeout)
        if self.status != "live":
            raise self._error or NoLiveAgent(f"{self._registration.url} is {self.status}. {self.reason or ''}".strip())

    async def set_readiness(self, not_ready: str | None) -> None:
        if not_ready != self._registration.not_ready:
            self._registration = msgspec.structs.replace(self._registration, not_ready=not_ready)
            self._readiness_changed.set()

    async def release(self) -> None:
        if self._pid != os.getpid():
            return  # a forked worker is leaving its parent's `with` block
        self._release = self._release or asyncio.create_task(self._end())
        await asyncio.shield(self._release)

    async def _settled(self) -> None:
        # A conflict is worth waiting out, as the other owner's lease may be about to end.
        while self.status not in ("live", "released", "refused") or isinstance(self._error, Conflict):
            self._status_changed.clear()
            await self._status_changed.wait()

    async def _keep(self) -> None:
        pauses, short_holds = backoff(0.1, 2.0), backoff(0.2, 2.0)
        while not self._release:
            try:
                lease = self._lease or await self._register()
                await self._restore_settings()
                if self.status in ("pending", "down", "invalid", "unknown", "refused"):
                    # Each heartbeat triggers a check of an agent that is not live, so short holds bring it up sooner.
                    await self._renew(lease, hold=next(short_holds))
                else:
                    short_holds = backoff(0.2, 2.0)
                    await self._renew(lease, hold=lease.seconds * 2 / 3)
                pauses = backoff(0.1, 2.0)
            except RegistryError as error:
                if self._lease and isinstance(error, NotFound):
                    self._lease = None
                else:
                    self._set_status("unknown" if is_transient(error) else "refused", error.detail, error)
                await asyncio.sleep(error.retry_after or next(pauses))

    async def _register(self) -> Lease:
        registration, again = self._registration, self.agent_id is not None
        if again:
            # Leave out the weight and labels, which an admin may have changed since.
            registration = msgspec.structs.replace(registration, weight=None, labels=None)
        async with self._registering:
            response = await self._link.send(ApiRequest("POST", "/v1/agents", body=registration))
            agent = decode(response, _Registered)
            if again and (response.status_code == httpx.codes.CREATED or agent.id != self.agent_id):
                self._settings_lost = True
            self._lease, self.agent_id = agent.lease, agent.id
        self._set_status(agent.status, agent.reason)
        return agent.lease

    async def _restore_settings(self) -> None:
        patch = AgentPatch(weight=self._registration.weight, labels=self._registration.labels)
        if self._settings_lost and self.agent_id and patch != AgentPatch():
            await self._link.send(ApiRequest("PATCH", path_of("agents", self.agent_id), body=patch))
        self._settings_lost = False

    async def _renew(self, lease: Lease, *, hold: float) -> None:
        """Send one heartbeat. A change of readiness interrupts its hold, and is then sent at once without a hold."""
        if self._readiness_changed.is_set():
            self._readiness_changed.clear()
            hold = 0
        # Give up on a silent node while there is still time to renew at another.
        timeout = hold + max(lease.seconds / 6, 1.0)
        parameters = {"hold": round(hold, 2), "not_ready": self._registration.not_ready}
        request = ApiRequest("PUT", path_of("leases", lease.id), parameters, timeout=timeout)
        if response := await (self._send_until_readiness_changes(request) if hold else self._link.send(request)):
            agent = decode(response, _AgentStatus)
            self._set_status(agent.status, agent.reason)
            await asyncio.sleep(_SHORTEST_HEARTBEAT - response.elapsed.total_seconds())

    async def _send_until_readiness_changes(self, request: ApiRequest) -> httpx.Response | None:
        race = Tasks()
        sending, changed = race.start(self._link.send(request)), race.start(self._readiness_changed.wait())
        try:
            await asyncio.wait([sending, changed], return_when=asyncio.FIRST_COMPLETED)
        finally:
            await race.stop()
        return None if sending.cancelled() else sending.result()

    async def _end(self) -> None:
        try:
            await asyncio.wait_for(self._delete_lease(), RELEASE_SECONDS)
        except (RegistryError, asyncio.TimeoutError) as error:
            log.info("The lease of %s is left to lapse. %s", self._registration.url, error)
        # Stop the heartbeat only after the release, because the registry treats a dropped heartbeat as a crash.
        await self._tasks.stop()
        await self._link.close()
        self.status, self.reason, self._error = "released", "Its lease was released.", None
        self._status_changed.set()

    async def _delete_lease(self) -> None:
        async with self._registering:  # wait for a registration in flight, or its lease would be left behind
            if self._lease:
                await self._link.send(ApiRequest("DELETE", path_of("leases", self._lease.id)))

    def _set_status(self, status: str, reason: str | None, error: RegistryError | None = None) -> None:
        if self._release:
            return
        self.status, self.reason, self._error = status, reason, error
        self._status_changed.set()
        starting = monotonic() - self._started_at < _STARTING_SECONDS
        if (status, reason) != self._logged and not (starting and status in ("pending", "down")):
            self._logged = status, reason
            # A live agent has a reason when it waits for something, such as an admin's approval.
            level = logging.INFO if status == "draining" or (status == "live" and not reason) else logging.WARNING
            log.log(level, "The registration of %s is %s. %s", self._registration.url, status, reason or "")
