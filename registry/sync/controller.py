"""Keeps a cluster's pods registered. Each pass compares the whole state, so no missed event can matter."""

import threading
import time
from collections.abc import Iterator, Sequence
from functools import partial
from http import HTTPStatus

from kubernetes import client

from registry.client.api import RegistryApi
from registry.protocol.errors import InvalidRequest, RegistryError
from registry.sync.cluster import Cluster, ClusterError, Informer
from registry.sync.reconciler import Reconciler, SyncStep, token_identity
from registry.sync.services import EndpointSlice, Service, find_pods

# With no event, a pass still follows after this long. It tries refused pods again, and undoes changes made by hand.
_RESYNC_SECONDS = 10
_RETRY_SECONDS = 1


class Controller:
    def __init__(
        self,
        api: RegistryApi,
        cluster: Cluster,
        *,
        name: str,
        kube_namespaces: Sequence[str],
        selector: str | None,
        namespace: str | None,
    ) -> None:
        self._api, self._name, self._selector, self._namespace = api, name, selector, namespace
        self._changed = threading.Event()
        services = partial(client.CoreV1Api(cluster.api).list_namespaced_service, label_selector=selector)
        slices = client.DiscoveryV1Api(cluster.api).list_namespaced_endpoint_slice
        self._informers = {
            kube_namespace: (
                Informer(Service, partial(services, kube_namespace), self._changed),
                Informer(EndpointSlice, partial(slices, kube_namespace), self._changed),
            )
            for kube_namespace in kube_namespaces
        }

    def close(self) -> None:
        informers = [informer for pair in self._informers.values() for informer in pair]
        for informer in informers:
            informer.stop()
        for informer in informers:
            informer.join()

    def run(self) -> Iterator[SyncStep | str]:
        """Sync for ever. Yield each step once it is taken, and a description of each problem when it first appears."""
        told: set[str] = set()
        pause = _RESYNC_SECONDS
        while True:
            self._changed.wait(pause)
            self._changed.clear()
            troubles, pause, retry_after = set(), _RESYNC_SECONDS, 0.0
            for kube_namespace in self._informers:
                try:
                    results = list(self._pass(kube_namespace))
                except RegistryError as error:
                    if error.status < 500 and error.status != HTTPStatus.TOO_MANY_REQUESTS:
                        raise
                    results, pause, retry_after = [error.detail], _RETRY_SECONDS, error.retry_after or 0.0
                for result in results:
                    if isinstance(result, str):
                        troubles.add(result)
                    else:
                        # It may have freed an address that a pod in another Kubernetes namespace was just refused.
                        pause = _RETRY_SECONDS
                        yield result
                if retry_after:
                    break
            yield from sorted(troubles - told)
            told = troubles
            if retry_after:  # no event cuts this wait short
                time.sleep(retry_after)
                pause = 0

    def _pass(self, kube_namespace: str) -> Iterator[SyncStep | str]:
        of_services, of_slices = informers = self._informers[kube_namespace]
        services, slices = of_services.objects, of_slices.objects
        if services is None or slices is None:
            refusal = of_services.error
            if self._selector and isinstance(refusal, ClusterError) and refusal.status == HTTPStatus.BAD_REQUEST:
                raise InvalidRequest(f"Kubernetes refuses the --selector: {refusal}.")
            # The cluster's state is unknown, so the agents stay, and their probes decide their status.
            yield from (_trouble(kube_namespace, error) for it in informers if (error := it.error))
            return
        identity = token_identity(self._api)
        namespace = self._namespace or identity.namespace
        reconciler = Reconciler(self._api, identity.owner, f"kubernetes:{self._name}/{kube_namespace}")
        pods = find_pods(services.values(), slices.values(), namespace, selected=bool(self._selector))
        for service, fault in pods.faults.items():
            yield f"The Service {kube_namespace}/{service} gets no new agents. {fault}"
        steps = list(pods.steps(reconciler.agents(namespace)))
        # Apply bad news first, since a pod that has gone or is not ready is still being handed out.
        steps.sort(key=lambda step: bool(step.wanted and not step.wanted.not_ready))
        for step, result in zip(steps, reconciler.take(steps), strict=True):
            yield f"{step.subject.url} is refused. {result.detail}" if isinstance(result, RegistryError) else step


def _trouble(kube_namespace: str, cause: BaseException) -> str:
    while cause.__cause__:  # the innermost cause has the clearest message
        cause = cause.__cause__
    return f"The Kubernetes namespace {kube_namespace} cannot be read, so its agents stay as they are: {cause}"
