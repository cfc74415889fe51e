"""Builds the OpenAPI document from each route's `Spec`, using the same types that validate its requests."""

import inspect
import re
from collections.abc import Iterator
from functools import lru_cache
from http import HTTPStatus
from typing import Any

import msgspec
from litestar import Litestar
from litestar.routes import HTTPRoute

from registry import __version__
from registry.calling.a2a.reading import JsonObject
from registry.protocol.errors import (
    InvalidRequest,
    RateLimited,
    RegistryError,
    RegistryUnavailable,
    TooLarge,
    Unauthorized,
)
from registry.protocol.schemas import ProblemDetails
from registry.settings import Settings
from registry.web.api.routing import Spec

_REF = "#/components/schemas/{name}"
_ABOUT = (
    "Discovery for A2A agents. To call a skill, send A2A requests to the gateway at `/call/{namespace}/{skill}/`, "
    "which /docs describes."
)


@lru_cache(maxsize=1)
def describe_api(app: Litestar, settings: Settings) -> JsonObject:
    operations = list(_operations(app))
    specs = [spec for _, _, _, spec in operations]
    shapes = [ProblemDetails, *{shape: 0 for spec in specs for shape in (spec.query, spec.body, spec.reply) if shape}]
    references, components = msgspec.json.schema_components(shapes, ref_template=_REF)
    schemas = dict(zip(shapes, references, strict=True))
    paths: dict[str, JsonObject] = {}
    for path, method, handler, spec in operations:
        summary, _, description = (inspect.getdoc(handler) or "").partition("\n\n")
        paths.setdefault(path, {})[method] = {
            "operationId": handler.__name__,
            "tags": [path.split("/")[2] if path.startswith("/v1/") else "service"],
            "summary": summary,
            "description": description,
            "security": [] if spec.public else [{"token": []}],
            "parameters": list(_parameters(path, components[spec.query.__name__])),
            **({"requestBody": _request_body(spec, schemas)} if spec.body else {}),
            "responses": _successes(spec, schemas) | _errors(spec, schemas),
        }
    for name in {spec.query.__name__ for spec in specs} - {spec.body.__name__ for spec in specs if spec.body}:
        del components[name]
    return {
        "openapi": "3.1.0",
        "info": {"title": "Agent Registry", "version": __version__, "description": _ABOUT},
        "servers": [{"url": settings.path_prefix or "/"}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operations(app: Litestar) -> Iterator[tuple[str, str, Any, Spec]]:
    for route in app.routes:
        for handler in route.route_handlers if isinstance(route, HTTPRoute) else ():
            if spec := handler.opt.get("spec"):
                yield route.path_format, next(iter(handler.http_methods)).lower(), handler.fn, spec


def _parameters(path: str, query: JsonObject) -> Iterator[JsonObject]:
    for name in re.findall(r"{(\w+)}", path):
        yield {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    for name, schema in query["properties"].items():
        # In a query, a parameter is absent rather than null.
        given = next((option for option in schema.get("anyOf", ()) if option.get("type") != "null"), schema)
        required = name in query.get("required", ())
        yield {
            "name": name,
            "in": "query",
            "required": required,
            "description": schema.get("description", ""),
            "schema": given,
        }


def _request_body(spec: Spec, schemas: dict[Any, JsonObject]) -> JsonObject:
    any_content = {} if spec.body_media_type == "application/json" else {"type": "string", "format": "binary"}
    schema = any_content if spec.body is bytes else schemas[spec.body]
    return {"required": True, "content": {spec.body_media_type: {"schema": schema, "example": spec.example}}}


def _successes(spec: Spec, schemas: dict[Any, JsonObject]) -> JsonObject:
    content = {"content": {spec.media_type: {"schema": schemas[spec.reply]}}} if spec.reply else {}
    return {str(status): {"description": HTTPStatus(status).phrase, **content} for status in spec.statuses}


def _errors(spec: Spec, schemas: dict[Any, JsonObject]) -> JsonObject:
    kinds: list[type[RegistryError]] = [*spec.errors, *([TooLarge] if spec.body not in (None, bytes) else [])]
    if not spec.public:
        kinds += [InvalidRequest, Unauthorized, RateLimited, RegistryUnavailable]
    content = {"application/problem+json": {"schema": schemas[ProblemDetails]}}
    # The HTTP server itself refuses a URL of over 64 KiB, in plain text.
    or_text = content | {"text/plain": {"schema": {"type": "string"}}}
    return {
        str(status): {
            "description": ", ".join(f"`{kind.code}`" for kind in kinds if kind.status == status),
            "content": or_text if status == InvalidRequest.status else content,
        }
        for status in sorted({kind.status for kind in kinds})
    }
