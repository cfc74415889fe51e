"""The alert rules, as Prometheus's own promtool reads and evaluates them."""

import re
import subprocess

import yaml

from tests.support.programs import ROOT, program

RULES = ROOT / "deploy/prometheus/alerts.yml"
NODES = ("a", "b")
SKILL = 'namespace="billing",skill="refund"'
# Each node's series while all is well, with a sample each minute.
HEALTHY = {
    "up": "1x20",
    "agent_registry_stale": "0x20",
    "agent_registry_lost_calls_total": "7x20",
    'agent_registry_webhooks{state="failing"}': "_x15 1x5",
    "agent_registry_crawl_lag_seconds": "3x20",
    'agent_registry_agents{status="live"}': "10x20",
    'agent_registry_agents{status="stopped"}': "50x20",
    'agent_registry_agents{status="unproved"}': "20x20",
    'agent_registry_agents{status="down"}': "5x20",
    f"agent_registry_skill_live_replicas{{{SKILL}}}": "1x18 0 1",  # a restart
    f'agent_registry_skill_calls_total{{{SKILL},trusted="true"}}': "0+100x20",
    f'agent_registry_skill_failures_total{{{SKILL},trusted="true"}}': "0+1x20",
    f'agent_registry_skill_calls_total{{{SKILL},trusted="false"}}': "0+1000x20",
    f'agent_registry_skill_failures_total{{{SKILL},trusted="false"}}': "0+1000x20",
    'agent_registry_request_seconds_count{route="/v1/resolve",status="200"}': "0+100x20",
    'agent_registry_request_seconds_count{route="/v1/resolve",status="503"}': "0x20",
}
# Each alert, with the series that must set off it alone, and the nodes that have that series.
FAULTS = {
    "SkillUnavailable": (f"agent_registry_skill_live_replicas{{{SKILL}}}", "0x20", NODES),
    "SkillCallsFailing": (f'agent_registry_skill_failures_total{{{SKILL},trusted="true"}}', "0+30x20", NODES),
    "ManyAgentsDown": ('agent_registry_agents{status="down"}', "15x20", NODES),
    "RegistryDown": ("up", "0x20", NODES),
    "RegistryNodeDown": ("up", "0x20", ["a"]),
    "WebhooksNotDelivering": ('agent_registry_webhooks{state="failing"}', "1x20", NODES),
    "CallsNotLogged": ("agent_registry_lost_calls_total", "0+1x20", ["a"]),
    "RegistryStale": ("agent_registry_stale", "1x20", ["a"]),
    "RegistryChecksLate": ("agent_registry_crawl_lag_seconds", "300x20", NODES),
    "RegistryRequestsFailing": (
        'agent_registry_request_seconds_count{route="/v1/resolve",status="503"}',
        "0+9x20",
        ["a"],
    ),
}


def promtool(*words, **options):
    done = subprocess.run([program("promtool"), *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def on_node(series, node):
    name, _, labels = series.removesuffix("}").partition("{")
    return f'{name}{{job="agent-registry",instance="{node}",{labels}}}'


def scenario(alert, faulty="", values="", nodes=()):
    series = [
        {
            "series": on_node(name, node),
            "values": values if name == faulty and node in nodes else healthy,
        }
        for name, healthy in HEALTHY.items()
        for node in NODES
    ]
    firing = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "20m"}
    firing["exp_samples"] = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
    return {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}


def test_each_fault_sets_off_its_own_alert_once_and_health_sets_off_none(tmp_path):
    promtool("check", "rules", "--lint-fatal", RULES)
    assert set(re.findall(r"- alert: (\w+)", RULES.read_text())) == set(FAULTS)

    scenarios = [scenario(None), *(scenario(alert, *fault) for alert, fault in FAULTS.items())]
    (tmp_path / "tests.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": scenarios}))
    promtool("test", "rules", tmp_path / "tests.yml")


async def test_the_rules_read_only_metrics_that_the_registry_has(registry, stubs):
    await registry.register(stubs.agent("echo").url)
    await registry.resolve("echo")
    await registry.http.post("/v1/webhooks", json={"url": stubs.url})

    metrics = (await registry.http.get("/metrics")).text

    assert set(re.findall(r"(?<!:)agent_registry_\w+", RULES.read_text())) <= set(
        re.findall(r"^\w+", metrics, re.MULTILINE)
    )
    promtool("check", "metrics", input=metrics)
