"""What a real API server will not do on demand. tests/frameworks/test_kubernetes.py has the rest."""

import asyncio
import json
import ssl
import threading
import time
from email.utils import formatdate
from functools import partial
from pathlib import Path

import pytest
import trustme
from aiohttp import web
from kubernetes import client
from kubernetes.config import incluster_config

from registry.protocol.errors import ConfigurationError
from registry.sync.cluster import Informer, open_cluster
from registry.sync.services import Service
from tests.support.authorities import authority_without_key_identifiers
from tests.support.harness import eventually
from tests.support.stubs import reply

SERVICES = "/api/v1/namespaces/shop/services"


@pytest.fixture(autouse=True)
def _away_from_the_developers_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "missing"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


@pytest.fixture
def kubeconfig(tmp_path, stubs):
    contexts = {"main": {"cluster": "one", "namespace": "shop"}, "other": {"cluster": "two"}}
    servers = {"one": stubs.url, "two": f"{stubs.url}/two"}
    content = {
        "current-context": "main",
        "contexts": [{"name": name, "context": context} for name, context in contexts.items()],
        "clusters": [{"name": name, "cluster": {"server": url}} for name, url in servers.items()],
    }
    (path := tmp_path / "kubeconfig").write_text(json.dumps(content))
    return str(path)


@pytest.fixture
def inform(kubeconfig, cleanup):
    def inform():
        request = partial(client.CoreV1Api(open_cluster(kubeconfig, None).api).list_namespaced_service, "shop")
        informer = Informer(Service, request, threading.Event())
        cleanup.push_async_callback(asyncio.to_thread, informer.join)
        cleanup.callback(informer.stop)
        return informer

    return inform


async def test_a_watch_resumes_where_it_ended_and_an_expired_one_lists_again(stubs, inform):
    listed, events, versions = ["old"], asyncio.Queue(), []

    async def serve(request):
        if "watch" not in request.query:
            items = [{"metadata": {"name": name}} for name in listed]
            return web.json_response({"metadata": {"resourceVersion": "1"}, "items": items})
        versions.append(request.query["resourceVersion"])
        await (response := web.StreamResponse()).prepare(request)
        while event := await events.get():
            await response.write(json.dumps({"type": event[0], "object": event[1]}).encode() + b"\n")
        return response

    stubs.routes[SERVICES] = serve
    informer = inform()
    events.put_nowait(("ADDED", {"metadata": {"name": "added", "resourceVersion": "2"}}))
    events.put_nowait(("BOOKMARK", {"metadata": {"resourceVersion": "7"}}))
    events.put_nowait(None)
    await eventually(lambda: versions == ["1", "7"])
    assert informer.objects.keys() == {"old", "added"}

    listed[:] = ["missed"]
    events.put_nowait(("ERROR", {"kind": "Status", "code": 410, "message": "too old resource version"}))
    await eventually(lambda: informer.objects is None)
    assert informer.error is None
    await eventually(lambda: list(informer.objects or ()) == ["missed"])


@pytest.fixture
def pauses(monkeypatch):
    """The first eight pauses of an informer, which are skipped. Then it stops."""
    pauses = []

    def pause(informer, seconds):
        pauses.append(seconds)
        if len(pauses) == 8:
            informer.stop()

    monkeypatch.setattr(Informer, "_pause", pause)
    return pauses


def answer_watches(stubs, answer):
    def serve(request):
        return answer(request) if "watch" in request.query else web.json_response({"metadata": {}})

    stubs.routes[SERVICES] = serve


def event(kind, **fields):
    return reply(200, json.dumps({"type": kind, "object": fields}) + "\n")


@pytest.mark.parametrize(
    "answer",
    [reply(200, ""), event("BOOKMARK", metadata={}), event("ERROR", code=410, message="too old"), reply(500)],
    ids=["empty", "bookmark", "expired", "refused"],
)
async def test_watches_that_end_at_once_are_tried_less_and_less_often(stubs, inform, pauses, answer):
    answer_watches(stubs, answer)
    inform()
    await eventually(lambda: len(pauses) >= 8)
    assert (pauses[0] >= 0.4, pauses[7] > 6, pauses == sorted(pauses)) == (True, True, True)
    assert sum("watch" in request.query for request in stubs.requests) == 8


async def test_a_watch_that_has_lasted_ends_the_back_off(stubs, inform, pauses, monkeypatch):
    def answer(request):
        monkeypatch.setattr("registry.sync.cluster._STEADY_SECONDS", 0 if len(pauses) == 5 else 1000)
        return web.Response(status=500)

    answer_watches(stubs, answer)
    inform()
    await eventually(lambda: len(pauses) >= 8)
    assert pauses[5] <= 0.5 < pauses[4]


@pytest.mark.parametrize("form", ["seconds", "date", "status"])
async def test_retry_after_is_obeyed(stubs, inform, pauses, form):
    answers = {
        "seconds": reply(429, Retry_After="100"),
        "date": reply(503, "<html>", Retry_After=formatdate(time.time() + 100, usegmt=True)),
        "status": event("ERROR", code=429, message="Too many requests", details={"retryAfterSeconds": 100}),
    }
    answer_watches(stubs, answers[form])
    inform()
    await eventually(lambda: pauses)
    assert 80 < pauses[0] <= 100


@pytest.mark.parametrize("answer", [reply(200, "<html>Sign in"), reply(200, "{}"), reply(502, "<html>"), reply(503)])
async def test_a_proxys_page_is_not_an_empty_cluster(stubs, inform, answer):
    stubs.routes[SERVICES] = answer
    informer = inform()
    await eventually(lambda: informer.error)
    assert informer.objects is None


@pytest.mark.parametrize("is_named", [True, False])
async def test_the_clusters_authority_needs_no_key_identifiers_and_no_other_is_trusted(
    start_stubs, kubeconfig, inform, tmp_path, monkeypatch, is_named
):
    authority, server = authority_without_key_identifiers(tmp_path)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(server)
    secure = await start_stubs(tls=tls)
    answer_watches(secure, reply(200))
    if not is_named:
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        trustme.CA().cert_pem.write_to_path(authority := tmp_path / "other.pem")
    content = json.loads(Path(kubeconfig).read_text())
    content["clusters"][0]["cluster"] = {"server": secure.url, "certificate-authority": str(authority)}
    Path(kubeconfig).write_text(json.dumps(content))

    informer = inform()
    await eventually(lambda: informer.error or informer.objects is not None)
    assert ("CERTIFICATE_VERIFY_FAILED" in str(informer.error)) != is_named


def test_a_context_gives_the_cluster_and_the_namespace(kubeconfig, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", kubeconfig)
    main, again, other = open_cluster(None, None), open_cluster(kubeconfig, "main"), open_cluster(None, "other")
    assert (main.namespace, other.namespace) == ("shop", "default")
    assert main.fingerprint == again.fingerprint != other.fingerprint
    assert len({main.default_name(selector) for selector in (None, "team=a", "team=b")}) == 3


def test_a_context_that_is_named_needs_no_current_one(kubeconfig):
    Path(kubeconfig).write_text(Path(kubeconfig).read_text().replace('"current-context": "main",', ""))
    assert open_cluster(kubeconfig, "main").namespace == "shop"


def test_in_a_pod_it_uses_the_pods_account_and_namespace(monkeypatch, tmp_path, stubs):
    for name, text in {"token": "the-pods", "namespace": "shop\n"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca.crt"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", stubs.host)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(stubs.port))
    monkeypatch.delenv("KUBECONFIG")
    fingerprints = set()
    for _ in range(2):  # two clusters at one URL
        trustme.CA().cert_pem.write_to_path(tmp_path / "ca.crt")
        cluster = open_cluster(None, None)
        fingerprints.add(cluster.fingerprint)
    assert (cluster.namespace, len(fingerprints)) == ("shop", 2)
    assert cluster.api.configuration.get_api_key_with_prefix("BearerToken") == "bearer the-pods"


@pytest.mark.parametrize("text", [None, "", "words", "token: [secret", "current-context: gone\ncontexts: []", "[1]"])
def test_a_bad_kubeconfig_is_an_error_with_no_fallback(tmp_path, text):
    if text is not None:
        (tmp_path / "bad").write_text(text)
    with pytest.raises(ConfigurationError, match="--kubeconfig") as refusal:
        open_cluster(str(tmp_path / "bad"), None)
    assert "secret" not in refusal.value.detail
