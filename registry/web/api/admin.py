"""Routes for tokens and owners, the audit trail, export and import."""

from litestar.params import FromPath
from litestar.types import ASGIApp, Receive, Scope, Send

from registry.operations.transfer import Imported
from registry.protocol.errors import Conflict, Forbidden, NotFound, TooLarge
from registry.protocol.schemas import AuditEntry, Identity, NewToken, Owner, Page, Token, TokenRequest
from registry.protocol.tokens import RemovedOwner, Rotation, TokenPatch
from registry.web.api.routing import route
from registry.web.queries import AuditQuery, NoQuery, PageQuery
from registry.web.request import WebRequest

_JSON_LINES = "application/x-ndjson"
_EXPORT_HEADERS = [
    (b"content-type", _JSON_LINES.encode()),
    (b"content-disposition", b'attachment; filename="agent-registry.jsonl"'),
    (b"cache-control", b"no-store"),
]


class RemovalOfOwnerQuery(NoQuery, frozen=True, kw_only=True):
    owner: Owner
    dry_run: bool = False


@route("GET", "/v1/whoami", reply=Identity)
async def whoami(request: WebRequest) -> Identity:
    """Say whom the token stands for"""
    caller = request.user
    return Identity(caller.name, caller.owner, caller.role, caller.home)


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
async def create_token(request: WebRequest) -> NewToken:
    """Make a token

    The secret is shown once.
    """
    return await request.operations.tokens.create(request.user, await request.payload(TokenRequest))


@route("GET", "/v1/tokens", query=PageQuery, reply=Page[Token], errors=(Forbidden,))
async def list_tokens(request: WebRequest) -> Page[Token]:
    """List tokens"""
    query = request.query(PageQuery)
    return await request.operations.tokens.page(request.user, limit=query.limit, cursor=query.cursor)


@route(
    "PATCH",
    "/v1/tokens/{token_id:str}",
    body=TokenPatch,
    example={"call_namespaces": ["billing"]},
    reply=Token,
    errors=(Forbidden, NotFound, Conflict),
    costs_a_write=True,
)
async def update_token(request: WebRequest, token_id: FromPath[str]) -> Token:
    """Change a token's rights

    Its secret and its owner do not change.
    If it loses a right, or will expire sooner, its open requests and browser sessions end.
    """
    return await request.operations.tokens.update(request.user, token_id, await request.payload(TokenPatch))


@route(
    "POST",
    "/v1/tokens/{token_id:str}/rotate",
    body=Rotation,
    example={"overlap_seconds": 3600},
    reply=NewToken,
    errors=(Forbidden, NotFound, Conflict),
    costs_a_write=True,
)
async def rotate_token(request: WebRequest, token_id: FromPath[str]) -> NewToken:
    """Give a token a new secret

    The token keeps its id, so its leases and webhooks keep working. After the overlap, the old secret stops working,
    and the requests and browser sessions that it opened end. The body is optional.
    """
    return await request.operations.tokens.rotate(request.user, token_id, await request.payload(Rotation, empty=b"{}"))


@route("DELETE", "/v1/tokens/{token_id:str}", statuses=(204,), errors=(Forbidden, NotFound), costs_a_write=True)
async def revoke_token(request: WebRequest, token_id: FromPath[str]) -> None:
    """Revoke a token

    Its open streams and browser sessions end with it.
    """
    await request.operations.tokens.revoke(request.user, token_id)


@route(
    "DELETE",
    "/v1/owners",
    query=RemovalOfOwnerQuery,
    reply=RemovedOwner,
    errors=(Forbidden, NotFound, Conflict),
    costs_a_write=True,
)
async def remove_owner(request: WebRequest) -> RemovedOwner:
    """Remove an owner with all that it owns

    This removes its tokens, agents, credentials, webhooks, approvals, calls and usage, and its name from every agent's
    `callers`. With `dry_run`, the reply only lists what would be removed. If the request is interrupted, send it again.
    """
    query = request.query(RemovalOfOwnerQuery)
    return await request.operations.owners.remove(request.user, query.owner, dry_run=query.dry_run)


@route("GET", "/v1/audit", query=AuditQuery, reply=Page[AuditEntry], errors=(Forbidden,))
async def read_audit(request: WebRequest) -> Page[AuditEntry]:
    """List who changed what

    Newest first, as far back as `--log-retention` reaches.
    """
    query = request.query(AuditQuery)
    return await request.operations.audit.page(
        request.user,
        actor=query.actor,
        subject=query.subject,
        text=query.q,
        since=query.since,
        until=query.until,
        limit=query.limit,
        cursor=query.cursor,
    )


@route("GET", "/v1/export", reply=str, media_type=_JSON_LINES, errors=(Forbidden,))
async def export_registry(request: WebRequest) -> ASGIApp:
    """Export agents, their cards and history, leases and tokens

    The reply is a consistent snapshot, as JSON lines. A file without the closing line is incomplete.
    It holds the tokens' hashes, but no plain secret, no generated admin token and no audit trail.
    """
    operations, caller = request.operations, request.user

    async def stream(scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def write(lines: bytes) -> None:
            nonlocal started
            if not started:  # send the headers late, so that an early error can still be the reply
                started = True
                await send({"type": "http.response.start", "status": 200, "headers": list(_EXPORT_HEADERS)})
            await send({"type": "http.response.body", "body": lines, "more_body": True})

        # If the export ends early, the reply stays unfinished, so the client gets an error rather than a short file.
        async with operations.access.held_open(caller):
            await operations.transfer.export(caller, write)
            await send({"type": "http.response.body", "body": b"", "more_body": False})

    return stream


@route(
    "POST",
    "/v1/import",
    body=bytes,
    body_media_type="application/octet-stream",
    example='{"format":"agent-registry-export","version":1}\n{"table":"end","rows":0}\n',
    reply=Imported,
    errors=(Forbidden, Conflict, TooLarge),
    costs_a_write=True,
)
async def import_registry(request: WebRequest) -> Imported:
    """Import an export file

    The import is all or nothing, and only adds: existing data stays, and a file with an agent or token that is already
    here is refused. The imported agents are checked at once, and their leases start a full term.
    """
    return await request.operations.transfer.import_(request.user, request.stream())


ROUTES = [
    whoami,
    create_token,
    list_tokens,
    update_token,
    rotate_token,
    revoke_token,
    remove_owner,
    read_audit,
    export_registry,
    import_registry,
]
