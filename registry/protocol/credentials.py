"""The requests and replies of /v1/credentials. Only a request ever holds a secret."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from registry.protocol.schemas import AgentCredential, Callers, CredentialName, Name, Owner

_Secret = Annotated[str, Meta(min_length=1, max_length=16_384)]
_SecretsByName = Annotated[dict[Name, _Secret], Meta(max_length=16)]
_Pem = Annotated[str, Meta(min_length=1, max_length=65_536)]


class _HoldsSecrets(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"

    def __rich_repr__(self) -> Any:
        return ()


class OAuth2(_HoldsSecrets, frozen=True, kw_only=True):
    """A client of OAuth 2.0's client credentials grant."""

    token_url: str
    client_id: _Secret
    client_secret: _Secret
    scopes: Annotated[list[_Secret], Meta(max_length=100)] | None = None
    audience: _Secret | None = None


class Certificate(_HoldsSecrets, frozen=True, kw_only=True):
    """A TLS client certificate."""

    cert: Annotated[_Pem, Meta(description="The certificate, and then any intermediate ones, in PEM.")]
    key: Annotated[_Pem, Meta(description="Its private key, in PEM, with no passphrase.")]


class Secrets(_HoldsSecrets, frozen=True, kw_only=True):
    """The part of a credential that is stored encrypted."""

    bearer: Annotated[_Secret, Meta(description="Sent as `Authorization: Bearer`.")] | None = None
    headers: _SecretsByName | None = None
    query: Annotated[_SecretsByName, Meta(description="Query parameters.")] | None = None
    oauth2: OAuth2 | None = None
    certificate: Certificate | None = None


class CredentialRequest(Secrets, frozen=True, kw_only=True):
    """It needs one or more of `bearer`, `headers`, `query`, `oauth2` and `certificate`."""

    name: Annotated[CredentialName, Meta(description="What registrations call it. `PUT` needs none.")] | None = None
    prefixes: Annotated[
        list[str], Meta(min_length=1, max_length=100, description="The URL prefixes to which it may be sent.")
    ] = field(name="for")
    owner: Annotated[Owner, Meta(description="Unset, the token's. Only an admin names another.")] | None = None


class Credential(Struct, frozen=True, kw_only=True):
    name: str
    owner: str
    prefixes: Annotated[tuple[str, ...], Meta(description="The URL prefixes to which it is sent.")] = field(name="for")
    kinds: Annotated[tuple[str, ...], Meta(description="Which fields it holds, such as `bearer` or `oauth2`.")]
    state: Annotated[str, Meta(description="`ready`, `expiring`, `expired` or `unreadable`.")]
    reason: Annotated[str | None, Meta(description="Why it is not `ready`, and what to do.")]
    agents: Annotated[int, Meta(description="How many agents name it.")]
    created_at: datetime
    updated_at: datetime
    expires_at: Annotated[datetime | None, Meta(description="When its certificate expires.")]


class CallersChange(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings that decide who may call an agent. A first `credential` shuts everyone else out."""

    callers: Callers | None = None
    credential: AgentCredential | None = None


class Reencrypted(Struct, frozen=True):
    """How many credentials were in each case."""

    reencrypted: Annotated[int, Meta(description="They were encrypted with the fallback key.")]
    unchanged: Annotated[int, Meta(description="They were encrypted with the secret key already.")]
    unreadable: Annotated[int, Meta(description="Neither key decrypts them, so they were left as they were.")]
