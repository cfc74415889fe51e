"""Approving and blocking skills, and allowing agents to share an endpoint."""

from typing import Any

from registry.protocol.approvals import Decision
from registry.protocol.errors import Conflict, InvalidRequest
from registry.protocol.schemas import ApprovalState
from registry.web.console import paging
from registry.web.console.forms import checked, refusal
from registry.web.console.pages import Html, page, redirect, render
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
    form, approvals, shown = request.filled, request.operations.approvals, request.asked(ApprovalsPageQuery).state
    if id := form.get("withdraw"):
        await approvals.withdraw(request.user, id)
        return redirect(request, f"/approvals?state={shown}&done=withdrawn")
    if id := form.get("allow"):
        await request.operations.contests.allow(request.user, id)
        return redirect(request, f"/approvals?state={shown}&done=allowed")
    if id := form.get("withdraw_hold"):
        await request.operations.contests.withdraw(request.user, id)
        return redirect(request, f"/approvals?state={shown}&done=hold-withdrawn")
    try:
        decided = await approvals.decide(request.user, checked(form, Decision))
    except (InvalidRequest, Conflict) as error:
        return _approvals_page(request, error.status, **refusal(error, Decision.__struct_fields__))
    return redirect(request, f"/approvals?state={shown}&done={decided.state}")


def _approvals_page(request: ConsoleRequest, status: int = 200, **context: Any) -> Html:
    query, me, approvals = request.asked(ApprovalsPageQuery), request.user, request.operations.approvals
    listed = approvals.page(me, states=[query.state], limit=paging.ROWS, cursor=query.cursor)
    contests = request.operations.contests.page(me, limit=paging.ROWS)
    return render(request, "approvals.html", status, query=query, listed=listed, contests=contests, **context)


ROUTES = [list_approvals, decide]
