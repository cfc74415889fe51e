"""/docs: the OpenAPI document as a page, and a way to try its routes with the browser's session."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from litestar.types import ASGIApp, Receive, Scope, Send

from registry.calling.a2a.reading import JsonObject
from registry.protocol.errors import Unauthorized
from registry.web.admission import base_url
from registry.web.api.openapi import describe_api
from registry.web.console import snippets
from registry.web.console.pages import Html, page, render
from registry.web.console.request import KEY_HEADER, ConsoleRequest
from registry.web.console.shapes import Field, Shapes
from registry.web.console.text import pretty

_RELAY = "/docs/try"
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
_CONNECTION = ("type", "asgi", "http_version", "method", "scheme", "query_string", "client", "server", "root_path")
_EXAMPLE_QUERIES = {"/v1/resolve": {"skill": "translate_en2zh"}, "/v1/search": {"q": "translate English to Chinese"}}
_MEANINGS = {
    "invalid_request": "A parameter or the body is wrong. `detail` names it.",
    "unauthorized": "The token is missing, unknown, expired or revoked.",
    "forbidden": "The token's role, owner or namespaces do not allow it.",
    "not_found": "Nothing that the token can see has that id.",
    "unknown_lease": "The lease was released, or its agent removed. Register again.",
    "unknown_skill": "No agent offers the skill. `suggestions` holds near ids.",
    "no_live_agent": "Agents offer it, but none can be handed out. `agents` says why.",
    "no_match": "No skill is close to the question.",
    "conflict": "Another owner has registered that URL.",
    "revision_gone": "The position is too old or unknown. List the agents again.",
    "too_large": "The body is past the size limit.",
    "address_not_allowed": "The crawler may not reach that address.",
    "rate_limited": "The token is past its rate. Wait for `Retry-After`.",
    "registry_unavailable": "The database is away. Try again.",
}


class Operation(NamedTuple):
    id: str
    method: str
    path: str
    summary: str
    description: str
    path_fields: list[Field]
    query_fields: list[Field]
    body_fields: list[Field]
    example_query: dict[str, str]
    body_type: str | None
    example_body: str
    curl: str
    successes: dict[str, str]
    media_type: str | None
    example_reply: Any
    errors: list[tuple[str, str, str]]  # status, code and meaning


@page("/docs", public=True)
async def reference(request: ConsoleRequest) -> Html:
    """Show the API's reference. It is public, like /openapi.json."""
    document = describe_api(request.app, request.settings)
    shapes, url = Shapes(document["components"]["schemas"]), base_url(request)
    groups: defaultdict[str, list[Operation]] = defaultdict(list)
    for path, methods in document["paths"].items():
        for method in sorted(methods, key=lambda method: _METHODS.index(method.upper())):
            described = methods[method]
            groups[described["tags"][0]].append(_operation(url, method.upper(), path, described, shapes))
    return render(request, "reference.html", groups=groups, snippets=snippets)


@page(_RELAY + "/{target:path}", _METHODS, public=True)
async def relay(request: ConsoleRequest) -> ASGIApp:
    """Forward a request to the API, which accepts no cookies, with the session as its bearer token.

    This way the page's scripts never see the whole secret.
    """
    if request.session_has_ended and request.headers.get(KEY_HEADER) != request.csrf:
        raise Unauthorized("Your session has ended.")
    request.require_csrf(request.headers.get(KEY_HEADER, ""))
    path = request.scope["path"].removeprefix(_RELAY)
    headers = [(name, value) for name, value in request.scope["headers"] if name in (b"host", b"content-type")]
    headers.append((b"authorization", f"Bearer {request.secret}".encode()))
    inner: Any = {name: value for name, value in request.scope.items() if name in _CONNECTION}
    inner |= {"path": path, "raw_path": path.encode(), "headers": headers}

    async def pass_on(scope: Scope, receive: Receive, send: Send) -> None:
        await request.app(inner, receive, send)

    return pass_on


def _operation(url: str, method: str, path: str, described: JsonObject, shapes: Shapes) -> Operation:
    def parameters(place: str) -> list[Field]:
        given = (parameter for parameter in described["parameters"] if parameter["in"] == place)
        return [
            shapes.field(
                parameter["name"],
                parameter["schema"] | {"description": parameter.get("description")},
                parameter["required"],
            )
            for parameter in given
        ]

    body_type, body = _content(described.get("requestBody", {}))
    sent = body.get("example")
    query = _EXAMPLE_QUERIES.get(path, {}) if method == "GET" else {}
    address = url + re.sub(r"{(\w+)}", lambda name: name[1].upper(), path)
    successes = {status: reply for status, reply in described["responses"].items() if status < "400"}
    media_type, content = _content(next(iter(successes.values())))
    example = shapes.example(content["schema"]) if content else None
    return Operation(
        id=described["operationId"],
        method=method,
        path=path,
        summary=described["summary"],
        description=described["description"],
        path_fields=parameters("path"),
        query_fields=parameters("query"),
        body_fields=shapes.fields(body.get("schema", {})),
        example_query=query,
        body_type=body_type,
        example_body=sent if isinstance(sent, str) else pretty(sent),
        curl=snippets.curl(
            address, method, query=query, body=sent, body_type=body_type, token=bool(described["security"])
        ),
        successes={status: reply["description"] for status, reply in successes.items()},
        media_type=media_type,
        example_reply=example if isinstance(example, dict) else None,
        errors=[
            (status, code, _MEANINGS.get(code, ""))
            for status, reply in described["responses"].items()
            if status not in successes
            for code in re.findall(r"`(\w+)`", reply["description"])
        ],
    )


def _content(described: JsonObject) -> tuple[str | None, JsonObject]:
    """Return the media type of a request or a reply, and its OpenAPI description."""
    return next(iter(described.get("content", {}).items()), (None, {}))


ROUTES = [reference, relay]
