"""A real Kubernetes API server on loopback. With no kubelet or controller, a test writes its own EndpointSlices."""

import json
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack

import httpx
import trustme

from registry.protocol.tls import tls_context
from tests.support.authorities import authority_without_key_identifiers
from tests.support.harness import eventually
from tests.support.processes import HttpProcess, Process, clean_environ, free_port
from tests.support.programs import ROOT, program


class HelmError(Exception):
    pass


class ApiServer(Process):
    """`http` has a cluster admin's token."""

    def __init__(self, folder, etcd_url):
        self.folder, port, token = folder, free_port(), secrets.token_hex(16)
        self.url = f"https://127.0.0.1:{port}"
        authority_without_key_identifiers(folder)  # as older EKS clusters have
        trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.write_to_path(folder / "accounts.key")
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        self._admin_kubeconfig = self._write_kubeconfig("admin", "default", token)
        tls = tls_context(folder / "ca.pem", only=True)
        headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, verify=tls, timeout=60, trust_env=False)
        flags = {
            "etcd-servers": etcd_url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "tls-cert-file": folder / "server.pem",
            "tls-private-key-file": folder / "server.pem",
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": folder / "accounts.key",
            "service-account-signing-key-file": folder / "accounts.key",
            "service-cluster-ip-range": "10.96.0.0/16",
        }
        super().__init__([program("kube-apiserver"), *(f"--{name}={value}" for name, value in flags.items())])

    def is_ready(self):
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def close(self):
        self.http.close()
        super().close()

    def apply(self, namespace, manifest):
        """As `kubectl apply --server-side` does. A warning, such as Pod Security's, counts as a failure."""
        options = {"fieldManager": "tests", "fieldValidation": "Strict", "force": True}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        reply = self.http.patch(
            _path(namespace, manifest), content=json.dumps(manifest), params=options, headers=headers
        )
        assert reply.is_success, reply.text
        assert "FQDN" in reply.headers.get("Warning", "FQDN"), reply.headers["Warning"]

    def get(self, namespace, version, kind, name):
        manifest = {"apiVersion": version, "kind": kind, "metadata": {"name": name}}
        return self.http.get(_path(namespace, manifest)).raise_for_status().json()

    def create_namespace(self, name=None):
        """Pod Security warns of any pod in it that breaks the `restricted` profile."""
        name = name or f"n{secrets.token_hex(4)}"
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/warn": "restricted"}}
        self.apply(None, {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return name

    def helm(self, namespace, *arguments, values=None):
        """Run Helm as the cluster's admin, and return what it prints. A warning counts as a failure."""
        command = [program("helm"), *arguments, "--namespace", namespace, "--kubeconfig", self._admin_kubeconfig]
        command += ["--values", "-"] if values else []
        env = clean_environ(HOME=str(self.folder))  # for its caches
        result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, env=env, cwd=ROOT)
        if result.returncode or result.stderr:
            raise HelmError(result.stderr)
        return result.stdout

    def install(self, namespace, *flags, release="agent-registry", **values):
        """Install the chart with these values, or upgrade to them."""
        values = {"image": {"repository": "images.example/agent-registry"}} | values
        self.helm(namespace, "upgrade", "--install", release, "./deploy", *flags, values=values)

    def delete(self, namespace, manifest):
        self.http.delete(_path(namespace, manifest)).raise_for_status()

    def kubeconfig(self, namespace, account):
        """A kubeconfig with a real token of this service account."""
        reply = self.http.post(f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token", json={"spec": {}})
        return self._write_kubeconfig(namespace, namespace, reply.raise_for_status().json()["status"]["token"])

    def _write_kubeconfig(self, name, namespace, token):
        cluster = {"server": self.url, "certificate-authority": str(self.folder / "ca.pem")}
        content = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        (path := self.folder / f"{name}.kubeconfig").write_text(json.dumps(content))
        path.chmod(0o600)
        return path


class Team:
    """A Kubernetes namespace with the chart's `sync` in it, and a registry namespace of the same name."""

    def __init__(self, cluster, registry, stack, name=None):
        self.cluster, self.registry, self.stack = cluster, registry, stack
        self.name = cluster.create_namespace(name)
        self.install()
        self.kubeconfig = cluster.kubeconfig(self.name, "agent-registry-sync")

    def install(self, **sync):
        sync |= {"enabled": True, "registryUrl": "http://registry.example"}  # No pod runs, so none goes there.
        self.cluster.install(self.name, registry={"enabled": False}, sync=sync)

    def sync(self, *flags):
        command = [sys.executable, "-m", "registry", "sync", "kubernetes", "--kubeconfig", self.kubeconfig, *flags]
        env = self.registry.client_env | {"AGENT_REGISTRY_NAMESPACE": self.name}
        return self.stack.enter_context(Process(command, env=env))

    def service(self, name, protocol="a2a", own_labels=None, **annotations):
        annotations = {f"agent-registry/{key}": value for key, value in annotations.items()}
        metadata = {"name": name, "labels": own_labels, "annotations": annotations}
        spec = {"ports": [{"name": "api", "port": 80, "appProtocol": protocol}]}
        self.cluster.apply(self.name, it := {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
        return it

    def pod(self, service, server, *, name="pod", **conditions):
        """A slice for each pod, since the stubs' ports differ. Only the type FQDN takes a loopback address."""
        manifest = {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": f"{service}-{server.port}", "labels": {"kubernetes.io/service-name": service}},
            "addressType": "FQDN",
            "ports": [{"name": "api", "port": server.port}],
            "endpoints": [{"addresses": [server.host], "conditions": conditions, "targetRef": {"name": name}}],
        }
        self.cluster.apply(self.name, manifest)
        return manifest

    def agents(self):
        page = self.registry.http.get("/v1/agents", params={"namespace": self.name}).json()
        return {agent["url"]: agent for agent in page["items"]}

    async def until_live(self, *urls, draining=()):
        """Returns the seconds until these are live, those are `draining`, and no others are registered."""
        started, expected = time.monotonic(), dict.fromkeys(urls, "live") | dict.fromkeys(draining, "draining")
        await eventually(lambda: {url: agent["status"] for url, agent in self.agents().items()} == expected)
        return time.monotonic() - started


def start_cluster(stack: ExitStack, folder) -> ApiServer:
    port, peers = free_port(), f"http://127.0.0.1:{free_port()}"
    url = f"http://127.0.0.1:{port}"
    command = [program("etcd"), "--data-dir", folder / "etcd", "--unsafe-no-fsync"]
    command += ["--listen-client-urls", url, "--advertise-client-urls", url, "--listen-peer-urls", peers]
    command += ["--initial-advertise-peer-urls", peers, "--initial-cluster", f"default={peers}"]
    stack.enter_context(HttpProcess(command, port=port, ready_path="/health"))
    return stack.enter_context(ApiServer(folder, url))


def _path(namespace, manifest):
    version, kind, name = manifest["apiVersion"], manifest["kind"], manifest["metadata"]["name"]
    within = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if '/' in version else 'api'}/{version}{within}/{kind.lower()}s/{name}"
