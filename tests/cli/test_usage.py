"""`usage`, and what `drain` and `remove` say of an agent's callers."""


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


def test_drain_and_remove_name_the_callers_of_a_skills_last_agent(cli, server, live):
    first, last = live("echo", name="First"), live("echo", name="Last")
    report(server, first, calls=1200)
    warning = "Warning: no other live agent offers 'echo'. In the last week it was used by admin (1,200 calls).\n"

    assert cli("drain", first["id"]).stderr == ""
    assert cli("drain", last["id"]).stderr == warning
    assert cli("undrain", last["id"]).stderr == ""
    assert cli("remove", first["id"], last["id"]).stderr == warning
