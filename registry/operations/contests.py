"""Contests: agents whose private endpoint another owner already holds, and admins' decisions about them."""

from msgspec.structs import replace
from sortedcontainers import SortedDict

from registry.directory.directory import Directory
from registry.domain import lifecycle
from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.domain.records import AgentState, Holding
from registry.operations.browsing import Browsing
from registry.operations.paging import page_of
from registry.operations.verdicts import Verdicts
from registry.protocol.contests import Contest
from registry.protocol.errors import Conflict
from registry.protocol.schemas import Agent, Page
from registry.store.database import Database
from registry.store.holds import end_holds
from registry.store.writer import Writer

_WAIT_SECONDS = 10


class Contests:
    def __init__(
        self, database: Database, writer: Writer, directory: Directory, browsing: Browsing, verdicts: Verdicts
    ) -> None:
        self._database, self._writer, self._browsing, self._verdicts = database, writer, browsing, verdicts
        self._listed = SortedDict()  # the contested ones first
        directory.subscribe(self._follow)

    def page(self, caller: Caller, *, limit: int = 100, cursor: str | None = None) -> Page[Contest]:
        """List contests. An admin sees them all. Anyone else sees their own, with nothing about the other owner."""
        if caller.role == "admin":
            return page_of(self._listed, limit, cursor)
        own = SortedDict(
            (key, replace(contest, rivals=()))
            for key, contest in self._listed.items()
            if contest.owner == caller.owner and caller.can_read(contest.namespace)
        )
        return page_of(own, limit, cursor)

    async def allow(self, caller: Caller, agent_id: str) -> Agent:
        """Let the agent share its current endpoints with the other owners that hold them."""
        caller.require_admin()
        agent = (await self._browsing.entry(caller, agent_id)).record
        if not agent.holding or not (agent.holding.contested or agent.holding.rivals):
            raise Conflict(f"The agent {agent.id} shares no endpoint with another owner. There is nothing to allow.")
        endpoints = agent.holding.endpoints_digest

        def decide(state: AgentState) -> AgentState:
            return lifecycle.recheck(replace(state, agent=replace(state.agent, allowed_endpoints=endpoints)))

        return await self._reply(caller, await self._writer.edit(agent, caller.actor, "allow endpoint", decide))

    async def withdraw(self, caller: Caller, agent_id: str) -> Agent:
        """End the agent's holds on its endpoints. Its next check takes back any that no other owner holds."""
        caller.require_admin()
        agent = (await self._browsing.entry(caller, agent_id)).record

        def forget_allowance(state: AgentState) -> AgentState:
            holding = replace(state.agent.holding or Holding(), contested=True)
            return replace(state, agent=replace(state.agent, allowed_endpoints="", holding=holding))

        await self._writer.edit(agent, caller.actor, "withdraw hold", forget_allowance)
        await end_holds(self._database, agent)
        return await self._reply(caller, await self._writer.edit(agent, caller.actor, "refresh", lifecycle.start_over))

    async def _reply(self, caller: Caller, state: AgentState | None) -> Agent:
        assert state is not None
        return self._browsing.disclose(caller, await self._verdicts.wait_for(caller, state, _WAIT_SECONDS))

    def _follow(self, before: Entry | None, after: Entry | None) -> None:
        if before and self._listed:
            self._listed.pop(_key(before), None)
        if after and (holding := after.record.holding) and (holding.contested or holding.rivals):
            agent = after.record
            contest = Contest(agent.id, agent.url, agent.namespace, agent.owner, not holding.contested, holding.rivals)
            self._listed[_key(after)] = contest


def _key(entry: Entry) -> str:
    return f"{0 if entry.record.is_contested else 1}{entry.order}"
