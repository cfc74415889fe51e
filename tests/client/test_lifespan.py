"""A lifespan holds the lease inside the app's own start-up and shutdown."""

from contextlib import asynccontextmanager

import pytest
from fastapi import FastAPI
from litestar import Litestar
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from registry import DiscoveryClient, InvalidRequest
from tests.support.processes import wait_until

FRAMEWORKS = {
    "starlette": lambda lifespan: Starlette(lifespan=lifespan),
    "fastapi": lambda lifespan: FastAPI(lifespan=lifespan),
    "litestar": lambda lifespan: Litestar(lifespan=[lifespan], logging_config=None),
}
frameworks = pytest.mark.parametrize("build", FRAMEWORKS.values(), ids=FRAMEWORKS)


@pytest.fixture
def client(server):
    with DiscoveryClient(server.url, server.token) as client:
        yield client


@frameworks
def test_lifespan_holds_a_lease_while_the_app_runs(client, new_agent, api, build):
    agent = new_agent()

    with TestClient(build(client.lifespan(agent.url))):
        wait_until(lambda: api.agent(agent.id).leases == 1)

    assert api.agent(agent.id).leases == 0


@frameworks
@pytest.mark.parametrize("built", [False, True], ids=["around", "wrap"])
def test_apps_own_lifespan_starts_before_the_lease_and_ends_after_it(client, new_agent, api, build, built):
    agent, seen = new_agent(), []

    @asynccontextmanager
    async def own(app):
        seen.append(lifespan.registration)
        yield
        seen.append(api.agent(agent.id).leases)

    lifespan = client.lifespan(agent.url, around=None if built else own)
    with TestClient(lifespan.wrap(build(own)) if built else build(lifespan)):
        wait_until(lambda: api.agent(agent.id).leases == 1)

    assert seen == [None, 0]


@pytest.mark.parametrize("built", [False, True], ids=["around", "wrap"])
def test_apps_own_state_reaches_its_requests(client, new_agent, built):
    @asynccontextmanager
    async def own(app):
        yield {"model": "loaded"}

    routes = [Route("/", lambda request: PlainTextResponse(request.state.model))]
    lifespan = client.lifespan(new_agent().url, around=None if built else own)
    app = Starlette(routes=routes, lifespan=own if built else lifespan)

    with TestClient(lifespan.wrap(app) if built else app) as http:
        assert http.get("/").text == "loaded"


def test_app_that_fails_to_start_is_never_registered(client, new_agent):
    @asynccontextmanager
    async def own(app):
        raise OSError("no model")
        yield

    lifespan = client.lifespan(new_agent().url)
    with pytest.raises(OSError, match="no model"), TestClient(lifespan.wrap(Starlette(lifespan=own))):
        pass

    assert lifespan.registration is None


def test_app_with_no_lifespan_of_its_own_is_registered_too(client, new_agent, api):
    async def app(scope, receive, send):
        assert scope["type"] == "http"

    agent = new_agent()
    with TestClient(client.lifespan(agent.url).wrap(app)):
        wait_until(lambda: api.agent(agent.id).leases == 1)

    assert api.agent(agent.id).leases == 0


def test_bad_option_stops_the_start_up(client):
    with pytest.raises(InvalidRequest, match="weight"):
        TestClient(client.lifespan("http://127.0.0.1:9001", weight=-1).wrap(Starlette())).__enter__()
