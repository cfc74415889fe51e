"""How a page is declared and rendered, and how an error becomes one."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from litestar import Request, Response
from litestar.handlers import HTTPRouteHandler

from registry import __version__
from registry.domain.records import digest
from registry.operations.fleet import since_of
from registry.protocol.calls import FAILURES
from registry.protocol.errors import Forbidden, Unauthorized
from registry.web.admission import admit, base_url
from registry.web.console import notices, text
from registry.web.console.activity import COUNTED_SOURCES
from registry.web.console.periods import SPANS
from registry.web.console.request import ConsoleRequest
from registry.web.errors import as_registry_error, error_headers, problem_response

Html = Response[str]

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "same-origin", "Cache-Control": "no-store"}


def page(
    path: str,
    method: str | Sequence[str] = "GET",
    *,
    public: bool = False,
    signed_in: bool = False,
    writes: bool = False,
) -> Callable[[Any], HTTPRouteHandler]:
    """Declare a page. Unless it is `public`, it needs a caller, is rate limited, and checks a form's CSRF token."""

    async def admit_browser(connection: Any) -> Html | None:
        request: ConsoleRequest = connection
        base_url(request)  # refuse a bad Host header now, since even the error page needs this URL
        request.state["request"] = request  # the error handler gets a new request object, and finds this one here
        if request.lacks_key:
            return render(request, "session.html")
        if request.method == "POST" and request.content_type[0] == "application/x-www-form-urlencoded":
            await request.read_form()
        await request.identify()
        if public:
            return None
        if not request.me or ((writes or signed_in) and not request.signed_in):
            raise Unauthorized("Sign in first.")
        await admit(request, request.secret, writes=writes)
        if request.method == "POST":
            request.require_csrf(dict(request.form_fields).get("csrf", ""))
        return None

    return HTTPRouteHandler(
        path,
        http_method=method,  # type: ignore[arg-type]
        status_code=200,
        request_class=ConsoleRequest,
        before_request=admit_browser,
        exception_handlers={Exception: error_page},
        opt={"page": True},
    )


def render(request: ConsoleRequest, template: str, status_code: int = 200, /, **context: Any) -> Html:
    root = request.settings.path_prefix

    def url(path: str, **query: Any) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "", ())}
        given |= {name: text.instant(value) for name, value in given.items() if isinstance(value, datetime)}
        return f"{root}{path}?{urlencode(given, doseq=True)}" if given else root + path

    shared = {
        "request": request,
        "me": request.me,
        "root": root,
        "url": url,
        "entry_of": lambda agent_id: request.operations.browsing.peek(request.user, agent_id),
        "public_url": base_url(request),
        "here": _here(request),
        "now": request.operations.clock(),
        "stale": request.me and request.operations.health.stale,
        "notice": notices.verified(request.query_params.get("done", ""), request.secret),
        "form": request.filled,
        "faults": {},
        "error": None,
    }
    html = _templates().get_template(template).render(shared | context)
    return Response(html, status_code=status_code, media_type="text/html", headers=HEADERS)


def redirect(request: ConsoleRequest, path: str, notice: str = "") -> Html:
    """Redirect to a page that shows `notice`. A notice that starts with "Warning" is styled as one."""
    if notice:
        path += ("&" if "?" in path else "?") + urlencode({"done": notices.signed(notice, request.secret)})
    headers = HEADERS | {"Location": request.settings.path_prefix + path}
    return Response("", status_code=HTTPStatus.SEE_OTHER, media_type="text/html", headers=headers)


def allows(requirement: Callable[[], None]) -> bool:
    """Return whether a caller's `require_…` check passes. Use it only to hide buttons: the operation checks again."""
    with suppress(Forbidden):
        requirement()
        return True
    return False


def may_call(request: ConsoleRequest, namespace: str) -> bool:
    return request.settings.gateway and allows(lambda: request.user.require_call(namespace))


def unconfirmed(request: ConsoleRequest, warnings: Collection[str]) -> str | None:
    """Return a digest of warnings that the user has yet to confirm, for the form's `warned_of`, or None."""
    warned_of = digest("\n".join(sorted(warnings)).encode())
    return warned_of if warnings and request.filled.get("warned_of") != warned_of else None


def error_page(failed: Request[Any, Any, Any], cause: Exception) -> Response[Any]:
    if "request" not in failed.state:
        return problem_response(failed, cause)
    request, error = failed.state["request"], as_registry_error(cause)
    if isinstance(error, Unauthorized):
        ended = {"ended": "true"} if request.session_has_ended else {}
        return redirect(request, "/sign-in?" + urlencode({"next": _here(request)} | ended))
    response = render(request, "error.html", error.status, error=error, title=HTTPStatus(error.status).phrase)
    response.headers.update(error_headers(error))
    return response


@cache
def assets() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in Path(__file__).with_name("static").iterdir()}


def _here(request: ConsoleRequest) -> str:
    query = request.scope["query_string"].decode("latin-1")
    return quote(request.scope["path"]) + (f"?{query}" if query else "")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= text.FILTERS
    templates.globals |= {
        "version": __version__,
        "since_of": since_of,
        "spans": SPANS,
        "failures": FAILURES,
        "counted_sources": COUNTED_SOURCES,
        "asset_version": digest(b"".join(assets().values()))[:12],
    }
    return templates
