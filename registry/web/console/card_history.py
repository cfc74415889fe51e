"""An agent's older cards, each with its whole difference from the one before."""

import json

from litestar.params import FromPath

from registry.web.console.agent import AGENT_PATH
from registry.web.console.differences import differences
from registry.web.console.pages import Html, page, render
from registry.web.console.request import ConsoleRequest
from registry.web.queries import NoQuery, Time


class CardHistoryQuery(NoQuery, frozen=True, kw_only=True):
    at: Time | None = None


@page(f"{AGENT_PATH}/cards")
async def show_older_card(request: ConsoleRequest, agent_id: FromPath[str]) -> Html:
    me, browsing = request.user, request.operations.browsing
    past = await browsing.card_at(me, agent_id, request.asked(CardHistoryQuery).at)
    card, before = _readable(past.published), past.published_before
    changes = list(differences(_readable(before), card)) if before else None
    entry = await browsing.entry(me, agent_id)
    return render(request, "card_history.html", entry=entry, past=past, card=card, changes=changes)


def _readable(published: bytes) -> object:
    """Decode a card, replacing any lone surrogate, which JSON can hold but a UTF-8 page cannot."""
    return json.loads(json.dumps(json.loads(published), ensure_ascii=False).encode(errors="replace"))


ROUTES = [show_older_card]
