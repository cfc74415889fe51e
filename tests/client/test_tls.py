"""Agents whose certificates come from a private authority."""

import ssl
from types import SimpleNamespace

import grpc
import pytest
import trustme

from registry import CallFailed, DiscoveryClient
from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.model import GetTask
from registry.client.credentials import Credentials
from registry.client.routes import CallHeaders, Routes
from registry.protocol.schemas import Endpoint
from tests.client.parts import Agent
from tests.support.processes import RegistryProcess


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """For loopback. Its authority is in ca.pem, which nobody trusts yet."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return authority.issue_cert("127.0.0.1")


@pytest.fixture
def https_agent(certificate, tmp_path):
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "agent.pem")
    agent = Agent("echo")
    agent.url = agent.card.supported_interfaces[0].url = agent.url.replace("http:", "https:")
    yield agent.start(ssl_certfile=tmp_path / "agent.pem")
    agent.stop(wait=False)


def test_an_https_agent_is_called_once_its_authority_is_trusted(https_agent, tmp_path, monkeypatch):
    authority = tmp_path / "ca.pem"

    def call(**options):
        with DiscoveryClient(server.url, server.token, **options) as discovery:
            return discovery.call("echo", "hi").text

    with RegistryProcess(tmp_path / "data", "--ca-file", authority) as server:
        assert server.http.post("/v1/agents?wait=30", json={"url": https_agent.url}).json()["status"] == "live"

        with pytest.raises(CallFailed, match="SSL_CERT_FILE"):
            call()
        assert call(verify=ssl.create_default_context(cafile=authority)) == "Echo: hi"
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        assert call() == "Echo: hi"


async def test_grpc_trusts_ssl_cert_file_too(certificate, tmp_path, monkeypatch):
    server = grpc.aio.server()
    pair = certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes()
    url = f"grpcs://127.0.0.1:{server.add_secure_port('127.0.0.1:0', grpc.ssl_server_credentials([pair]))}"
    await server.start()
    match = SimpleNamespace(owner="team", endpoint=Endpoint(url, "GRPC", "1.0"))
    channel = await Routes(None).channel(match, CallHeaders(Credentials({}), ()))
    try:
        with pytest.raises(A2aError, match="did not accept a gRPC connection"):
            await channel.send(GetTask("1"))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        await (await channel.send(GetTask("1"))).aclose()
    finally:
        await server.stop(None)
