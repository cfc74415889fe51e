"""A real Kubernetes API server on loopback. With no kubelet or controller, a test writes its own EndpointSlices."""

import json
import secrets
import sys
import time
from contextlib import ExitStack

import httpx
import trustme
import yaml

from registry.protocol.tls import tls_context
from tests.support.authorities import authority_without_key_identifiers
from tests.support.harness import eventually
from tests.support.processes import HttpProcess, Process, free_port
from tests.support.programs import ROOT, program


class ApiServer(Process):
    """`http` has a cluster admin's token."""

    def __init__(self, folder, etcd_url):
        self.folder, port, token = folder, free_port(), secrets.token_hex(16)
        self.url = f"https://127.0.0.1:{port}"
        authority_without_key_identifiers(folder)  # as older EKS clusters have
        trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.write_to_path(folder / "accounts.key")
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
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

    def delete(self, namespace, manifest):
        self.http.delete(_path(namespace, manifest)).raise_for_status()

    def kubeconfig(self, namespace, account):
        """A kubeconfig with a real token of this service account."""
        reply = self.http.post(f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token", json={"spec": {}})
        cluster = {"server": self.url, "certificate-authority": str(self.folder / "ca.pem")}
        content = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": reply.raise_for_status().json()["status"]["token"]}}],
        }
        (path := self.folder / f"{namespace}.kubeconfig").write_text(json.dumps(content))
        return path


class Team:
    """A Kubernetes namespace with our manifests in it, and a registry namespace of the same name."""

    def __init__(self, cluster, registry, stack, name=None):
        self.cluster, self.registry, self.stack = cluster, registry, stack
        self.name = name or f"n{secrets.token_hex(4)}"
        metadata = {"name": self.name, "labels": {"pod-security.kubernetes.io/warn": "restricted"}}
        cluster.apply(None, {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        for path in sorted(ROOT.glob("deploy/kubernetes/*.yaml")):
            for manifest in yaml.safe_load_all(path.read_text()):
                cluster.apply(self.name, manifest)
        self.kubeconfig = cluster.kubeconfig(self.name, "agent-registry-sync")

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
