"""gRPC channels that obey the address policy."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from yarl import URL

from registry.domain.address_policy import Address, Reach
from registry.outbound.client import OutboundClient, OutboundError
from registry.settings import Settings


@asynccontextmanager
async def grpc_channel(outbound: OutboundClient, target: str, reach: Reach, *, max_bytes: int) -> AsyncIterator[Any]:
    """A connected `grpc.aio.Channel` to a URL, or to a host and port. The caller sets the time limit.

    `OutboundError` means that no connection was made, so nothing was sent. `max_bytes` limits each received message.
    """
    try:
        url = URL(target if "://" in target else f"//{target}")
        port = url.port or 443
    except ValueError:
        raise OutboundError("not_allowed", "is no host and port") from None
    # A bare host and port does not say whether it speaks TLS.
    tls_choices = [url.scheme in ("https", "grpcs")] if url.scheme else [port == 443, port != 443]
    failures = []
    for address in await outbound.addresses(url.raw_host or "", reach):
        for tls in tls_choices:
            async with _channel(outbound.settings, url, address, port, max_bytes, tls=tls) as channel:
                if not (failure := await _connect(channel)):
                    yield channel
                    return
            failures.append(failure)
    raise failures[0]


def _channel(settings: Settings, url: URL, address: Address, port: int, max_bytes: int, *, tls: bool) -> Any:
    import grpc  # slow to load, and most fleets never need it

    target = f"{address}:{port}" if address.version == 4 else f"[{address}]:{port}"
    options = [
        ("grpc.default_authority", url.raw_authority),
        ("grpc.max_receive_message_length", max_bytes),
        ("grpc.use_local_subchannel_pool", 1),  # or it would remember an old failure, and back off
        ("grpc.http_proxy", settings.outbound_proxy) if settings.outbound_proxy else ("grpc.enable_http_proxy", 0),
    ]
    if not tls:
        return grpc.aio.insecure_channel(target, options)
    roots = None
    if settings.ca_file:
        files = (settings.ca_file, ssl.get_default_verify_paths().cafile)
        roots = b"\n".join(Path(file).read_bytes() for file in files if file)
    return grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(roots), options)


async def _connect(channel: Any) -> OutboundError | None:
    import grpc

    while (state := channel.get_state(try_to_connect=True)).name in ("IDLE", "CONNECTING"):
        await channel.wait_for_state_change(state)
    if state.name == "READY":
        return None
    # Only a failed request tells why a channel has no connection.
    request = channel.unary_unary("/grpc.health.v1.Health/Check")(b"")
    if await request.code() == grpc.StatusCode.UNAVAILABLE and "refused" in await request.details():
        return OutboundError("refused", "refused the connection. Check that the agent listens there")
    return OutboundError("broken", "did not accept a gRPC connection. Check its port and its certificate")
