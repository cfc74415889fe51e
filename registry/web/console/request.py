"""A browser's request: who makes it, that it comes from the console's own page, and what its form says."""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec
from litestar.datastructures import Cookie

from registry.domain.permissions import ANONYMOUS, Caller
from registry.domain.records import digest
from registry.protocol.errors import Forbidden, InvalidRequest, TooLarge, Unauthorized
from registry.protocol.schemas import explain
from registry.settings import Settings
from registry.web.admission import base_url, bearer_token
from registry.web.queries import Query, parse_query
from registry.web.request import WebRequest

T = TypeVar("T")
FormFields = Sequence[tuple[str, str]]

_MOST_FIELDS = 500
_MOST_BYTES_PER_BYTE = 3  # percent-encoding


class ConsoleRequest(WebRequest):
    """`me` is None for a browser that has not signed in, unless reads are public."""

    me: Caller | None = None
    secret = ""
    form_fields: FormFields = ()

    @property
    def settings(self) -> Settings:
        return self.operations.settings

    @property
    def signed_in(self) -> bool:
        return self.me not in (None, ANONYMOUS)

    @property
    def csrf(self) -> str:
        """Proves that a form came from a page of this session. Any process can work it out, and no other site."""
        return hmac.new(self.secret.encode(), b"csrf", "sha256").hexdigest()

    @property
    def query_fields(self) -> FormFields:
        return _fields(self.scope["query_string"])

    async def identify(self) -> None:
        """A session that has ended counts as none, so that it does not shut its browser out of public reads."""
        session = self.cookies.get(self._cookie_name, "")
        for secret in (bearer_token(self.scope["headers"]) or session, ""):
            with suppress(Unauthorized):
                self.me = self.scope["user"] = await self.operations.access.authenticate(secret)
                self.secret = secret
                return

    def cookie(self, secret: str) -> Cookie:
        """The session's cookie. With no secret, one that deletes it."""
        return Cookie(
            self._cookie_name,
            path=self.settings.path_prefix or "/",
            value=secret,
            max_age=None if secret else 0,
            secure=self.scope["scheme"] == "https" or base_url(self).startswith("https:"),
            httponly=True,
            samesite="lax",
        )

    async def read_form(self) -> None:
        limit = max(self.settings.max_request_bytes, self.settings.max_card_bytes)
        content = await self.content(limit * _MOST_BYTES_PER_BYTE)
        if len(content) > limit * _MOST_BYTES_PER_BYTE:
            raise TooLarge(f"The form is larger than the limit of {limit:,} bytes. Go back and shorten it.")
        self.form_fields = _fields(content)

    def require_csrf(self, given: str) -> None:
        if not hmac.compare_digest(given.encode(), self.csrf.encode()):
            raise Forbidden("That form belongs to another session or site. Reload its page and try again.", code="csrf")

    def require_same_origin(self) -> None:
        """For a form that no session vouches for. Browsers send Sec-Fetch-Site only over TLS and to localhost."""
        site, origin = self.headers.get("sec-fetch-site"), self.headers.get("origin")
        hosts = (self.headers.get("host"), urlsplit(base_url(self)).netloc)
        if site not in ("same-origin", "none") if site else origin and origin.partition("://")[2] not in hosts:
            raise Forbidden("That form came from another site. Behind a proxy, set --public-url.", code="csrf")

    def asked(self, shape: type[Query]) -> Query:
        return _parsed(self.query_fields, shape, apart_from="done")

    def sent(self, shape: type[Query]) -> Query:
        return _parsed(self.form_fields, shape, apart_from="csrf")

    @property
    def _cookie_name(self) -> str:
        # Browsers share a host's cookies among its ports, so the name tells registries apart.
        return f"agent_registry_{digest(base_url(self).partition('://')[2].encode())[:8]}"


def checked(values: dict[str, Any], shape: type[T]) -> T:
    """A form's values as one of the API's requests, held to the same limits."""
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidRequest(f"A field is wrong: {explain(error)}.") from None


def _fields(encoded: bytes) -> FormFields:
    """A field that was left blank counts as left out."""
    try:
        fields = parse_qsl(encoded.decode(errors="replace"), max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise InvalidRequest(f"There are more fields than the limit of {_MOST_FIELDS}.") from None
    return [(name, value) for name, value in fields if value.strip()]


def _parsed(fields: FormFields, shape: type[Query], *, apart_from: str) -> Query:
    return parse_query(urlencode([(name, text.strip()) for name, text in fields if name != apart_from]).encode(), shape)
