"""A request as the handlers see it."""

from collections.abc import AsyncGenerator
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
from registry.web.queries import Query, parse_query

Body = TypeVar("Body")


class WebRequest(Request[Caller, None, State]):
    """`user` is the caller, once the request has been admitted."""

    @property
    def operations(self) -> Operations:
        operations: Operations = self.app.state["operations"]
        return operations

    # Litestar would keep the last 1,024 queries and cookie headers that it parsed, which can take megabytes each.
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
        except InternalServerException:  # how Litestar says that the client hung up, which is no fault of ours
            raise InvalidRequest("The body is cut off. Send it again.") from None

    async def content(self, limit: int) -> bytes:
        """The body, or its start if it is longer: up to one byte past the limit."""
        content = bytearray()
        async for chunk in self.stream():
            content += chunk
            if len(content) > limit:
                break
        return bytes(content[: limit + 1])

    async def payload(self, shape: type[Body]) -> Body:
        """The body as JSON, whatever its Content-Type: `curl -d` sends another."""
        settings = self.operations.settings
        content = await self.content(settings.max_request_bytes)
        if len(content) > settings.max_request_bytes:
            raise TooLarge(f"The body is larger than the limit of {settings.max_request_bytes:,} bytes.")
        if nesting_exceeds(content, settings.max_nesting):
            raise InvalidRequest(f"The body is nested deeper than the limit of {settings.max_nesting}.")
        try:
            return msgspec.json.decode(content.decode("utf-8-sig"), type=shape)
        except UnicodeError:
            raise InvalidRequest("The body is wrong: JSON must be sent as UTF-8.") from None
        except msgspec.DecodeError as error:
            raise InvalidRequest(f"The body is wrong: {explain(error)}.") from None

    async def dropped(self) -> None:
        await until_dropped(self.receive)


async def until_dropped(receive: Receive) -> None:
    """Returns when the client hangs up."""
    while (await receive())["type"] != "http.disconnect":
        pass
