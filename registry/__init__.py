"""Agent Registry, the discovery service for A2A agents. This package exports the Python client."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from registry.calling.a2a.model import Part
    from registry.client.cache import Match
    from registry.client.discovery import AsyncDiscoveryClient, DiscoveryClient
    from registry.client.link import Change
    from registry.client.messages import File
    from registry.client.registration import AsyncRegistration, Registration
    from registry.client.reply import AsyncReply, Reply
    from registry.protocol.errors import (
        AddressNotAllowed,
        CallFailed,
        ConfigurationError,
        Conflict,
        Forbidden,
        InvalidRequest,
        NoLiveAgent,
        NoMatch,
        NotFound,
        RateLimited,
        RegistryError,
        RegistryUnavailable,
        RevisionGone,
        TaskFailed,
        TooLarge,
        Unauthorized,
        UnknownSkill,
    )
    from registry.protocol.schemas import Candidate, Hit

__version__ = "0.3.0"

__all__ = [
    "AddressNotAllowed",
    "AsyncDiscoveryClient",
    "AsyncRegistration",
    "AsyncReply",
    "CallFailed",
    "Candidate",
    "Change",
    "ConfigurationError",
    "Conflict",
    "DiscoveryClient",
    "File",
    "Forbidden",
    "Hit",
    "InvalidRequest",
    "Match",
    "NoLiveAgent",
    "NoMatch",
    "NotFound",
    "Part",
    "RateLimited",
    "Registration",
    "RegistryError",
    "RegistryUnavailable",
    "Reply",
    "RevisionGone",
    "TaskFailed",
    "TooLarge",
    "Unauthorized",
    "UnknownSkill",
]


def __getattr__(name: str) -> Any:
    # Every command imports this package, so a name is loaded only when it is asked for.
    if name in __all__:
        # The order matters: `Match` must come from the client, and not from the schemas.
        for home in ("protocol.errors", "client.messages", "client.discovery", "protocol.schemas"):
            if found := getattr(import_module(f"registry.{home}"), name, None):
                return found
    raise AttributeError(f"module 'registry' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
