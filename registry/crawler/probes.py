"""Probes: each asks an endpoint for a task that does not exist, which proves it speaks A2A and starts no work."""

import asyncio
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace
from yarl import URL

from registry.calling.a2a.grpc import build_grpc_request
from registry.calling.a2a.http import AgentRequest, build_request, protocol_headers
from registry.calling.a2a.model import GetTask
from registry.calling.grpc_transport import grpc_channel
from registry.calling.route import parse_url
from registry.cards.model import BINDINGS, GRPC, HTTP_JSON, JSONRPC, PYTHON_A2A
from registry.crawler.answers import (
    AGENT,
    NO_TASK,
    ProbeResult,
    is_bare_404,
    judge_grpc,
    judge_jsonrpc,
    judge_rest,
    with_credential_in_mind,
)
from registry.domain.address_policy import Reach
from registry.outbound.client import TIMED_OUT, HttpReply, OutboundClient, OutboundError
from registry.protocol.schemas import Endpoint

_GET_TASK = GetTask(NO_TASK)
_SIGNS_OF_A_SERVER = ("agent", "guarded", "credential_refused", "broken")


async def probe(outbound: OutboundClient, endpoint: Endpoint, reach: Reach) -> tuple[ProbeResult, Endpoint]:
    """Probe an endpoint. Return its answer, and the endpoint to publish, with the version and URL that worked."""
    if endpoint.binding not in BINDINGS:
        message = f"has a binding that cannot be probed. Offer one of {', '.join(BINDINGS)}"
        return ProbeResult("no_agent", message), endpoint
    prober = _Prober(outbound, reach, asyncio.get_running_loop().time() + outbound.settings.probe_timeout)
    is_legacy = endpoint.protocol_version.startswith("0.")
    try:
        answer, published = await prober.ask(endpoint)
        # The versions of HTTP+JSON differ in their paths, so there the wrong one may get any kind of 404.
        if answer.kind == "no_method" or (answer.kind == "no_agent" and endpoint.binding == HTTP_JSON):
            other_version = replace(endpoint, protocol_version="1.0" if is_legacy else "0.3")
            if (second := await prober.ask(other_version))[0].kind in _SIGNS_OF_A_SERVER:
                return second
        # A python-a2a card may claim JSON-RPC 0.3 with no sign of python-a2a, and its agent answers JSON-RPC with a
        # 500.
        if answer.kind == "broken" and endpoint.binding == JSONRPC and is_legacy:
            second = await prober.ask(replace(endpoint, binding=PYTHON_A2A))
            if second[0].kind == "agent":
                return second
    except OutboundError as fault:
        return ProbeResult(fault.kind, str(fault)), endpoint
    return answer, published


@dataclass(slots=True)
class _Prober:
    """The requests of one probe, which share a deadline."""

    outbound: OutboundClient
    reach: Reach
    deadline: float
    sent_credential: bool = False  # with the last request

    async def ask(self, endpoint: Endpoint) -> tuple[ProbeResult, Endpoint]:
        answer, published = await self._ask(endpoint)
        if self.outbound.credential:
            answer = with_credential_in_mind(answer, was_sent=self.sent_credential)
        return answer, published

    async def _ask(self, endpoint: Endpoint) -> tuple[ProbeResult, Endpoint]:
        if endpoint.binding == JSONRPC:
            return await self._ask_jsonrpc(endpoint)
        return await (self._ask_grpc(endpoint) if endpoint.binding == GRPC else self._ask_rest(endpoint)), endpoint

    async def _ask_jsonrpc(self, endpoint: Endpoint) -> tuple[ProbeResult, Endpoint]:
        # Probe the URL that calls go to, even if the server has a different one for GetTask.
        request, url = build_request(endpoint, _GET_TASK), parse_url(endpoint.url)
        reply = await self._send(request, url)
        # Clients do not repeat a POST after a redirect, such as from /rpc to /rpc/, so we publish where it leads.
        if reply.location and (moved := _redirected(url, reply.location)):
            answer = judge_jsonrpc(await self._send(request, moved))
            # Any other redirect may lead to a sign-in page, whose refusal says nothing of the agent.
            if answer.kind in ("agent", "no_method") or reply.status in (307, 308):
                return answer, replace(endpoint, url=str(moved))
        return judge_jsonrpc(reply), endpoint

    async def _ask_rest(self, endpoint: Endpoint) -> ProbeResult:
        request = build_request(endpoint, _GET_TASK)
        reply = await self._send(request, parse_url(request.url))
        if is_bare_404(reply) and endpoint.binding == HTTP_JSON:
            # A server with A2A's routes answers a GET of this path with 405, while a static host gives another 404.
            send_url = parse_url(request.url.replace(f"/tasks/{NO_TASK}", "/message:send"))
            if (await self._send(request, send_url)).status == 405:
                return AGENT
        return judge_rest(reply)

    async def _ask_grpc(self, endpoint: Endpoint) -> ProbeResult:
        request = await asyncio.to_thread(build_grpc_request, endpoint, _GET_TASK)  # its first use imports protobuf
        router, max_bytes = partial(self.outbound.route, self.reach), self.outbound.settings.max_card_bytes
        try:
            async with (
                asyncio.timeout_at(self.deadline),
                grpc_channel(endpoint.url, router, max_bytes=max_bytes) as (channel, route),
            ):
                headers = {**protocol_headers(endpoint), **route.headers}
                metadata = [(name.lower(), value) for name, value in headers.items()]
                sent = channel.unary_unary(request.path)(request.body, metadata=metadata)
                self.sent_credential = bool(route.headers or route.certificate)
                return judge_grpc((await sent.code()).name, await sent.details() or "")
        except TimeoutError:
            raise OutboundError("silent", TIMED_OUT) from None

    async def _send(self, request: AgentRequest, url: URL) -> HttpReply:
        self.sent_credential = bool(self.outbound.credential and self.outbound.credential.covers(url))
        return await self.outbound.request(
            url, self.reach, headers=request.headers, body=request.body or b"", deadline=self.deadline
        )


def _redirected(url: URL, location: URL) -> URL | None:
    """Return the URL to follow for a redirect, or None if it leaves the host or drops TLS."""
    path, moved = url.raw_path, location.raw_path
    # Behind a proxy, a server that adds or drops a trailing slash does not know its public scheme, host or prefix.
    if path.endswith("/") != moved.endswith("/") and moved != "/" and path.rstrip("/").endswith(moved.rstrip("/")):
        return url.with_path(path.rstrip("/") if path.endswith("/") else f"{path}/", encoded=True, keep_query=True)
    is_downgrade = (url.scheme, location.scheme) == ("https", "http")
    return location if location.raw_host == url.raw_host and not is_downgrade else None
