"""Turns every error into problem details (RFC 9457)."""

import logging
import math
from http import HTTPStatus
from typing import Any

from litestar import Request, Response
from litestar.exceptions import HTTPException

from registry.protocol.errors import RegistryError
from registry.protocol.schemas import ProblemDetails

log = logging.getLogger(__name__)


def problem_response(request: Request[Any, Any, Any], error: Exception) -> Response[ProblemDetails]:
    if isinstance(error, HTTPException) and error.status_code < 500:
        status = HTTPStatus(error.status_code)
        detail = f"{error.detail.rstrip('.')}. /docs lists the routes."
        problem, headers = ProblemDetails(status.phrase, status.value, status.name.lower(), detail), error.headers
    else:
        ours = as_registry_error(error)
        problem, headers = ours.to_problem(), error_headers(ours)
    return Response(problem, status_code=problem.status, headers=headers, media_type="application/problem+json")


def as_registry_error(error: Exception) -> RegistryError:
    """An error that is not ours is logged, and the caller learns nothing of it."""
    if isinstance(error, RegistryError):
        return error
    log.error("request failed", exc_info=error)
    return RegistryError("The registry failed. Its log has the cause, under this reply's X-Request-ID.")


def error_headers(error: RegistryError) -> dict[str, str]:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    return headers | ({"Retry-After": str(math.ceil(error.retry_after))} if error.retry_after else {})
