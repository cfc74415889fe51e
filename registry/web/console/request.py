"""A browser's request: its caller, its CSRF check and its form.

Browsers send a host's cookies to all of its ports, and other servers, such as agents, may listen there. So a session's
secret is split. The cookie holds one half. The other half, the key, is kept in local storage, which only the registry's
own origin can read. Scripts send the key in a header, and forms send it as their CSRF token.
"""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode, urlsplit

from litestar.datastructures import Cookie

from registry.domain.permissions import ANONYMOUS, Caller
from registry.domain.records import digest
from registry.protocol.errors import Forbidden, InvalidRequest, TooLarge, Unauthorized
from registry.settings import Settings
from registry.web.admission import base_url, bearer_token
from registry.web.queries import Query, parse_query
from registry.web.request import WebRequest

FormFields = Sequence[tuple[str, str]]

KEY_HEADER = "x-csrf-token"
_KEY_LENGTH = 21  # about 128 bits, as the cookie has
_MOST_FIELDS = 500
_MOST_BYTES_PER_BYTE = 3  # percent-encoding


class ConsoleRequest(WebRequest):
    """`me` is None for a browser that has not signed in, unless reads are public."""

    me: Caller | None = None
    secret = ""
    key = ""  # the half of a session's secret that is not in the cookie
    session_has_ended = False
    form_fields: FormFields = ()

    @property
    def settings(self) -> Settings:
        return self.operations.settings

    @property
    def signed_in(self) -> bool:
        return self.me not in (None, ANONYMOUS)

    @property
    def csrf(self) -> str:
        """The token that proves a form came from this session's page.

        Any node can compute it, and no other site can.
        """
        return self.key or hmac.new(self.secret.encode(), b"csrf", "sha256").hexdigest()

    @property
    def filled(self) -> dict[str, str]:
        """The form's fields that are not blank."""
        return {name: text.strip() for name, text in self.form_fields if name != "csrf"}

    @property
    def lacks_key(self) -> bool:
        """Whether a browser is opening a page with a session cookie but no key, as a navigation cannot add headers."""
        is_for_a_page = self.method == "GET" and "text/html" in self.headers.get("accept", "")
        has_more = KEY_HEADER in self.headers or bearer_token(self.scope["headers"])
        return is_for_a_page and self._cookie_name in self.cookies and not has_more

    @property
    def query_fields(self) -> FormFields:
        return _fields(self.scope["query_string"])

    async def identify(self) -> None:
        """Set `me`. An ended session is treated as no session, so that its browser can still make public reads."""
        token, cookie = bearer_token(self.scope["headers"]), self.cookies.get(self._cookie_name, "")
        key = self.headers.get(KEY_HEADER) or dict(self.form_fields).get("csrf", "")
        session = cookie + key if cookie and key and not token else ""
        self.session_has_ended = bool(session)
        for secret in (token or session, ""):
            with suppress(Unauthorized):
                self.me = self.scope["user"] = await self.operations.access.authenticate(secret)
                self.secret = secret
                if session and secret:
                    self.key, self.session_has_ended = key, False
                return

    def split(self, secret: str) -> tuple[Cookie, str]:
        """Split a session's secret into its cookie and its key.

        An empty secret gives a cookie that deletes the old one.
        """
        cookie = Cookie(
            self._cookie_name,
            path=self.settings.path_prefix or "/",
            value=secret[:-_KEY_LENGTH],
            max_age=None if secret else 0,
            secure=self.scope["scheme"] == "https" or base_url(self).startswith("https:"),
            httponly=True,
            samesite="lax",
        )
        return cookie, secret[-_KEY_LENGTH:]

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
        """Refuse a cross-site form that has no CSRF token to check, such as the sign-in form.

        Browsers send Sec-Fetch-Site only over TLS and to localhost, so Origin is the fallback.
        """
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


def _fields(encoded: bytes) -> FormFields:
    """Parse URL-encoded fields, leaving out those that are blank."""
    try:
        fields = parse_qsl(encoded.decode(errors="replace"), max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise InvalidRequest(f"There are more fields than the limit of {_MOST_FIELDS}.") from None
    return [(name, value) for name, value in fields if value.strip()]


def _parsed(fields: FormFields, shape: type[Query], *, apart_from: str) -> Query:
    return parse_query(urlencode([(name, text.strip()) for name, text in fields if name != apart_from]).encode(), shape)
