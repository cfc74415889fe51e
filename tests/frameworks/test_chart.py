"""The Helm chart, installed on a real API server. That has no kubelet, so a test runs the pods' commands itself."""

import asyncio
import json
import re
import secrets
import shlex
import sys

import pytest
import yaml

from registry import __version__
from tests.support.harness import eventually
from tests.support.kubernetes import HelmError, Team
from tests.support.processes import ADMIN_TOKEN, HttpProcess, Process, free_port, wait_until
from tests.support.programs import ROOT
from tests.support.released import released_source

pytestmark = pytest.mark.xdist_group("kubernetes")

MANUAL = (ROOT / "docs/kubernetes.md").read_text()
OPERATOR = "monitoring.coreos.com"


@pytest.fixture(scope="module", autouse=True)
def prometheus_kinds(cluster):
    """Stand-ins for the Prometheus Operator's definitions. They take any fields."""
    for kind in ("ServiceMonitor", "PrometheusRule"):
        plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
        spec = {"group": OPERATOR, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
        definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        definition |= {"metadata": {"name": f"{plural}.{OPERATOR}"}, "spec": spec | {"versions": [version]}}
        cluster.apply(None, definition)
    wait_until(lambda: len(cluster.http.get(f"/apis/{OPERATOR}/v1").text.split('"singularName"')) == 3)


@pytest.fixture
def namespace(cluster):
    return cluster.create_namespace()


def pod_of(cluster, namespace, name):
    return cluster.get(namespace, "apps/v1", "Deployment", name)["spec"]["template"]


def command_and_variables(pod, secrets_by_name):
    """What a kubelet would start. It raises a KeyError where the kubelet would miss a Secret or one of its keys."""
    [container] = pod["spec"]["containers"]
    env = dict(secrets_by_name[container["envFrom"][0]["secretRef"]["name"]])
    for variable in container["env"]:
        source = variable.get("valueFrom", {}).get("secretKeyRef")
        env[variable["name"]] = secrets_by_name[source["name"]][source["key"]] if source else variable["value"]
    return [sys.executable, "-m", "registry", *container["args"]], env


async def test_the_pods_commands_serve_pass_their_probes_and_register_a_pod(
    cluster, cleanup, postgres, stubs, tmp_path
):
    port = free_port()
    team = Team(cluster, None, cleanup)
    flags = ["--model=none", f"--port={port}", f"--data-dir={tmp_path}"]
    cluster.install(
        team.name,
        registry={"allowNetworks": ["127.0.0.0/8"], "flags": flags},
        sync={"enabled": True, "flags": [f"--url=http://127.0.0.1:{port}"]},
    )
    pod = pod_of(cluster, team.name, "agent-registry")
    keys = {"AGENT_REGISTRY_DATABASE_URL": postgres.create_database(), "AGENT_REGISTRY_ADMIN_TOKEN": ADMIN_TOKEN}
    with pytest.raises(KeyError, match="AGENT_REGISTRY_SECRET_KEY"):
        command_and_variables(pod, {"agent-registry": keys})
    keys["AGENT_REGISTRY_SECRET_KEY"] = secrets.token_urlsafe(32)
    command, env = command_and_variables(pod, {"agent-registry": keys})
    paths = [
        pod["spec"]["containers"][0][f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "readiness", "liveness")
    ]
    node = cleanup.enter_context(HttpProcess(command, env=env, port=port, ready_path=paths[0]))
    assert [node.http.get(path).status_code for path in paths] == [200] * 3

    node.http.headers["Authorization"] = f"Bearer {ADMIN_TOKEN}"
    token = node.http.post("/v1/tokens", json={"name": "cluster", "role": "publisher"}).json()["token"]
    pod = pod_of(cluster, team.name, "agent-registry-sync")
    command, env = command_and_variables(pod, {"agent-registry-sync": {"AGENT_REGISTRY_TOKEN": token}})
    assert env["AGENT_REGISTRY_URL"] == "http://agent-registry:8420"
    kubeconfig = cluster.kubeconfig(team.name, pod["spec"]["serviceAccountName"])
    cleanup.enter_context(Process(command, env=env | {"KUBECONFIG": str(kubeconfig)}))
    stubs.agent("greet")
    team.service("greeter")
    team.pod("greeter", stubs)
    await eventually(lambda: node.http.get("/v1/resolve?skill=greet").is_success, timeout=90)
    assert await asyncio.to_thread(node.terminate) == 0


def test_a_node_has_time_to_leave_and_only_one_is_evicted_at_once(cluster, namespace):
    cluster.install(namespace, registry={"preStopSeconds": 15, "callGraceSeconds": 300}, sync={"enabled": True})
    pod = pod_of(cluster, namespace, "agent-registry")
    [container] = pod["spec"]["containers"]
    assert container["lifecycle"]["preStop"]["sleep"]["seconds"] == 15
    assert "--call-grace=300" in container["args"]
    assert pod["spec"]["terminationGracePeriodSeconds"] >= 15 + 300 + 5

    budget = cluster.get(namespace, "policy/v1", "PodDisruptionBudget", "agent-registry")["spec"]
    service = cluster.get(namespace, "v1", "Service", "agent-registry")["spec"]
    assert budget["maxUnavailable"] == 1
    assert budget["selector"]["matchLabels"] == service["selector"] == pod["metadata"]["labels"]
    assert pod_of(cluster, namespace, "agent-registry-sync")["metadata"]["labels"] != service["selector"]
    assert service["ports"][0]["targetPort"] == container["ports"][0]["containerPort"]


def test_the_manuals_values_install_the_shipped_rules_and_dashboard(cluster, namespace):
    values = {}
    for block in re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL):
        values |= yaml.safe_load(block)
    cluster.install(namespace, release="agents", **values)

    rules = cluster.get(namespace, f"{OPERATOR}/v1", "PrometheusRule", "agents")["spec"]
    assert rules == yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())
    [dashboard] = cluster.get(namespace, "v1", "ConfigMap", "agents-dashboard")["data"].values()
    assert json.loads(dashboard) == json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())
    monitor = cluster.get(namespace, f"{OPERATOR}/v1", "ServiceMonitor", "agents")["spec"]
    service = cluster.get(namespace, "v1", "Service", "agents")
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert pod_of(cluster, namespace, "agents")["spec"]["containers"][0]["image"].endswith(f":{__version__}")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"image": {}}, "Set image.repository"),
        ({"image": {"repository": "images.example/agent-registry:0.3.0"}}, "Put that in image.tag"),
        ({"image": {"repository": "images.example/agent-registry", "tag": "sha256:0a"}}, "TAG@sha256:DIGEST"),
        ({"image": {"repository": "images.example/agent-registry", "pullSecrets": [{"name": "a"}]}}, "want string"),
        ({"registry": {"replica": 3}}, "'replica' not allowed"),
        ({"registry": {"enabled": False}, "sync": {"enabled": True}}, "Set sync.registryUrl"),
    ],
)
def test_wrong_values_are_refused_with_their_cause(cluster, namespace, values, cause):
    with pytest.raises(HelmError, match=cause):
        cluster.install(namespace, **values)


def test_an_image_may_name_a_port_and_a_digest(cluster, namespace):
    repository, tag = "images.example:5000/agent-registry", f"0.3.0@sha256:{'0a' * 32}"
    cluster.install(namespace, image={"repository": repository, "tag": tag})
    assert pod_of(cluster, namespace, "agent-registry")["spec"]["containers"][0]["image"] == f"{repository}:{tag}"


def test_the_chart_takes_over_what_the_manifests_of_0_2_made(cluster, namespace):
    for path in released_source("0.2.0").glob("deploy/kubernetes/*.yaml"):
        for manifest in yaml.safe_load_all(path.read_text()):
            cluster.apply(namespace, manifest)
    before = cluster.get(namespace, "v1", "Service", "agent-registry")["spec"]["clusterIP"]
    networks = pod_of(cluster, namespace, "agent-registry")["spec"]["containers"][0]["args"][2::2]

    steps = (ROOT / "CHANGELOG.md").read_text().partition("### Moving to the Helm chart")[2]
    values = yaml.safe_load(re.search(r"```yaml\n(.*?)```", steps, re.DOTALL)[1])
    flags = shlex.split(re.search(r"--take-ownership.*", steps)[0])
    cluster.install(namespace, *flags, **values)

    assert cluster.get(namespace, "v1", "Service", "agent-registry")["spec"]["clusterIP"] == before
    for name in ("agent-registry", "agent-registry-sync"):
        [container] = pod_of(cluster, namespace, name)["spec"]["containers"]
        assert container["image"].endswith(f":{__version__}")
    assert len(networks) == 2
    arguments = pod_of(cluster, namespace, "agent-registry")["spec"]["containers"][0]["args"]
    assert {f"--allow-network={network}" for network in networks} <= set(arguments)

    # The old manifests still share the fields that the chart did not change.
    values["registry"]["replicas"] = 3
    with pytest.raises(HelmError, match="conflict"):
        cluster.install(namespace, **values)
    cluster.install(namespace, "--force-conflicts", **values)
    assert cluster.get(namespace, "apps/v1", "Deployment", "agent-registry")["spec"]["replicas"] == 3
