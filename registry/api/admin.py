"""Routes for tokens and the audit trail."""

from litestar.params import FromPath

from registry.api.call import Call, route
from registry.api.queries import AuditQuery, PageQuery
from registry.errors import Forbidden, NotFound
from registry.schemas import AuditEntry, NewToken, Page, Token, TokenRequest


@route(
    "POST",
    "/v1/tokens",
    body=TokenRequest,
    example={"name": "billing", "role": "publisher", "namespaces": ["billing"]},
    reply=NewToken,
    statuses=(201,),
    errors=(Forbidden,),
    costs_a_write=True,
)
async def create_token(request: Call) -> NewToken:
    """Make a token

    The secret is shown once. To rotate a token, make another for the same owner, then revoke the old one.
    """
    return await request.operations.tokens.create(request.user, await request.payload(TokenRequest))


@route("GET", "/v1/tokens", query=PageQuery, reply=Page[Token], errors=(Forbidden,))
async def list_tokens(request: Call) -> Page[Token]:
    """List tokens"""
    query = request.query(PageQuery)
    return request.operations.tokens.page(request.user, limit=query.limit, cursor=query.cursor)


@route("DELETE", "/v1/tokens/{token_id:str}", statuses=(204,), errors=(Forbidden, NotFound), costs_a_write=True)
async def revoke_token(request: Call, token_id: FromPath[str]) -> None:
    """Revoke a token

    Its open streams and browser sessions end with it.
    """
    await request.operations.tokens.revoke(request.user, token_id)


@route("GET", "/v1/audit", query=AuditQuery, reply=Page[AuditEntry], errors=(Forbidden,))
async def read_audit(request: Call) -> Page[AuditEntry]:
    """List who changed what

    Newest first, as far back as `--log-retention` reaches.
    """
    query = request.query(AuditQuery)
    return await request.operations.audit.page(
        request.user, actor=query.actor, subject=query.subject, limit=query.limit, cursor=query.cursor
    )


ROUTES = [create_token, list_tokens, revoke_token, read_audit]
