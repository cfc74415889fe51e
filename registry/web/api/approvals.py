"""Routes for approving and blocking skills."""

from typing import Annotated

from litestar.params import FromPath
from msgspec import Meta

from registry.domain.filters import Namespaces
from registry.protocol.approvals import Approval, ApprovalPage, Decision
from registry.protocol.errors import Conflict, Forbidden, NotFound
from registry.protocol.schemas import ApprovalState, Owner
from registry.web.api.routing import route
from registry.web.queries import PageQuery
from registry.web.request import WebRequest


class ApprovalsQuery(PageQuery, frozen=True, kw_only=True):
    namespace: Annotated[Namespaces, Meta(description="Repeats. Unset, all.")] = ()
    owner: Owner | None = None
    state: Annotated[tuple[ApprovalState, ...], Meta(description="Repeats; any may hold.")] = ()


@route(
    "POST",
    "/v1/approvals",
    body=Decision,
    example={"namespace": "prod", "owner": "billing", "skill": "issue_invoice", "state": "approved"},
    reply=Approval,
    errors=(Forbidden, Conflict),
    costs_a_write=True,
)
async def decide_on_skill(request: WebRequest) -> Approval:
    """Approve or block an owner's skill

    The decision covers all of that owner's present and future agents in the namespace, and replaces an earlier one.
    """
    return await request.operations.approvals.decide(request.user, await request.payload(Decision))


@route("GET", "/v1/approvals", query=ApprovalsQuery, reply=ApprovalPage)
async def list_approvals(request: WebRequest) -> ApprovalPage:
    """List decisions, and the skills that await one

    An admin sees them all, and anyone else sees their own.
    """
    query = request.query(ApprovalsQuery)
    return request.operations.approvals.page(
        request.user,
        namespaces=query.namespace,
        owner=query.owner,
        states=query.state,
        limit=query.limit,
        cursor=query.cursor,
    )


@route("DELETE", "/v1/approvals/{approval_id:str}", statuses=(204,), errors=(Forbidden, NotFound), costs_a_write=True)
async def withdraw_decision(request: WebRequest, approval_id: FromPath[str]) -> None:
    """Withdraw a decision

    In a namespace that requires approval, the skill then awaits it. In any other, the skill is handed out.
    """
    await request.operations.approvals.withdraw(request.user, approval_id)


@route(
    "DELETE",
    "/v1/approvals/required/{namespace:str}",
    statuses=(204,),
    errors=(Forbidden, NotFound),
    costs_a_write=True,
)
async def stop_requiring_approval(request: WebRequest, namespace: FromPath[str]) -> None:
    """Stop requiring approval in a namespace

    Take it out of every node's `--require-approval` too, or the next start turns it on again.
    """
    await request.operations.approvals.stop_requiring(request.user, namespace)


ROUTES = [decide_on_skill, list_approvals, withdraw_decision, stop_requiring_approval]
