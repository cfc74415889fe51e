import asyncio
import time
from itertools import islice
from types import SimpleNamespace

from kubernetes import client

from registry.client.api import RegistryApi
from registry.sync.controller import Controller
from tests.support.stubs import reply


async def test_no_event_of_the_cluster_cuts_the_registrys_retry_after_short(stubs, monkeypatch):
    asked_at = []

    def empty_informer(kind, request, changed):
        changed.set()
        changed.clear = lambda: None  # as if events never stopped
        return SimpleNamespace(objects={})

    def refuse(request):
        asked_at.append(time.monotonic())
        return reply(429 if len(asked_at) == 1 else 503, Retry_After="0.5")(request)

    stubs.routes["*"] = refuse
    monkeypatch.setattr("registry.sync.controller.Informer", empty_informer)
    cluster = SimpleNamespace(api=client.ApiClient(client.Configuration(host=stubs.url)))
    with RegistryApi(stubs.url, token="token") as api:
        controller = Controller(api, cluster, name="test", kube_namespaces=["a", "b"], selector=None, namespace=None)
        first, second = await asyncio.to_thread(list, islice(controller.run(), 2))

    assert ("HTTP 429" in first, "HTTP 503" in second, len(asked_at)) == (True, True, 2)
    assert asked_at[1] - asked_at[0] >= 0.5
