"""Removing an owner, such as a team that has left, with everything that it has in the registry."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from registry.directory.follower import Follower
from registry.domain.permissions import Caller
from registry.domain.records import (
    AgentRecord,
    AgentState,
    ApprovalRecord,
    CredentialRecord,
    TokenRecord,
    WebhookRecord,
)
from registry.operations.tokens import Tokens
from registry.protocol.errors import Conflict, NotFound
from registry.protocol.schemas import EVERY_OWNER, skill_key
from registry.protocol.tokens import RemovedOwner
from registry.store.database import Database
from registry.store.owners import count_calls_of, delete_calls_of, has_usage
from registry.store.writer import Writer

R = TypeVar("R", TokenRecord, WebhookRecord, CredentialRecord, ApprovalRecord)

_ACTION = "remove owner"
_WRITES_AT_ONCE = 200  # well within an owner's share of the writer's queue


class Owners:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        follower: Follower,
        tokens: Tokens,
        flushes: Sequence[Callable[[], Awaitable[None]]],
    ) -> None:
        """`flushes` write out the calls and the usage that this process still holds in memory."""
        self._database, self._writer, self._follower, self._tokens = database, writer, follower, tokens
        self._directory, self._flushes = follower.directory, flushes

    async def remove(self, caller: Caller, owner: str, *, dry_run: bool = False) -> RemovedOwner:
        """Remove an owner. This takes many transactions, so if it is interrupted, repeat it to remove the rest."""
        caller.require_admin()
        if owner == caller.owner:
            raise Conflict(f"Your own token belongs to {owner!r}. Use the token of another admin to remove that owner.")
        await self._catch_up()
        found = await self._find(owner, dry_run)
        held = (found.tokens, found.sessions, found.agents, found.credentials, found.webhooks, found.approvals)
        if not (any(held) or found.callers or found.calls or await has_usage(self._database, owner)):
            # The name is not repeated: it may be a secret, pasted by mistake.
            raise NotFound("Nothing here belongs to that owner. `token list` shows the owners.", code="unknown_owner")
        if not dry_run:
            await self._remove(caller, owner)
        return found

    async def _find(self, owner: str, dry_run: bool) -> RemovedOwner:
        tokens = self._tokens_of(owner)
        return RemovedOwner(
            owner=owner,
            dry_run=dry_run,
            tokens=sorted(token.name for token in tokens if not token.parent_id),
            sessions=sum(token.parent_id is not None for token in tokens),
            agents=sorted(agent.url for agent in self._agents_of(owner)),
            credentials=sorted(credential.name for credential in self._records_of(owner, CredentialRecord)),
            webhooks=sorted(webhook.id for webhook in self._records_of(owner, WebhookRecord)),
            approvals=sorted(f"{approval.namespace}/{approval.skill}" for approval in self._approvals_of(owner)),
            callers=sorted(agent.url for agent in self._agents_open_to(owner)),
            skills_lost=self._skills_only_of(owner),
            calls=await count_calls_of(self._database, owner),
        )

    async def _remove(self, caller: Caller, owner: str) -> None:
        def remove_agent(state: AgentState) -> AgentState | None:
            return None if state.agent.owner == owner else state

        def shut_out(state: AgentState) -> AgentState:
            callers = tuple(name for name in state.agent.callers if name != owner)
            return replace(state, agent=replace(state.agent, callers=callers))

        # Revoke the tokens first, or the owner's processes would register their agents again.
        for token in self._tokens_of(owner):
            with suppress(NotFound):
                await self._tokens.revoke(caller, token.id)
        await self._catch_up()
        await self._delete(caller, self._records_of(owner, WebhookRecord))
        await self._edit(caller, self._agents_of(owner), remove_agent)
        await self._delete(caller, [*self._records_of(owner, CredentialRecord), *self._approvals_of(owner)])
        await self._edit(caller, self._agents_open_to(owner), shut_out)
        await self._catch_up()
        await delete_calls_of(self._database, owner)

    async def _catch_up(self) -> None:
        await self._follower.sync()
        for flush in self._flushes:
            await flush()

    async def _delete(
        self, caller: Caller, records: Iterable[WebhookRecord | CredentialRecord | ApprovalRecord]
    ) -> None:
        for record in records:
            await self._writer.write_record(type(record), record.id, caller.actor, _ACTION, lambda _: None)

    async def _edit(
        self, caller: Caller, agents: list[AgentRecord], decide: Callable[[AgentState], AgentState | None]
    ) -> None:
        async def edit(agent: AgentRecord) -> None:
            with suppress(NotFound):
                await self._writer.edit(agent, caller.actor, _ACTION, decide)

        for start in range(0, len(agents), _WRITES_AT_ONCE):
            await asyncio.gather(*map(edit, agents[start : start + _WRITES_AT_ONCE]))

    def _records_of(self, owner: str, record_type: type[R]) -> list[R]:
        return [record for record in self._directory.records(record_type).values() if record.owner == owner]

    def _tokens_of(self, owner: str) -> list[TokenRecord]:
        return [token for token in self._records_of(owner, TokenRecord) if not token.revoked]

    def _approvals_of(self, owner: str) -> list[ApprovalRecord]:
        """Return the owner's approvals. Blocks are kept, since an owner who signs in with a JWT may come back."""
        return [decision for decision in self._records_of(owner, ApprovalRecord) if decision.state == "approved"]

    def _agents_of(self, owner: str) -> list[AgentRecord]:
        return [entry.record for entry in self._directory.entries.values() if entry.record.owner == owner]

    def _agents_open_to(self, owner: str) -> list[AgentRecord]:
        agents = (entry.record for entry in self._directory.entries.values() if owner != EVERY_OWNER)
        return [agent for agent in agents if owner in agent.callers and agent.owner != owner]

    def _skills_only_of(self, owner: str) -> list[str]:
        entries, offers = self._directory.entries, self._directory.offers
        own = (entry for entry in entries.values() if entry.record.owner == owner and entry.is_routable)

        def is_offered_by_another(namespace: str, skill: str) -> bool:
            replicas = map(entries.__getitem__, offers.get(skill_key(skill), ()))
            return any(
                entry.is_routable and entry.record.namespace == namespace and entry.record.owner != owner
                for entry in replicas
            )

        skills = {(entry.record.namespace, skill.id) for entry in own for skill in entry.skills}
        return sorted("/".join(place) for place in skills if not is_offered_by_another(*place))
