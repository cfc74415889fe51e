"""Routes for agents' credentials."""

from typing import Annotated

from litestar.params import FromPath
from msgspec import Meta
from msgspec.structs import replace

from registry.protocol.credentials import Credential, CredentialRequest, Reencrypted
from registry.protocol.errors import AddressNotAllowed, Conflict, Forbidden, NotFound
from registry.protocol.schemas import Owner, Page
from registry.web.api.routing import route
from registry.web.queries import NoQuery, PageQuery
from registry.web.request import WebRequest

_CREDENTIAL = "/v1/credentials/{name:str}"
_EXAMPLE = {"name": "billing-key", "for": ["https://agents.example/billing"], "headers": {"X-Api-Key": "the secret"}}


class OwnerQuery(NoQuery, frozen=True, kw_only=True):
    owner: Annotated[Owner | None, Meta(description="Unset, the token's. Only an admin names another.")] = None


class RemovalQuery(OwnerQuery, frozen=True, kw_only=True):
    force: Annotated[bool, Meta(description="Remove it although agents name it. They go down.")] = False


class CredentialsQuery(PageQuery, frozen=True, kw_only=True):
    owner: Annotated[Owner | None, Meta(description="Only this owner's.")] = None


@route(
    "POST",
    "/v1/credentials",
    body=CredentialRequest,
    example=_EXAMPLE,
    reply=Credential,
    statuses=(201,),
    errors=(Forbidden, Conflict, AddressNotAllowed),
    costs_a_write=True,
)
async def create_credential(request: WebRequest) -> Credential:
    """Store a credential

    It is sent only to URLs under its prefixes, for the owner's agents that name it. Its secrets are never shown.
    """
    return await request.operations.credentials.create(request.user, await request.payload(CredentialRequest))


@route("GET", "/v1/credentials", query=CredentialsQuery, reply=Page[Credential], errors=(Forbidden,))
async def list_credentials(request: WebRequest) -> Page[Credential]:
    """List credentials, without their secrets

    An admin sees them all, and a publisher sees those of its owner.
    """
    query = request.query(CredentialsQuery)
    return await request.operations.credentials.page(
        request.user, owner=query.owner, limit=query.limit, cursor=query.cursor
    )


@route(
    "PUT",
    _CREDENTIAL,
    query=OwnerQuery,
    body=CredentialRequest,
    example=_EXAMPLE,
    reply=Credential,
    errors=(Forbidden, NotFound, Conflict, AddressNotAllowed),
    costs_a_write=True,
)
async def replace_credential(request: WebRequest, name: FromPath[str]) -> Credential:
    """Replace a credential whole

    Nothing of the old one is kept. Calls in progress continue, and the agents that use it are checked at once.
    """
    wanted = await request.payload(CredentialRequest)
    wanted = replace(wanted, owner=request.query(OwnerQuery).owner or wanted.owner)
    return await request.operations.credentials.replace(request.user, name, wanted)


@route(
    "DELETE",
    _CREDENTIAL,
    query=RemovalQuery,
    statuses=(204,),
    errors=(Forbidden, NotFound, Conflict),
    costs_a_write=True,
)
async def remove_credential(request: WebRequest, name: FromPath[str]) -> None:
    """Remove a credential"""
    query = request.query(RemovalQuery)
    await request.operations.credentials.remove(request.user, name, owner=query.owner, force=query.force)


@route("POST", "/v1/reencrypt", reply=Reencrypted, errors=(Forbidden,), costs_a_write=True)
async def reencrypt_credentials(request: WebRequest) -> Reencrypted:
    """Encrypt every credential with the current secret key

    Afterwards, no credential needs the fallback key.
    """
    return await request.operations.credentials.reencrypt(request.user)


ROUTES = [create_credential, list_credentials, replace_credential, remove_credential, reencrypt_credentials]
