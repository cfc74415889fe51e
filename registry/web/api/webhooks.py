"""Routes for webhooks."""

from litestar.params import FromPath

from registry.protocol.errors import AddressNotAllowed, Conflict, Forbidden, NotFound
from registry.protocol.schemas import Page
from registry.protocol.webhooks import Delivery, NewWebhook, Webhook, WebhookRequest
from registry.web.admission import base_url
from registry.web.api.routing import route
from registry.web.queries import PageQuery
from registry.web.request import WebRequest

_WEBHOOK = "/v1/webhooks/{webhook_id:str}"


@route(
    "POST",
    "/v1/webhooks",
    body=WebhookRequest,
    example={"url": "https://hooks.example/agents", "events": ["skill.unavailable", "skill.available"]},
    reply=NewWebhook,
    statuses=(201,),
    errors=(Forbidden, AddressNotAllowed),
    costs_a_write=True,
)
async def create_webhook(request: WebRequest) -> NewWebhook:
    """Make a webhook

    The webhook has this token's rights, and pauses when the token ends.
    Its secret is shown once, and its URL is never shown.
    """
    wanted = await request.payload(WebhookRequest)
    return await request.operations.webhooks.create(request.user, wanted, base_url(request))


@route("GET", "/v1/webhooks", query=PageQuery, reply=Page[Webhook], errors=(Forbidden,))
async def list_webhooks(request: WebRequest) -> Page[Webhook]:
    """List webhooks, with their last deliveries

    An admin sees them all, and a publisher sees its own.
    """
    query = request.query(PageQuery)
    return await request.operations.webhooks.page(request.user, limit=query.limit, cursor=query.cursor)


@route("GET", _WEBHOOK, reply=Webhook, errors=(Forbidden, NotFound))
async def get_webhook(request: WebRequest, webhook_id: FromPath[str]) -> Webhook:
    """Show a webhook, with its last deliveries"""
    return await request.operations.webhooks.get(request.user, webhook_id)


@route("DELETE", _WEBHOOK, statuses=(204,), errors=(Forbidden, NotFound), costs_a_write=True)
async def remove_webhook(request: WebRequest, webhook_id: FromPath[str]) -> None:
    """Remove a webhook, and its undelivered events"""
    await request.operations.webhooks.remove(request.user, webhook_id)


@route("POST", f"{_WEBHOOK}/test", reply=Delivery, errors=(Forbidden, NotFound, Conflict), costs_a_write=True)
async def test_webhook(request: WebRequest, webhook_id: FromPath[str]) -> Delivery:
    """Send a test event

    It is sent once, now. The reply says whether it was delivered.
    """
    return await request.operations.webhooks.test(request.user, webhook_id)


@route("POST", f"{_WEBHOOK}/resume", reply=Webhook, errors=(Forbidden, NotFound), costs_a_write=True)
async def resume_webhook(request: WebRequest, webhook_id: FromPath[str]) -> Webhook:
    """Resume a webhook, or move it to this token

    The token must have the same owner and role as the one that made it. The secret stays.
    """
    return await request.operations.webhooks.resume(request.user, webhook_id)


ROUTES = [create_webhook, list_webhooks, get_webhook, remove_webhook, test_webhook, resume_webhook]
