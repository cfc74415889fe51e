"""Turns every error into a reply: problem details (RFC 9457), unless a protocol has a form of its own."""

import logging
import math
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

from litestar import Request, Response
from litestar.exceptions import HTTPException
from msgspec import json

from registry.protocol.errors import RegistryError
from registry.protocol.schemas import ProblemDetails
from registry.web.request import send_body

log = logging.getLogger(__name__)

T = TypeVar("T")

_PROBLEM = "application/problem+json"


def problem_response(request: Request[Any, Any, Any], error: Exception) -> Response[ProblemDetails]:
    if isinstance(error, HTTPException) and error.status_code < 500:
        status = HTTPStatus(error.status_code)
        detail = f"{error.detail.rstrip('.')}. /docs lists the routes."
        problem = ProblemDetails(status.phrase, status.value, status.name.lower(), detail)
        return Response(problem, status_code=status.value, headers=error.headers, media_type=_PROBLEM)
    return error_response(error, RegistryError.to_problem, _PROBLEM)


async def send_problem(send: Any, error: Exception) -> None:
    """Send the same reply as `problem_response`, in plain ASGI."""
    ours = as_registry_error(error)
    headers = [(name.encode(), value.encode()) for name, value in error_headers(ours).items()]
    await send_body(send, ours.status, json.encode(ours.to_problem()), [(b"content-type", _PROBLEM.encode()), *headers])


def error_response(error: Exception, body: Callable[[RegistryError], T], media_type: str) -> Response[T]:
    ours = as_registry_error(error)
    return Response(body(ours), status_code=ours.status, headers=error_headers(ours), media_type=media_type)


def as_registry_error(error: Exception) -> RegistryError:
    """Return the error if it is ours. Log any other, and return a generic error that reveals nothing about it."""
    if isinstance(error, RegistryError):
        return error
    log.error("request failed", exc_info=error)
    return RegistryError("The registry failed. Its log has the cause, under this reply's X-Request-ID.")


def error_headers(error: RegistryError) -> dict[str, str]:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    return headers | ({"Retry-After": str(math.ceil(error.retry_after))} if error.retry_after else {})
