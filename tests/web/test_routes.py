"""Who may do what: every route of the app, tried by every kind of caller."""

import hmac
import re

from litestar.routes import HTTPRoute

from registry.server.app import create_app
from tests.support.access import NOBODY, bearer

# The agent is in `default`. `public` has no token, at a node with --public-reads. `colleague` is another owner's
# publisher in `default`, and `outsider` a publisher in another namespace. `in` is a redirect to the sign-in page.
TABLE = """
                                            nobody public outsider reader colleague owner admin
POST   /v1/agents                              401    401      403    403       409   200   409
GET    /v1/agents                              401    200      200    200       200   200   200
GET    /v1/agents/{agent_id}                   401    200      404    200       200   200   200
PATCH  /v1/agents/{agent_id}                   401    401      404    403       403   200   200
DELETE /v1/agents/{agent_id}                   401    401      404    403       403   204   204
GET    /v1/agents/{agent_id}/card              401    200      404    200       200   200   200
GET    /v1/agents/{agent_id}/history           401    200      404    200       200   200   200
POST   /v1/agents/{agent_id}/refresh           401    401      404    403       403   200   200
POST   /v1/agents/{agent_id}/suspect           401    202      404    202       202   202   202
GET    /v1/agents/{agent_id}/dependents        401    200      404    200       200   200   200
POST   /v1/agents/{agent_id}/shut-out          401    401      404    403       403   200   200
PUT    /v1/leases/{lease_id}                   401    401      404    403       403   200   200
DELETE /v1/leases/{lease_id}                   401    401      404    403       403   204   204
GET    /v1/resolve                             401    200      404    200       200   200   200
POST   /v1/resolve                             401    200      404    200       200   200   200
GET    /v1/search                              401    200      200    200       200   200   200
POST   /v1/search                              401    200      200    200       200   200   200
GET    /v1/skills                              401    200      200    200       200   200   200
GET    /v1/tags                                401    200      200    200       200   200   200
GET    /v1/watch                               401    200      200    200       200   200   200
GET    /v1/usage                               401    401      200    200       200   200   200
GET    /v1/usage/versions                      401    401      200    200       200   200   200
GET    /v1/calls                               401    401      200    200       200   200   200
GET    /v1/calls/{call_id}                     401    401      404    404       404   404   404
POST   /v1/usage                               401    204      204    204       204   204   204
POST   /v1/check                               401    200      200    200       200   200   200
POST   /v1/sign-in-links                       401    401      201    201       201   201   201
POST   /v1/webhooks                            401    401      201    403       201   201   201
GET    /v1/webhooks                            401    401      200    403       200   200   200
GET    /v1/webhooks/{webhook_id}               401    401      404    403       404   200   200
DELETE /v1/webhooks/{webhook_id}               401    401      404    403       404   204   204
POST   /v1/webhooks/{webhook_id}/test          401    401      404    403       404   200   200
POST   /v1/webhooks/{webhook_id}/resume        401    401      404    403       404   200   403
POST   /v1/credentials                         401    401      201    403       201   409   201
GET    /v1/credentials                         401    401      200    403       200   200   200
PUT    /v1/credentials/{name}                  401    401      403    403       403   200   200
DELETE /v1/credentials/{name}                  401    401      403    403       403   204   204
POST   /v1/reencrypt                           401    401      403    403       403   403   200
POST   /v1/approvals                           401    401      403    403       403   403   200
GET    /v1/approvals                           401    200      200    200       200   200   200
GET    /v1/contests                            401    200      200    200       200   200   200
PUT    /v1/agents/{agent_id}/hold              401    401      403    403       403   403   409
DELETE /v1/agents/{agent_id}/hold              401    401      403    403       403   403   200
DELETE /v1/approvals/{approval_id}             401    401      403    403       403   403   404
DELETE /v1/approvals/required/{namespace}      401    401      403    403       403   403   404
GET    /v1/whoami                              401    200      200    200       200   200   200
POST   /v1/tokens                              401    401      403    403       403   403   201
GET    /v1/tokens                              401    401      403    403       403   403   200
DELETE /v1/tokens/{token_id}                   401    401      403    403       403   403   204
PATCH  /v1/tokens/{token_id}                   401    401      403    403       403   403   200
POST   /v1/tokens/{token_id}/rotate            401    401      403    403       403   403   200
DELETE /v1/owners                              401    401      403    403       403   403   200
GET    /v1/audit                               401    401      403    403       403   403   200
GET    /v1/export                              401    401      403    403       403   403   200
POST   /v1/import                              401    401      403    403       403   403   200
GET    /metrics                                401    200      200    200       200   200   200
GET    /healthz                                200    200      200    200       200   200   200
GET    /readyz                                 200    200      200    200       200   200   200
GET    /openapi.json                           200    200      200    200       200   200   200

POST   /registry/register                      401    403      200    403       409   200   409
POST   /registry/heartbeat                     401    403      200    403       403   200   200
POST   /registry/unregister                    401    403      200    403       403   200   200
GET    /registry/agents                        401    200      200    200       200   200   200
GET    /registry/agents/{url}                  401    200      404    200       200   200   200
GET    /a2a/agents                             401    200      200    200       200   200   200
POST   /a2a                                    401    200      200    200       200   200   200
POST   /mcp                                    401    200      200    200       200   200   200
POST   /mcp/{namespace}                        401    401      403    403       403   403   200
GET    /.well-known/oauth-protected-resource   404    404      404    404       404   404   404
GET    /.well-known/oauth-protected-resource/{resource} 404 404 404   404       404   404   404
GET    /ard/agents                             401    200      200    200       200   200   200
POST   /ard/search                             401    200      200    200       200   200   200
POST   /ard/explore                            401    501      501    501       501   501   501
GET    /.well-known/ard.json                   200    200      200    200       200   200   200
GET    /.well-known/ai-catalog.json            200    200      200    200       200   200   200
GET    /.well-known/agent-card.json            200    200      200    200       200   200   200

POST   /call/{target}                          401    401      403    403       403   403   200
GET    /call/{target}                          401    401      403    403       403   403   200
GET    /.well-known/jwks.json                  200    200      200    200       200   200   200

GET    /                                        in    200      200    200       200   200   200
GET    /suggestions                             in    200      200    200       200   200   200
GET    /skills                                  in    200      200    200       200   200   200
GET    /skills/{namespace}/{skill}              in    200      404    200       200   200   200
GET    /calls                                  in     in      200    200       200   200   200
GET    /calls/{call_id}                        in     in      404    404       404   404   404
GET    /try                                     in    200      200    200       200   200   200
POST   /try                                     in     in      403    403       403   403   200
GET    /check                                   in    200      200    200       200   200   200
POST   /check                                   in    200      200    200       200   200   200
GET    /agents/{agent_id}                       in    200      404    200       200   200   200
POST   /agents/{agent_id}                       in     in      404    403       403   303   303
GET    /agents/{agent_id}/published             in    200      404    200       200   200   200
GET    /agents/{agent_id}/cards                in    200      404    200       200   200   200
GET    /register                                in     in      200    200       200   200   200
POST   /register                                in     in      403    403       409   303   409
GET    /approvals                               in     in      200    200       200   200   200
POST   /approvals                               in     in      403    403       403   403   303
GET    /webhooks                                in     in      200    403       200   200   200
POST   /webhooks                                in     in      200    403       200   200   200
GET    /credentials                            in     in      200    403       200   200   200
POST   /credentials                            in     in      403    403       403   200   200
GET    /audit                                   in     in      403    403       403   403   200
GET    /tokens                                  in     in      403    403       403   403   200
POST   /tokens                                  in     in      403    403       403   403   303
GET    /sign-in                                200    200      200    200       200   200   200
POST   /sign-in                                401    401      200    200       200   200   200
POST   /sign-out                                in     in       in     in        in    in    in
GET    /docs                                   200    200      200    200       200   200   200
*      /docs/try/{target}                      401    401      403    403       403   403   200
GET    /static/{name}                          404    404      404    404       404   404   404
*      /{unknown}                              404    404      404    404       404   404   404
"""
CALLERS, *ROWS = (line.split() for line in TABLE.splitlines() if line)
EXPECTED = {(method, path): outcomes for method, path, *outcomes in ROWS}
CREDENTIAL = {"name": "missing.css", "for": ["https://agent.test"], "bearer": "secret"}


def routes_of(registry):
    for route in create_app(registry.node).app.routes:
        # A mounted app or a websocket is a route too, and so must fail the test until the table has it.
        for method in route.methods - {"OPTIONS"} if isinstance(route, HTTPRoute) else ["ASGI"]:
            yield ("*" if ("*", route.path_format) in EXPECTED else method), route.path_format


def request_for(route, url, token_id, secret):
    """What to send so that nothing but the caller's rights can stand in its way."""
    csrf = hmac.new(secret.encode(), b"csrf", "sha256").hexdigest()
    registration, call = {"url": url, "namespace": "default"}, {"jsonrpc": "2.0", "id": 1}
    decision = {"namespace": "default", "owner": "owner", "skill": "*", "state": "approved"}
    message = {"message": {"parts": [{"text": "echo"}]}}
    return {
        "POST /v1/agents": {"json": registration},
        "PATCH /v1/agents/{agent_id}": {"json": {"weight": 2}},
        "GET /v1/resolve": {"params": {"skill": "echo", "namespace": "default"}},
        "POST /v1/resolve": {"json": {"skill": "echo", "namespace": ["default"]}},
        "GET /v1/search": {"params": {"q": "echo"}},
        "POST /v1/search": {"json": {"q": "echo"}},
        "POST /v1/webhooks": {"json": {"url": url}},
        "POST /v1/agents/{agent_id}/shut-out": {"json": {"callers": []}},
        "POST /v1/credentials": {"json": CREDENTIAL},
        "PUT /v1/credentials/{name}": {"json": CREDENTIAL, "params": {"owner": "owner"}},
        "DELETE /v1/credentials/{name}": {"params": {"owner": "owner"}},
        "POST /v1/approvals": {"json": decision},
        "GET /v1/usage/versions": {"params": {"skill": "echo"}},
        "POST /v1/usage": {"json": {"tallies": []}},
        "POST /v1/tokens": {"json": {"name": "new", "role": "admin"}},
        "PATCH /v1/tokens/{token_id}": {"json": {"role": "publisher"}},
        "DELETE /v1/owners": {"params": {"owner": "spare"}},
        "POST /v1/import": {"content": '{"format":"agent-registry-export","version":1}\n{"table":"end","rows":0}'},
        # python-a2a names no namespace, so the outsider registers the URL in its own.
        "POST /registry/register": {"json": {"name": "Echo", "url": url}},
        "POST /registry/heartbeat": {"json": {"url": url}},
        "POST /registry/unregister": {"json": {"url": url}},
        "POST /a2a": {"json": call | {"method": "SendMessage", "params": message}},
        "POST /mcp": {"json": call | {"method": "tools/list"}, "headers": {"Accept": "application/json"}},
        "POST /mcp/{namespace}": {"json": call | {"method": "tools/list"}, "headers": {"Accept": "application/json"}},
        "POST /ard/search": {"json": {"query": {"text": "echo"}}},
        "GET /suggestions": {"params": {"of": "skill"}},
        "POST /try": {"params": {"skill": "echo", "namespace": "default"}, "data": {"csrf": csrf, "text": "hi"}},
        "POST /approvals": {"data": {"csrf": csrf, **decision}},
        "POST /webhooks": {"data": {"csrf": csrf, "url": url}},
        "POST /credentials": {"data": {"csrf": csrf, "test": CREDENTIAL["name"], "owner": "owner"}},
        "POST /check": {"data": {"csrf": csrf, "card": "{}"}},
        "POST /agents/{agent_id}": {"data": {"csrf": csrf, "do": "remove"}},
        "POST /register": {"data": {"csrf": csrf, **registration}},
        "POST /tokens": {"data": {"csrf": csrf, "revoke": token_id}},
        "POST /sign-in": {"data": {"token": secret}},
        "* /docs/try/{target}": {"headers": {"X-CSRF-Token": csrf}},
    }.get(" ".join(route), {})


async def test_every_route_answers_every_caller_as_the_table_says(start_registry, stubs):
    registry = await start_registry(max_webhooks_per_owner=100, allow_network=("127.0.0.1/32",))
    assert set(routes_of(registry)) == set(EXPECTED), "Each route of the app needs a row in the table."
    public = await start_registry(public_reads=True, crawler=False)
    headers = {
        "nobody": NOBODY,
        "public": NOBODY,
        "outsider": await registry.new_token("outsider", namespaces=["elsewhere"]),
        "reader": await registry.new_token("reader", "reader", owner="owner"),
        "colleague": await registry.new_token("colleague"),
        "owner": await registry.new_token("owner"),
        "admin": bearer(registry.token),
    }
    url = stubs.agent("echo").url

    async def set_the_scene():
        await registry.http.post("/registry/register", json={"name": "Echo", "url": url}, headers=headers["owner"])
        agent = await registry.register(url, lease_seconds=600, headers=headers["owner"])
        token = (await registry.http.post("/v1/tokens", json={"name": "spare", "role": "reader"})).json()
        webhook = (await registry.http.post("/v1/webhooks", json={"url": url}, headers=headers["owner"])).json()
        await registry.http.post("/v1/credentials", json=CREDENTIAL, headers=headers["owner"])
        await public.node.follower.sync()
        ids = {"agent_id": agent["id"], "lease_id": agent["lease"]["id"], "token_id": token["id"]}
        ids |= {"approval_id": "none", "call_id": "none", "namespace": "none", "webhook_id": webhook["id"]}
        return ids | {"url": url, "name": "missing.css", "target": "v1/tokens", "unknown": "nothing", "resource": "mcp"}

    async def outcome(route, caller, scene):
        (method, path), secret = route, headers[caller]["Authorization"].removeprefix("Bearer ")
        request = request_for(route, url, scene["token_id"], secret)
        request["headers"] = headers[caller] | request.get("headers", {})
        http = (public if caller == "public" else registry).http
        scene = scene | {"target": "default/echo/"} if path.startswith("/call/") else scene
        scene = scene | {"namespace": "default", "skill": "echo"} if path.startswith(("/skills/", "/mcp/")) else scene
        async with http.stream(method.replace("*", "GET"), path.format(**scene), **request) as reply:
            if path != "/v1/watch":
                await reply.aread()
        http.cookies.clear()
        return "in" if reply.headers.get("Location", "").startswith("/sign-in") else str(reply.status_code)

    found, scene = {route: [] for route in EXPECTED}, await set_the_scene()
    for route, outcomes in found.items():
        removes = re.match(r"DELETE|POST /(agents|tokens|registry/unregister)", " ".join(route))
        for caller in CALLERS:
            outcomes.append(await outcome(route, caller, scene))
            if removes and outcomes[-1] < "400":
                scene = await set_the_scene()

    assert found == EXPECTED
