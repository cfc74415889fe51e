"""`usage` and `calls`, and what `drain` and `remove` say of an agent's callers."""

import secrets
from datetime import datetime, timedelta


def report(server, agent, **counts):
    tally = {"agent_id": agent["id"], "skill": "echo", **counts}
    server.http.post("/v1/usage", json={"tallies": [tally]}).raise_for_status()


def test_usage_lists_callers_also_of_an_agent_that_has_gone(cli, server, live):
    agent = live("echo", name="Echo")
    assert "No usage" in cli("usage").stderr
    report(server, agent, resolves=7, calls=4, failures=1, seconds=2.0, max_seconds=1.5)

    header, row = cli("usage", "--agent", "Echo", "--since", "5m", "--caller", "admin").stdout.splitlines()

    assert header.split()[:8] == ["SKILL", "CALLER", "AGENT", "RESOLVES", "CALLS", "FAILURES", "MEAN", "MAX"]
    assert row.split()[:10] == ["echo", "admin", agent["id"], "7", "4", "1", "500", "ms", "1.5", "s"]
    assert cli.json("usage", "--since", "2999-01-01")["items"] == []
    assert "such as 30m" in cli("usage", "--since", "last week", code=2).stderr
    cli("remove", "Echo")
    assert [it["calls"] for it in cli.json("usage", "--agent", agent["id"], "--skill", "ECHO")["items"]] == [4]


def test_usage_sets_a_canary_beside_the_release_before_it(cli, server, live):
    report(server, live("echo"), calls=90, seconds=9.0)
    report(server, live("echo", version="2.0.0"), calls=10, failures=2, attempts=13, failed_attempts=5, seconds=20.0)

    header, *rows = cli("usage", "--skill", "echo", "--by-version").stdout.splitlines()

    assert header.split()[:7] == ["VERSION", "CALLS", "FAILURES", "ATTEMPTS", "FAILED", "ATTEMPTS", "MEAN"]
    assert [" ".join(row.split()[:7]) for row in rows] == ["1.0.0 90 0 90 0 100 ms", "2.0.0 10 2 13 5 2.0 s"]
    assert "Give --skill" in cli("usage", "--by-version", code=2).stderr


def test_calls_are_found_by_time_request_and_trace(cli, server, live, namespace):
    agent, trace = live("echo", name="Echo"), secrets.token_hex(16)
    attempts = [{"agent_id": agent["id"], "outcome": "failed", "error": "task_failed"}]
    call = {"namespace": namespace, "skill": "ECHO", "outcome": "failed", "error": "task_failed", "trace_id": trace}
    failed = [call | {"request_id": f"{trace}-{age}", "seconds_ago": age, "attempts": attempts} for age in (0, 3600)]
    server.http.post("/v1/usage", json={"tallies": [], "failed_calls": failed}).raise_for_status()
    an_hour_ago = (datetime.now() - timedelta(hours=1)).strftime("%H:%M")

    [row] = cli("calls", "--caller", "admin", "--around", an_hour_ago, "--failed").stdout.splitlines()[1:]

    assert row.split()[3:] == ["admin", "echo", "failed", "0", "ms", f"{agent['id']}:", "task_failed"]
    call_id = row.split()[2]
    assert cli("calls", call_id).stdout == cli("calls", f"{trace}-3600").stdout
    assert {trace, "client", "1.0.0", agent["endpoints"][0]["url"]} <= set(cli("calls", call_id).stdout.split())
    assert cli("calls", "--trace-id", trace, "--agent", "Echo").stdout.splitlines()[1].split() == row.split()
    assert cli.json("calls", "--trace-id", trace, "--limit", 1)["items"][0]["request_id"] == f"{trace}-0"
    assert len(cli.json("calls", "--trace-id", f"00-{trace}-00f067aa0ba902b7-01", "--source", "client")["items"]) == 2
    assert "No call was found" in cli("calls", "--outcome", "succeeded").stderr
    assert "may have expired" in cli("calls", "nothing", code=1).stderr
    assert "is no time" in cli("calls", "--until", "25:00", code=2).stderr


def test_around_shows_the_nearest_calls_of_a_busy_caller(cli, server, namespace):
    call = {"namespace": namespace, "skill": "echo", "outcome": "failed"}
    failed = [call | {"request_id": f"age-{age}", "seconds_ago": age} for age in range(0, 600, 20)]
    then = datetime.now() - timedelta(seconds=300)
    server.http.post("/v1/usage", json={"tallies": [], "failed_calls": failed}).raise_for_status()

    nearest = cli.json("calls", "--around", then.isoformat(), "--limit", 3)["items"]

    assert [call["request_id"] for call in nearest] == ["age-280", "age-300", "age-320"]


def test_drain_and_remove_name_the_callers_of_a_skills_last_agent(cli, server, live):
    first, last = live("echo", name="First"), live("echo", name="Last")
    report(server, first, calls=1200)
    warning = "Warning: no other live agent offers 'echo'. In the last week it was used by admin (1,200 calls).\n"

    assert cli("drain", first["id"]).stderr == ""
    assert cli("drain", last["id"]).stderr == warning
    assert cli("undrain", last["id"]).stderr == ""
    assert cli("remove", first["id"], last["id"]).stderr == warning
