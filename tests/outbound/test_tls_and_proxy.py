"""A private certificate authority, and a proxy for the crawler."""

import asyncio
import ssl
import subprocess
from contextlib import suppress

import grpc
import pytest
import trustme
from yarl import URL

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import GetTask
from registry.domain.address_policy import Reach
from registry.outbound.client import OutboundClient, OutboundError
from registry.outbound.proxy import ProxyRules
from registry.protocol.errors import ConfigurationError
from registry.protocol.schemas import Endpoint
from registry.settings import Settings
from tests.support.access import fake_dns
from tests.support.stubs import CARD_PATH, jsonrpc, make_card, reply

DNS = fake_dns(agent=["127.0.0.1"], impostor=["127.0.0.1"], denied=["127.0.0.9"])


@pytest.fixture
async def secure(start_stubs, tmp_path):
    """An agent at https://agent.test, over JSON-RPC and gRPC, with a certificate from a private authority."""
    authority = trustme.CA()
    certificate, tls = authority.issue_cert("agent.test"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(tls)
    stubs = await start_stubs(tls=tls)
    stubs.ca_file, stubs.named = tmp_path / "ca.pem", f"https://agent.test:{stubs.port}"
    authority.cert_pem.write_to_path(stubs.ca_file)

    async def get_task(request, context):
        await context.abort(grpc.StatusCode.NOT_FOUND)

    methods = {"GetTask": grpc.unary_unary_rpc_method_handler(get_task)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("lf.a2a.v1.A2AService", methods)])
    pair = (certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes())
    stubs.grpc_port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    card = make_card(f"{stubs.named}/rpc", "echo")
    card["supportedInterfaces"] += [
        {"url": f"https://{name}.test:{stubs.grpc_port}", "protocolBinding": "GRPC", "protocolVersion": "1.0"}
        for name in ("agent", "impostor")
    ]
    stubs.routes |= {CARD_PATH: card, "/rpc": jsonrpc("GetTask")}
    await server.start()
    yield stubs
    await server.stop(None)


@pytest.fixture
async def proxy():
    """Forwards to 127.0.0.1 alone. `asked` holds each connection's method and target."""

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65_536):
                writer.write(data)
        writer.close()

    async def forward(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        url = URL(f"//{target}" if method == "CONNECT" else target)
        server.asked.add((method, f"{url.host}:{url.port}"))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", url.port)
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            far_writer.write(head)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(forward, "127.0.0.1", 0) as server:
        server.asked, server.url = set(), f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield server


def answering(agent):
    return [(URL(endpoint["url"]).host, endpoint["binding"]) for endpoint in agent["endpoints"]]


async def test_a_private_authority_is_trusted_once_named_and_only_for_the_right_host(start_registry, secure, tmp_path):
    unaware = await start_registry(resolver=DNS, database_url=f"sqlite:///{tmp_path}/unaware.db")
    registry = await start_registry(resolver=DNS, ca_file=secure.ca_file)

    assert "--ca-file" in (await unaware.register(secure.named))["reason"]
    assert answering(await registry.register(secure.named)) == [("agent.test", "JSONRPC"), ("agent.test", "GRPC")]
    assert "Hostname mismatch" in (await registry.register(f"https://impostor.test:{secure.port}"))["reason"]


async def test_a_file_without_certificates_stops_the_start_with_its_name(tmp_path):
    (tmp_path / "ca.pem").write_text("no certificate")

    with pytest.raises(ConfigurationError, match=r"--ca-file.*PEM"):
        OutboundClient(Settings(ca_file=tmp_path / "ca.pem"))


async def test_the_proxy_carries_every_request_and_hears_only_checked_addresses(start_registry, secure, stubs, proxy):
    settings = {"outbound_proxy": proxy.url, "ca_file": secure.ca_file, "deny_network": ("127.0.0.9/32",)}
    registry = await start_registry(resolver=DNS, **settings)

    assert (await registry.register(stubs.agent("echo").url))["status"] == "live"
    assert answering(await registry.register(secure.named)) == [("agent.test", "JSONRPC"), ("agent.test", "GRPC")]
    assert "Hostname mismatch" in (await registry.register(f"https://impostor.test:{secure.port}"))["reason"]
    assert "--deny-network" in (await registry.register(f"http://denied.test:{stubs.port}"))["reason"]
    assert {target for _, target in proxy.asked} == {
        f"127.0.0.1:{port}" for port in (stubs.port, secure.port, secure.grpc_port)
    }


async def test_the_proxy_resolves_only_listed_names_and_others_can_bypass_it(start_registry, secure, stubs, proxy):
    listed = [f"Agent.test:{port}" for port in (secure.port, secure.grpc_port)]
    registry = await start_registry(
        resolver=fake_dns(**{"in.cluster": ["127.0.0.1"], "incluster": ["127.0.0.1"]}),
        ca_file=secure.ca_file,
        allow_network=("127.0.0.1/32",),
        outbound_proxy=proxy.url,
        proxy_resolves=tuple(listed),
        no_proxy=("cluster.test", "10.0.0.0/8"),
    )
    partner = await registry.register(secure.named, headers=await registry.new_token("alice"))
    assert answering(partner) == [("agent.test", "JSONRPC"), ("agent.test", "GRPC")]
    assert "--proxy-resolves" in (await registry.register(f"http://agent.test:{stubs.port}"))["reason"]
    assert {target for _, target in proxy.asked} == set(map(str.lower, listed))

    bob = await registry.new_token("bob", namespaces=["other"])
    assert "contested" in (await registry.register(secure.named, headers=bob, namespace="other"))["reason"]
    with pytest.raises(OutboundError, match="counts as private"):
        await registry.node.outbound.fetch(URL(secure.named), Reach.PUBLIC)

    for host, is_proxied in (("in.cluster.test", False), ("incluster.test", True)):
        await registry.node.outbound.fetch(URL(f"http://{host}:{stubs.port}"), Reach.ALLOWED)
        assert (("GET", f"127.0.0.1:{stubs.port}") in proxy.asked) is is_proxied


def test_a_range_bypasses_the_proxy_only_if_it_holds_every_address():
    rules = ProxyRules(Settings(outbound_proxy="http://proxy.test", no_proxy=("10.0.0.0/8", "*.svc")))

    assert not rules.proxy_for("a.test", ["10.1.1.1"]) and not rules.proxy_for("a.b.SVC.", ["192.0.2.1"])
    assert rules.proxy_for("a.test", ["10.1.1.1", "192.0.2.1"]) == rules.proxy_for("a.test", ["::2"]) is not None


@pytest.mark.parametrize("site", ["partner.test", "*.test:443", "10.0.0.1:443", "0x7f000001:80", "a.test:0", "a/b:1"])
def test_the_proxy_resolves_exact_names_and_ports_only(site):
    with pytest.raises(ConfigurationError, match="--proxy-resolves"):
        Settings(outbound_proxy="http://proxy.test", proxy_resolves=(site,))


async def test_a_proxy_that_wants_credentials_is_named_as_the_cause(start_registry, stubs):
    stubs.routes["*"] = reply(407)
    registry = await start_registry(resolver=DNS, outbound_proxy=stubs.url.replace("//", "//user:wrong@"))

    assert "--outbound-proxy" in (await registry.register(f"http://agent.test:{stubs.port}"))["reason"]
    assert stubs.requests[0].headers["Proxy-Authorization"] == "Basic dXNlcjp3cm9uZw=="


async def test_proxy_variables_are_ignored(start_registry, secure, proxy, monkeypatch):
    for name in ("http_proxy", "https_proxy", "grpc_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    registry = await start_registry(resolver=DNS, ca_file=secure.ca_file)

    assert len(answering(await registry.register(secure.named))) == 2
    assert not proxy.asked


@pytest.mark.parametrize("proxied", [False, True])
async def test_a_call_checks_the_certificates_name_and_takes_the_proxy(secure, proxy, cleanup, proxied):
    proxy_url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}" if proxied else None
    outbound = OutboundClient(Settings(ca_file=secure.ca_file, outbound_proxy=proxy_url), resolver=DNS)
    cleanup.push_async_callback(outbound.close)

    async def get_task(name):
        endpoint = Endpoint(f"https://{name}.test:{secure.port}/rpc", "JSONRPC", "1.0")
        with pytest.raises(A2aError) as failure:
            await (await outbound.channel(endpoint, Reach.LOOPBACK).send(GetTask("1"))).next()
        return failure.value

    assert (await get_task("agent")).code == ErrorCode.TASK_NOT_FOUND
    for name, cause in (("impostor", "has a certificate that fails"), ("unknown", "DNS does not resolve")):
        failure = await get_task(name)
        assert (cause in failure.message, failure.outcome.started) == (True, False)
    assert (len(secure.requests), bool(proxy.asked)) == (1, proxied)


async def test_an_authority_with_no_key_usage_is_trusted_under_pythons_strict_checks(
    start_stubs, tmp_path, monkeypatch, cleanup
):
    def strict(usual=ssl.create_default_context):  # as from Python 3.13 on
        context = usual()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    request = "openssl req -x509 -newkey rsa:2048 -nodes"
    script = f"""{request} -subj /CN=authority -keyout ca.key -out ca.pem &&
        {request} -subj /CN=agent -keyout agent.key -out agent.pem -CA ca.pem -CAkey ca.key \\
            -addext subjectAltName=IP:127.0.0.1"""
    subprocess.run(script, shell=True, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "agent.pem", tmp_path / "agent.key")
    stubs, outbound = await start_stubs(tls=tls), OutboundClient(Settings(ca_file=tmp_path / "ca.pem"))
    cleanup.push_async_callback(outbound.close)

    assert (await outbound.fetch(URL(stubs.url), Reach.LOOPBACK)).status == 404
