"""`sync kubernetes` against a real API server, as the service account that the Helm chart makes."""

import asyncio
import re
from contextlib import ExitStack

import httpx
import pytest
import yaml
from yarl import URL

from tests.support.harness import eventually
from tests.support.kubernetes import Team, start_cluster
from tests.support.processes import RegistryProcess
from tests.support.programs import ROOT
from tests.web.gateway.parts import RpcError, SkillCaller, TaskAgent

pytestmark = pytest.mark.xdist_group("kubernetes")


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with RegistryProcess(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture
def new_team(cluster, registry):
    with ExitStack() as stack:
        yield lambda: Team(cluster, registry, stack)


@pytest.fixture
def team(new_team):
    return new_team()


@pytest.fixture
def new_pod(start_stubs):
    async def start(path=""):
        server = await start_stubs()
        card = server.agent("greet", path=path).card
        card["supportedInterfaces"][0]["url"] = f"http://localhost{path}/rpc"  # as if it named its Service
        return server

    return start


async def test_pods_that_come_and_go_are_followed_within_3_seconds(team, new_pod):
    one, two = await new_pod("/a2a"), await new_pod("/a2a")
    first, second = f"{one.url}/a2a", f"{two.url}/a2a"
    service = team.service("greeter", path="/a2a", weight="3", labels="env=prod")
    team.pod("greeter", one)
    sync = team.sync()
    await team.until_live(first)
    agent = team.agents()[first]
    assert (agent["endpoint"]["url"], agent["weight"], agent["labels"]["env"]) == (f"{first}/rpc", 3, "prod")

    slice_ = team.pod("greeter", two)
    seconds = [await team.until_live(first, second)]
    team.pod("greeter", one, ready=False)
    seconds.append(await team.until_live(second, draining=[first]))
    team.pod("greeter", one)
    seconds.append(await team.until_live(first, second))
    team.cluster.delete(team.name, slice_)
    seconds.append(await team.until_live(first))
    team.cluster.delete(team.name, service)
    seconds.append(await team.until_live())
    print("Followed in", *(f"{it:.2f} s" for it in seconds))
    assert max(seconds) < 3
    assert f"removed {second}" in sync.log


@pytest.mark.parametrize("state", [{"ready": False}, {"ready": False, "serving": True, "terminating": True}])
async def test_a_pod_that_is_not_ready_gets_no_new_calls_but_keeps_its_id_drain_and_tasks(team, cleanup, state):
    agent = await cleanup.enter_async_context(TaskAgent("A").running())
    pod, http = URL(agent.url), team.registry.http
    gateway = httpx.AsyncClient(base_url=team.registry.url, headers=http.headers, trust_env=False)
    caller = SkillCaller(await cleanup.enter_async_context(gateway), path=f"/call/{team.name}/echo/")

    def record():
        return team.agents()[agent.url]

    team.service("echo")
    slice_ = team.pod("echo", pod)
    sync = team.sync()
    await team.until_live(agent.url)
    agent_id, question = record()["id"], await caller.send("ask")

    team.pod("echo", pod, **state)
    await team.until_live(draining=[agent.url])
    with pytest.raises(RpcError, match="is not ready: Its pod"):
        await caller.send("new")
    assert (await caller.send("yes", taskId=question.task_id, contextId=question.context_id)).text == "A: yes"
    await eventually(lambda: f"updated {agent.url}: Its pod is" in sync.log)

    http.patch(f"/v1/agents/{agent_id}", json={"draining": True})
    team.pod("echo", pod)
    await eventually(lambda: not record()["not_ready"])
    assert (record()["id"], record()["status"]) == (agent_id, "draining")
    http.patch(f"/v1/agents/{agent_id}", json={"draining": False})
    assert (await caller.send("new")).text == "A: new"

    team.cluster.delete(team.name, slice_)
    await team.until_live()


async def test_the_manuals_service_is_accepted(team, new_pod):
    example = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/declaring.md").read_text(), re.DOTALL)[-1]
    team.cluster.apply(team.name, yaml.safe_load(example))
    team.pod("translator", pod := await new_pod("/a2a"))
    team.sync()
    await team.until_live(f"{pod.url}/a2a")


async def test_a_bad_service_or_a_taken_url_holds_up_no_other(team, new_pod):
    good, bad, taken, unmarked = [await new_pod() for _ in range(4)]
    by_hand = team.registry.http.post("/v1/agents", json={"url": taken.url, "namespace": team.name}).json()
    team.service("bad", weight="heavy")
    team.service("good")
    team.service("unmarked", protocol="http")
    for service, pod in (("bad", bad), ("good", good), ("good", taken), ("unmarked", unmarked)):
        team.pod(service, pod)
    sync = team.sync()
    await team.until_live(good.url, taken.url)
    await eventually(lambda: f"{taken.url} is refused" in sync.log)

    team.pod("good", taken, ready=False)
    team.service("bad", weight="2")
    await team.until_live(good.url, taken.url, bad.url)
    assert team.agents()[taken.url]["id"] == by_hand["id"]
    assert sync.log.count("`agent-registry/weight` cannot be 'heavy'") == 1


async def test_a_selector_takes_services_by_their_labels(team, new_pod):
    chosen, other = await new_pod(), await new_pod()
    team.service("chosen", protocol="http", own_labels={"tier": "agent"})
    team.service("other")
    team.pod("chosen", chosen)
    team.pod("other", other)
    team.sync("--selector", "tier in (agent)")
    await team.until_live(chosen.url)
    team.service("chosen", protocol="http")
    await team.until_live()
    wrong = team.sync("--selector", "tier in agent")
    assert await asyncio.to_thread(wrong.wait) == 2
    assert "refuses the --selector" in wrong.log


async def test_other_namespaces_are_watched_only_if_named_and_allowed(team, new_team, new_pod):
    other, ours, theirs = new_team(), await new_pod(), await new_pod()
    for each, pod in ((team, ours), (other, theirs)):
        each.service("greeter")
        each.pod("greeter", pod)
    sync = team.sync("--kube-namespace", team.name, "--kube-namespace", other.name)
    await team.until_live(ours.url)
    await eventually(lambda: "forbidden" in sync.log)

    await asyncio.to_thread(team.install, kubeNamespaces=[team.name, other.name])
    await team.until_live(ours.url, theirs.url)


async def test_agents_stay_while_the_command_is_away_and_it_catches_up(team, new_pod):
    stays, leaves, reused, comes = [await new_pod() for _ in range(4)]
    team.service("greeter")
    for pod in (stays, leaves, reused):
        team.pod("greeter", pod)
    sync = team.sync()
    await team.until_live(stays.url, leaves.url, reused.url)
    before = team.agents()
    assert sync.terminate() == 0
    assert team.agents().keys() == before.keys()

    team.cluster.delete(team.name, team.pod("greeter", leaves))
    team.pod("greeter", reused, name="newcomer")
    team.pod("greeter", comes)
    sync.start()
    await eventually(lambda: f"replaced {reused.url}" in sync.log)
    await team.until_live(stays.url, reused.url, comes.url)
    after = team.agents()
    assert after[stays.url]["id"] == before[stays.url]["id"]
    assert after[reused.url]["id"] != before[reused.url]["id"]


async def test_it_outlasts_a_registry_and_a_cluster_that_are_away(team, new_pod):
    one, two = await new_pod(), await new_pod()
    team.service("greeter")
    team.pod("greeter", one)
    team.registry.kill()
    sync = team.sync()
    await eventually(lambda: "No registry answers" in sync.log)
    await asyncio.to_thread(team.registry.start)
    await team.until_live(one.url)

    team.cluster.kill()
    await eventually(lambda: "cannot be read" in sync.log)
    assert list(team.agents()) == [one.url]
    sync.freeze()  # so that it misses the changes
    await asyncio.to_thread(team.cluster.start)
    team.pod("greeter", one, ready=False)
    team.pod("greeter", two)
    sync.thaw()
    await team.until_live(two.url, draining=[one.url])


async def test_two_clusters_keep_to_their_own_agents(team, new_pod, tmp_path):
    here, there = await new_pod(), await new_pod()
    team.service("greeter")
    team.pod("greeter", here)
    first = team.sync()
    await team.until_live(here.url)
    first.terminate()

    twin = Team(start_cluster(team.stack, tmp_path), team.registry, team.stack, team.name)
    twin.service("greeter")
    twin.pod("greeter", there)
    twin.sync()
    await team.until_live(here.url, there.url)
