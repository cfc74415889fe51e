import json
import signal
import threading

from tests.support.processes import wait_until

TRANSLATE = {"id": "translate_en2zh", "description": "Translates English text into Chinese.", "tags": ["language"]}


def test_resolve_prints_the_endpoint_by_skill_or_by_text(cli, live):
    url = live(TRANSLATE)["endpoint"]["url"]

    assert cli("resolve", "translate_en2zh").stdout.splitlines()[1].split()[:2] == [url, "JSONRPC"]
    assert cli("resolve", "Translate EN2ZH", "--first").stdout == f"{url}\n"
    wait_until(lambda: cli.json("search", "Chinese", code=None)["items"])
    assert cli.json("resolve", "-q", "translate English text into Chinese")["matches"][0]["endpoint"]["url"] == url


def test_an_unknown_skill_is_a_no_with_a_suggestion(cli, live):
    live(TRANSLATE)

    result = cli("resolve", "translate_zh2en", code=1)

    assert (result.stdout, "The nearest is 'translate_en2zh'." in result.stderr) == ("", True)
    assert cli.json("resolve", "translate_zh2en", code=1)["code"] == "unknown_skill"
    assert cli.json("resolve", "translate_en2zh", "--version", ">=x", code=2)["code"] == "invalid_request"


def test_resolve_can_wait_for_an_agent(cli, stub, server, namespace):
    agent = stub("late")
    cli("resolve", "late", "--wait", 0.2, code=1)
    threading.Timer(
        0.3, lambda: server.http.post("/v1/agents", json={"url": agent.url, "namespace": namespace})
    ).start()

    assert cli("resolve", "late", "--wait", 60, "--first").stdout == f"{agent.url}/rpc\n"


def test_search_takes_unquoted_words_and_says_no_when_nothing_fits(cli, live):
    live(TRANSLATE, name="Translator")
    live("weather")

    wait_until(lambda: "translate_en2zh" in cli("search", "English", "to", "Chinese", code=None).stdout)
    assert cli.json("search", "qqqq", code=1)["items"] == []


def test_skills_and_tags_count_live_agents(cli, live):
    live(TRANSLATE)
    cli("drain", live(TRANSLATE)["id"])

    assert cli("skills").stdout.splitlines()[1].split()[:3] == ["translate_en2zh", "1", "2"]
    assert cli.json("tags")["items"] == [{"tag": "language", "live_agents": 1, "agents": 2}]


def test_watch_resumes_from_a_revision_and_ends_quietly_on_ctrl_c(cli, live, spawn):
    agent = live("echo")["id"]
    revision = cli.json("list")["revision"]
    cli("drain", agent)

    with spawn("watch", "--since", revision, "--json") as watcher:
        wait_until(lambda: "draining" in watcher.log, 90)
        cli("remove", agent)
        wait_until(lambda: '"removed"' in watcher.log)
        watcher.popen.send_signal(signal.SIGINT)

        assert watcher.wait() == 0
        events = [json.loads(line) for line in watcher.log.splitlines()[1:]]
    assert [(event["type"], event["agent"]["id"]) for event in events] == [("updated", agent), ("removed", agent)]
    assert all(event["revision"] for event in events)


def test_watch_from_an_unknown_revision_says_so(cli):
    assert "too old or unknown" in cli("watch", "--since", "999999-ab", code=1).stderr
