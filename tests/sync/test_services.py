from types import SimpleNamespace

import msgspec
import pytest

from registry.sync.services import EndpointSlice, Service, find_pods
from registry.sync.settings import DEFAULTS

A2A = {"name": "api", "port": 80, "appProtocol": "a2a"}


def service(name="billing", ports=(A2A,), families=None, **annotations):
    annotations = {f"agent-registry/{key.replace('_', '-')}": value for key, value in annotations.items()}
    metadata = {"name": name, "namespace": "shop", "annotations": annotations}
    return msgspec.convert({"metadata": metadata, "spec": {"ports": ports, "ipFamilies": families}}, Service)


def pod(address, name="pod-1", **conditions):
    return {"addresses": [address], "conditions": conditions, "targetRef": {"name": name}}


def slice_of(*pods, service="billing", family="IPv4"):
    metadata = {"name": f"{service}-{family}", "labels": {"kubernetes.io/service-name": service}}
    ports = [{"name": "api", "port": 9000}, {"name": "metrics", "port": 9090}]
    data = {"metadata": metadata, "addressType": family, "ports": ports, "endpoints": pods or None}
    return msgspec.convert(data, EndpointSlice)


def find(services, slices, selected=False):
    return find_pods(services, slices, "home", selected=selected)


def urls(pods):
    return [it.url for it in pods.registrations.values()]


def as_agents(pods):
    return [
        SimpleNamespace(
            **DEFAULTS | {"not_ready": None, "callers": ("*",)} | msgspec.to_builtins(it),
            sent_card_digest=None,
            leases=0,
        )
        for it in pods.registrations.values()
    ]


def test_a_ready_pod_is_registered_at_its_own_address_with_its_services_annotations():
    annotated = service(path="/a2a", weight="3", labels="env=prod,\n team = billing\n", check_seconds="60")
    [it] = find([annotated], [slice_of(pod("192.0.2.1"))]).registrations.values()
    assert (it.url, it.namespace, it.pin_origin) == ("http://192.0.2.1:9000/a2a", "home", True)
    assert (it.weight, it.check_seconds) == (3, 60)
    ours = {"kubernetes/namespace": "shop", "kubernetes/service": "billing", "kubernetes/pod": "pod-1"}
    assert it.labels == {"env": "prod", "team": "billing", **ours}


@pytest.mark.parametrize("state", [{"ready": False}, {"ready": True, "serving": False}, {"terminating": True}])
def test_a_pod_that_is_not_ready_gets_no_agent_but_keeps_the_one_that_it_has(state):
    ready = find([service()], [slice_of(pod("192.0.2.1"))])
    unready = find([service()], [slice_of(pod("192.0.2.1", **state)), slice_of()])
    assert not list(unready.steps([]))

    [leaves], [returns] = unready.steps(as_agents(ready)), ready.steps(as_agents(unready))
    assert (leaves.action, returns.action) == ("update", "update")
    assert (leaves.wanted.not_ready[:7], returns.wanted.not_ready) == ("Its pod", None)
    assert not list(unready.steps(as_agents(unready)))
    assert [step.action for step in find([service()], []).steps(as_agents(unready))] == ["remove"]


@pytest.mark.parametrize(
    ("port", "selected", "found"),
    [
        ({"appProtocol": "agentgateway.dev/a2a"}, False, ["http://192.0.2.1:9000"]),
        ({"appProtocol": "not-a2a"}, False, []),
        ({"appProtocol": "a2a", "protocol": "UDP"}, False, []),
        ({}, False, []),
        ({}, True, ["http://192.0.2.1:9000"]),
        ({"appProtocol": "https"}, True, ["https://192.0.2.1:9000"]),
    ],
)
def test_which_port_is_an_agents(port, selected, found):
    assert urls(find([service(ports=[{"name": "api", **port}])], [slice_of(pod("192.0.2.1"))], selected)) == found


def test_a_selected_service_with_several_ports_must_mark_one():
    slices, metrics = [slice_of(pod("192.0.2.1"))], {"name": "metrics"}
    assert "appProtocol: a2a" in find([service(ports=[{"name": "api"}, metrics])], slices, True).faults["billing"]
    assert urls(find([service(ports=[A2A, metrics])], slices, True)) == ["http://192.0.2.1:9000"]


def test_a_pod_is_registered_once_whatever_its_ip_families_and_services():
    slices = [slice_of(pod("192.0.2.1")), slice_of(pod("2001:db8::1"), family="IPv6")]
    slices.append(slice_of(pod("2001:db8::1"), family="IPv6", service="headless"))
    pods = find([service("headless"), service(families=["IPv6", "IPv4"])], slices)
    assert urls(pods) == ["http://[2001:db8::1]:9000"]
    assert as_agents(pods)[0].labels["kubernetes/service"] == "billing"


@pytest.mark.parametrize(
    "annotations",
    [{"weight": "heavy"}, {"wieght": "3"}, {"labels": "prod"}, {"labels": "=x"}, {"path": "@other.test/"}],
)
def test_a_bad_service_holds_up_no_other_and_keeps_its_pods(annotations):
    other = slice_of(pod("192.0.2.9"), service="other")
    earlier = slice_of(pod("192.0.2.1"), pod("192.0.2.2", "pod-2"), pod("192.0.2.4", "pod-4"))
    before = find([service(path="/a2a", weight="3")], [earlier])
    now = [slice_of(pod("192.0.2.1"), pod("192.0.2.2", "pod-2", ready=False), pod("192.0.2.3", "pod-3")), other]
    pods = find([service(**annotations), service("other")], now)
    assert f"`agent-registry/{next(iter(annotations))}`" in pods.faults["billing"]
    steps = {step.subject.url: step for step in pods.steps(as_agents(before))}
    assert {url: step.action for url, step in steps.items()} == {
        "http://192.0.2.9:9000": "add",
        "http://192.0.2.2:9000/a2a": "update",
        "http://192.0.2.4:9000/a2a": "remove",
    }
    assert steps["http://192.0.2.2:9000/a2a"].changes.keys() == {"not_ready"}


def test_another_pod_at_the_same_address_is_another_agent():
    agents = as_agents(find([service()], [slice_of(pod("192.0.2.1"))]))

    def actions(service, *pods):
        return [step.action for step in find([service], [slice_of(*pods)]).steps(agents)]

    assert actions(service(), pod("192.0.2.1")) == []
    assert actions(service(labels="env=prod"), pod("192.0.2.1")) == ["update"]
    assert actions(service(), pod("192.0.2.1", "pod-2")) == ["replace"]
    assert actions(service(), pod("192.0.2.1", terminating=True), pod("192.0.2.1", "pod-2")) == ["replace"]
    assert actions(service(), pod("192.0.2.1", "pod-2", ready=False)) == ["remove"]


def test_annotations_say_how_the_pods_are_called():
    annotated = service(samples="- {send: hi, data: {n: 1}}", callers="sales,\n support", max_tasks="2")
    [wanted] = find([annotated], [slice_of(pod("192.0.2.1"))]).registrations.values()
    assert (wanted.samples[0].data, wanted.callers, wanted.max_tasks) == ({"n": 1}, ("sales", "support"), 2)

    for annotation, cause in (({"samples": "hi"}, "Samples are a list"), ({"credential": "key"}, "no fixed URL")):
        assert cause in find([service(**annotation)], [slice_of(pod("192.0.2.1"))]).faults["billing"]


@pytest.mark.parametrize("address", ["192.0.2.1", "192.0.2.2"])
@pytest.mark.parametrize("callers", ["sales", ""])
def test_a_rollout_without_the_annotation_does_not_widen_callers(address, callers):
    agents = as_agents(find([service(callers=callers)], [slice_of(pod("192.0.2.1"))]))
    assert not list(find([service()], [slice_of(pod("192.0.2.1"))]).steps(agents))

    kept, *_ = find([service()], [slice_of(pod(address, "pod-2"))]).steps(agents)
    opened, *_ = find([service(callers="*")], [slice_of(pod(address, "pod-2"))]).steps(agents)

    assert (kept.wanted.callers, opened.wanted.callers) == (tuple(callers.split()), ("*",))
