"""Requests made from /openapi.json: none may get a 5xx, or a reply that the document does not describe."""

import asyncio
from collections import defaultdict

import hypothesis
import pytest
import schemathesis
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from registry.settings import Settings
from tests.call_log.parts import log_call
from tests.support.access import fake_dns
from tests.support.credentials import SECRET_KEY, store_credential
from tests.support.harness import ADMIN_TOKEN, running_registry

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES = 10  # of each route, valid and again invalid


def try_route(operation, mode, registry, ids, statuses):
    @hypothesis.settings(
        max_examples=EXAMPLES, suppress_health_check=list(hypothesis.HealthCheck), phases=[hypothesis.Phase.generate]
    )
    @hypothesis.given(operation.as_strategy(generation_mode=mode))
    def run(case):
        if len(statuses) % 2 == 0 and case.path_parameters:  # made-up ids would only ever meet a 404
            case.path_parameters = {name: ids[name] for name in case.path_parameters}
        for waiting in ("wait", "hold") if case.query else ():
            case.query.pop(waiting, None)
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        reply = case.call_and_validate(base_url=registry.url, headers=headers, checks=CHECKS, timeout=60)
        statuses.append(reply.status_code)

    run()


@pytest.mark.on_postgres  # which refuses more values than SQLite does
async def test_no_request_made_from_the_schema_gets_a_5xx_or_a_reply_that_breaks_it(
    start_registry, stubs, database_url, tmp_path
):
    settings = Settings(data_dir=tmp_path, database_url=database_url, admin_token=ADMIN_TOKEN, model="none")
    async with running_registry(settings) as seeding:
        agent = await seeding.register(stubs.agent("echo").url, lease_seconds=3600)
        webhook = (await seeding.http.post("/v1/webhooks", json={"url": stubs.url})).json()
    # From here on no crawler runs and every address is denied, so no URL that is made up is ever dialled.
    registry = await start_registry(
        secret_key=SECRET_KEY,
        crawler=False,
        deny_network=("0.0.0.0/0", "::/0"),
        resolver=fake_dns(),
        require_approval=("other",),
    )
    token = (await registry.http.post("/v1/tokens", json={"name": "spare", "role": "reader"})).json()
    ids = {"agent_id": agent["id"], "lease_id": agent["lease"]["id"], "token_id": token["id"]}
    decision = {"namespace": "other", "owner": "spare", "skill": "echo", "state": "approved"}
    approval = (await registry.http.post("/v1/approvals", json=decision)).json()
    ids |= {"webhook_id": webhook["id"], "approval_id": approval["id"], "namespace": "other"}
    ids |= {"name": (await store_credential(registry))["name"], "call_id": log_call(registry, "spare")}
    schema = schemathesis.openapi.from_dict(await registry.get("/openapi.json"))
    schema.validate()
    # A stream has no end to wait for. Its query is that of the list of agents.
    operations = [result.ok() for result in schema.get_all_operations() if result.ok().path != "/v1/watch"]
    statuses = defaultdict(list)

    def try_all():
        for operation in sorted(operations, key=lambda it: (it.method == "delete", "agents" in it.path)):
            takes_input = operation.query or operation.body
            for mode in GenerationMode if takes_input else [GenerationMode.POSITIVE]:
                try_route(operation, mode, registry, ids, statuses[operation.label])

    await asyncio.to_thread(try_all)

    never_succeeded = {label for label, seen in statuses.items() if min(seen) >= 400}
    assert never_succeeded - {"POST /v1/webhooks"} <= {
        "POST /v1/agents",
        "PUT /v1/agents/{agent_id}/hold",
        "DELETE /v1/agents/{agent_id}/hold",
        "POST /v1/credentials",
        "PUT /v1/credentials/{name}",
        "POST /v1/import",
        "GET /v1/resolve",
        "POST /v1/resolve",
    }
