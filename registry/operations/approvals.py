"""Approving and blocking an owner's skills. The directory applies the decisions, so every interface obeys them."""

from collections.abc import Collection
from datetime import UTC, datetime
from difflib import get_close_matches
from itertools import islice

from msgspec.structs import replace
from sortedcontainers import SortedDict

from registry.directory.approvals import ApprovalList
from registry.directory.follower import Follower
from registry.domain.approval import approval_id, spelled_identity
from registry.domain.permissions import Caller
from registry.domain.records import ApprovalRecord, ApprovalRequirement, Clock
from registry.operations.paging import page_of
from registry.protocol.approvals import EVERY_SKILL, Approval, ApprovalPage, Decision
from registry.protocol.errors import Conflict, InvalidRequest, NotFound
from registry.protocol.schemas import EVERY_NAMESPACE, EVERY_OWNER, ApprovalState, skill_key
from registry.store.approvals import require_approval
from registry.store.database import Database
from registry.store.writer import Writer

_MOST_COMPARED = 2000


class Approvals:
    def __init__(self, database: Database, writer: Writer, follower: Follower, clock: Clock) -> None:
        self._database, self._writer, self._follower, self._clock = database, writer, follower, clock
        self._directory = follower.directory
        self._decisions = follower.directory.records(ApprovalRecord)
        self._list = ApprovalList(follower.directory)

    async def decide(self, caller: Caller, decision: Decision) -> Approval:
        """Approve or block an owner's skill, which need not be registered yet."""
        caller.require_admin()
        namespace, owner = decision.namespace, decision.owner
        if owner == EVERY_OWNER:
            raise InvalidRequest("`owner` cannot be *. A decision is about one owner's skill, so name the owner.")
        of_all = self._decisions.get(approval_id(namespace, owner, EVERY_SKILL))
        is_for_one = skill_key(decision.skill) != EVERY_SKILL
        if decision.state == "approved" and is_for_one and of_all and of_all.state == "blocked":
            raise Conflict(f"Every skill of {owner!r} is blocked in {namespace!r}. Withdraw that block first.")
        record = self._record(decision, caller.actor)

        def decide(stored: ApprovalRecord | None) -> ApprovalRecord:
            return stored if stored and stored.state == record.state else record

        action = "approve" if decision.state == "approved" else "block"
        stored = await self._writer.write_record(ApprovalRecord, record.id, caller.actor, action, decide)
        return replace(self._list.by_id[(stored or record).id], warning=self._why_nothing_matches(decision))

    def state(self, caller: Caller, namespace: str, owner: str, skill: str) -> ApprovalState | None:
        """Return the decision on exactly this skill, or None. A decision on all of the owner's skills is ignored."""
        caller.require_admin()
        decision = self._decisions.get(approval_id(namespace, owner, skill))
        return decision.state if decision else None

    def find(self, caller: Caller, id: str) -> Approval:
        """Return the decision, or the skill awaiting a decision, that has this id."""
        caller.require_admin()
        if approval := self._list.by_id.get(id):
            return approval
        raise _unknown(id)

    async def withdraw(self, caller: Caller, id: str) -> None:
        caller.require_admin()
        if not await self._follower.find(lambda: self._decisions.get(id)):
            raise _unknown(id)
        await self._writer.write_record(ApprovalRecord, id, caller.actor, "withdraw decision", lambda _: None)

    def page(
        self,
        caller: Caller,
        *,
        namespaces: Collection[str] = (),
        owner: str | None = None,
        states: Collection[ApprovalState] = (),
        limit: int = 100,
        cursor: str | None = None,
    ) -> ApprovalPage:
        """List approvals by namespace, owner and skill. An admin sees them all, and anyone else sees their own."""
        listed = self._list.by_state[next(iter(states)) if len(states) == 1 else None]
        if caller.role != "admin" or namespaces or owner is not None or len(states) > 1:
            listed = SortedDict(
                (key, approval)
                for key, approval in listed.items()
                if (caller.role == "admin" or (approval.owner == caller.owner and caller.can_read(approval.namespace)))
                and (not namespaces or approval.namespace in namespaces or EVERY_NAMESPACE in namespaces)
                and owner in (None, approval.owner)
                and (not states or approval.state in states)
            )
        page = page_of(listed, limit, cursor)
        required = sorted(
            name for name in self._directory.approval.required if name == EVERY_NAMESPACE or caller.can_read(name)
        )
        return ApprovalPage(page.items, page.total, page.next_cursor, required)

    async def require(self, namespace: str) -> None:
        """Turn approval on in a namespace, if it is off.

        The skills that are live there are approved, both by id and by name, so that they stay available.
        """
        if self._directory.approval.requires_approval(namespace):
            return
        actor = "--require-approval"
        granted = (
            self._record(Decision(entry.record.namespace, entry.record.owner, spelling, "approved"), actor)
            for entry in self._directory.entries.values()
            if entry.status in ("live", "draining") and namespace in (EVERY_NAMESPACE, entry.record.namespace)
            for skill in entry.skills
            for spelling in (skill.name, spelled_identity(skill))
            if skill_key(spelling) not in ("", EVERY_SKILL, *entry.barred_keys)
        )
        await require_approval(self._database, namespace, {it.id: it for it in granted}.values(), actor, self._now())
        await self._follower.sync()

    async def stop_requiring(self, caller: Caller, namespace: str) -> None:
        """Turn approval off, but keep the blocks.

        A node whose --require-approval names the namespace turns it on again.
        """
        caller.require_admin()
        if not await self._follower.find(lambda: self._directory.records(ApprovalRequirement).get(namespace)):
            raise NotFound(f"{namespace[:100]!r} was never named with --require-approval.")
        await self._writer.write_record(ApprovalRequirement, namespace, caller.actor, "stop requiring", lambda _: None)

    def _why_nothing_matches(self, decision: Decision) -> str | None:
        namespace, owner, key = decision.namespace, decision.owner, skill_key(decision.skill)
        if self._list.by_id[approval_id(namespace, owner, decision.skill)].agents:
            return None
        here = [entry for entry in self._directory.entries.values() if entry.record.namespace == namespace]
        if not (own := [entry for entry in here if entry.record.owner == owner]):
            near = _nearest(owner, {entry.record.owner for entry in here})
            return f"{owner!r} has no agent in {namespace!r} yet, so this changes nothing for now.{near}"
        skills = [skill for entry in own if entry.stored_card for skill in entry.stored_card.card.skills]
        if key == EVERY_SKILL or any(key in (skill_key(skill.id), skill_key(skill.name)) for skill in skills):
            return None
        near = _nearest(decision.skill, set(map(spelled_identity, skills)))
        return f"No agent of {owner!r} in {namespace!r} has that skill yet, so this changes nothing for now.{near}"

    def _record(self, decision: Decision, actor: str) -> ApprovalRecord:
        namespace, owner, skill = decision.namespace, decision.owner, decision.skill
        id = approval_id(namespace, owner, skill)
        return ApprovalRecord(id, namespace, owner, skill, decision.state, actor, self._now())

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._clock(), UTC)


def _unknown(id: str) -> NotFound:
    return NotFound(f"No decision has the id {id[:100]!r}. List the approvals.", code="unknown_approval")


def _nearest(typed: str, names: Collection[str]) -> str:
    by_key = {skill_key(name): name for name in islice(names, _MOST_COMPARED)}
    near = get_close_matches(skill_key(typed[:100]), by_key, n=1)
    return f" Did you mean {by_key[near[0]]!r}?" if near else " If that is wrong, check the spelling."
