"""Installs what these tests run, ahead of time, so that no test's timeout covers a download."""

from tests.frameworks.stacks import AGENTS
from tests.frameworks.test_mcp_hosts import HOSTS
from tests.frameworks.test_signing_in import ISSUER
from tests.support.environments import FRAMEWORKS, environment, node_modules
from tests.support.programs import program

if __name__ == "__main__":
    for name in FRAMEWORKS:
        environment(name)
    node_modules(AGENTS)
    node_modules(ISSUER)
    node_modules(HOSTS)
    program("node-22")
    for name in ("curl", "jq", "etcd", "kube-apiserver", "helm", "promtool", "prometheus", "jaeger-all-in-one"):
        program(name)
