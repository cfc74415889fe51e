"""The style sheet and scripts, and the page for an unknown URL."""

from mimetypes import guess_type
from typing import Any

from litestar import Response, get
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

from registry.protocol.errors import NotFound
from registry.web.console.pages import assets, page
from registry.web.console.request import ConsoleRequest
from registry.web.errors import problem_response


@get("/static/{name:str}")
async def asset(name: FromPath[str]) -> Response[bytes]:
    if name not in assets():
        raise NotFoundException
    # Pages link to it with a hash of its content, so it can be cached for ever.
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(assets()[name], media_type=guess_type(name)[0], headers=headers)


@page("/{unknown:path}", ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], public=True)
async def not_found(request: ConsoleRequest) -> Response[Any]:
    if "text/html" in request.headers.get("accept", ""):
        raise NotFound("No page has this address.")
    return problem_response(request, NotFoundException())


ROUTES = [asset, not_found]
