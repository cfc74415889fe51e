"""Who changed what."""

from registry.web.console import paging
from registry.web.console.pages import Html, page, render
from registry.web.console.request import ConsoleRequest
from registry.web.queries import AuditQuery


@page("/audit", signed_in=True)
async def audit_trail(request: ConsoleRequest) -> Html:
    query, me, operations = request.asked(AuditQuery), request.user, request.operations
    listed = await operations.audit.page(
        me, actor=query.actor, subject=query.subject, limit=paging.ROWS, cursor=query.cursor
    )
    agents = {it.subject: operations.browsing.peek(me, it.subject) for it in listed.items}
    return render(request, "audit.html", query=query, listed=listed, agents=agents)


ROUTES = [audit_trail]
