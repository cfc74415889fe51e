"""The admins' console."""

from litestar.types import ControllerRouterHandler

ROUTES: list[ControllerRouterHandler] = []
