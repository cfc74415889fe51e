"""MCP's conformance suite, against /mcp/{namespace}. The tools that it expects are the skills of an A2A agent."""

import asyncio
import json
import re

import pytest
from a2a.helpers import new_task_from_user_message
from a2a.server.tasks import TaskUpdater
from a2a.types import Part
from aiohttp import web
from google.protobuf.json_format import MessageToDict

from tests.frameworks.test_mcp_hosts import HOSTS
from tests.support.environments import node_modules
from tests.support.nginx import Nginx
from tests.support.processes import clean_environ
from tests.support.programs import program
from tests.support.typed_cards import mode_of, record, typed_skills
from tests.web.gateway.parts import TaskAgent, result, scripted, task

PICTURE, SOUND = Part(raw=b"picture", media_type="image/png"), Part(raw=b"sound", media_type="audio/wav")
DOCUMENT = Part(raw=b"words", media_type="text/plain", filename="words.txt")
ANSWERS = {
    "greet": [Part(text="Hello.")],
    "test_simple_text": [Part(text="Text.")],
    "test_image_content": [PICTURE],
    "test_audio_content": [SOUND],
    "test_embedded_resource": [DOCUMENT],
    "test_multiple_content_types": [Part(text="Text."), PICTURE, DOCUMENT],
    "test_tool_with_progress": [Part(text="Done.")],
    "test_streaming_elicitation": [Part(text="Done.")],
    "test_logging_tool": [Part(text="Done.")],
    "slow_compute": [Part(text="Done.")],
    "confirm_delete": [Part(text="Done.")],
    "json_schema_2020_12_tool": [Part(text="Done.")],
    "test_error_handling": None,
    "failing_job": None,
}
RICH_SCHEMA = record(address={"$ref": "#/$defs/address"}, phone="string", email="string") | {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {"address": record(city="string") | {"$anchor": "addressDef"}},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["address"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}
OF_BOTH = [
    *("tools-list", "tools-call-simple-text", "tools-call-image", "tools-call-audio", "tools-call-embedded-resource"),
    *("tools-call-mixed-content", "tools-call-error", "tools-call-with-progress", "json-schema-2020-12"),
    "dns-rebinding-protection",
]
SCENARIOS = {
    "2025-11-25": [*OF_BOTH, "server-initialize", "ping"],
    "2026-07-28": [
        *(*OF_BOTH, "server-stateless", "caching", "http-header-validation", "server-sse-multiple-streams"),
        *("tasks-lifecycle", "tasks-capability-negotiation", "tasks-wire-fields", "tasks-request-state-removal"),
        *("tasks-request-headers", "tasks-dispatch-and-envelope"),
    ],
}
# These checks of those scenarios need what the server does not offer.
NOT_OFFERED = {
    *(f"sep-2549-{kind}-list-caching-hints" for kind in ("prompts", "resources", "resources-templates")),
    # No tool needs a capability of the host's.
    *("sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"),
}


class Fixtures(TaskAgent):
    """It tells which skill is meant by the media type of the data."""

    def __init__(self):
        super().__init__("Fixtures")
        schemas = dict.fromkeys(ANSWERS, record()) | {"json_schema_2020_12_tool": RICH_SCHEMA}
        self.card_fields = typed_skills(*({"id": name, "input": schema} for name, schema in schemas.items()))

    async def execute(self, context, event_queue):
        (part,) = context.message.parts
        data = MessageToDict(part.data)
        skill = next(name for name in ANSWERS if mode_of(name, "input") == part.media_type)
        await event_queue.enqueue_event(started := new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, started.id, started.context_id)
        for step in range(3 if skill == "test_tool_with_progress" else 0):
            await updater.start_work(updater.new_agent_message([Part(text=f"Step {step}")]))
        # The suite wants a task for each of these, and a call is given a second to end without one.
        if seconds := data.get("seconds") or skill == "failing_job":
            await asyncio.sleep(seconds + 1)
        if not ANSWERS[skill]:
            return await updater.failed(updater.new_agent_message([Part(text="It failed, as it should.")]))
        await updater.add_artifact([Part(text=f"Hello, {data['name']}!")] if "name" in data else ANSWERS[skill])
        return await updater.complete()


@pytest.fixture
async def url(start_registry, cleanup, stubs):
    """The suite sends no token, so a proxy adds one."""
    registry = await start_registry()
    await registry.register((await cleanup.enter_async_context(Fixtures().running())).url)

    async def loses_its_task(request, call):
        if call["method"] == "GetTask":
            return web.json_response({"jsonrpc": "2.0", "id": "1", "error": {"code": -32001, "message": "Not found"}})
        return result({"task": task("TASK_STATE_WORKING")})

    forgetful = scripted(stubs, loses_its_task)
    forgetful.card |= typed_skills({"id": "protocol_error_job", "input": record()})
    forgetful.card["capabilities"]["streaming"] = False
    await registry.register(forgetful.url)
    headers = f'proxy_set_header Host $http_host; proxy_set_header Authorization "Bearer {registry.token}";'
    proxy = cleanup.enter_context(Nginx(f"location / {{ proxy_pass {registry.url}; {headers} }}"))
    warm_up = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "greet"}}
    await registry.http.post("/mcp/default", json=warm_up, headers={"Accept": "application/json"})
    return f"{proxy.url}/mcp/default"


async def checks_of(url, folder, *options):
    """Each scenario's checks."""
    suite = node_modules(HOSTS) / "@modelcontextprotocol/conformance/dist/index.js"
    command = [program("node-22"), suite, "server", "--url", url, "--output-dir", folder, *options]
    await (await asyncio.create_subprocess_exec(*command, env=clean_environ(), stdout=-3, stderr=-3)).wait()
    scenario = re.compile(r"server-(.*)-\d{4}-\d\d-\d\dT.*")
    return {
        scenario.fullmatch(path.parent.name)[1]: json.loads(path.read_text()) for path in folder.glob("*/checks.json")
    }


@pytest.mark.parametrize("revision", SCENARIOS)
async def test_the_scenarios_for_what_the_server_offers_pass(url, tmp_path, revision):
    checks = await checks_of(url, tmp_path / "results", "--requirements", revision)
    for scenario in SCENARIOS[revision]:
        failed = [
            check for check in checks[scenario] if check["status"] == "FAILURE" and check["id"] not in NOT_OFFERED
        ]
        assert not failed, failed
        assert any(check["status"] == "SUCCESS" for check in checks[scenario]), scenario
