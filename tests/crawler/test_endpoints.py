import pytest

from tests.support.stubs import CARD_PATH, jsonrpc, make_card, reply


def codes(agent):
    return [problem["code"] for problem in agent["problems"]]


@pytest.mark.parametrize("advertised", ["http://localhost:7000/rpc", "http://[::]:7000/rpc", "http://0.0.0.0:7000/rpc"])
async def test_a_local_url_is_repaired_from_where_the_card_came(named_registry, stubs, advertised):
    stubs.routes |= {CARD_PATH: make_card(advertised, "tax"), "/rpc": jsonrpc("GetTask")}
    origin = f"http://a.example:{stubs.port}"

    agent = await named_registry.register(origin)

    assert (agent["endpoint"]["url"], codes(agent)) == (f"{origin}/rpc", ["endpoint_repaired"])
    served = await named_registry.get(f"/v1/agents/{agent['id']}/card")
    assert [interface["url"] for interface in served["supportedInterfaces"]] == [f"{origin}/rpc"]
    assert {request.host for request in stubs.requests} == {f"a.example:{stubs.port}"}


async def test_the_advertised_port_is_tried_on_the_cards_host(named_registry, names, start_stubs):
    cards, tasks = await start_stubs(host="127.0.0.2"), await start_stubs(host="127.0.0.2")
    names["a.example"] = "127.0.0.2"
    cards.routes[CARD_PATH] = make_card(f"http://localhost:{tasks.port}/rpc", "tax")
    tasks.routes["/rpc"] = jsonrpc("GetTask")

    agent = await named_registry.register(f"http://a.example:{cards.port}")

    assert agent["endpoint"]["url"] == f"http://a.example:{tasks.port}/rpc"


async def test_behind_a_proxy_the_cards_own_prefix_is_used_and_never_a_neighbour(named_registry, stubs):
    stubs.routes |= {f"/vat{CARD_PATH}": make_card("http://localhost/", "vat"), "/vat/": jsonrpc("GetTask")}
    stubs.routes["/"] = jsonrpc("GetTask")
    url = f"http://a.example:{stubs.port}/vat"

    agent = await named_registry.register(url)
    assert agent["endpoint"]["url"] == f"{url}/"

    for failure in (reply(502), reply(404, "Not Found")):
        stubs.routes["/vat/"] = failure
        assert (await named_registry.refresh(agent))["status"] == "down"
    assert "/" not in stubs.paths()


@pytest.mark.parametrize("pin_origin", [False, True])
@pytest.mark.parametrize(
    ("routes", "status"),
    [
        ({}, "live"),
        ({CARD_PATH: make_card("http://localhost/rpc", "vat")}, "live"),
        ({CARD_PATH: make_card("http://localhost/other", "payroll")}, "live"),
        ({CARD_PATH: make_card("http://localhost/rpc", "payroll")}, "down"),
        ({f"/rpc{CARD_PATH}": make_card("https://payroll.example/rpc/", "payroll")}, "down"),
        ({"/vat/rpc": reply(502)}, "down"),
    ],
)
async def test_a_path_outside_the_cards_prefix_is_used_only_if_it_is_nobody_elses(
    named_registry, stubs, routes, status, pin_origin
):
    stubs.routes |= {f"/vat{CARD_PATH}": make_card("http://localhost/rpc", "vat"), "/rpc": jsonrpc("GetTask")} | routes

    agent = await named_registry.register(f"http://a.example:{stubs.port}/vat", pin_origin=pin_origin)

    assert agent["status"] == status


@pytest.mark.parametrize("location", ["http://a.example/rpc/", "/rpc/", "http://localhost/vat/rpc/"])
async def test_a_redirect_to_a_trailing_slash_keeps_the_proxys_scheme_and_prefix(
    named_registry, start_stubs, tls, location
):
    proxy = await start_stubs(tls=tls)
    url = f"https://a.example:{proxy.port}/vat"
    proxy.routes |= {f"/vat{CARD_PATH}": make_card(f"{url}/rpc", "vat"), "/vat/rpc": reply(307, Location=location)}
    proxy.routes["/vat/rpc/"] = proxy.routes["/rpc/"] = jsonrpc("GetTask")

    assert (await named_registry.register(url))["endpoint"]["url"] == f"{url}/rpc/"


async def test_an_internal_error_is_down_unless_the_owner_accepts_it(registry, stubs):
    stub = stubs.agent("tax")
    stub.serve_endpoint({"jsonrpc": "2.0", "id": None, "error": {"code": -32603, "message": "Internal error"}})

    assert "internal error" in (await registry.register(stub.url))["reason"]
    assert await registry.resolve("tax") == "no_live_agent"
    assert (await registry.register(stub.url, probe="reachable"))["status"] == "live"


async def test_a_dead_container_is_not_mistaken_for_the_one_that_has_its_inner_port(named_registry, start_stubs):
    container, neighbour = await start_stubs(), await start_stubs()
    container.routes[CARD_PATH] = make_card(f"http://localhost:{neighbour.port}/", "vat")
    container.routes["/"] = neighbour.routes["/"] = jsonrpc("GetTask")
    agent = await named_registry.register(f"http://a.example:{container.port}")

    await container.stop()

    assert (agent["status"], (await named_registry.refresh(agent))["status"]) == ("live", "down")
    assert not neighbour.requests


async def test_https_is_tried_first_when_tls_ends_at_a_proxy(named_registry, start_stubs, tls):
    proxy = await start_stubs(tls=tls)
    proxy.routes |= {CARD_PATH: make_card("http://a.example/rpc", "tax"), "/rpc": jsonrpc("GetTask")}
    origin = f"https://a.example:{proxy.port}"

    agent = await named_registry.register(origin)

    assert (agent["endpoint"]["url"], codes(agent)) == (f"{origin}/rpc", ["endpoint_repaired"])


@pytest.mark.parametrize("path", ["/rpc", "/rpc/"])
async def test_an_endpoint_is_probed_and_returned_as_written(registry, stubs, path):
    stubs.routes |= {CARD_PATH: make_card(stubs.url + path, "tax"), path: jsonrpc("GetTask")}

    assert (await registry.register(stubs.url))["endpoint"]["url"] == stubs.url + path


async def test_a_pinned_origin_replaces_the_cards_host(named_registry, stubs):
    stubs.routes |= {CARD_PATH: make_card("http://service.example/rpc", "tax"), "/rpc": jsonrpc("GetTask")}

    agent = await named_registry.register(stubs.url, pin_origin=True)

    assert (agent["endpoint"]["url"], codes(agent)) == (f"{stubs.url}/rpc", [])


async def test_a_range_that_needs_allowing_is_reached_only_once_it_is_allowed(start_registry, start_stubs):
    # For a publisher, loopback is such a range, and it is the only one that a test may dial.
    inside, outside = await start_stubs(host="127.20.0.5"), await start_stubs(host="127.21.0.5")
    names = {"tax.internal": inside.host, "other.internal": outside.host}
    inside.agent("tax"), outside.agent("tax")

    async def resolver(host):
        return [names[host]]

    strict = await start_registry(resolver=resolver, crawler=False)
    team = await strict.new_token("team")
    agent = await strict.register(f"http://tax.internal:{inside.port}", headers=team, wait=0)
    await strict.settle()
    assert "--allow-network" in (await strict.agent(agent))["reason"]
    assert not inside.requests

    lenient = await start_registry(resolver=resolver, allow_network=("127.20.0.0/16",))
    assert (await lenient.refresh(agent))["status"] == "live"
    other = await lenient.register(f"http://other.internal:{outside.port}", headers=team)
    assert "--allow-network" in other["reason"]
    assert not outside.requests


@pytest.mark.parametrize(
    "url", ["", "agent", "localhost:9001", "ftp://a.example", "http://", "http://a b", "http://a:99999", "http://a\0"]
)
async def test_a_url_that_is_no_url_is_refused_with_an_example(start_registry, url):
    registry = await start_registry(crawler=False)

    problem = (await registry.http.post("/v1/agents", json={"url": url})).json()

    assert (problem["status"], problem["code"]) == (400, "invalid_url")
    assert "such as http://" in problem["detail"]
