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
