"""The audit trail's page: who changed what."""

from collections.abc import Mapping
from typing import Any

from registry.web.console import paging
from registry.web.console.pages import Html, page, render
from registry.web.console.request import ConsoleRequest
from registry.web.console.text import plain
from registry.web.queries import AuditQuery

Change = tuple[str, Any, Any]  # a field, and its old and new values

_BLANK: tuple[Any, ...] = (None, "", (), {}, False)
_MOST_BRIEF, _LONGEST_BRIEF = 2, 50


@page("/audit", signed_in=True)
async def audit_trail(request: ConsoleRequest) -> Html:
    query, me, operations = request.asked(AuditQuery), request.user, request.operations
    listed = await operations.audit.page(
        me,
        actor=query.actor,
        subject=query.subject,
        text=query.q,
        since=query.since,
        until=query.until,
        limit=paging.ROWS,
        cursor=query.cursor,
    )
    return render(request, "audit.html", query=query, listed=listed, split=_split)


def _split(changes: Mapping[str, tuple[Any, Any]]) -> tuple[list[Change], list[Change]]:
    """Split changes into the first few that fit on a line, and the rest, which the page folds away."""
    made = [(field, old, new) for field, (old, new) in changes.items() if old not in _BLANK or new not in _BLANK]
    brief = [change for change in made if len(plain(change[1]) + plain(change[2])) <= _LONGEST_BRIEF][:_MOST_BRIEF]
    return brief, [change for change in made if change not in brief]


ROUTES = [audit_trail]
