"""Setting and clearing how an agent is called, from the command line."""

import pytest

SAMPLES = """\
- send: 42
  data: {amount: 42, code: "007"}
  expect: {contains: [no, 1.10], data: {ok: true}}
  every_seconds: 60
"""


def test_call_settings_are_given_shown_and_cleared(cli, stub, tmp_path):
    (tmp_path / "samples.yaml").write_text(SAMPLES)
    flags = ["--caller", "sales", "--caller", "support", "--context-header", "X-Session", "--max-tasks", 2]

    agent = cli.json("register", stub("tax").url, *flags, "--calls-per-minute", 30)
    assert (agent["callers"], agent["context_header"]) == (["sales", "support"], "X-Session")
    assert (agent["max_tasks"], agent["calls_per_minute"]) == (2, 30)
    assert "sales, support" in cli("show", agent["id"]).stdout

    updated = cli.json("update", agent["id"], "--samples", tmp_path / "samples.yaml")
    expect = {"contains": ["no", "1.10"], "data": {"ok": True}}
    assert updated["samples"] == [
        {"send": "42", "data": {"amount": 42, "code": "007"}, "expect": expect, "every_seconds": 60}
    ]
    assert updated["callers"] == ["sales", "support"]

    assert "only its owner and admins" in cli("update", agent["id"], "--caller", "").stdout
    clearing = ["--samples", "", "--credential", "", "--caller", "*", "--context-header", "", "--max-tasks", 0]
    cleared = cli.json("update", agent["id"], *clearing)
    assert [cleared[name] for name in ("samples", "callers", "context_header", "max_tasks")] == [[], ["*"], None, 0]


@pytest.mark.parametrize(
    ("last_line", "error"),
    [
        ("  expect: {contain: hello}", "line 3: `1.expect.contain` is wrong: Object contains unknown field"),
        (
            "  expect: {state: done}",
            "line 3: `1.expect.state` is wrong: Invalid enum value 'done'. Give one of completed,",
        ),
        ("- expect: {contains: hello}", "`2` is wrong: A sample needs a text"),
    ],
)
def test_a_wrong_file_of_samples_is_refused_with_the_place(cli, tmp_path, last_line, error):
    (tmp_path / "samples.yaml").write_text(f"- send: hi\n- send: again\n{last_line}\n")

    refused = cli("update", "any", "--samples", tmp_path / "samples.yaml", code=2)

    assert error in " ".join(refused.stderr.split())
