"""From Kubernetes Services and their EndpointSlices to registrations. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from yarl import URL

from registry import sample_files
from registry.domain import call_settings
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import EVERY_OWNER, KUBERNETES_NAMESPACE_LABEL, Agent, AgentRegistration
from registry.sync.reconciler import SyncStep, key_of, plan
from registry.sync.settings import DEFAULTS, call_settings_of, read_field

PREFIX = "agent-registry/"
SERVICE_LABEL, POD_LABEL = "kubernetes/service", "kubernetes/pod"
SLICE_OWNER = "kubernetes.io/service-name"

_ANNOTATIONS = {
    PREFIX + name.replace("_", "-"): name
    for name in ("path", *DEFAULTS, *call_settings.NAMES)
    if name not in ("pin_origin", "credential")
}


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


class _Pod(NamedTuple):
    name: str
    address: str
    ports: list[Port]
    not_ready: str | None  # the reason


@dataclass
class Pods:
    """What the Services of one Kubernetes namespace declare."""

    registrations: dict[str, AgentRegistration] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)  # by the Service's name
    # The pods of the Services that have a fault, by their Service, name and address.
    held: dict[tuple[str | None, str, str | None], _Pod] = field(default_factory=dict)

    def steps(self, agents: Sequence[Agent]) -> Iterator[SyncStep]:
        """Yield the changes to make. A pod gets an agent when it is first ready, and keeps it while it is listed."""
        wanted = dict(self._held_registrations(agents)) | self.registrations
        callers = _callers_by_service(agents)
        for step in plan(wanted.values(), agents):
            if step.wanted and step.wanted.callers is None and (step.action == "add" or _is_another_pod(step)):
                # A new pod inherits `callers`. Otherwise, deleting the annotation would open the Service at the next
                # rollout.
                inherited = callers.get((step.wanted.labels or {}).get(SERVICE_LABEL))
                step = replace(step, wanted=msgspec.structs.replace(step.wanted, callers=inherited))
            is_ready = step.wanted is not None and not step.wanted.not_ready
            if step.action == "update" and _is_another_pod(step):
                # This pod has the address of one that left unnoticed, and must not inherit its card, drain or history.
                yield replace(step, action="replace") if is_ready else SyncStep("remove", None, step.agent)
            elif step.action in ("update", "remove") or (step.action == "add" and is_ready):
                yield step

    def _held_registrations(self, agents: Sequence[Agent]) -> Iterator[tuple[str, AgentRegistration]]:
        """Yield registrations for the agents of a faulty Service.

        They keep their settings, and only follow readiness.
        """
        for agent in agents:
            labels = agent.labels
            if pod := self.held.get((labels.get(SERVICE_LABEL), labels.get(POD_LABEL, ""), URL(agent.url).host)):
                settings = {name: getattr(agent, name) for name in DEFAULTS} | call_settings_of(agent)
                yield key_of(agent), AgentRegistration(agent.url, agent.namespace, not_ready=pod.not_ready, **settings)


def _callers_by_service(agents: Sequence[Agent]) -> dict[str | None, tuple[str, ...]]:
    """Return, for each Service with a restricted agent, the owners who may call all of its agents."""
    common: dict[str | None, tuple[str, ...]] = {}
    for agent in agents:
        if agent.callers is not None and EVERY_OWNER not in agent.callers:
            service = agent.labels.get(SERVICE_LABEL)
            common[service] = tuple(owner for owner in agent.callers if owner in common.get(service, agent.callers))
    return common


def _is_another_pod(step: SyncStep) -> bool:
    old, new = (labels.get(POD_LABEL) for labels in step.changes.get("labels", ({}, {})))
    return bool(old and old != new)


def find_pods(services: Iterable[Service], slices: Iterable[EndpointSlice], namespace: str, *, selected: bool) -> Pods:
    """Make registrations in the registry's `namespace`. A Service `selected` by labels need not mark its only port."""
    slices_of = defaultdict(list)
    for slice_ in sorted(slices, key=lambda it: it.metadata.name):
        slices_of[slice_.metadata.labels.get(SLICE_OWNER)].append(slice_)
    pods = Pods()
    # In order of name, so that a pod behind two Services always goes by the same one.
    for service in sorted(services, key=lambda it: it.metadata.name):
        name = service.metadata.name
        listed = list(_listed_pods(service, slices_of[name]))
        try:
            for registration in list(_registrations(service, listed, namespace, selected)):
                first = pods.registrations.setdefault(key := key_of(registration), registration)
                if first.not_ready and not registration.not_ready:  # a new pod has the address of one that is ending
                    pods.registrations[key] = registration
        except ValueError as error:
            pods.faults[name] = str(error)
            pods.held |= {(name, pod.name, pod.address): pod for pod in listed}
    return pods


def _listed_pods(service: Service, slices: list[EndpointSlice]) -> Iterator[_Pod]:
    # A dual-stack Service lists each pod once for each IP family.
    second_family = (service.spec.ip_families or [])[1:]
    for slice_ in slices:
        if slice_.address_type not in second_family:
            for endpoint in slice_.endpoints or ():
                if endpoint.addresses:
                    not_ready = _why_not_ready(endpoint.conditions)
                    yield _Pod(endpoint.target_ref.name, endpoint.addresses[0], slice_.ports or [], not_ready)


def _why_not_ready(conditions: Conditions) -> str | None:
    if conditions.terminating:
        return "Its pod is terminating."
    # With publishNotReadyAddresses, `ready` is always true.
    return None if conditions.ready and conditions.serving else "Its pod is unready in Kubernetes."


def _registrations(service: Service, pods: list[_Pod], namespace: str, selected: bool) -> Iterator[AgentRegistration]:
    if not (schemes := _schemes(service, selected)):
        return
    settings = _read_annotations(service.metadata.annotations)
    path = settings.pop("path", "")
    of_service = {KUBERNETES_NAMESPACE_LABEL: service.metadata.namespace, SERVICE_LABEL: service.metadata.name}
    labels = settings.pop("labels", {}) | of_service
    for pod in pods:
        for port in pod.ports:
            # A slice's port has the name of the Service's, and the number on which the pod listens.
            if port.name in schemes and port.port:
                origin = URL.build(scheme=schemes[port.name], host=pod.address, port=port.port)
                own = labels | {POD_LABEL: pod.name} if pod.name else labels
                yield AgentRegistration(
                    f"{origin}{path}", namespace, labels=own, pin_origin=True, not_ready=pod.not_ready, **settings
                )


def _schemes(service: Service, selected: bool) -> dict[str, str]:
    """Return the scheme of each port that serves an agent, by the port's name."""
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
        elif key == f"{PREFIX}credential":
            raise ValueError(f"A pod has no fixed URL to bind a credential to, so delete the annotation `{key}`.")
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
    if name == "callers":
        return read_field(name, [owner.strip() for owner in re.split("[,\n]", text) if owner.strip()])
    if name == "samples":
        try:
            return sample_files.read_text(text, "Its text")
        except InvalidRequest as error:
            raise ValueError(f"is wrong. {error.detail}") from None
    return read_field(name, text)
