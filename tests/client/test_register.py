import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from registry import AddressNotAllowed, DiscoveryClient, InvalidRequest, NoLiveAgent, RegistryUnavailable, Unauthorized
from registry.protocol.schemas import AgentPatch, TokenRequest
from tests.support.processes import wait_until


def test_agent_is_live_for_as_long_as_its_block_lasts(discovery, new_agent, skill, api):
    agent = new_agent(register=False)

    with discovery.register(agent.url, weight=7, labels={"zone": "a"}, namespace="team", pin_origin=True) as handle:
        handle.wait_live()
        stored = api.agent(handle.agent_id)
        assert (handle.status, handle.reason) == ("live", None)
        assert (stored.weight, stored.labels, stored.namespace, stored.leases) == (7, {"zone": "a"}, "team", 1)

    assert handle.status == "released"
    with pytest.raises(NoLiveAgent):
        api.resolve(skill, namespace="team")


def test_agent_can_set_its_own_check_interval_and_timeout(discovery, new_agent, api):
    with discovery.register(new_agent(register=False).url, check_seconds=600, timeout_seconds=20) as handle:
        stored = api.agent(handle.wait_live().agent_id)

    assert (stored.check_seconds, stored.timeout_seconds) == (600, 20)


def test_block_may_be_entered_before_the_registry_and_the_agent_are_up(discovery, relay, new_agent):
    agent = new_agent(start=False)
    relay.cut()

    with discovery.register(agent.url) as handle:
        wait_until(lambda: handle.status == "unknown")
        with pytest.raises(RegistryUnavailable, match="agent-registry serve"):
            handle.wait_live(0)
        relay.start()
        wait_until(lambda: handle.status == "down")
        with pytest.raises(NoLiveAgent, match="refused"):
            handle.wait_live(0)
        agent.start()
        handle.wait_live()


def test_registering_again_keeps_an_admins_changes_but_restores_a_forgotten_agent(discovery, relay, new_agent, api):
    def lease_path():
        return next(line for line in reversed(relay.requests) if line.startswith("PUT")).split()[1].split("?")[0]

    agent = new_agent(register=False)
    with discovery.register(agent.url, weight=7, labels={"zone": "a"}) as handle:
        agent_id = handle.wait_live().agent_id
        api.update(agent_id, AgentPatch(weight=2, labels={"zone": "b"}, draining=True))
        lost = lease_path()
        api.request("DELETE", lost)
        relay.cut(), relay.start()  # ends the hold
        wait_until(lambda: lease_path() != lost)
        kept = api.agent(agent_id)
        assert (kept.weight, kept.labels, kept.draining) == (2, {"zone": "b"}, True)

        lost = lease_path()
        api.remove(agent_id)
        relay.cut(), relay.start()
        wait_until(lambda: lease_path() != lost)
        restored = api.agent(handle.wait_live().agent_id)
        assert (restored.weight, restored.labels, restored.draining) == (7, {"zone": "a"}, False)


def test_old_process_releases_only_its_own_lease(connect, new_agent, skill, api):
    agent = new_agent(register=False)
    old, new = connect(), connect()
    old.register(agent.url).wait_live()
    handle = new.register(agent.url).wait_live()

    old.close()

    assert (api.agent(handle.agent_id).status, api.agent(handle.agent_id).leases) == ("live", 1)


def test_lease_that_is_still_on_its_way_is_released_too(discovery, relay, new_agent, api):
    with discovery.register(new_agent(register=False).url) as handle:
        wait_until(lambda: relay.count("POST /v1/agents"), interval=0)

    assert api.agent(handle.agent_id).leases == 0


def test_heartbeats_are_held_for_two_thirds_of_the_lease(discovery, relay, new_agent):
    with discovery.register(new_agent(register=False).url) as handle:
        handle.wait_live()
        wait_until(lambda: relay.requests[-1].endswith("?hold=10.0"))


def test_refusal_is_logged_once_with_its_fix_and_does_not_stop_the_agent(connect, relay, new_agent, api, caplog):
    agent = new_agent(register=False)
    publisher = api.create_token(TokenRequest(name="publisher", role="publisher"))

    with (
        caplog.at_level(logging.WARNING, "registry.client"),
        connect(token=publisher.token).register(agent.url) as handle,
    ):
        with pytest.raises(AddressNotAllowed, match="--allow-network"):
            handle.wait_live()
        wait_until(lambda: relay.count("POST /v1/agents") >= 3)
        assert handle.status == "refused"

    (message,) = [record.message for record in caplog.records if record.name == "registry.client"]
    assert "--allow-network" in message
    with pytest.raises(Unauthorized):
        connect(token="wrong").register(agent.url).wait_live()


@pytest.mark.parametrize("options", [{"weight": -1}, {"labels": {"a=b": "c"}}, {"wieght": 1}, {"namespace": "A B"}])
def test_bad_option_is_named_at_once(discovery, options):
    with pytest.raises(InvalidRequest, match=next(iter(options))):
        discovery.register("http://127.0.0.1:9001", **options)


def test_agent_that_is_not_ready_keeps_its_lease_and_returns_at_once(discovery, relay, new_agent, skill, api):
    def state():
        agent = api.agent(handle.agent_id)
        return agent.status, agent.leases

    def wait_for_held_heartbeat():
        wait_until(lambda: "hold=2400" in relay.requests[-1])

    with discovery.register(new_agent(register=False).url, lease_seconds=3600, not_ready="Loading.") as handle:
        wait_until(lambda: handle.status == "draining")
        assert "Loading." in handle.reason
        with pytest.raises(NoLiveAgent):
            api.resolve(skill)

        wait_for_held_heartbeat()
        handle.set_ready()
        handle.wait_live()
        assert state() == ("live", 1)

        wait_for_held_heartbeat()
        handle.set_not_ready("No database:\n\tconnection\0 refused & 拒绝" + "!" * 5000)
        wait_until(lambda: handle.status == "draining")
        assert state() == ("draining", 1)
        assert "No database: connection refused & 拒绝!" in handle.reason

    assert relay.count("POST /v1/agents") == 1


def test_last_of_many_changes_of_readiness_holds_also_after_registering_again(discovery, relay, new_agent, api):
    with discovery.register(new_agent(register=False).url) as handle:
        handle.wait_live()
        for turn in range(50):
            handle.set_ready()
            handle.set_not_ready(f"Turn {turn}.")
        wait_until(lambda: "Turn 49." in (handle.reason or ""))

        removed = handle.agent_id
        api.remove(removed)
        relay.cut(), relay.start()
        wait_until(lambda: handle.agent_id != removed or relay.count("POST /v1/agents") == 2)
        wait_until(lambda: handle.status == "draining")
        assert "Turn 49." in api.agent(handle.agent_id).reason


@pytest.mark.parametrize(
    ("status", "reason"), [("live", "It waits."), ("pending", "It awaits approval."), ("asleep", "It scaled to zero.")]
)
def test_what_an_agent_waits_for_and_an_unknown_status_are_logged(status, reason, caplog, monkeypatch):
    monkeypatch.setattr("registry.client.lease._STARTING_SECONDS", 0)

    class LaterRegistry(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            said = {"status": status, "reason": reason} if self.command == "PUT" else {"status": "pending"}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"id": "a", "lease": {"id": "a.1", "seconds": 15}, "new": 1} | said).encode())

        do_POST = do_PUT = do_DELETE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), LaterRegistry) as later:
        threading.Thread(target=later.serve_forever, args=[0.01], daemon=True).start()
        with DiscoveryClient(f"http://127.0.0.1:{later.server_port}", "token") as discovery:
            handle = discovery.register("http://127.0.0.1:9001")
            wait_until(lambda: reason in caplog.text)
            assert (handle.status, handle.reason) == (status, reason)
        later.shutdown()

    assert [record.levelname for record in caplog.records if reason in record.message] == ["WARNING"]


def test_lifespan_can_start_as_not_ready_and_become_ready(discovery, new_agent):
    lifespan = discovery.lifespan(new_agent(register=False).url)
    lifespan.set_not_ready("Loading.")

    with TestClient(Starlette(lifespan=lifespan)):
        wait_until(lambda: "Loading." in (lifespan.registration.reason or ""))
        lifespan.set_ready()
        wait_until(lambda: lifespan.registration.status == "live")
        lifespan.set_not_ready("")
        wait_until(lambda: lifespan.registration.status == "draining")


def test_a_registration_says_how_its_agent_is_called(discovery, new_agent, api):
    url, samples = new_agent(register=False).url, [{"send": "hi", "expect": {"contains": "hi"}}]
    with discovery.register(url, samples=samples, callers=["sales"], max_tasks=2) as handle:
        stored = api.agent(wait_until(lambda: handle.agent_id))
    assert (stored.samples, stored.callers, stored.max_tasks) == (tuple(samples), ("sales",), 2)

    with TestClient(Starlette(lifespan=discovery.lifespan(url, samples=[], max_tasks=0))):
        wait_until(lambda: api.agent(stored.id).leases)
    again = api.agent(stored.id)
    assert (again.samples, again.callers, again.max_tasks) == ((), ("sales",), 0)
    with pytest.raises(InvalidRequest, match="`callers`"):
        discovery.register(url, callers="sales")
