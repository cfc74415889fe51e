def test_a_skill_is_blocked_listed_and_let_through_again(cli, live, stub):
    live("refund", "invoice")

    assert "withheld from 1 agent" in cli("block", "admin", "Refund").stdout
    cli("resolve", "refund", code=1)
    assert "Blocked by an admin: refund." in cli("register", stub("refund").url, code=1).stdout
    assert [(it["skill"], it["agents"]) for it in cli.json("approvals", "--state", "blocked")["items"]] == [
        ("Refund", 2)
    ]
    assert "skill: Refund" in cli("audit").stdout

    assert "no decision on 'invoice'" in cli("withdraw", "admin", "refund", "invoice", code=1).stderr
    cli("withdraw", "admin", "refund")
    assert len(cli.json("resolve", "refund")["matches"]) == 2


def test_a_decision_on_an_owner_with_no_agent_says_so(cli):
    assert "check the spelling" in cli("approve", "amdin", "*").stderr


def test_a_contested_endpoint_is_listed_and_allowed(cli, stub):
    url = stub("pay_wages").url
    first, second = (
        cli.json("register", url, "--namespace", team, "--label", f"kubernetes/namespace={team}")["id"]
        for team in ("pay", "hr")
    )

    listed = cli("contests").stdout
    assert ("contested" in listed, first in listed, second in listed) == (True, True, True)
    assert [contest["allowed"] for contest in cli.json("contests", "--allow", second)["items"]] == [True]
    assert [contest["allowed"] for contest in cli.json("contests", "--withdraw", second)["items"]] == [False]
