"""`DiscoveryClient` and `AsyncDiscoveryClient`. Both run the same code on the background loop, and wait for it."""

from __future__ import annotations

import asyncio
import os
import ssl
import threading
import weakref
from collections.abc import AsyncGenerator, Coroutine, Generator, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from registry.calling.a2a.model import Part
from registry.client import background, sigterm
from registry.client.background import Sink
from registry.client.cache import Match, ResolveKey
from registry.client.caller import Conversation
from registry.client.credentials import Credential, Credentials
from registry.client.filters import FilterOptions, to_parameters
from registry.client.handles import find_task
from registry.client.lifespan import AppLifespan, Lifespan
from registry.client.link import Change
from registry.client.location import Location
from registry.client.messages import Files, as_json, check_extensions, compose
from registry.client.registration import AsyncRegistration, BaseRegistration, RegisterOptions, Registration
from registry.client.reply import DEFAULT_TIMEOUT, AsyncReply, BaseReply, Reply
from registry.client.routes import CallHeaders
from registry.client.state import ClientState
from registry.client.token_function import Token
from registry.protocol.calls import checked_key
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import AgentRegistration, Hit, explain

if TYPE_CHECKING:
    from typing import Self, Unpack

R = TypeVar("R", bound=BaseReply)
H = TypeVar("H", bound=BaseRegistration)


class CallOptions(FilterOptions, total=False):
    q: str | None  # what the agent should be able to do, in place of a skill
    data: Any
    files: Files
    parts: Iterable[Part]  # for parts that need metadata or an order of their own
    metadata: Mapping[str, Any] | None
    credentials: Mapping[str, Credential] | None  # added to the client's
    extensions: Iterable[str]  # URIs of the A2A extensions to use
    blocking: bool  # send one request that waits for the task, with no stream or early return
    timeout: float | None  # seconds for the task to finish; default 300
    attempt_timeout: float | None  # seconds for one agent, after which an idempotent call goes to another
    wait: float  # seconds to wait for an agent to appear; default 0
    idempotent: bool  # whether another agent may repeat work that one has started
    idempotency_key: str | None  # calls with the same key share one task, and go through the gateway


class _Client(Generic[R, H]):
    _reply: type[R]
    _registration: type[H]

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: Token | None = None,
        *,
        namespace: str | None = None,
        credentials: Mapping[str, Credential] | None = None,
        verify: ssl.SSLContext | None = None,
    ) -> None:
        """`credentials` maps an agent's origin, or `owner:NAME`, to a bearer token, headers, or a function."""
        self._new_state = partial(ClientState, Location(url, token), Credentials(credentials or {}), verify)
        self._namespace = namespace
        self._current: ClientState | None = None
        self._starting = threading.Lock()

    def register(self, url: str, **options: Unpack[RegisterOptions]) -> H:
        """Keep the agent at `url` registered. Returns at once, even if the agent or the registry is not up yet."""
        grace = options.pop("shutdown_grace", 1.0)
        handle_sigterm = options.pop("handle_sigterm", True)
        given = {name: value for name, value in options.items() if value is not None}
        fields = {"url": url, "lease_seconds": 15, "namespace": self._namespace, **given}
        try:
            registration = msgspec.convert(as_json(fields), AgentRegistration)
        except msgspec.ValidationError as error:
            raise InvalidRequest(f"Cannot register {url!r}: {explain(error)}.") from error
        return self._registration(self._state(), registration, grace if handle_sigterm else None)

    def lifespan(self, url: str, *, around: AppLifespan | None = None, **options: Unpack[RegisterOptions]) -> Lifespan:
        """A lifespan that keeps an ASGI app registered while it runs. `around` is the app's own lifespan."""
        return Lifespan(partial(self.register, url), options, around)

    def report(self, match: Match) -> None:
        """Say that an agent failed a call made without this client. It is avoided, and the registry checks it."""
        background.submit(self._state().report(match))

    def _state(self) -> ClientState:
        """Return the client's state, creating it on first use and again after `close` or a fork."""
        state = self._current
        if state is None or state.pid != os.getpid():
            with self._starting:
                if self._current is state or self._current is None:
                    self._current = self._new_state()
                    self._finalizer = weakref.finalize(self, _abandon, self._current)
                    self._finalizer.atexit = False
                state = self._current
        return state

    def _close(self) -> Coroutine[Any, Any, None]:
        state, self._current = self._current, None
        if state is None or state.pid != os.getpid():
            return asyncio.sleep(0)
        self._finalizer.detach()
        for keeper in list(state.keepers):
            sigterm.forget(keeper)  # not on the background loop: only the main thread can restore a handler
        return state.close()

    def _query(self, skill: str | None, q: str | None, filters: Mapping[str, Any]) -> ResolveKey:
        if (skill is None) == (q is None):
            raise InvalidRequest("Give either a skill, or its description as `q=`.")
        wanted = ("skill", skill) if q is None else ("q", q)
        return (wanted, *self._filters(filters).items()) if filters or self._namespace else (wanted,)

    def _filters(self, filters: Mapping[str, Any]) -> dict[str, Any]:
        return to_parameters({**filters, "namespace": filters.get("namespace") or self._namespace})

    def _search(self, q: str, limit: int, filters: Mapping[str, Any]) -> Coroutine[Any, Any, list[Hit]]:
        return self._state().search({**self._filters(filters), "q": q, "limit": limit})

    def _watch(self, since: str | None, filters: Mapping[str, Any], emit: Sink[Change]) -> Coroutine[Any, Any, None]:
        return self._state().link.watch(since, self._filters(filters), emit)

    def _headers(self, credentials: Mapping[str, Credential] | None, extensions: Iterable[str]) -> CallHeaders:
        own = self._state().credentials
        return CallHeaders(Credentials(credentials, own) if credentials else own, check_extensions(extensions))

    def _call(
        self,
        skill: str | None,
        text: str | None,
        emit: Sink[R] | None = None,
        detach: bool = False,
        /,
        *,
        q: str | None = None,
        data: Any = None,
        files: Files = (),
        parts: Iterable[Part] = (),
        metadata: Mapping[str, Any] | None = None,
        credentials: Mapping[str, Credential] | None = None,
        extensions: Iterable[str] = (),
        blocking: bool = False,
        timeout: float | None = DEFAULT_TIMEOUT,
        attempt_timeout: float | None = None,
        wait: float = 0.0,
        idempotent: bool = False,
        idempotency_key: str | None = None,
        **filters: Any,
    ) -> Coroutine[Any, Any, R]:
        query, message = self._query(skill, q, filters), compose(text, data, files, parts, metadata)
        conversation = Conversation(self._state, self._reply, self._headers(credentials, extensions), blocking)
        key = "" if idempotency_key is None else checked_key(idempotency_key)
        return conversation.place(
            query,
            message,
            emit,
            timeout,
            attempt_timeout,
            wait,
            idempotent=idempotent,
            idempotency_key=key,
            detach=detach,
        )

    async def _task(self, handle: str, headers: CallHeaders) -> R:
        match, task = await find_task(self._state(), handle)
        return await Conversation(self._state, self._reply, headers).get(match, task)


def _abandon(state: ClientState) -> None:
    """Close the connections of a client that was garbage-collected. Its leases last until they are released."""
    if state.pid == os.getpid():
        background.submit(state.disconnect())


class DiscoveryClient(_Client[Reply, Registration]):
    """Registers, finds and calls agents. One client serves any number of threads.

    With no arguments it reads AGENT_REGISTRY_URL and AGENT_REGISTRY_TOKEN, or else finds the registry on this machine.
    """

    _reply = Reply
    _registration = Registration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release every lease and connection."""
        background.run(self._close())

    def resolve(
        self, skill: str | None = None, *, q: str | None = None, wait: float = 0.0, **filters: Unpack[FilterOptions]
    ) -> Match:
        """Return a live agent for a skill, or for the need `q`, drawn by weight. Wait up to `wait` seconds for one."""
        resolver, query = self._state().resolver, self._query(skill, q, filters)
        return resolver.choose(resolver.cached(query) or background.run(resolver.replicas(query, wait)))

    def resolve_all(
        self, skill: str | None = None, *, q: str | None = None, wait: float = 0.0, **filters: Unpack[FilterOptions]
    ) -> list[Match]:
        """Return every live replica, in the order in which to try them."""
        resolver, query = self._state().resolver, self._query(skill, q, filters)
        return resolver.order(resolver.cached(query) or background.run(resolver.replicas(query, wait)))

    def search(
        self, q: str, *, limit: int = 10, status: str | None = None, **filters: Unpack[FilterOptions]
    ) -> list[Hit]:
        """Return agents ranked by how well they fit the text, best first."""
        return background.run(self._search(q, limit, {**filters, "status": status}))

    def call(self, skill: str | None = None, text: str | None = None, **options: Unpack[CallOptions]) -> Reply:
        """Send a message to an agent with the skill, and return when its task ends or it asks for input."""
        return background.run(self._call(skill, text, **options))

    def stream(
        self, skill: str | None = None, text: str | None = None, **options: Unpack[CallOptions]
    ) -> Generator[Reply, None, None]:
        """Like `call`, but yields the reply piece by piece."""
        return background.iterate(partial(self._call, skill, text, **options))

    def start(self, skill: str | None = None, text: str | None = None, **options: Unpack[CallOptions]) -> Reply:
        """Like `call`, but returns as soon as an agent has taken the task. Keep the reply's `handle`."""
        return background.run(self._call(skill, text, None, True, **options))

    def task(
        self, handle: str, *, credentials: Mapping[str, Credential] | None = None, extensions: Iterable[str] = ()
    ) -> Reply:
        """Return the task's current state, from the agent that has it. The handle may come from any process."""
        return background.run(self._task(handle, self._headers(credentials, extensions)))

    def watch(
        self,
        skill: str | None = None,
        *,
        since: str | None = None,
        status: str | Sequence[str] | None = None,
        **filters: Unpack[FilterOptions],
    ) -> Generator[Change, None, None]:
        """Yield each change to the matching agents exactly once, reconnecting when necessary."""
        return background.iterate(partial(self._watch, since, {**filters, "skill": skill, "status": status}))


class AsyncDiscoveryClient(_Client[AsyncReply, AsyncRegistration]):
    """`DiscoveryClient` for asyncio. One client serves any number of event loops."""

    _reply = AsyncReply
    _registration = AsyncRegistration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Release every lease and connection."""
        await background.run_async(self._close())

    async def resolve(
        self, skill: str | None = None, *, q: str | None = None, wait: float = 0.0, **filters: Unpack[FilterOptions]
    ) -> Match:
        """Return a live agent for a skill, or for the need `q`, drawn by weight. Wait up to `wait` seconds for one."""
        resolver, query = self._state().resolver, self._query(skill, q, filters)
        return resolver.choose(resolver.cached(query) or await background.run_async(resolver.replicas(query, wait)))

    async def resolve_all(
        self, skill: str | None = None, *, q: str | None = None, wait: float = 0.0, **filters: Unpack[FilterOptions]
    ) -> list[Match]:
        """Return every live replica, in the order in which to try them."""
        resolver, query = self._state().resolver, self._query(skill, q, filters)
        return resolver.order(resolver.cached(query) or await background.run_async(resolver.replicas(query, wait)))

    async def search(
        self, q: str, *, limit: int = 10, status: str | None = None, **filters: Unpack[FilterOptions]
    ) -> list[Hit]:
        """Return agents ranked by how well they fit the text, best first."""
        return await background.run_async(self._search(q, limit, {**filters, "status": status}))

    async def call(
        self, skill: str | None = None, text: str | None = None, **options: Unpack[CallOptions]
    ) -> AsyncReply:
        """Send a message to an agent with the skill, and return when its task ends or it asks for input."""
        return await background.run_async(self._call(skill, text, **options))

    def stream(
        self, skill: str | None = None, text: str | None = None, **options: Unpack[CallOptions]
    ) -> AsyncGenerator[AsyncReply, None]:
        """Like `call`, but yields the reply piece by piece."""
        return background.iterate_async(partial(self._call, skill, text, **options))

    async def start(
        self, skill: str | None = None, text: str | None = None, **options: Unpack[CallOptions]
    ) -> AsyncReply:
        """Like `call`, but returns as soon as an agent has taken the task. Keep the reply's `handle`."""
        return await background.run_async(self._call(skill, text, None, True, **options))

    async def task(
        self, handle: str, *, credentials: Mapping[str, Credential] | None = None, extensions: Iterable[str] = ()
    ) -> AsyncReply:
        """Return the task's current state, from the agent that has it. The handle may come from any process."""
        return await background.run_async(self._task(handle, self._headers(credentials, extensions)))

    def watch(
        self,
        skill: str | None = None,
        *,
        since: str | None = None,
        status: str | Sequence[str] | None = None,
        **filters: Unpack[FilterOptions],
    ) -> AsyncGenerator[Change, None]:
        """Yield each change to the matching agents exactly once, reconnecting when necessary."""
        return background.iterate_async(partial(self._watch, since, {**filters, "skill": skill, "status": status}))
