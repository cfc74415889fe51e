import html
import json
import re

import msgspec

from registry.server.app import create_app
from registry.web.console.shapes import Shapes


async def test_every_route_has_a_summary_an_example_and_its_errors_explained(registry, visit):
    page = html.unescape((await (await visit(registry)).get("/docs")).text)
    sections = dict(re.findall(r'id="route-(\w+)">(.*?)</details>', page, re.DOTALL))
    routes = [it for methods in (await registry.get("/openapi.json"))["paths"].values() for it in methods.values()]

    assert sections.keys() == {route["operationId"] for route in routes}
    for route in routes:
        section = sections[route["operationId"]]
        assert route["summary"] and route["summary"] in section
        assert "curl " in section
        for status, described in route["responses"].items():
            assert f">{status}<" in section
            for code in re.findall(r"`(\w+)`", described["description"]):
                assert re.search(f'<code>{code}</code> <span class="muted"><bdi>(?!</bdi>)', section), code


async def test_each_example_reply_is_a_valid_reply(registry):
    app = create_app(registry.node).app
    specs = [it.opt["spec"] for route in app.routes for it in getattr(route, "route_handlers", ()) if "spec" in it.opt]
    replies = list({spec.reply for spec in specs if spec.reply})
    schemas, components = msgspec.json.schema_components(replies)

    assert len(replies) > 10
    for shape, schema in zip(replies, schemas, strict=True):
        msgspec.json.decode(json.dumps(Shapes(components).example(schema)), type=shape)
        assert '"…"' not in json.dumps(Shapes(components).example(schema), ensure_ascii=False) or shape is str


async def test_the_reference_has_the_gateway_and_an_example_agent_that_is_simply_live(registry, visit):
    page = await (await visit(registry)).words("/docs")
    assert f"curl -X POST {registry.url}/call/default/translate_en2zh/" in page
    assert set(re.findall(r'"(?:status|condition)": "(\w+)"', page)) == {"live"}


async def test_a_tried_request_has_the_sessions_rights_and_no_more(registry, visit):
    reader, stranger = await visit(registry, await registry.new_token("viewer", "reader")), await visit(registry)
    for visitor, path, status in [
        (reader, "/v1/agents?limit=1", 200),
        (reader, "/v1/agents?limt=1", 400),
        (reader, "/v1/tokens", 403),
        (stranger, "/v1/agents", 401),
        (stranger, "/healthz", 200),
    ]:
        reply = await visitor.get("/docs/try" + path, headers={"X-CSRF-Token": await visitor.csrf()})
        assert (reply.status_code, "json" in reply.headers["content-type"]) == (status, True)
