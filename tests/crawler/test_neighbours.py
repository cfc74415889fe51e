"""A guessed endpoint is not taken from a registered neighbour, though no card beside it shows whose it is."""

import grpc
import pytest

from tests.support.stubs import CARD_PATH, jsonrpc, make_card, reply


@pytest.fixture
async def registry(start_registry):
    async def resolver(host):
        return ["127.0.0.1"]

    return await start_registry(resolver=resolver, allow_network=("127.0.0.1/32",), check_interval=10**7)


@pytest.fixture
async def grpc_port():
    """Where some agent answers gRPC."""

    async def get_task(request, context):
        await context.abort(grpc.StatusCode.NOT_FOUND, "Task not found")

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            return grpc.unary_unary_rpc_method_handler(get_task)

    server = grpc.aio.server(handlers=[Handler()])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    yield port
    await server.stop(None)


async def statuses(registry, *agents):
    """After a new check of each in turn."""
    found = []
    for agent in agents:
        registry.clock.advance(600)
        found.append((await registry.refresh(agent))["status"])
    return found


def serve_grpc_card(stubs, skill, target):
    card = make_card(target, skill)
    card["supportedInterfaces"][0]["protocolBinding"] = "GRPC"
    stubs.routes[f"/{skill}{CARD_PATH}"] = card
    return f"http://a.example:{stubs.port}/{skill}"


@pytest.mark.on_both_databases
async def test_a_grpc_port_that_a_neighbour_names_is_given_up(registry, stubs, grpc_port):
    vat = await registry.register(serve_grpc_card(stubs, "vat", f"localhost:{grpc_port}"))
    assert await statuses(registry, vat) == ["live"]

    url = serve_grpc_card(stubs, "payroll", f"a.example:{grpc_port}")
    payroll = await registry.register(url, headers=await registry.new_token("other"))

    assert await statuses(registry, vat, payroll) == ["down", "live"]
    assert "may be another agent's" in (await registry.agent(vat))["reason"]


async def test_a_port_that_two_agents_guess_goes_to_neither_until_one_leaves(registry, stubs, grpc_port):
    vat, payroll = [
        await registry.register(serve_grpc_card(stubs, skill, f"localhost:{grpc_port}")) for skill in ("vat", "payroll")
    ]
    assert await statuses(registry, vat, payroll, vat, payroll) == ["down"] * 4

    await registry.http.delete(f"/v1/agents/{payroll['id']}")
    assert await statuses(registry, vat) == ["live"]


async def test_one_agent_in_two_namespaces_is_not_its_own_neighbour(registry, stubs, grpc_port):
    url = serve_grpc_card(stubs, "vat", f"localhost:{grpc_port}")
    agents = [await registry.register(url, namespace=namespace) for namespace in ("one", "two")]

    assert await statuses(registry, *agents) == ["live", "live"]


@pytest.mark.parametrize(("owner", "status"), [("admin", "down"), ("stranger", "live")])
async def test_a_neighbour_that_serves_no_card_counts_unless_it_is_only_a_strangers_word(
    registry, stubs, owner, status
):
    origin = f"http://a.example:{stubs.port}"
    stubs.routes |= {f"/vat{CARD_PATH}": make_card("http://localhost/rpc", "vat"), "/rpc": jsonrpc("GetTask")}
    stubs.routes[CARD_PATH] = reply(401)
    headers = await registry.new_token(owner, owner=owner)
    payroll = await registry.register(origin, card=make_card(f"{origin}/rpc", "payroll"), headers=headers)

    assert await statuses(registry, await registry.register(f"{origin}/vat"), payroll) == [status, "live"]
