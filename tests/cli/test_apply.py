import json

import pytest
import yaml

from tests.support.processes import free_port
from tests.support.stubs import CARD_PATH, hang, reply


@pytest.fixture
def apply(cli, tmp_path):
    """Writes the agents to a file, and applies it. An agent is a registration, or a stub."""

    def apply(agents, *flags, file="agents.yaml", name=None, **options):
        listed = [it if isinstance(it, dict) else {"url": it.url} for it in agents]
        (tmp_path / file).write_text(yaml.safe_dump({"agents": listed, "name": name}, sort_keys=False))
        return cli("apply", tmp_path / file, *flags, **options)

    return apply


@pytest.fixture
def listed(server, namespace):
    def listed(within=namespace):
        return {it["url"]: it for it in server.http.get("/v1/agents", params={"namespace": within}).json()["items"]}

    return listed


def test_a_file_is_applied_and_applying_it_again_writes_nothing(apply, listed, stub, server):
    one, two = stub("a"), stub("b")
    settings = {"weight": 3, "labels": {"env": "prod"}, "probe": "reachable", "pin_origin": True, "check_seconds": 60}
    agents = [one, {"url": two.url, "card": two.card, **settings}]
    first = apply(agents).stdout
    assert f"+ {one.url}\n+ {two.url}\n    weight: 3\n" in first
    assert first.endswith("2 added, 0 updated, 0 removed, 0 unchanged.\n2 of 2 agents live.\n")
    assert listed()[two.url].items() >= settings.items()

    def writes():
        return [row for row in server.http.get("/metrics").text.splitlines() if "POST" in row]

    before = writes()
    assert apply(agents, "--prune").stdout == "0 added, 0 updated, 0 removed, 2 unchanged.\n2 of 2 agents live.\n"
    assert writes() == before != []


def test_a_setting_that_leaves_the_file_goes_back_to_its_default(apply, listed, stub):
    plain, agent = stub("a"), stub("a")
    settings = {"weight": 0, "labels": {"a": "b"}, "probe": "reachable", "pin_origin": True}
    settings |= {"check_seconds": 60, "timeout_seconds": 20}
    apply([plain, {"url": agent.url, "card": agent.card, **settings}])
    before = listed()[agent.url]
    assert "    weight: 0 -> 1\n" in apply([plain, agent]).stdout
    after = listed()
    assert after[agent.url]["id"] == before["id"]
    for name in [*settings, "sent_card_digest"]:
        assert before[name] != after[agent.url][name] == after[plain.url][name]


def test_a_changed_card_is_sent_again(apply, listed, stub):
    agent = stub("a")
    agent.serve_card(reply(401))
    apply([{"url": agent.url, "card": agent.card}])
    assert "1 updated" in apply([{"url": agent.url, "card": agent.card | {"version": "2.0.0"}}]).stdout
    assert listed()[agent.url]["version"] == "2.0.0"


def test_only_prune_removes_and_a_dry_run_changes_nothing(apply, listed, stub):
    stays, leaves, comes = stub("a"), stub("a"), stub("a")
    apply([stays, leaves])
    planned = json.loads(apply([{"url": stays.url, "weight": 2}, comes], "--prune", "--dry-run", "--json").stdout)
    assert [(it["action"], it["url"], it["settings"]) for it in planned["changes"]] == [
        ("update", stays.url, {"weight": [1, 2]}),
        ("add", comes.url, {}),
        ("remove", leaves.url, {}),
    ]
    assert {url: it["weight"] for url, it in listed().items()} == {stays.url: 1, leaves.url: 1}
    assert "no longer holds 1 agent" in apply([stays]).stderr
    assert len(listed()) == 2
    assert f"- {leaves.url}\n" in apply([stays], "--prune").stdout
    assert list(listed()) == [stays.url]


@pytest.mark.parametrize("text", ["", "\n", "# agents:\n", "---\n", "agents:\n", "name: agents.yaml\n", "{}"])
def test_an_empty_file_prunes_nothing(apply, cli, listed, stub, tmp_path, text):
    apply([stub("a")])
    (tmp_path / "agents.yaml").write_text(text)
    cli("apply", tmp_path / "agents.yaml", "--prune", code=2)
    assert len(listed()) == 1


def test_an_empty_list_prunes_all_when_forced(apply, listed, stub):
    apply([stub("a"), stub("a")])
    assert "0 to remove" in apply([], "--prune", "--dry-run").stdout
    apply([], "--prune", code=1)
    assert len(listed()) == 2
    apply([], "--force", code=2)
    apply([], "--prune", "--force")
    assert not listed()


def test_a_mistyped_url_does_not_prune_the_only_live_agent(apply, listed, stub):
    old, new, mistyped = stub("a"), stub("a"), {"url": f"http://127.0.0.1:{free_port()}"}
    apply([old])
    assert "only if another agent is live with 'a'" in apply([mistyped], "--prune", "--dry-run").stderr

    result = apply([mistyped], "--prune", code=1)
    assert f"{old.url} is kept, as no live agent would be left for 'a'" in result.stderr
    assert ("0 removed" in result.stdout, listed()[old.url]["status"]) == (True, "live")

    assert "2 removed" in apply([new], "--prune").stdout
    assert list(listed()) == [new.url]


def test_each_skill_needs_a_live_agent_wherever_that_comes_from(apply, cli, listed, stub, namespace):
    both, replaced, only_a = stub("a", "b"), stub("a"), stub("a")
    apply([both, replaced])
    result = json.loads(apply([only_a], "--prune", "--json", code=1).stdout)
    assert result["kept"] == [{"namespace": namespace, "url": both.url, "skills": ["b"]}]
    assert listed().keys() == {both.url, only_a.url}

    cli("register", (by_hand := stub("b")).url)
    cli("drain", by_hand.url)
    apply([only_a], "--prune", code=1)
    cli("undrain", by_hand.url)
    apply([only_a], "--prune")
    assert listed().keys() == {only_a.url, by_hand.url}


def test_another_spelling_is_the_same_agent(apply, listed, stub):
    agent = stub("a")
    apply([agent])
    before = listed()[agent.url]["id"]
    assert "1 unchanged" in apply([{"url": agent.url.replace("http", "HTTP") + CARD_PATH}], "--prune").stdout
    assert [it["id"] for it in listed().values()] == [before]


@pytest.mark.parametrize("settings", [{}, {"lease_seconds": 600}])
def test_an_agent_that_somebody_else_registered_is_left_alone(apply, listed, stub, server, namespace, settings):
    theirs, mine = stub("a"), stub("a")
    server.http.post("/v1/agents", json={"url": theirs.url, "namespace": namespace, "weight": 5, **settings})
    refusal = apply([mine, {"url": theirs.url + "/"}], code=1).stderr
    assert "agents.yaml, line 3: " in refusal
    assert "Nothing was applied." in refusal
    apply([], "--prune", "--force")
    assert {url: it["weight"] for url, it in listed().items()} == {theirs.url: 5}


def test_a_url_whose_last_lease_ended_is_free(apply, listed, stub, server, namespace):
    agent = stub("a")
    old = server.http.post("/v1/agents", json={"url": agent.url, "namespace": namespace, "lease_seconds": 60}).json()
    server.http.delete(f"/v1/leases/{old['lease']['id']}")
    apply([agent])
    assert listed()[agent.url]["status"] == "live"


def test_a_change_by_hand_is_undone_but_a_drain_is_not(apply, cli, listed, stub):
    agent = stub("a")
    apply([agent])
    cli("register", agent.url, "--weight", 9, "--label", "by=hand")
    cli("drain", agent.url)
    assert "is draining" in apply([agent], code=1).stdout
    assert listed()[agent.url].items() >= {"weight": 1, "labels": {}, "draining": True}.items()


def test_files_keep_to_their_own_agents(apply, listed, stub, namespace):
    one, two = stub("a"), stub("a")
    apply([one], "--prune", file="one.yaml")
    apply([two], "--prune", file="two.yaml")
    assert "one.yaml" in apply([two, one], file="two.yaml", code=1).stderr
    apply([two], "--prune", "--namespace", f"{namespace}-staging", file="one.yaml")
    assert listed().keys() == {one.url, two.url}
    apply([], "--prune", file="renamed.yaml", name="one.yaml")
    assert listed().keys() == {two.url}


def test_files_that_share_only_a_file_name_do_not_prune_each_other(apply, listed, stub, tmp_path):
    one, two = stub("a"), stub("a")
    (tmp_path / "other").mkdir()
    apply([one], "--prune")

    assert "Kept 1 agent" in apply([two], "--prune", file="other/agents.yaml").stderr
    apply([], "--prune")

    assert listed().keys() == {two.url}


def test_a_file_that_has_moved_updates_its_agents_and_prunes_them_once_it_is_named(apply, listed, stub, tmp_path):
    stays, leaves = stub("a"), stub("a")
    (tmp_path / "moved").mkdir()
    apply([stays, leaves])

    assert "0 added, 1 updated" in apply([{"url": stays.url, "weight": 2}], file="moved/agents.yaml").stdout
    apply([stays], "--prune", file="moved/agents.yaml", name="agents.yaml")

    assert listed().keys() == {stays.url}


def test_an_admin_does_not_prune_another_owners_file_of_the_same_name(apply, cli, listed, stub):
    mine, theirs = stub("a"), stub("a")
    token = cli("token", "create", "other", "--role", "admin", "--owner", "other").stdout.strip()
    apply([theirs], TOKEN=token)
    apply([mine], "--prune")
    assert listed().keys() == {mine.url, theirs.url}


def test_an_agent_that_moves_to_another_namespace_is_pruned_from_the_first(apply, listed, stub, namespace):
    agent = stub("a")
    apply([{"url": agent.url, "namespace": f"{namespace}-old"}])
    assert "is kept" in apply([agent], "--prune", code=1).stderr
    assert f"- {agent.url} in {namespace}-old\n" in apply([agent], "--prune", "--force").stdout
    assert (list(listed()), listed(f"{namespace}-old")) == ([agent.url], {})


def test_a_refusal_names_its_line_and_nothing_is_applied(apply, listed, stub):
    refusal = apply([stub("a"), {"url": stub("a").url, "card": {"nothing": "here"}}], code=1).stderr
    assert "line 3: `card` is not usable" in refusal
    assert not listed()


def test_it_fails_unless_all_are_live_and_a_mended_agent_passes_at_once(apply, stub):
    working, broken = stub("a"), stub("a")
    broken.serve_card(reply(404))
    assert "1 of 2 agents live" in apply([working, broken], code=1).stdout
    broken.serve_card(broken.card)
    assert "2 of 2 agents live" in apply([working, broken]).stdout


def test_an_update_is_judged_by_a_new_check(apply, stub):
    agent = stub("a")
    apply([agent])
    agent.serve_endpoint(hang)
    assert "no verdict yet" in apply([{"url": agent.url, "weight": 2}], "--wait", 0.1, code=1).stdout


def test_a_readers_token_is_refused(apply, cli):
    token = cli("token", "create", "looker", "--role", "reader").stdout.strip()
    assert "needs a publisher's token" in apply([], TOKEN=token, code=1).stderr


def test_a_registry_that_is_away_is_named(apply, stub):
    assert "No registry answers" in apply([stub("a")], URL=f"http://127.0.0.1:{free_port()}", code=1).stderr


def test_call_settings_follow_the_file_but_leaving_callers_out_does_not_widen_it(apply, listed, stub):
    url = stub("a").url
    samples = [{"send": "hi", "data": {"n": 1}, "expect": {"contains": ["a", "b"]}}]
    settings = {"samples": samples, "callers": ["support", "sales"], "context_header": "X-Session", "max_tasks": 2}
    apply([{"url": url, **settings}], "--wait", 0, code=None)
    assert listed()[url].items() >= settings.items()
    assert "1 unchanged" in apply([{"url": url, **settings}], "--dry-run").stdout

    apply([{"url": url}])
    assert [listed()[url][name] for name in settings] == [[], ["support", "sales"], None, 0]
    assert "1 unchanged" in apply([{"url": url}], "--dry-run").stdout
    assert '["sales", "support"] -> ["*"]' in apply([{"url": url, "callers": ["*"]}]).stdout
