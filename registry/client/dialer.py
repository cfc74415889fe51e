"""Opens the right kind of channel to an agent. It has its own connections, and never sees the registry's token."""

import asyncio
import os
import ssl
from contextlib import suppress
from functools import cached_property
from http.cookiejar import CookieJar, DefaultCookiePolicy
from importlib import import_module, metadata
from types import ModuleType
from typing import Any

import httpx

from registry.client.credentials import Credentials, origin_of
from registry.client.faults import Fault
from registry.client.messages import Channel
from registry.client.python_a2a import PythonA2aChannel
from registry.client.wire import CONNECT_SECONDS, default_tls, http_client
from registry.protocol.errors import ConfigurationError
from registry.protocol.schemas import Match


class Dialer:
    def __init__(self, credentials: Credentials, verify: ssl.SSLContext | None) -> None:
        self._credentials = credentials
        self._verify = verify
        self._modules: dict[str, ModuleType] = {}
        self._turnstile = asyncio.Lock()

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.aclose()

    async def open(self, match: Match) -> Channel:
        endpoint, url, grpc = match.endpoint, match.endpoint.url, None
        # One call starts per turn of the loop. A burst of thousands would keep it busy until their connects timed out.
        async with self._turnstile:
            await asyncio.sleep(0)
        if endpoint.binding == "PYTHON-A2A":
            return PythonA2aChannel(url, self._credentials.headers_for(url, match.owner), self._http)
        if endpoint.binding not in ("JSONRPC", "HTTP+JSON", "GRPC"):
            raise Fault(f"this client does not speak {endpoint.binding}", started=False, unwell=False)
        sdk = await self._import("registry.client.sdk")
        if endpoint.binding == "GRPC":
            for url in _grpc_urls(endpoint.url):
                if grpc := await self._connect_grpc(url):
                    break
            else:
                raise Fault("no connection", started=False, unwell=True)
        channel: Channel = sdk.SdkChannel(endpoint, self._credentials.headers_for(url, match.owner), self._http, grpc)
        return channel

    @cached_property
    def _http(self) -> httpx.AsyncClient:
        return http_client(
            httpx.AsyncClient,
            self._verify,
            # When a reused connection breaks, nobody can tell whether the agent closed it idle or died at work, so the
            # message could not be sent again. On a new one, an agent that has stopped refuses, which is safe.
            headers={"Connection": "close"},
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # cookies cross ports, and so origins
        )

    async def _connect_grpc(self, url: str) -> Any:
        """Connect before sending: gRPC reports an agent that is gone and one that died at work alike."""
        grpc = await self._import("grpc")
        tls, host, port = origin_of(url)
        target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        # The shared pool would remember an earlier failure, and wait before it tries again.
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
        if tls:
            # gRPC has roots of its own, and does not read SSL_CERT_FILE.
            context = self._verify or (default_tls() if os.environ.get("SSL_CERT_FILE") else None)
            roots = context.get_ca_certs(binary_form=True) if context else []
            trusted = grpc.ssl_channel_credentials("".join(map(ssl.DER_cert_to_PEM_cert, roots)).encode() or None)
            channel = grpc.aio.secure_channel(target, trusted, options)
        else:
            channel = grpc.aio.insecure_channel(target, options)
        states = grpc.ChannelConnectivity
        with suppress(asyncio.TimeoutError):
            while (state := channel.get_state(try_to_connect=True)) in (states.IDLE, states.CONNECTING):
                await asyncio.wait_for(channel.wait_for_state_change(state), CONNECT_SECONDS)
        if state == states.READY:
            return channel
        await channel.close()
        return None

    async def _import(self, name: str) -> ModuleType:
        if name not in self._modules:
            try:
                # The SDK takes a second to load, during which leases must still be renewed.
                self._modules[name] = await asyncio.to_thread(import_module, name)
            except ImportError as error:
                raise ConfigurationError(_missing_sdk(error)) from error
        return self._modules[name]


def _grpc_urls(address: str) -> list[str]:
    """A bare host and port does not say whether it speaks TLS. On port 443, a caller may rely on it."""
    if "://" in address:
        return [address]
    return (
        [f"grpcs://{address}"]
        if origin_of(f"grpcs://{address}")[2] == 443
        else [f"grpc://{address}", f"grpcs://{address}"]
    )


def _missing_sdk(error: ImportError) -> str:
    try:
        found = f"a2a-sdk {metadata.version('a2a-sdk')} will not do ({error})"
    except metadata.PackageNotFoundError:
        found = "it is not installed"
    return (
        f"Calling an agent needs a2a-sdk 1.x, and {found}. Run `pip install 'a2a-sdk[grpc]>=1.3,<2'`, "
        "or call `resolve(…).url` with a client of your own."
    )
