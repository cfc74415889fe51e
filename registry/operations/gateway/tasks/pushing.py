"""Sends a task to its push targets. Callers choose those URLs, so the address policy is stricter for them."""

import asyncio
import logging
from collections.abc import Callable

import msgspec
from yarl import URL

from registry.calling.a2a.model import StatusUpdate, Task
from registry.calling.a2a.writing import WireFormat, write_event
from registry.domain.address_policy import Reach
from registry.domain.tasks import PushConfig, PushTarget, row_id
from registry.domain.urls import is_same_origin
from registry.outbound.client import OutboundClient, OutboundError
from registry.protocol.retry_after import retry_after_seconds
from registry.store.database import Database
from registry.store.encryption import Keyring
from registry.store.tasks import PushStore

log = logging.getLogger(__name__)

_TIMEOUT = 10.0
_CLAIM_SECONDS = _TIMEOUT + 2
_LONGEST_RETRY_AFTER = 3600.0
_LARGEST_REPLY = 65_536


class Pushing:
    def __init__(self, database: Database, outbound: OutboundClient) -> None:
        self.store, self._keyring, self._outbound = PushStore(database), Keyring(database.settings), outbound
        self._clock, self._allowed = database.clock, [URL(origin) for origin in database.settings.allow_push_to]

    def reach(self, url: URL, *, by_admin: bool) -> Reach:
        if any(is_same_origin(url, origin) for origin in self._allowed):
            return Reach.OPERATOR
        return Reach.of_registration(by_admin=True) if by_admin else Reach.PUBLIC

    def must_encrypt(self, config: PushConfig) -> bool:
        """Return whether to encrypt. A URL can be a secret too, so everything is encrypted if there is a key."""
        return bool(config.token or config.credentials) or self._keyring.has_key

    def sealed(self, config: PushConfig, target_id: str) -> bytes:
        content = msgspec.json.encode(config)
        return self._keyring.encrypt(content, f"push target {target_id}") if self.must_encrypt(config) else content

    def opened(self, target: PushTarget) -> PushConfig | None:
        """Return a target's configuration, or None if no key of this node decrypts it."""
        content = (
            self._keyring.decrypt(target.config, f"push target {target.id}") if target.is_encrypted else target.config
        )
        return msgspec.json.decode(content, type=PushConfig) if content else None

    async def push(self, event: Task | StatusUpdate, status: str, may_get: Callable[[PushTarget], bool]) -> list[bool]:
        """Push to each target that has not received the status with this id. Return whether each of those now has."""
        targets = await self.store.of_task(row_id(event.task_id))
        waiting = [target for target in targets if target.pushed != status and may_get(target)]
        return await asyncio.gather(*(self._push_to(target, event, status) for target in waiting))

    async def _push_to(self, target: PushTarget, event: Task | StatusUpdate, status: str) -> bool:
        if not (config := self.opened(target)):
            log.error("cannot decrypt a push configuration: this node lacks its key", extra={"owner": target.owner})
            return False
        if not await self.store.claim(target.id, status, self._clock(), until=self._clock() + _CLAIM_SECONDS):
            return False
        retry_after = await self._post(target, config, event)
        if retry_after is None:
            await self.store.record(target.id, status)
        else:
            await self.store.record(target.id, target.pushed, not_before=self._clock() + retry_after)
        return retry_after is None

    async def _post(self, target: PushTarget, config: PushConfig, event: Task | StatusUpdate) -> float | None:
        """Send one push. Return the minimum pause before a retry, or None if no retry is needed."""
        url, headers = URL(config.url), {"Content-Type": "application/json"}
        if config.token:
            headers["X-A2A-Notification-Token"] = config.token
        if config.credentials:
            headers["Authorization"] = f"{config.scheme} {config.credentials}"
        if config.is_legacy:  # receivers for A2A 0.3 accept only a task
            event = event if isinstance(event, Task) else Task(event.task_id, event.context_id, event.status)
        body = msgspec.json.encode(write_event(event, WireFormat.V03 if config.is_legacy else WireFormat.V1))
        reach, deadline = self.reach(url, by_admin=target.by_admin), asyncio.get_running_loop().time() + _TIMEOUT
        try:
            reply = await self._outbound.request(
                url, reach, deadline=deadline, headers=headers, body=body, max_bytes=_LARGEST_REPLY
            )
        except OutboundError as failure:
            log.info("a push failed", extra={"owner": target.owner, "reason": failure.kind})
            return None if failure.kind == "too_large" else 0.0
        if 200 <= reply.status < 300 or reply.status == 410:
            return None
        log.info("a push failed", extra={"owner": target.owner, "reason": f"http_{reply.status}"})
        return min(retry_after_seconds(reply.headers.get("Retry-After")) or 0.0, _LONGEST_RETRY_AFTER)


def status_id(event: Task | StatusUpdate) -> str:
    """Return a hash that identifies a status. It tells two questions of one task apart, without using their text."""
    status = event.status
    turns = len(event.history) if isinstance(event, Task) and status.state == "input-required" else 0
    return row_id(status.state, status.timestamp, status.message.message_id if status.message else "", str(turns))
