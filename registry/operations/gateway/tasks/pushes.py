"""A task's push configurations. The gateway keeps them itself, so they work for an agent that cannot push."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context

from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.route import http_host, parse_url
from registry.domain.tasks import PushConfig, PushTarget, row_id
from registry.operations.gateway.failures import own_error_info
from registry.operations.gateway.request import CallRequest
from registry.operations.gateway.tasks.following import Following
from registry.operations.gateway.tasks.viewing import Viewer
from registry.outbound.client import OutboundClient, OutboundError
from registry.protocol.errors import RateLimited, RegistryUnavailable
from registry.store.batcher import Batcher

_MOST_FOR_A_TASK = 10
_LOOK_SECONDS = 2.0


class Pushes:
    def __init__(self, outbound: OutboundClient, following: Following) -> None:
        self._outbound, self._following, self._pushing = outbound, following, following.pushing
        self._store, self._views, self._clock = following.pushing.store, following.views, following.clock
        self._lookups: Batcher[str, bool] = Batcher(self._have_targets)
        self._storing: set[asyncio.Task[None]] = set()
        self.full_owners: set[str] = set()

    async def check(self, request: CallRequest, config: PushConfig) -> PushConfig:
        """Validate a configuration before any work starts, and return it with its id."""
        if request.caller.owner in self.full_owners:
            limit = self._outbound.settings.max_push_configs
            raise RateLimited(f"This owner has {limit:,} push configurations, the limit.", code="too_many_pushes")
        try:
            url = parse_url(config.url)
            reach = self._pushing.reach(url, by_admin=request.caller.role == "admin")
            await self._outbound.addresses(http_host(url), reach)
        except OutboundError as failure:
            if failure.kind == "not_allowed":  # a name that does not resolve yet is checked at each push
                detail = "Pushes go only to an http(s) URL with no password, at a public address or --allow-push-to."
                raise A2aError(detail, ErrorCode.INVALID_PARAMS, data=[own_error_info("address_not_allowed")]) from None
        self._pushing.sealed(config, "")  # raises if it needs encryption and there is no key
        # The same URL gets the same id, so that a repeated request adds no second push.
        return config if config.id else replace(config, id=row_id(config.url))

    async def create(self, request: CallRequest, task_id: str, config: PushConfig) -> PushConfig:
        self._views.require_own(request, task_id)
        config = await self.check(request, config)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS):
                if (await self._views.get(Viewer.of(request), task_id)).is_gone:
                    raise A2aError("Task not found: its agent is gone or no longer knows it.", ErrorCode.TASK_NOT_FOUND)
        await self._add(request, task_id, config)
        return config

    async def configs(self, request: CallRequest, task_id: str) -> list[PushConfig]:
        self._views.require_own(request, task_id)
        return [*filter(None, map(self._pushing.opened, await self._store.of_task(row_id(task_id))))]

    async def delete(self, request: CallRequest, task_id: str, config_id: str) -> None:
        self._views.require_own(request, task_id)
        await self._store.delete(row_id(task_id, config_id))

    def add_soon(self, request: CallRequest, task_id: str, config: PushConfig) -> asyncio.Task[None]:
        """Store the configuration that came with a message."""
        return self._in_background(lambda: self._add(request, task_id, config, makes_room=True))

    def resume_soon(self, request: CallRequest, task_id: str) -> None:
        """Watch a task again if it has push targets. Its watch ended if it asked for input."""

        async def resume() -> None:
            if await self._lookups.submit(row_id(task_id), owner=request.caller.owner):
                await self._watch(request, task_id)

        self._in_background(resume)

    async def close(self) -> None:
        if self._storing:
            for late in (await asyncio.wait(self._storing, timeout=1))[1]:
                late.cancel()

    def _in_background(self, store: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        async def keep_trying() -> None:
            gives_up_at = self._clock() + self._following.settings.call_timeout
            while self._clock() < gives_up_at:
                with suppress(RegistryUnavailable, RateLimited):
                    await store()
                    return
                await asyncio.sleep(1)

        storing = asyncio.create_task(keep_trying(), context=Context())
        self._storing.add(storing)
        storing.add_done_callback(self._storing.discard)
        return storing

    async def _add(self, request: CallRequest, task_id: str, config: PushConfig, *, makes_room: bool = False) -> None:
        """Store a target and watch its task.

        With `makes_room`, the oldest target is dropped at the limit, because the message was already
        sent and cannot be refused.
        """
        caller, id, task_key = request.caller, row_id(task_id, config.id), row_id(task_id)
        stored = {target.id: target for target in await self._store.of_task(task_key)}
        if id not in stored and len(stored) >= _MOST_FOR_A_TASK:
            if not makes_room:
                detail = f"The task has {_MOST_FOR_A_TASK} push configurations, the limit. Delete one first."
                raise A2aError(detail, ErrorCode.INVALID_PARAMS)
            await self._store.delete(next(iter(stored)))
        sealed, is_encrypted = self._pushing.sealed(config, id), self._pushing.must_encrypt(config)
        by_admin = caller.role == "admin"
        target = PushTarget(id, caller.owner, self._clock(), task_key, caller.origin_id, by_admin, sealed, is_encrypted)
        if (before := stored.get(id)) and before.config == sealed:
            target.pushed, target.not_before = before.pushed, before.not_before
        await self._store.save(target)
        await self._watch(request, task_id)

    async def _watch(self, request: CallRequest, task_id: str) -> None:
        agent_id = self._views.issuer_of(request, task_id)
        await self._store.save_watch(self._following.follow(Viewer.of(request), agent_id, task_id))

    async def _have_targets(self, task_keys: list[str]) -> list[bool]:
        followed = await self._store.followed(task_keys)
        return [key in followed for key in task_keys]
