"""A Kubernetes cluster, read through the official client: how to reach it, and a current copy of its objects."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import yaml
from kubernetes import client, config
from kubernetes.config import incluster_config, kube_config
from msgspec import Struct

from registry.calling.timing import backoff
from registry.domain.records import digest
from registry.protocol.errors import ConfigurationError
from registry.protocol.retry_after import retry_after_seconds
from registry.protocol.tls import tls_context
from registry.sync.services import EndpointSlice, Metadata, Service

T = TypeVar("T", Service, EndpointSlice)

_CONNECT_SECONDS = 5
# The server ends each watch after this long, so one that is silent for longer has lost its connection.
_WATCH_SECONDS = 30
_SHORTEST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.5, 30.0, 120.0
_STEADY_SECONDS = 10  # a watch that lasts this long ends the back-off
_GONE = 410  # the watch has expired, which is no fault


@dataclass(frozen=True)
class Cluster:
    api: client.ApiClient
    namespace: str  # the pod's own, or that of the kubeconfig's context
    fingerprint: str

    def default_name(self, selector: str | None) -> str:
        """Return a name for this cluster and selector.

        If two selectors shared one, each would remove the other's agents.
        """
        return digest(f"{self.fingerprint} {selector}".encode())[:12] if selector else self.fingerprint


def open_cluster(kubeconfig: str | None, context: str | None) -> Cluster:
    """Connect by the named kubeconfig, or else by the pod's service account, or else by ~/.kube/config."""
    settings = client.Configuration()
    kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
    try:
        if incluster_config.SERVICE_HOST_ENV_NAME in os.environ and not (kubeconfig or context):
            config.load_incluster_config(settings)
            namespace = Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace").read_text().strip()
        else:
            paths = kubeconfig or "~/.kube/config"
            if not (merged := kube_config.KubeConfigMerger(paths).config):
                raise ValueError(f"there is no kubeconfig at {paths}")
            loader = kube_config.KubeConfigLoader(merged, active_context=context, config_base_path=None)
            loader.load_and_set(settings)
            namespace = loader.current_context["context"].get("namespace") or "default"
        authority = Path(settings.ssl_ca_cert).read_bytes() if settings.ssl_ca_cert else b""
    except (config.ConfigException, yaml.YAMLError, OSError, TypeError, ValueError) as error:
        # PyYAML would quote the line, which may hold a token.
        cause = "the kubeconfig is not YAML" if isinstance(error, yaml.YAMLError) else str(error).rstrip(".")
        advice = "Run this in a pod, or give --kubeconfig."
        raise ConfigurationError(f"No Kubernetes cluster can be used: {cause}. {advice}") from None
    settings.retries = False  # an informer has pauses of its own
    api = client.ApiClient(settings)
    if settings.verify_ssl and settings.host.startswith("https:"):
        # The Kubernetes client has no setting for an SSL context, and urllib3's default refuses older EKS clusters'
        # CAs.
        tls = tls_context(settings.ssl_ca_cert, only=bool(authority), source="The cluster's configuration")
        api.rest_client.pool_manager.connection_pool_kw["ssl_context"] = tls
    # The fingerprint needs both: from inside, most clusters have the same URL, and behind a proxy, the same CA.
    return Cluster(api, namespace, digest(settings.host.encode() + authority)[:12])


class _List(Struct, Generic[T]):
    metadata: Metadata
    items: list[T] | None = None


class _WatchEvent(Struct):
    type: str
    object: msgspec.Raw


class _FailureDetails(Struct, frozen=True, rename="camel"):
    retry_after_seconds: float = 0


class _Failure(Struct):
    code: int
    message: str
    details: _FailureDetails | None = None


class ClusterError(Exception):
    """The API server's refusal, from the Status object in its reply."""

    def __init__(self, reply: str | msgspec.Raw, status: int = 0, retry_after: str | None = None) -> None:
        try:
            failure = msgspec.json.decode(reply, type=_Failure)
        except msgspec.DecodeError:
            failure = _Failure(0, f"The reply{f' (HTTP {status})' if status else ''} is not a Kubernetes API server's.")
        super().__init__(failure.message)
        self.status = failure.code
        # An error inside a watch has no headers.
        asked = retry_after_seconds(retry_after) or (failure.details.retry_after_seconds if failure.details else 0)
        self.retry_after = min(asked, _LONGEST_RETRY_AFTER)


class Informer(Generic[T]):
    """Keeps a copy of the objects of one kind: it lists them, follows a watch, and lists again after any break."""

    def __init__(self, kind: type[T], request: Callable[..., Any], changed: threading.Event) -> None:
        self._kind: type[T] = kind
        self._request, self._changed = request, changed
        # None while the copy may be out of date. It is replaced, never edited, so any thread may read it.
        self.objects: dict[str, T] | None = None
        self.error: Exception | None = None
        self._stopped = threading.Event()
        self._response: Any = None
        self._pauses = backoff(_SHORTEST_PAUSE, _LONGEST_PAUSE)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._response:
            with suppress(OSError, RuntimeError, ValueError):  # it has ended by itself
                self._response.shutdown()

    def join(self) -> None:
        """Wait briefly for the thread, which could abort the process if it were in native code as Python exits."""
        self._thread.join(timeout=1)

    def _run(self) -> None:
        while not self._stopped.is_set():
            retry_after = 0.0
            try:
                for objects in self._versions():
                    self.objects, self.error = objects, None
                    self._changed.set()
            except Exception as error:  # whatever broke, the thread must go on
                self.objects = None
                if isinstance(error, ClusterError):
                    retry_after = error.retry_after
                if not (isinstance(error, ClusterError) and error.status == _GONE):
                    self.error = error
                    self._changed.set()
            self._pause(max(next(self._pauses), retry_after))

    def _pause(self, seconds: float) -> None:
        self._stopped.wait(seconds)

    def _versions(self) -> Iterator[dict[str, T]]:
        with self._get() as response:
            listed = msgspec.json.decode(response.data, type=_List[self._kind])  # type: ignore[name-defined]
        objects: dict[str, T] = {it.metadata.name: it for it in listed.items or ()}
        version = listed.metadata.resource_version
        while not self._stopped.is_set():
            started = time.monotonic()
            try:
                version = yield from self._watch(objects, version)
            finally:
                if is_steady := time.monotonic() - started >= _STEADY_SECONDS:
                    self._pauses = backoff(_SHORTEST_PAUSE, _LONGEST_PAUSE)
            if not is_steady:  # as behind a proxy that closes each watch at once
                self._pause(next(self._pauses))

    def _watch(self, objects: dict[str, T], version: str) -> Generator[dict[str, T], None, str]:
        """Apply one watch's events to `objects`, and yield a copy after each. Return the version to go on from."""
        watch = {"watch": True, "allow_watch_bookmarks": True, "timeout_seconds": _WATCH_SECONDS}
        with self._get(resource_version=version, **watch) as response:
            yield dict(objects)
            for line in response:
                event = msgspec.json.decode(line, type=_WatchEvent)
                if event.type == "ERROR":
                    raise ClusterError(event.object)
                changed = msgspec.json.decode(event.object, type=self._kind)
                version = changed.metadata.resource_version
                if event.type == "DELETED":
                    objects.pop(changed.metadata.name, None)
                elif event.type != "BOOKMARK":
                    objects[changed.metadata.name] = changed
                yield dict(objects)
        return version

    def _get(self, **parameters: Any) -> closing[Any]:
        """Return the raw response, which msgspec decodes many times faster than the client's models do."""
        timeout = (_CONNECT_SECONDS, _WATCH_SECONDS + 10)
        try:
            self._response = self._request(**parameters, _preload_content=False, _request_timeout=timeout)
        except client.ApiException as error:
            if not error.headers:  # no reply came
                raise
            raise ClusterError(error.body or "", error.status or 0, error.headers.get("Retry-After")) from None
        return closing(self._response)
