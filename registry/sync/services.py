"""From Kubernetes Services and their EndpointSlices to registrations. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from msgspec import Struct
from yarl import URL

from registry.protocol.schemas import Agent, AgentRegistration
from registry.sync.reconciler import SyncStep, key_of, plan
from registry.sync.settings import DEFAULTS, read_field

PREFIX = "agent-registry/"
NAMESPACE_LABEL, SERVICE_LABEL, POD_LABEL = "kubernetes/namespace", "kubernetes/service", "kubernetes/pod"
SLICE_OWNER = "kubernetes.io/service-name"

_ANNOTATIONS = {PREFIX + name.replace("_", "-"): name for name in ("path", *DEFAULTS) if name != "pin_origin"}


# The fields of Kubernetes's objects that matter here. An empty list may be left out, or be null.
class _Object(Struct, frozen=True, rename="camel"):
    pass


class Metadata(_Object, frozen=True):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Port(_Object, frozen=True):
    name: str = ""
    port: int | None = None
    protocol: str = "TCP"
    app_protocol: str = ""


class ServiceSpec(_Object, frozen=True):
    ports: list[Port] | None = None
    ip_families: list[str] | None = None


class Service(_Object, frozen=True):
    metadata: Metadata
    spec: ServiceSpec = ServiceSpec()


class Conditions(_Object, frozen=True):
    ready: bool = True
    serving: bool = True
    terminating: bool = False


class SliceEndpoint(_Object, frozen=True):
    addresses: list[str]
    conditions: Conditions = Conditions()
    target_ref: Metadata = Metadata()


class EndpointSlice(_Object, frozen=True):
    metadata: Metadata
    address_type: str = ""
    ports: list[Port] | None = None
    endpoints: list[SliceEndpoint] | None = None


@dataclass
class Pods:
    """What the Services of one Kubernetes namespace declare."""

    registrations: dict[str, AgentRegistration] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)  # by the Service's name
    # The Service, pod and address of each ready pod whose Service has a fault.
    held: set[tuple[str, str, str]] = field(default_factory=set)

    def steps(self, agents: Iterable[Agent]) -> Iterator[SyncStep]:
        """What to change. A slip in a Service's annotations removes none of its pods that are still ready."""
        for step in plan(self.registrations.values(), agents):
            if step.action == "remove" and step.agent:
                labels, host = step.agent.labels, URL(step.agent.url).host
                if (labels.get(SERVICE_LABEL), labels.get(POD_LABEL, ""), host) not in self.held:
                    yield step
            elif step.action == "update" and _is_another_pod(step):
                # It has the address of one that left unseen, but must not get that one's card, drain or history.
                yield SyncStep("replace", step.wanted, step.agent, step.changes)
            elif step.action != "keep":
                yield step


def _is_another_pod(step: SyncStep) -> bool:
    old, new = (labels.get(POD_LABEL) for labels in step.changes.get("labels", ({}, {})))
    return bool(old and old != new)


def find_pods(services: Iterable[Service], slices: Iterable[EndpointSlice], namespace: str, *, selected: bool) -> Pods:
    """`namespace` is the registry's. A Service that was `selected` by its labels need not mark its only port."""
    slices_of = defaultdict(list)
    for slice_ in sorted(slices, key=lambda it: it.metadata.name):
        slices_of[slice_.metadata.labels.get(SLICE_OWNER)].append(slice_)
    pods = Pods()
    # In order of name, so that a pod behind two Services always goes by the same one.
    for service in sorted(services, key=lambda it: it.metadata.name):
        name = service.metadata.name
        ready = list(_ready(service, slices_of[name]))
        try:
            for registration in list(_registrations(service, ready, namespace, selected)):
                pods.registrations.setdefault(key_of(registration), registration)
        except ValueError as error:
            pods.faults[name] = str(error)
            pods.held |= {(name, pod, address) for pod, address, _ in ready}
    return pods


def _ready(service: Service, slices: list[EndpointSlice]) -> Iterator[tuple[str, str, list[Port]]]:
    """Each ready pod's name, address and ports."""
    # A dual-stack Service lists each pod once for each IP family.
    second_family = (service.spec.ip_families or [])[1:]
    for slice_ in slices:
        if slice_.address_type not in second_family:
            for endpoint in slice_.endpoints or ():
                state = endpoint.conditions
                # With publishNotReadyAddresses, `ready` is always true.
                if state.ready and state.serving and not state.terminating and endpoint.addresses:
                    yield endpoint.target_ref.name, endpoint.addresses[0], slice_.ports or []


def _registrations(
    service: Service, ready: list[tuple[str, str, list[Port]]], namespace: str, selected: bool
) -> Iterator[AgentRegistration]:
    if not (schemes := _schemes(service, selected)):
        return
    settings = _read_annotations(service.metadata.annotations)
    path = settings.pop("path", "")
    of_service = {NAMESPACE_LABEL: service.metadata.namespace, SERVICE_LABEL: service.metadata.name}
    labels = settings.pop("labels", {}) | of_service
    for pod, address, ports in ready:
        for port in ports:
            # A slice's port has the name of the Service's, and the number on which the pod listens.
            if port.name in schemes and port.port:
                origin = URL.build(scheme=schemes[port.name], host=address, port=port.port)
                own = labels | {POD_LABEL: pod} if pod else labels
                yield AgentRegistration(f"{origin}{path}", namespace, labels=own, pin_origin=True, **settings)


def _schemes(service: Service, selected: bool) -> dict[str, str]:
    """The scheme of each port that serves an agent, by the port's name."""
    ports = [port for port in service.spec.ports or () if port.protocol == "TCP"]
    marked = [port for port in ports if port.app_protocol.rpartition("/")[2].lower() == "a2a"]
    if selected and not marked:
        if len(ports) != 1:
            raise ValueError(f"It has {len(ports)} TCP ports. Give the agent's port `appProtocol: a2a`.")
        marked = ports
    return {port.name: "https" if port.app_protocol == "https" else "http" for port in marked}


def _read_annotations(annotations: dict[str, str]) -> dict[str, Any]:
    settings = {}
    for key, text in annotations.items():
        if key in _ANNOTATIONS:
            try:
                settings[_ANNOTATIONS[key]] = _read_annotation(_ANNOTATIONS[key], text.strip())
            except ValueError as error:
                raise ValueError(f"The annotation `{key}` {error}") from None
        elif key.startswith(PREFIX):
            near = get_close_matches(key, _ANNOTATIONS, n=1, cutoff=0)
            raise ValueError(f"The annotation `{key}` is not known. Did you mean `{near[0]}`?")
    return settings


def _read_annotation(name: str, text: str) -> Any:
    if name == "path":
        # The slash ends the origin, so that no path can name another host.
        if not re.fullmatch(r"/[^\s#]*", text) or not text.isprintable():
            raise ValueError(f"cannot be {text[:100]!r}. Give a path such as /agents/billing.")
        return text
    if name == "labels":
        pairs = [pair.partition("=") for pair in re.split("[,\n]", text) if pair.strip()]
        if not all(equals for _, equals, _ in pairs):
            raise ValueError(f"cannot be {text[:100]!r}. Give pairs such as env=prod,team=billing.")
        return read_field(name, {key.strip(): value.strip() for key, _, value in pairs})
    return read_field(name, text)
