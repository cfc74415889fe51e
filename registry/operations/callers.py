"""Finds the callers that a block, or a change to an agent's `callers`, would shut out."""

from msgspec.structs import asdict

from registry.directory.directory import Directory
from registry.domain import call_settings
from registry.domain.callers import admits
from registry.domain.permissions import Caller
from registry.domain.records import TokenRecord
from registry.operations.browsing import Browsing
from registry.operations.usage import Usage
from registry.protocol.approvals import EVERY_SKILL
from registry.protocol.credentials import CallersChange
from registry.protocol.schemas import CallSettings, skill_key
from registry.protocol.usage import CallerUsage

_SET_ADMIN_OWNER = "admin"  # the owner of AGENT_REGISTRY_ADMIN_TOKEN, which has no stored record


class Callers:
    def __init__(self, directory: Directory, browsing: Browsing, usage: Usage) -> None:
        self._tokens, self._browsing, self._usage = directory.records(TokenRecord), browsing, usage
        self._entries = directory.entries

    async def cut_off_by_block(self, caller: Caller, namespace: str, owner: str, skill: str) -> list[CallerUsage]:
        """Return the callers that used the owner's skill in the last week, if the skill is still handed out."""
        caller.require_admin()
        key = skill_key(skill)
        handed_out = [
            offered
            for entry in self._entries.values()
            if (entry.record.namespace, entry.record.owner) == (namespace, owner)
            for offered in entry.skills
            if key in (EVERY_SKILL, skill_key(offered.id), skill_key(offered.name))
        ]
        return await self._usage.owner_callers(caller, namespace, owner, handed_out)

    async def shut_out_by(self, caller: Caller, agent_id: str, change: CallersChange) -> list[CallerUsage]:
        """Return the agent's callers of the last week that are allowed now, but would not be after the change."""
        agent = (await self._browsing.entry(caller, agent_id)).record
        caller.require_control(agent)
        callers = call_settings.declare(agent, CallSettings(**asdict(change)), caller).callers
        admins = {_SET_ADMIN_OWNER, *(token.owner for token in self._tokens.values() if token.role == "admin")}
        return [
            used
            for used in await self._usage.agent_callers(caller, agent_id)
            if used.calls
            and used.caller not in admins
            and admits(agent.owner, agent.callers, used.caller)
            and not admits(agent.owner, callers, used.caller)
        ]
