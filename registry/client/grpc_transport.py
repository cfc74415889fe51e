"""gRPC to agents. It needs grpcio and a2a-sdk 1.x, which load on first use."""

import os
import ssl
from collections.abc import AsyncGenerator
from importlib import import_module
from typing import Any

from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.grpc import MESSAGE_MODULES, GrpcRequest, read_grpc_error
from registry.calling.a2a.model import TaskEvent
from registry.client.background import TimeLimit
from registry.client.credentials import origin_of
from registry.client.exchange import CONNECT_SECONDS, default_tls
from registry.protocol.errors import ConfigurationError
from registry.protocol.failover import Outcome


def load() -> None:
    try:
        for name in ("grpc", *MESSAGE_MODULES.values()):
            import_module(name)
    except ImportError as error:
        raise ConfigurationError(
            f"Calling an agent over gRPC needs a2a-sdk 1.x and grpcio ({error}). "
            "Run `pip install 'a2a-sdk[grpc]>=1.3,<2'`, or ask for another binding with `binding=`."
        ) from error


async def connect(address: str, verify: ssl.SSLContext | None) -> tuple[str, Any]:
    """The URL that answered, and its channel. Once a request is sent, gRPC reports a gone agent like a crashed one."""
    from grpc import ChannelConnectivity

    states = ChannelConnectivity
    for url in _urls(address):
        channel, state = _channel(url, verify), states.IDLE
        try:
            with TimeLimit(CONNECT_SECONDS):
                while (state := channel.get_state(try_to_connect=True)) in (states.IDLE, states.CONNECTING):
                    await channel.wait_for_state_change(state)
        finally:
            if state != states.READY:
                await channel.close()
        if state == states.READY:
            return url, channel
    raise A2aError("no connection", outcome=Outcome.UNAVAILABLE)


async def send(channel: Any, request: GrpcRequest, headers: dict[str, str]) -> AsyncGenerator[TaskEvent, None]:
    import grpc

    metadata = [(name.lower(), value) for name, value in headers.items()]
    try:
        if request.is_streaming:
            async for response in channel.unary_stream(request.path)(request.body, metadata=metadata):
                yield request.read(response)
        else:
            yield request.read(await channel.unary_unary(request.path)(request.body, metadata=metadata))
    except grpc.aio.AioRpcError as error:
        raise read_grpc_error(error.code().name, error.details(), error.trailing_metadata() or ()) from error


def _channel(url: str, verify: ssl.SSLContext | None) -> Any:
    import grpc

    tls, host, port = origin_of(url)
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    # The shared pool would remember an earlier failure, and wait before it tries again.
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
    if not tls:
        return grpc.aio.insecure_channel(target, options)
    # gRPC has roots of its own, and does not read SSL_CERT_FILE.
    context = verify or (default_tls() if os.environ.get("SSL_CERT_FILE") else None)
    roots = context.get_ca_certs(binary_form=True) if context else []
    trusted = grpc.ssl_channel_credentials("".join(map(ssl.DER_cert_to_PEM_cert, roots)).encode() or None)
    return grpc.aio.secure_channel(target, trusted, options)


def _urls(address: str) -> list[str]:
    """A bare host and port does not say whether it speaks TLS. On port 443, a caller may rely on it."""
    if "://" in address:
        return [address]
    secure = f"grpcs://{address}"
    return [secure] if origin_of(secure)[2] == 443 else [f"grpc://{address}", secure]
