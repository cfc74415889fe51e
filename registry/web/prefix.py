"""Removes the path prefix of `--public-url` from requests. Some proxies strip it, and others leave it on."""

import re
from typing import Any

from litestar import Litestar
from litestar.routes import HTTPRoute

_CATCH_ALL = "/{unknown:path}"


class PathPrefix:
    def __init__(self, prefix: str, app: Litestar) -> None:
        self._prefix = prefix
        routes = [route for route in app.routes if isinstance(route, HTTPRoute) and route.path != _CATCH_ALL]
        self._routes = [(_pattern(route.path), route) for route in routes]
        self._may_be_ours = any(f"{route.path}/".startswith(f"{prefix}/") for route in routes)

    def strip(self, scope: Any) -> None:
        path = scope["path"]
        if not f"{path}/".startswith(f"{self._prefix}/"):
            return
        stripped = path.removeprefix(self._prefix) or "/"
        if self._may_be_ours and self._route_score(path, scope) > self._route_score(stripped, scope):
            return  # the proxy already stripped it, and our route starts with the same text, as /registry/register does
        scope["path"], scope["raw_path"] = stripped, scope["raw_path"].removeprefix(self._prefix.encode()) or b"/"

    def _route_score(self, path: str, scope: Any) -> int:
        """Score how well a path matches a route: 0 for no match, 1 for a match, and 2 for a match of the right kind.

        The right kind is a console page for a browser, and any other route for a program.
        """
        is_a_browser = any(
            name == b"cookie" or (name == b"accept" and b"text/html" in value) for name, value in scope["headers"]
        )
        for pattern, route in self._routes:
            if pattern.fullmatch(path) and scope["method"] in route.methods:
                is_a_page = any("page" in handler.opt for handler in route.route_handlers)
                return 2 if is_a_page == is_a_browser else 1
        return 0


def _pattern(template: str) -> re.Pattern[str]:
    parts = (
        ".+" if part.endswith(":path}") else "[^/]+" if "{" in part else re.escape(part) for part in template.split("/")
    )
    return re.compile("/".join(parts))
