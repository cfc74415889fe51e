"""Calls through the gateway, as a real Prometheus counts them and a real Jaeger shows them."""

import asyncio
import json
import re
import sys
from pathlib import Path

import httpx
import yaml
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from registry import __version__
from registry.build import commit
from tests.call_log.parts import answering, completed, send
from tests.support.harness import eventually
from tests.support.processes import ADMIN_TOKEN, HttpProcess, Process, RegistryProcess, free_port
from tests.support.programs import ROOT, program

TRACED_AGENT = Path(__file__).with_name("agents") / "traced_agent.py"


async def register(registry, url, **fields):
    """From a thread, since this event loop serves the stubs that the registry checks."""
    reply = await asyncio.to_thread(registry.http.post, "/v1/agents?wait=30", json={"url": url, **fields})
    assert reply.json()["status"] == "live", reply.text
    return reply.json()["id"]


def start_prometheus(folder, *nodes):
    """With the shipped rules, which wait seconds in place of minutes, and a label `namespace` as Kubernetes adds."""
    rules = (ROOT / "deploy/prometheus/alerts.yml").read_text()
    (folder / "alerts.yml").write_text(re.sub(r"for: (\d+)m", r"for: \1s", rules))
    target = {"targets": [f"127.0.0.1:{node.port}" for node in nodes], "labels": {"namespace": "platform"}}
    job = {"job_name": "agent-registry", "authorization": {"credentials": ADMIN_TOKEN}, "static_configs": [target]}
    config = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": ["alerts.yml"]}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config | {"scrape_configs": [job]}))
    port = free_port()
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
    return HttpProcess([program("prometheus"), *flags], port=port, ready_path="/-/ready", cwd=folder)


async def test_prometheus_counts_every_workers_calls_and_its_alerts_fire(cleanup, postgres, stubs, tmp_path):
    database_url = postgres.create_database()
    registry = cleanup.enter_context(RegistryProcess(tmp_path, "--workers", 2, database_url=database_url))
    prometheus = cleanup.enter_context(start_prometheus(tmp_path, registry))
    await eventually(lambda: registry.log.count('"ready"') == 2, timeout=90)
    # Each skill also works in `shop`, which must not hide what happens to it in `pay`.
    for namespace, skill in (("shop", "echo"), ("shop", "refund"), ("shop", "audit"), ("pay", "audit")):
        last = await register(registry, answering(stubs, completed, skill=skill).url, namespace=namespace)
    registry.http.patch(f"/v1/agents/{last}", json={"draining": True}).raise_for_status()
    await register(registry, answering(stubs, 429, skill="refund").url, namespace="pay")
    # A connection for each call, so that both workers take some.
    options = {"base_url": registry.url, "headers": registry.http.headers, "timeout": 60, "trust_env": False}
    http = await cleanup.enter_async_context(
        httpx.AsyncClient(limits=httpx.Limits(max_keepalive_connections=0), **options)
    )

    def query(expression):
        results = prometheus.http.get("/api/v1/query", params={"query": expression}).json()["data"]["result"]
        return {tuple(row["metric"].values()): float(row["value"][1]) for row in results}

    made, firing = 0, 'count by (alertname, namespace, skill) (ALERTS{alertstate="firing", skill!=""})'
    async with asyncio.timeout(90):
        while len(query(firing)) < 2 or len(query("count by (worker) (agent_registry_skill_calls_total)")) < 2:
            await asyncio.gather(*(send(http, target) for target in ("shop/echo", "pay/refund") * 10))
            made += 10
            await asyncio.sleep(0.5)

    assert set(query(firing)) == {("SkillCallsFailing", "pay", "refund"), ("SkillUnavailable", "pay", "audit")}
    totals = "sum by (skill) (agent_registry_skill_{}_total)"
    await eventually(lambda: query(totals.format("calls")) == {("echo",): made, ("refund",): made})
    assert query(totals.format("failures")) == {("echo",): 0, ("refund",): made}


def dashboard_queries(**variables):
    """Each panel's title, legend and query, with the variables filled in as Grafana does."""
    for panel in json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]:
        for target in panel.get("targets", []):
            expression = re.sub(r"\$([a-z_]+)", lambda name: variables[name[1]], target["expr"])
            yield panel["title"], target.get("legendFormat", ""), expression


async def test_each_panel_of_the_dashboard_shows_what_two_nodes_did(cleanup, postgres, stubs, tmp_path):
    url = postgres.create_database()
    nodes = [
        cleanup.enter_context(RegistryProcess(tmp_path / name, "--max-wait", 120, database_url=url)) for name in "ab"
    ]
    prometheus = cleanup.enter_context(start_prometheus(tmp_path, *nodes))
    clients = [httpx.AsyncClient(base_url=node.url, headers=node.http.headers, trust_env=False) for node in nodes]
    for client in clients:
        client.timeout = 120
        await cleanup.enter_async_context(client)
    may_finish = asyncio.Event()

    async def slow(request):
        await may_finish.wait()
        return await completed(request)

    await register(nodes[0], answering(stubs, completed, skill="refund").url, namespace="shop")
    await register(nodes[0], answering(stubs, 429, skill="refund").url, namespace="pay")
    await register(nodes[0], answering(stubs, slow, skill="print").url, namespace="shop", max_tasks=1)
    drained = await register(nodes[0], answering(stubs, completed, skill="audit").url, namespace="pay")
    nodes[0].http.patch(f"/v1/agents/{drained}", json={"draining": True}).raise_for_status()
    (await clients[0].post("/v1/webhooks", json={"url": stubs.url})).raise_for_status()
    await eventually(lambda: nodes[1].http.get("/v1/agents?status=draining").json()["total"])

    def panels(skill=".*"):
        """The value of each line, under its panel's title and its legend."""
        shown = {}
        variables = {"job": "agent-registry", "skill": skill, "trusted": "true", "__rate_interval": "1m"}
        for title, legend, expression in dashboard_queries(**variables):
            reply = prometheus.http.get("/api/v1/query", params={"query": expression}).raise_for_status()
            lines = shown.setdefault(title, {})
            for row in reply.json()["data"]["result"]:
                lines[legend.replace("{{", "{").replace("}}", "}").format_map(row["metric"])] = float(row["value"][1])
        return shown

    async def once_shown(expected, *targets):
        """Call the targets through both nodes, until the panels have the expected lines."""
        for _ in range(60):
            await asyncio.gather(*(send(client, target) for client in clients for target in targets))
            shown = await asyncio.to_thread(panels)
            if all(expected(shown)):
                return shown
            await asyncio.sleep(0.5)
        raise AssertionError(shown)

    held = [asyncio.create_task(send(client, "shop/print")) for client in clients * 2]
    shown = await once_shown(lambda shown: [shown["Calls waiting"] == {"": 3}, shown["Nodes up"] == {"": 2}])
    assert (shown["Queue length"]["shop/print"], shown["Slots in use"]) == (3, {"shop/print": 1})
    may_finish.set()
    await asyncio.gather(*held)

    def has_rates(shown):
        yield shown["Time in the queue"].get("shop/print", 0) > 0
        yield from (shown["Calls"].get(skill, 0) > 0 for skill in ("shop/refund", "pay/refund", "shop/print"))

    shown = await once_shown(has_rates, "shop/refund", "pay/refund", *["shop/print"] * 4)
    assert [title for title, lines in shown.items() if not lines] == []
    assert shown["Failed calls"] == {"shop/refund": 0, "pay/refund": 1, "shop/print": 0}
    assert shown["Failed attempts by version"]["pay/refund 1.0.0"] == 1
    assert 0 < shown["Call time"]["shop/refund median"] <= shown["Call time"]["shop/refund p95"]
    assert shown["Live replicas"] == {"shop/refund": 1, "pay/refund": 1, "shop/print": 1, "pay/audit": 0}
    assert (shown["Skills with no live agent"], shown["Agents"]["draining"]) == ({"": 1}, 1)
    assert shown["Nodes by build"] == {f"{__version__} {commit()}": 2}
    assert panels(skill="print")["Calls"].keys() == {"shop/print"}


def start_jaeger(zipkin_port):
    port = free_port()
    others = ["admin.http.", "collector.grpc-server.", "collector.http-server.", "http-server.", "query.grpc-server."]
    others += [f"processor.{name}.server-" for name in ("jaeger-binary", "jaeger-compact", "zipkin-compact")]
    ports = {"query.http-server.": port, "collector.zipkin.": zipkin_port} | {name: free_port() for name in others}
    flags = [f"--{name}host-port=127.0.0.1:{number}" for name, number in ports.items()]
    flags.append(f"--reporter.grpc.host-port=127.0.0.1:{ports['collector.grpc-server.']}")
    # Jaeger would send its own spans to a fixed port.
    options = {"port": port, "ready_path": "/api/services", "env": {"JAEGER_DISABLED": "true"}}
    return HttpProcess([program("jaeger-all-in-one"), *flags], **options)


def as_zipkin(export):
    """conda-forge's Jaeger is older than its support for OTLP, so the test relays spans to it, as a collector would."""
    for from_resource in ExportTraceServiceRequest.FromString(export).resource_spans:
        resource = {pair.key: pair.value.string_value for pair in from_resource.resource.attributes}
        for span in (span for from_scope in from_resource.scope_spans for span in from_scope.spans):
            tags = {pair.key: str(getattr(pair.value, pair.value.WhichOneof("value"))) for pair in span.attributes}
            yield {
                "traceId": span.trace_id.hex(),
                "id": span.span_id.hex(),
                **({"parentId": span.parent_span_id.hex()} if span.parent_span_id else {}),
                **({"kind": {2: "SERVER", 3: "CLIENT"}[span.kind]} if span.kind in (2, 3) else {}),
                "name": span.name,
                "timestamp": span.start_time_unix_nano // 1000,
                "duration": (span.end_time_unix_nano - span.start_time_unix_nano) // 1000 + 1,
                "localEndpoint": {"serviceName": resource["service.name"]},
                "tags": tags | ({"error": "true"} if span.status.code == span.status.STATUS_CODE_ERROR else {}),
            }


async def test_jaeger_shows_one_trace_from_the_caller_through_a_failover_to_the_agent(cleanup, stubs, tmp_path):
    zipkin_port, agent_port = free_port(), free_port()
    jaeger = cleanup.enter_context(start_jaeger(zipkin_port))

    async def collect(request):
        spans = list(as_zipkin(await request.read()))
        jaeger.http.post(f"http://127.0.0.1:{zipkin_port}/api/v2/spans", json=spans).raise_for_status()
        return web.Response(content_type="application/x-protobuf")

    stubs.routes["/v1/traces"] = collect
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": stubs.url, "OTEL_BSP_SCHEDULE_DELAY": "100"}
    options = {"port": agent_port, "ready_path": "/.well-known/agent-card.json", "wait": False}
    command = [sys.executable, TRACED_AGENT]
    agent = HttpProcess([*command, "serve", agent_port], env=env | {"OTEL_SERVICE_NAME": "agent"}, **options)
    cleanup.enter_context(agent)
    registry = cleanup.enter_context(RegistryProcess(tmp_path, env=env))
    full = await register(registry, answering(stubs, 503).url)
    working = await register(registry, agent.wait_ready().url, weight=0)

    env |= registry.client_env | {"OTEL_SERVICE_NAME": "shop"}
    caller = cleanup.enter_context(Process([*command, "call", f"{registry.url}/call/default/echo/"], env=env))
    assert await asyncio.to_thread(caller.wait, 90) == 0, caller.log
    [trace_id] = re.findall(r"^[0-9a-f]{32}$", caller.log, re.MULTILINE)

    def whole_trace():
        found = jaeger.http.get(f"/api/traces/{trace_id}").json()["data"]
        return found and len(found[0]["spans"]) >= 6 and found[0]

    def lines(trace, parent=None, depth=0):
        for span in sorted(trace["spans"], key=lambda span: span["startTime"]):
            if next((reference["spanID"] for reference in span["references"]), None) == parent:
                tags = {tag["key"]: tag["value"] for tag in span["tags"]}
                words = [trace["processes"][span["processID"]]["serviceName"], span["operationName"]]
                words += [tags[key] for key in ("span.kind", "gen_ai.agent.id", "error.type") if key in tags]
                yield "  " * depth + " ".join(words)
                yield from lines(trace, span["spanID"], depth + 1)

    trace = await eventually(whole_trace)
    assert list(lines(trace)) == [
        "shop checkout",
        "  shop SendMessage client",
        "    agent-registry SendMessage server",
        f"      agent-registry SendMessage client {full} HTTP_503",
        f"      agent-registry SendMessage client {working}",
        "        agent SendMessage server",
    ]
    assert "private" not in str(trace)
    [call] = registry.http.get("/v1/calls", params={"trace_id": trace_id}).json()["items"]
    assert [attempt["outcome"] for attempt in call["attempts"]] == ["not_delivered", "succeeded"]
