"""Enforces `callers`, blocks, admins' drains and contested endpoints on follow-ups and on calls that are open."""

import asyncio
from collections.abc import Collection

from registry.calling.a2a.model import A2aOperation, CancelTask, GetTask, SendMessage
from registry.directory.directory import Directory
from registry.domain.callers import may_call
from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.domain.records import ApprovalRecord
from registry.domain.registration import is_kept_out
from registry.operations.access import OpenRequest
from registry.operations.gateway.request import CallRequest
from registry.protocol.errors import Forbidden
from registry.protocol.schemas import Match, Skill, skill_key


class Barring:
    """`open_calls` is a live view of the gateway's open calls, which are cut off if they become forbidden."""

    def __init__(self, directory: Directory, open_calls: Collection[tuple[CallRequest, OpenRequest]]) -> None:
        self._directory, self._open_calls = directory, open_calls
        self._is_review_due = False
        directory.subscribe(self._follow_agent)
        directory.subscribe_to(ApprovalRecord, self._follow_decision)

    def require_allowed(self, caller: Caller, match: Match, operation: A2aOperation) -> None:
        """Raise `Forbidden` if the caller may not use this replica.

        Call it before each attempt. Canceling is always allowed.
        """
        if refusal := self._refusal(caller, match, operation):
            raise refusal
        entry = self._directory.entries.get(match.agent_id)
        starts_a_task = isinstance(operation, SendMessage) and not operation.message.task_id
        if entry and starts_a_task and is_kept_out(entry.record):
            raise Forbidden(
                "An admin has drained the replica that has this context, so it starts no new task. "
                "Send the message with no `contextId`.",
                code="drained",
            )

    def may_read(self, caller: Caller, match: Match) -> bool:
        """Whether the caller may see what the replica's tasks hold. If not, canceling one shows only its state."""
        return not self._refusal(caller, match, GetTask(""))

    def _refusal(self, caller: Caller, match: Match, operation: A2aOperation) -> Forbidden | None:
        if isinstance(operation, CancelTask):
            return None
        rules = self._directory.approval
        if rules.is_blocked(match.namespace, match.owner, match.skill.id, match.skill.name):
            return Forbidden("An admin has blocked this skill. Its tasks can only be canceled.", code="blocked")
        if (entry := self._directory.entries.get(match.agent_id)) and entry.record.is_contested:
            return Forbidden("The replica's endpoint is contested. Its tasks can only be canceled.", code="contested")
        if entry and not may_call(entry.record, caller):
            return not_a_caller(caller, "The replica", "Its tasks can only be canceled.")
        return None

    def _follow_agent(self, before: Entry | None, after: Entry | None) -> None:
        if before and after and (_who_may_call(before) != _who_may_call(after)):
            self._review_soon()

    def _follow_decision(self, before: ApprovalRecord | None, after: ApprovalRecord | None) -> None:
        if after and after.state == "blocked":
            self._review_soon()

    def _review_soon(self) -> None:
        """Review the open calls on the next turn of the loop, since listeners run before the directory
        applies a change.
        """
        if self._open_calls and not self._is_review_due:
            self._is_review_due = True
            asyncio.get_running_loop().call_soon(self._review)

    def _review(self) -> None:
        self._is_review_due = False
        for request, open_request in self._open_calls:
            match, operation = request.match, request.operation
            if match and operation and (refusal := self._refusal(request.caller, match, operation)):
                request.cut_off_by = refusal
                open_request.end()


def not_a_caller(caller: Caller, subject: str, advice: str) -> Forbidden:
    detail = f"{subject} takes calls only from the owners in its `callers`, and {caller.owner!r} is not among them."
    return Forbidden(f"{detail} {advice}", code="not_a_caller")


def _who_may_call(entry: Entry) -> tuple[object, ...]:
    return entry.record.is_contested, entry.record.owner, entry.record.callers


def takes_new_tasks(entry: Entry, key: str) -> bool:
    return not (entry.record.is_contested or is_kept_out(entry.record) or blocked_skill(entry, key))


def blocked_skill(entry: Entry, key: str) -> Skill | None:
    """Return the skill that a block hides under this key, so that its tasks can still be found and canceled."""
    blocked = {withheld.skill for withheld in entry.withheld if withheld.state == "blocked"}
    skills = entry.stored_card.card.skills if entry.stored_card and blocked else ()
    hidden = (skill for skill in skills if skill.id in blocked or skill.name in blocked)
    return next((skill for skill in hidden if key in (skill_key(skill.id), skill_key(skill.name))), None)
