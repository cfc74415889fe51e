"""Approving and blocking skills, and allowing agents to share an endpoint."""

from typing import Any

from registry.protocol.approvals import EVERY_SKILL, Approval, Decision
from registry.protocol.errors import Conflict, InvalidRequest
from registry.protocol.schemas import EVERY_NAMESPACE, ApprovalState
from registry.web.console import paging
from registry.web.console.forms import checked, refusal
from registry.web.console.notices import quoted
from registry.web.console.pages import Html, page, redirect, render, unconfirmed
from registry.web.console.request import ConsoleRequest
from registry.web.queries import Cursor, NoQuery


class ApprovalsPageQuery(NoQuery, frozen=True, kw_only=True):
    state: ApprovalState = "awaiting"
    cursor: Cursor = None


@page("/approvals", signed_in=True)
async def list_approvals(request: ConsoleRequest) -> Html:
    return _approvals_page(request)


@page("/approvals", "POST", writes=True)
async def decide(request: ConsoleRequest) -> Html:
    """Apply a decision. A row's form sends the state that the row showed as `seen`, so a stale form changes nothing."""
    form, me, approvals = request.filled, request.user, request.operations.approvals
    me.require_admin()
    if "allow" in form or "withdraw_hold" in form:
        return await _settle_contest(request)
    subject: Approval | Decision
    try:
        if "withdraw" in form:
            subject = approvals.find(me, form["withdraw"])
            withholds = subject.state == "approved" and _requires_approval(request, subject.namespace)
        else:
            subject = checked({name: form[name] for name in Decision.__struct_fields__ if name in form}, Decision)
            withholds = subject.state == "blocked"
        place, name = (subject.namespace, subject.owner, subject.skill), _name_of(subject)
        if form.get("seen", state := approvals.state(me, *place) or "awaiting") != state:
            return _back(request, f"Warning: nothing was changed, since {name} has become {state} in the meantime.")
        callers = await request.operations.callers.cut_off_by_block(me, *place) if withholds else []
        if warned_of := unconfirmed(request, [used.caller for used in callers]):
            return _approvals_page(request, 409, subject=name, callers=callers, warned_of=warned_of)
        if isinstance(subject, Approval):
            await approvals.withdraw(me, subject.id)
            return _back(request, f"Withdrew the decision on {name}.")
        warning = (await approvals.decide(me, subject)).warning
    except (InvalidRequest, Conflict) as error:
        return _approvals_page(request, error.status, **refusal(error, Decision.__struct_fields__))
    done = f"{subject.state} {name}."
    return _back(request, f"Warning: you {done} {warning}" if warning else done[0].upper() + done[1:])


async def _settle_contest(request: ConsoleRequest) -> Html:
    form, me, contests = request.filled, request.user, request.operations.contests
    agent = (await request.operations.browsing.entry(me, form.get("allow") or form["withdraw_hold"])).record
    name = f"{quoted(agent.url)} of {quoted(agent.owner)}"
    if "allow" in form:
        await contests.allow(me, agent.id)
        return _back(request, f"{name} may share its endpoint.")
    await contests.withdraw(me, agent.id)
    return _back(request, f"Withdrew the hold of {name}.")


def _requires_approval(request: ConsoleRequest, namespace: str) -> bool:
    return not {namespace, EVERY_NAMESPACE}.isdisjoint(
        request.operations.approvals.page(request.user, limit=1).required
    )


def _name_of(subject: Approval | Decision) -> str:
    skill = "every skill" if subject.skill == EVERY_SKILL else quoted(subject.skill)
    return f"{skill} of {quoted(subject.owner)} in {subject.namespace}"


def _back(request: ConsoleRequest, notice: str) -> Html:
    return redirect(request, f"/approvals?state={request.asked(ApprovalsPageQuery).state}", notice)


def _approvals_page(request: ConsoleRequest, status: int = 200, **context: Any) -> Html:
    query, me, approvals = request.asked(ApprovalsPageQuery), request.user, request.operations.approvals
    listed = approvals.page(me, states=[query.state], limit=paging.ROWS, cursor=query.cursor)
    contests = request.operations.contests.page(me, limit=paging.ROWS)
    return render(request, "approvals.html", status, query=query, listed=listed, contests=contests, **context)


ROUTES = [list_approvals, decide]
