"""Webhooks, with their last deliveries."""

from typing import Any, get_args

from registry.protocol.errors import RegistryError
from registry.protocol.webhooks import EventType, WebhookRequest
from registry.web.admission import base_url
from registry.web.console import paging
from registry.web.console.forms import checked, refusal
from registry.web.console.notices import quoted
from registry.web.console.pages import Html, page, redirect, render
from registry.web.console.request import ConsoleRequest
from registry.web.queries import Cursor, NoQuery


class WebhooksQuery(NoQuery, frozen=True, kw_only=True):
    cursor: Cursor = None


@page("/webhooks", signed_in=True)
async def list_webhooks(request: ConsoleRequest) -> Html:
    return await _webhooks_page(request)


@page("/webhooks", "POST", writes=True)
async def change_webhooks(request: ConsoleRequest) -> Html:
    form, me, webhooks = request.filled, request.user, request.operations.webhooks
    name = quoted(form.get("subject", ""))
    if id := form.get("test"):
        if (await webhooks.test(me, id)).delivered:
            return redirect(request, "/webhooks", f"The receiver of {name} took the test event.")
        return redirect(request, "/webhooks", f"Warning: the test event did not reach {name}. Its deliveries say why.")
    if id := form.get("resume"):
        await webhooks.resume(me, id)
        return redirect(request, "/webhooks", f"The webhook {name} is resumed.")
    if id := form.get("remove"):
        await webhooks.remove(me, id)
        return redirect(request, "/webhooks", f"The webhook {name} was removed.")
    values = form | {"events": [value for name, value in request.form_fields if name == "events"]}
    try:
        made = await webhooks.create(me, checked(values, WebhookRequest), base_url(request))
    except RegistryError as error:
        return await _webhooks_page(request, error.status, form=values, **refusal(error, ("url", "name", "namespace")))
    return await _webhooks_page(request, made=made, form={})


async def _webhooks_page(request: ConsoleRequest, status: int = 200, **context: Any) -> Html:
    cursor = request.asked(WebhooksQuery).cursor
    listed = await request.operations.webhooks.page(request.user, limit=paging.ROWS, cursor=cursor)
    shown = {"listed": listed, "cursor": cursor, "events": get_args(EventType), "made": None}
    return render(request, "webhooks.html", status, **shown | context)


ROUTES = [list_webhooks, change_webhooks]
