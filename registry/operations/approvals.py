"""Approving and blocking an owner's skills. The directory applies the decisions, so every interface obeys them."""

from collections.abc import Collection
from datetime import UTC, datetime

from sortedcontainers import SortedDict

from registry.directory.approvals import ApprovalList
from registry.directory.follower import Follower
from registry.domain.approval import approval_id, spelled_identity
from registry.domain.permissions import Caller
from registry.domain.records import ApprovalRecord, ApprovalRequirement, Clock
from registry.operations.paging import page_of
from registry.protocol.approvals import EVERY_SKILL, Approval, ApprovalPage, Decision
from registry.protocol.errors import Conflict, NotFound
from registry.protocol.schemas import EVERY_NAMESPACE, ApprovalState, skill_key
from registry.store.approvals import require_approval
from registry.store.database import Database
from registry.store.writer import Writer


class Approvals:
    def __init__(self, database: Database, writer: Writer, follower: Follower, clock: Clock) -> None:
        self._database, self._writer, self._follower, self._clock = database, writer, follower, clock
        self._directory = follower.directory
        self._decisions = follower.directory.records(ApprovalRecord)
        self._list = ApprovalList(follower.directory)

    async def decide(self, caller: Caller, decision: Decision) -> Approval:
        """The skill need not be registered yet."""
        caller.require_admin()
        namespace, owner = decision.namespace, decision.owner
        of_all = self._decisions.get(approval_id(namespace, owner, EVERY_SKILL))
        is_for_one = skill_key(decision.skill) != EVERY_SKILL
        if decision.state == "approved" and is_for_one and of_all and of_all.state == "blocked":
            raise Conflict(f"Every skill of {owner!r} is blocked in {namespace!r}. Withdraw that block first.")
        record = self._record(decision, caller.actor)

        def decide(stored: ApprovalRecord | None) -> ApprovalRecord:
            return stored if stored and stored.state == record.state else record

        action = "approve" if decision.state == "approved" else "block"
        stored = await self._writer.write_record(ApprovalRecord, record.id, caller.actor, action, decide)
        return self._list.by_id[(stored or record).id]

    async def withdraw(self, caller: Caller, id: str) -> None:
        caller.require_admin()
        if not await self._follower.find(lambda: self._decisions.get(id)):
            raise NotFound(f"No decision has the id {id[:100]!r}. List the approvals.", code="unknown_approval")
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
        """By namespace, owner and skill. An admin sees all, and anyone else their own."""
        listed = self._list.by_state[next(iter(states)) if len(states) == 1 else None]
        if caller.role != "admin" or namespaces or owner is not None or len(states) > 1:
            listed = SortedDict(
                (key, it)
                for key, it in listed.items()
                if (caller.role == "admin" or (it.owner == caller.owner and caller.can_read(it.namespace)))
                and (not namespaces or it.namespace in namespaces or EVERY_NAMESPACE in namespaces)
                and owner in (None, it.owner)
                and (not states or it.state in states)
            )
        page = page_of(listed, limit, cursor)
        required = sorted(
            it for it in self._directory.approval.required if it == EVERY_NAMESPACE or caller.can_read(it)
        )
        return ApprovalPage(page.items, page.total, page.next_cursor, required)

    async def require(self, namespace: str) -> None:
        """Turn approval on, unless it is, and approve what is live there by its id and by its name."""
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
        """Blocks stay. A node that starts with the namespace in --require-approval turns it on again."""
        caller.require_admin()
        if not await self._follower.find(lambda: self._directory.records(ApprovalRequirement).get(namespace)):
            raise NotFound(f"{namespace[:100]!r} was never named with --require-approval.")
        await self._writer.write_record(ApprovalRequirement, namespace, caller.actor, "stop requiring", lambda _: None)

    def _record(self, decision: Decision, actor: str) -> ApprovalRecord:
        namespace, owner, skill = decision.namespace, decision.owner, decision.skill
        id = approval_id(namespace, owner, skill)
        return ApprovalRecord(id, namespace, owner, skill, decision.state, actor, self._now())

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._clock(), UTC)
