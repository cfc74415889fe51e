"""A request as the handlers see it."""

from collections.abc import AsyncGenerator, Sequence
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from litestar import Request
from litestar.datastructures import MultiDict, State
from litestar.exceptions import InternalServerException
from litestar.types import Receive

from registry.cards import nesting_exceeds
from registry.domain.permissions import Caller
from registry.operations import Operations
from registry.protocol.errors import InvalidRequest, TooLarge
from registry.protocol.schemas import explain
from registry.settings import Settings
from registry.web.queries import Query, parse_query

Body = TypeVar("Body")

JSON_HEADERS = ((b"content-type", b"application/json"),)
CUT_OFF = "The body is cut off. Send it again."


class WebRequest(Request[Caller, None, State]):
    """`user` is the caller, once the request has been admitted."""

    @property
    def operations(self) -> Operations:
        operations: Operations = self.app.state["operations"]
        return operations

    # These replace Litestar's versions, which cache the last 1,024 queries and cookie headers. Each can take megabytes.
    @property
    def query_params(self) -> MultiDict[Any]:
        return MultiDict(parse_qsl(self.scope["query_string"].decode(errors="replace"), keep_blank_values=True))

    @property
    def cookies(self) -> dict[str, str]:
        pairs = (cookie.partition("=") for cookie in self.headers.get("cookie", "").split(";"))
        return {name.strip(): value.strip(' "') for name, _, value in pairs}

    def query(self, shape: type[Query]) -> Query:
        return parse_query(self.scope["query_string"], shape)

    async def stream(self) -> AsyncGenerator[bytes, None]:
        try:
            async for chunk in super().stream():
                yield chunk
        except InternalServerException:  # Litestar raises this when the client hangs up
            raise InvalidRequest(CUT_OFF) from None

    async def content(self, limit: int) -> bytes:
        return await read_content(self.receive, limit)

    async def payload(self, shape: type[Body], *, empty: bytes = b"", limit: int = 0) -> Body:
        """Decode the JSON body. `empty` stands in for a missing body, and `limit` overrides `--max-request-bytes`."""
        return await read_payload(self.receive, shape, self.operations.settings, empty, limit)

    async def dropped(self) -> None:
        await until_dropped(self.receive)


async def read_content(receive: Receive, limit: int) -> bytes:
    """Read the body, up to one byte past the limit, so that the caller can tell if it is too long."""
    content, has_more = bytearray(), True
    while has_more and len(content) <= limit:
        if (message := await receive())["type"] != "http.request":
            raise InvalidRequest(CUT_OFF)
        content += message["body"]
        has_more = message.get("more_body", False)
    return bytes(content[: limit + 1])


async def read_payload(
    receive: Receive, shape: type[Body], settings: Settings, empty: bytes = b"", limit: int = 0
) -> Body:
    """Decode the body as JSON whatever its Content-Type, since `curl -d` labels it as a form."""
    limit = limit or settings.max_request_bytes
    if len(content := await read_content(receive, limit) or empty) > limit:
        raise TooLarge(f"The body is larger than the limit of {limit:,} bytes.")
    if nesting_exceeds(content, settings.max_nesting):
        raise InvalidRequest(f"The body is nested deeper than the limit of {settings.max_nesting}.")
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=shape)
    except UnicodeError:
        raise InvalidRequest("The body is wrong: JSON must be sent as UTF-8.") from None
    except msgspec.DecodeError as error:
        raise InvalidRequest(f"The body is wrong: {explain(error)}.") from None


async def until_dropped(receive: Receive) -> None:
    """Return when the client hangs up."""
    while (await receive())["type"] != "http.disconnect":
        pass


async def send_body(send: Any, status: int, body: bytes, headers: Sequence[tuple[bytes, bytes]] = JSON_HEADERS) -> None:
    """Send a whole reply, in plain ASGI."""
    length = (b"content-length", b"%d" % len(body))
    await send({"type": "http.response.start", "status": status, "headers": [*headers, length]})
    await send({"type": "http.response.body", "body": body})
