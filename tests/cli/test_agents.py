import json
import signal

import pytest

from registry.cli import connection
from tests.support.processes import free_port, wait_until
from tests.support.stubs import jsonrpc, reply


def ids(cli, *flags, **variables):
    return cli("list", "--ids", *flags, **variables).stdout.split()


def test_register_waits_for_the_verdict_and_keeps_the_settings(cli, stub, namespace):
    agent = stub("echo", name="Echo", description="")

    printed = cli("register", agent.url, "--weight", 3, "--label", "env=a=b", "--pin-origin").stdout

    assert f"is live at {agent.url}/rpc" in printed
    assert "warning missing_description" in printed
    again = cli.json("register", agent.url)
    assert (again["weight"], again["labels"], again["namespace"]) == (3, {"env": "a=b"}, namespace)


def test_register_exits_1_with_the_reason_until_the_owner_accepts_the_endpoint(cli, stub):
    agent = stub("echo")
    agent.serve_endpoint(jsonrpc())

    assert "GetTask" in cli("register", agent.url, code=1).stdout
    assert cli.json("register", agent.url, "--probe", "reachable")["status"] == "live"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_register_sends_a_card_that_cannot_be_fetched(cli, stub, tmp_path, encoding):
    agent = stub("echo", name="翻译")
    agent.serve_card(reply(401))
    (tmp_path / "card.json").write_text(json.dumps(agent.card, ensure_ascii=False), encoding)

    assert cli.json("register", agent.url, "--card", tmp_path / "card.json")["name"] == "翻译"


@pytest.mark.parametrize("content", ["<html>", "[]", "{}", "[" * 100_000], ids=["html", "list", "empty", "deep"])
def test_register_with_a_bad_card_file_is_a_no_and_stores_nothing(cli, stub, content):
    assert cli("register", stub().url, "--card", "-", input=content, code=1).stderr.count("\n") == 1
    assert ids(cli) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_held_agent_is_live_until_the_command_is_stopped(cli, stub, spawn, number):
    agent = stub("echo")
    with spawn("register", agent.url, "--hold", "--weight", "7") as holder:
        wait_until(lambda: "is live" in holder.log, 90)
        assert cli.json("resolve", "echo")["matches"][0]["weight"] == 7
        holder.popen.send_signal(number)

        assert holder.wait() == 0
        assert "Traceback" not in holder.log
    assert cli.json("show", agent.url)["status"] == "down"


def test_a_hold_that_is_refused_ends_with_the_cause(cli, stub):
    assert "unknown, expired, revoked" in cli("register", stub().url, "--hold", TOKEN="wrong", code=1).stderr
    assert "no http(s) URL" in cli("register", "nonsense", "--hold", code=2).stderr


def test_list_shows_each_agent_and_why_it_is_out(cli, live):
    assert cli("list").stdout == ""
    good = live("echo", name="Echo")
    bad = cli.json("register", f"http://127.0.0.1:{free_port()}", code=1)

    header, first, second = cli("list").stdout.splitlines()

    assert header.split() == ["ID", "NAME", "STATUS", "NAMESPACE", "SKILLS", "URL", "REASON"]
    assert first.split() == [good["id"], "Echo", "live", good["namespace"], "echo", good["url"]]
    assert second.endswith(bad["reason"])


def test_list_reads_every_page_up_to_the_limit(cli, live, monkeypatch):
    monkeypatch.setattr(connection, "_PAGE", 2)
    registered = [live("echo")["id"] for _ in range(5)]

    assert ids(cli) == registered
    assert cli.json("show", registered[-1][:9])["id"] == registered[-1]
    page = cli.json("list", "--limit", 3)
    assert ([agent["id"] for agent in page["items"]], page["total"]) == (registered[:3], 5)
    assert "3 of 5" in cli("list", "-n", 3).stderr


def test_each_filter_is_a_flag(cli, live):
    skill = {"id": "draw", "tags": ["art", "fast"], "inputModes": ["image/png"], "outputModes": ["image/png"]}
    wanted = live(skill, version="2.1.0", capabilities={"streaming": True}, flags=["--label", "env=prod"])["id"]
    other = live("echo")["id"]
    cli("update", other, "--owner", "someone")
    cli("drain", other)

    for flags in [
        "--skill draw",
        "--tag art --tag fast",
        "--label env=prod",
        "--owner admin",
        "--version >=2,<3",
        "--input-mode image/*",
        "--output-mode image/png",
        "--capability streaming",
        "--status live --status invalid",
    ]:
        assert ids(cli, *flags.split()) == [wanted], flags
    for flags in ["--signed", "--binding GRPC", "--protocol-version 0.3", "--namespace elsewhere"]:
        assert ids(cli, *flags.split()) == [], flags
    assert ids(cli, "--unsigned") == [wanted, other]


def test_an_agent_is_named_by_id_prefix_name_or_url(cli, live):
    agent, _ = live("echo", name="Weather Agent"), live("echo", name="Other")
    url = agent["url"]

    for word in (
        *(agent["id"], agent["id"][:8].upper(), "Weather Agent", "weather-agent"),
        *(url, f"{url}/", url.removeprefix("http://"), agent["card_url"], agent["endpoint"]["url"]),
    ):
        assert cli.json("show", word)["id"] == agent["id"], word
    assert "Did you mean 'Weather Agent'?" in cli("show", "wether agent", code=1).stderr
    assert cli.json("show", agent["id"][:2], code=1)["code"] == "unknown_agent"
    assert cli.json("show", "", code=1)["code"] == "unknown_agent"


def test_an_ambiguous_name_lists_the_candidates_and_changes_nothing(cli, live):
    single, twins = live(name="Single"), [live(name="Twin"), live(name="twin")]

    message = cli("remove", "Single", "Twin", code=2).stderr

    assert all(twin["id"] in message and twin["url"] in message for twin in twins)
    assert ids(cli) == [agent["id"] for agent in (single, *twins)]


def test_an_agent_cannot_pose_as_another_by_its_card(cli, live):
    real = live(name="Real")
    interfaces = [{"url": real["endpoint"]["url"], "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]
    for name in (real["id"], real["id"][:8], real["url"]):
        live(name=name, supportedInterfaces=interfaces)

    assert cli.json("show", real["id"])["id"] == cli.json("show", real["url"])["id"] == real["id"]
    assert cli.json("show", real["id"][:8], code=2)["code"] == "ambiguous_agent"


def test_show_gives_the_agent_its_card_and_its_history(cli, stub):
    agent = stub("echo", name="Echo")
    cli("register", agent.url, "--label", "env=prod")
    agent.card["skills"][0]["id"] = "repeat"

    assert "Skills: repeat" in cli("refresh", "Echo").stdout
    assert all(text in cli("show", "Echo").stdout for text in ("env=prod", "Handles echo.", "(JSONRPC 1.0)"))
    assert json.loads(cli("show", "Echo", "--card").stdout)["skills"][0]["id"] == "repeat"
    assert cli("show", "Echo", "--published").stdout == json.dumps(agent.card)
    assert "repeat" in cli("show", "Echo", "--history").stdout.splitlines()[1]


def test_refresh_exits_1_for_an_agent_that_has_broken(cli, stub):
    agent = stub("echo")
    cli("register", agent.url)
    agent.serve_endpoint(reply(404, "<html>"))

    assert "is down" in cli("refresh", agent.url, code=1).stdout


def test_a_drained_agent_is_not_resolved_until_it_is_undrained(cli, live):
    agents = [live("echo")["id"], live("echo")["id"]]

    assert cli("drain", *agents).stdout.count("is draining") == 2
    refusal = cli("resolve", "echo", code=1).stderr
    assert all(agent in refusal for agent in agents)
    cli("undrain", agents[0])
    assert [match["agent_id"] for match in cli.json("resolve", "echo")["matches"]] == agents[:1]


def test_update_changes_only_what_is_named(cli, live):
    agent = live(flags=["--label", "a=1", "--label", "b=2", "--weight", 4])["id"]

    changed = cli.json("update", agent, "--label", "c=3", "--remove-label", "a")
    assert (changed["labels"], changed["weight"]) == ({"b": "2", "c": "3"}, 4)
    changed = cli.json("update", agent, "--weight", 0, "--owner", "payments")
    assert (changed["labels"], changed["weight"], changed["owner"]) == ({"b": "2", "c": "3"}, 0, "payments")
    assert cli.json("update", agent, "--remove-label", "b", "--remove-label", "c")["labels"] == {}
    assert "no label 'x'" in cli("update", agent, "--remove-label", "x", code=2).stderr
    assert "Name a change" in cli("update", agent, code=2).stderr


def test_remove_takes_each_agent_once_and_audit_tells_of_it(cli, live):
    gone, kept = live(name="Gone"), live(name="Kept")
    cli("update", "Kept", "--weight", 9)

    assert cli("remove", "Gone", gone["id"]).stdout == f"Removed Gone ({gone['id']})\n"

    assert ids(cli) == [kept["id"]]
    assert "weight: 1 → 9" in cli("audit", "--agent", "Kept").stdout
    newest = cli("audit", "--subject", gone["id"]).stdout.splitlines()[1]
    assert "remove" in newest and gone["url"] in newest


def test_a_variable_for_one_command_leaves_the_others_alone(cli, stub, live):
    other = live("echo")["id"]
    variables = {"REGISTER_LABEL": "a=1, b=2", "LIST_OWNER": "nobody", "VERSION": "0.1.0", "PORT": "x", "TIMEOUT": "x"}

    agent = cli.json("register", stub("echo").url, **variables)

    assert agent["labels"] == {"a": "1", "b": "2"}
    assert ids(cli, **variables) == []
    assert len(cli.json("resolve", "echo", **variables)["matches"]) == 2
    changed = cli.json("update", other, "--weight", 2, **variables)
    assert (changed["owner"], changed["labels"]) == ("admin", {})
