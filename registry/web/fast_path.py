"""Answers the most frequent requests in front of Litestar: resolves by skill, heartbeats and registrations.

Litestar's own overhead is about the whole time budget of a resolve or a heartbeat, and a fifth of a registration's.
Each fast path calls the same operation as its route, and leaves every unusual case to that route.
"""

from functools import partial
from typing import Any

import msgspec

from registry.caching import cached
from registry.domain.filters import Selection, select_within
from registry.domain.permissions import ANONYMOUS, Caller
from registry.operations import Operations
from registry.protocol.errors import RegistryError
from registry.protocol.schemas import AgentRegistration
from registry.settings import MIB
from registry.web.admission import bearer_token
from registry.web.errors import send_problem
from registry.web.queries import HoldQuery, ResolveQuery, parse_query
from registry.web.request import read_payload, send_body, until_dropped

LEASES = "/v1/leases/"


class FastPath:
    """`resolve` and `heartbeat` return the body of a 200 reply, or None to leave the request to its route."""

    def __init__(self, operations: Operations) -> None:
        self._access, self._resolving, self._leases = operations.access, operations.resolving, operations.leases
        self._agents, self._settings = operations.agents, operations.settings
        self._cors = bool(operations.settings.cors_origin)

    def resolve(self, scope: Any) -> bytes | None:
        if b"skill=" not in scope["query_string"] or not (caller := self._caller(scope)):
            return None
        try:
            query = _skill_query(scope["query_string"], caller.reads, caller.home)
            if not (matches := query and self._resolving.replicas.draw(*query)):
                return None
            self._access.spend(caller)
        except RegistryError:
            return None
        return self._resolving.hand_out(caller, matches)

    async def heartbeat(self, scope: Any, receive: Any) -> bytes | None:
        """Renew a lease. Errors are raised, not left to the route, which would run the heartbeat a second time."""
        lease_id = scope["path"].removeprefix(LEASES)
        if not lease_id or "/" in lease_id or not (caller := self._caller(scope)) or caller is ANONYMOUS:
            return None
        scope["user"] = caller
        self._access.spend(caller)
        query = _hold_query(scope["query_string"])
        renewal = await self._leases.renew(
            caller, lease_id, hold=query.hold, not_ready=query.not_ready, dropped=partial(until_dropped, receive)
        )
        return msgspec.json.encode(renewal)

    def takes_registration(self, scope: Any) -> bool:
        scope["user"] = caller = None if scope["query_string"] else self._caller(scope)
        return caller is not None and caller is not ANONYMOUS

    async def register(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            self._access.spend(scope["user"], writes=True)
            registration = await read_payload(receive, AgentRegistration, self._settings)
            agent, is_new = await self._agents.register(scope["user"], registration)
        except Exception as error:
            await send_problem(send, error)
        else:
            await send_body(send, 201 if is_new else 200, msgspec.json.encode(agent))

    def _caller(self, scope: Any) -> Caller | None:
        from_a_page = self._cors and any(name == b"origin" for name, _ in scope["headers"])
        return None if from_a_page else self._access.known(bearer_token(scope["headers"]))


@cached(128 * MIB)
def _skill_query(query_string: bytes, reads: frozenset[str] | None, home: str) -> tuple[Selection, int] | None:
    query = parse_query(query_string, ResolveQuery)
    return (select_within(reads, home, query.filters), query.limit) if query.skill and query.q is None else None


@cached(MIB)
def _hold_query(query_string: bytes) -> HoldQuery:
    return parse_query(query_string, HoldQuery)
