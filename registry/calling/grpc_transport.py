"""gRPC connections to agents. They need grpcio and a2a-sdk 1.x, which load on first use."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

from yarl import URL

from registry.calling.a2a.grpc import MESSAGE_MODULES
from registry.calling.route import REFUSED, OutboundError, Route, Router, parse_url
from registry.protocol.errors import ConfigurationError
from registry.protocol.tls import trusted_pem

_loaded = False


async def load_grpc() -> None:
    """Import gRPC on a thread, since that takes a second and must not block the event loop."""
    global _loaded
    try:
        for name in () if _loaded else ("grpc", *MESSAGE_MODULES.values()):
            await asyncio.to_thread(import_module, name)
    except ImportError as error:
        raise ConfigurationError(
            f"Calling an agent over gRPC needs a2a-sdk 1.x and grpcio ({error}). "
            "Run `pip install 'a2a-sdk[grpc]>=1.3,<2'`, or ask for another binding with `binding=`."
        ) from error
    _loaded = True


@asynccontextmanager
async def grpc_channel(target: str, router: Router, *, max_bytes: int) -> AsyncIterator[tuple[Any, Route]]:
    """Yield a connected `grpc.aio.Channel` and its route. `target` is a URL, or a host and port.

    It connects first because, once a request is sent, gRPC cannot tell an agent that was gone from one
    that crashed. So `OutboundError` means that nothing was sent. `max_bytes` limits each received
    message, and the caller sets the time limit.
    """
    failures = []
    for url in _urls(target):
        route = await router(url)
        for address in route.addresses or (url.raw_host or "",):
            async with _channel(url, address, route, max_bytes) as channel:
                if not (failure := await _connect(channel)):
                    yield channel, route
                    return
            failures.append(failure)
    raise failures[0]


def _urls(target: str) -> list[URL]:
    """Return the URLs to try. A bare host and port may or may not use TLS, but port 443 is never tried without it."""
    if "://" in target:
        return [parse_url(target)]
    secure = parse_url(f"grpcs://{target}")
    return [secure] if secure.port in (None, 443) else [secure.with_scheme("grpc"), secure]


def _channel(url: URL, address: str, route: Route, max_bytes: int) -> Any:
    import grpc

    target = f"[{address}]:{url.port or 443}" if ":" in address else f"{address}:{url.port or 443}"
    options = [
        ("grpc.default_authority", url.raw_authority),
        ("grpc.max_receive_message_length", max_bytes),
        ("grpc.use_local_subchannel_pool", 1),  # the shared pool would remember an old failure, and back off
        ("grpc.http_proxy", route.proxy) if route.proxy else ("grpc.enable_http_proxy", 0),
    ]
    if url.scheme not in ("https", "grpcs"):
        return grpc.aio.insecure_channel(target, options)
    tls = grpc.ssl_channel_credentials(route.tls and trusted_pem(route.tls), *route.certificate or ())
    return grpc.aio.secure_channel(target, tls, options)


async def _connect(channel: Any) -> OutboundError | None:
    while (state := channel.get_state(try_to_connect=True)).name in ("IDLE", "CONNECTING"):
        await channel.wait_for_state_change(state)
    if state.name == "READY":
        return None
    # gRPC reveals why a channel has no connection only in the error of a request.
    request = channel.unary_unary("/grpc.health.v1.Health/Check")(b"")
    if (await request.code()).name == "UNAVAILABLE" and "refused" in await request.details():
        return OutboundError("refused", REFUSED)
    return OutboundError("broken", "did not accept a gRPC connection. Check its port and its certificate")
