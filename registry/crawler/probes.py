"""Probes: each asks an endpoint for a task that does not exist, which proves it speaks A2A and starts no work."""

import asyncio
from collections.abc import Awaitable, Callable
from urllib.parse import quote

import msgspec
from msgspec.structs import replace
from yarl import URL

from registry.crawler.answers import NO_TASK, ProbeResult, judge_jsonrpc, judge_rest
from registry.crawler.grpc_probe import ask_grpc
from registry.domain.address_policy import Reach
from registry.outbound.client import HttpReply, OutboundClient, OutboundError
from registry.protocol.schemas import Endpoint

Ask = Callable[[OutboundClient, Endpoint, Reach, float], Awaitable[tuple[ProbeResult, Endpoint]]]


async def probe(outbound: OutboundClient, endpoint: Endpoint, reach: Reach) -> tuple[ProbeResult, Endpoint]:
    """The endpoint's answer, and the endpoint as it should be published: with the version and URL that worked."""
    if not (ask := _ASK.get(endpoint.binding)):
        return ProbeResult("no_agent", f"has a binding that cannot be probed. Offer one of {', '.join(_ASK)}"), endpoint
    deadline = asyncio.get_running_loop().time() + outbound.settings.probe_timeout
    try:
        answer, published = await ask(outbound, endpoint, reach, deadline)
        # The versions of HTTP+JSON differ in their paths, so there the wrong one may get any kind of 404.
        if answer.kind == "no_method" or (answer.kind == "no_agent" and endpoint.binding == "HTTP+JSON"):
            other = replace(endpoint, protocol_version="1.0" if _is_legacy(endpoint) else "0.3")
            if (second := await ask(outbound, other, reach, deadline))[0].kind in ("agent", "guarded", "broken"):
                return second
        # A python-a2a card may claim JSON-RPC 0.3 with no sign of its maker, and its agent answers that with a 500.
        if answer.kind == "broken" and endpoint.binding == "JSONRPC" and _is_legacy(endpoint):
            second = await _ask_python_a2a(outbound, replace(endpoint, binding="PYTHON-A2A"), reach, deadline)
            if second[0].kind == "agent":
                return second
    except OutboundError as fault:
        return ProbeResult(fault.kind, str(fault)), endpoint
    return answer, published


async def _ask_jsonrpc(
    outbound: OutboundClient, endpoint: Endpoint, reach: Reach, deadline: float
) -> tuple[ProbeResult, Endpoint]:
    url = _url(endpoint)
    answer, reply = await _get_task(outbound, endpoint, url, reach, deadline)
    # Clients do not repeat a POST after a redirect, such as from /rpc to /rpc/, so we publish where it leads.
    if (moved := reply.location) and moved.raw_host == url.raw_host and (moved.scheme, url.scheme) != ("http", "https"):
        moved_answer, _ = await _get_task(outbound, endpoint, moved, reach, deadline)
        # Any other redirect may lead to a sign-in page, whose refusal says nothing of the agent.
        if moved_answer.kind in ("agent", "no_method") or reply.status in (307, 308):
            return moved_answer, replace(endpoint, url=str(moved))
    return answer, endpoint


async def _ask_python_a2a(
    outbound: OutboundClient, endpoint: Endpoint, reach: Reach, deadline: float
) -> tuple[ProbeResult, Endpoint]:
    legacy = replace(endpoint, protocol_version="0.1")
    answer, _ = await _get_task(outbound, legacy, _url(endpoint, "/tasks/get"), reach, deadline)
    return answer, endpoint


async def _ask_rest(
    outbound: OutboundClient, endpoint: Endpoint, reach: Reach, deadline: float
) -> tuple[ProbeResult, Endpoint]:
    prefix = "/v1" if _is_legacy(endpoint) else endpoint.tenant and f"/{quote(endpoint.tenant, safe='')}"
    url = _url(endpoint, f"{prefix}/tasks/{NO_TASK}")
    reply = await outbound.request(url, reach, headers=_version_header(endpoint), deadline=deadline)
    return judge_rest(reply), endpoint


async def _ask_grpc(
    outbound: OutboundClient, endpoint: Endpoint, reach: Reach, deadline: float
) -> tuple[ProbeResult, Endpoint]:
    return await ask_grpc(outbound, endpoint, reach, deadline, legacy=_is_legacy(endpoint)), endpoint


async def _get_task(
    outbound: OutboundClient, endpoint: Endpoint, url: URL, reach: Reach, deadline: float
) -> tuple[ProbeResult, HttpReply]:
    method = "tasks/get" if _is_legacy(endpoint) else "GetTask"
    params = {"id": NO_TASK} | ({"tenant": endpoint.tenant} if endpoint.tenant and method == "GetTask" else {})
    body = msgspec.json.encode({"jsonrpc": "2.0", "id": NO_TASK, "method": method, "params": params})
    headers = {"Content-Type": "application/json", **_version_header(endpoint)}
    reply = await outbound.request(url, reach, headers=headers, body=body, deadline=deadline)
    return judge_jsonrpc(reply), reply


def _url(endpoint: Endpoint, suffix: str = "") -> URL:
    try:
        url = URL(endpoint.url)
        return url.with_path(url.raw_path.rstrip("/") + suffix, encoded=True, keep_query=True) if suffix else url
    except ValueError:
        raise OutboundError("not_allowed", "is no URL") from None


def _is_legacy(endpoint: Endpoint) -> bool:
    return endpoint.protocol_version.startswith("0.")


def _version_header(endpoint: Endpoint) -> dict[str, str]:
    return {} if _is_legacy(endpoint) else {"A2A-Version": "1.0"}  # no header means 0.3


_ASK: dict[str, Ask] = {
    "JSONRPC": _ask_jsonrpc,
    "HTTP+JSON": _ask_rest,
    "GRPC": _ask_grpc,
    "PYTHON-A2A": _ask_python_a2a,
}
