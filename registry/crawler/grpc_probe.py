"""The probe for gRPC. It dials only addresses that the door has passed."""

import asyncio
import ssl
from pathlib import Path
from typing import Any

from yarl import URL

from registry.crawler.answers import NO_METHOD, NO_TASK, ProbeResult
from registry.domain.address_policy import Address, Reach
from registry.outbound.client import OutboundClient, OutboundError
from registry.protocol.schemas import Endpoint
from registry.settings import Settings

_SILENT = ProbeResult("silent", "did not answer in time")
_ANSWERS = {
    **dict.fromkeys(("OK", "NOT_FOUND", "INVALID_ARGUMENT"), ProbeResult("agent")),
    **{
        code: ProbeResult("guarded", f"answered {code}")
        for code in ("UNAUTHENTICATED", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED")
    },
    "UNIMPLEMENTED": NO_METHOD,
    "DEADLINE_EXCEEDED": _SILENT,
}


async def ask_grpc(
    outbound: OutboundClient, endpoint: Endpoint, reach: Reach, deadline: float, *, legacy: bool
) -> ProbeResult:
    try:
        url = URL(endpoint.url if "://" in endpoint.url else f"//{endpoint.url}")
        port = url.port or 443
    except ValueError:
        raise OutboundError("not_allowed", "is no host and port") from None
    # A bare host and port does not say whether it speaks TLS.
    tls_choices = [url.scheme in ("https", "grpcs")] if url.scheme else [port == 443, port != 443]
    answer = _SILENT
    try:
        async with asyncio.timeout_at(deadline):
            for address in await outbound.addresses(url.raw_host or "", reach):
                for tls in tls_choices:
                    async with _channel(outbound.settings, url, address, port, tls=tls) as channel:
                        answer = await _get_task(channel, legacy=legacy)
                    if answer.kind not in ("refused", "broken"):
                        return answer
    except TimeoutError:
        return _SILENT
    return answer


def _channel(settings: Settings, url: URL, address: Address, port: int, *, tls: bool) -> Any:
    import grpc  # slow to load, and most fleets never need it

    target = f"{address}:{port}" if address.version == 4 else f"[{address}]:{port}"
    options = [
        ("grpc.default_authority", url.raw_authority),
        ("grpc.max_receive_message_length", settings.max_card_bytes),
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


async def _get_task(channel: Any, *, legacy: bool) -> ProbeResult:
    import grpc

    # The request is one string: in A2A 0.3 field 1, `name`; in 1.0 field 2, `id`.
    service, tag, text = ("a2a.v1", 0x0A, f"tasks/{NO_TASK}") if legacy else ("lf.a2a.v1", 0x12, NO_TASK)
    call = channel.unary_unary(f"/{service}.A2AService/GetTask")
    try:
        await call(bytes([tag, len(text)]) + text.encode(), metadata=() if legacy else [("a2a-version", "1.0")])
    except grpc.aio.AioRpcError as error:
        if error.code().name == "UNAVAILABLE" and "refused" in (error.details() or ""):
            return ProbeResult("refused", "refused the connection. Check that the agent listens there")
        return _ANSWERS.get(
            error.code().name, ProbeResult("broken", f"failed with the gRPC status {error.code().name}")
        )
    return ProbeResult("agent")
