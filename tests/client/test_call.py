import datetime
import json

import pytest
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse

from registry import CallFailed, DiscoveryClient, File, InvalidRequest, Part, TaskFailed
from registry.protocol.schemas import AgentPatch
from tests.client.parts import die_at_work
from tests.support.processes import wait_until


@pytest.fixture
def pair(new_agent):
    """An agent that is always tried first, and its spare."""
    return new_agent(name="First"), new_agent(name="Spare", weight=0)


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
def test_text_data_and_files_go_there_and_back(discovery, new_agent, skill, tmp_path, binding):
    agent = new_agent(binding=binding)
    (tmp_path / "表.csv").write_bytes(b"\x00\xff,1")
    link = File("far.pdf", url="https://files.example/far.pdf", media_type="application/pdf")
    data = {"count": 3, "rows": [1.5, None, "é"], "day": datetime.date(2030, 1, 2)}

    reply = discovery.call(skill, "mirror", data=data, files=[tmp_path / "表.csv", link], metadata={"trace": "t1"})

    assert (reply.state, reply.text, reply.agent.agent_id) == ("completed", "mirror", agent.id)
    assert reply.data == data | {"day": "2030-01-02"}
    assert reply.files == [File("表.csv", b"\x00\xff,1", "text/csv"), link]
    assert reply.task_id and reply.context_id
    assert agent.messages[0].metadata["trace"] == "t1"


@pytest.mark.parametrize("blocks", [True, False])
def test_call_waits_for_the_task_to_end(discovery, new_agent, skill, blocks):
    new_agent(streaming=False).blocks = blocks

    assert discovery.call(skill, "count").text == "one two three"
    assert discovery.call(skill, "count", blocking=True).text == "one two three"


def test_stream_yields_each_piece_once_or_the_whole_from_an_agent_that_cannot_stream(discovery, new_agent, skill):
    new_agent(tags=["streams"])
    plain = new_agent(tags=["plain"], streaming=False)

    pieces = list(discovery.stream(skill, "count", tag="streams"))

    assert [piece.text for piece in pieces if piece.text] == ["one ", "two ", "three"]
    assert "Thinking" in [piece.status_text for piece in pieces]
    assert pieces[-1].state == "completed"
    assert [piece.text for piece in discovery.stream(skill, "count", tag="plain")] == ["one two three"]
    assert len(plain.messages) == 1


def test_stream_yields_before_the_task_ends_and_can_be_left(discovery, new_agent, skill):
    new_agent()
    pieces = discovery.stream(skill, "hang")

    assert next(piece for piece in pieces if piece.text).state == "working"
    pieces.close()
    assert discovery.call(skill, "hi").text == "Echo: hi"


def test_reply_goes_on_with_the_agent_that_asked(discovery, pair, skill, api):
    first, spare = pair
    question = discovery.call(skill, "ask")
    api.update(first.id, AgentPatch(draining=True))

    answer = question.send("Paris")

    assert (question.state, question.needs_input, question.text) == ("input-required", True, "Which city?")
    assert (answer.state, answer.text, answer.task_id) == ("completed", "Paris", question.task_id)
    *_, last = answer.stream("count")
    assert last.context_id == answer.context_id and last.task_id != answer.task_id
    assert not spare.messages


def test_failed_task_raises_with_the_agents_words_and_is_not_repeated(discovery, pair, skill):
    with pytest.raises(TaskFailed, match="Out of paper") as failed:
        discovery.call(skill, "fail")
    with pytest.raises(TaskFailed, match="Out of paper"):
        list(discovery.stream(skill, "fail"))

    assert failed.value.reply.state == "failed"
    assert not pair[1].messages


def test_task_that_outlasts_the_timeout_is_not_repeated(discovery, pair, skill):
    with pytest.raises(CallFailed, match=r"within 0\.2 s") as failed:
        discovery.call(skill, "hang", timeout=0.2)

    assert failed.value.code == "call_timeout"
    assert not pair[1].messages


def test_idempotent_call_leaves_a_slow_agent_after_the_attempt_timeout(discovery, pair, skill):
    pair[1].may_finish.set()

    assert discovery.call(skill, "hang", idempotent=True, attempt_timeout=1, timeout=None).agent.name == "Spare"


def test_stopped_agent_is_passed_over_and_reported(discovery, relay, pair, skill, api):
    first, _ = pair
    assert discovery.call(skill, "hi").text == "First: hi"
    relay.flowing.clear()  # so that the client finds out for itself
    first.stop()

    assert discovery.call(skill, "hi").text == "Spare: hi"

    assert discovery.resolve(skill).name == "Spare"
    wait_until(lambda: relay.count(f"POST /v1/agents/{first.id}/suspect") == 1)
    relay.flowing.set()
    wait_until(lambda: api.agent(first.id).status == "down")


TURNED_AWAY = [
    PlainTextResponse("busy", 503),
    PlainTextResponse("slow down", 429),
    HTMLResponse("<h1>Not here</h1>", 404),
    PlainTextResponse("who are you?", 401),
    JSONResponse({"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "No such method"}}),
]
MAY_HAVE_STARTED = [
    die_at_work,
    PlainTextResponse("oops", 500),
    PlainTextResponse("gateway timeout", 504),
    PlainTextResponse("disconnect/reset before headers. reset reason: connection termination", 503),
    HTMLResponse("<h1>Welcome</h1>"),
    JSONResponse({"jsonrpc": "2.0", "id": 1, "result": {}}),
]


def test_another_agent_takes_over_only_if_no_work_can_have_started_or_repeating_is_safe(connect, pair, skill):
    first, spare = pair

    for first.intercept in TURNED_AWAY:
        assert connect().call(skill, "hi").text == "Spare: hi"
    for first.intercept in MAY_HAVE_STARTED:
        with pytest.raises(CallFailed, match=r"'First'.*idempotent=True"):
            connect().call(skill, "once")
        assert connect().call(skill, "hi", idempotent=True).text == "Spare: hi"

    assert {message.parts[0].text for message in spare.messages} == {"hi"}


def test_broken_stream_is_finished_by_polling_with_no_piece_repeated(discovery, new_agent, skill):
    agent = new_agent()
    app = agent.sdk_app

    async def lose_all_after_the_first_word(scope, receive, send):
        lost = False

        async def send_until_lost(message):
            nonlocal lost
            if not lost:
                await send(message)
            lost = lost or b"artifactUpdate" in message.get("body", b"")

        await app(scope, receive, send_until_lost)

    agent.intercept = lose_all_after_the_first_word

    assert "".join(piece.text for piece in discovery.stream(skill, "count")) == "one two three"
    assert len(agent.messages) == 1 < len(agent.headers)


def test_ejected_agent_is_avoided_but_is_still_the_last_resort(discovery, pair, skill):
    first, spare = pair
    first.intercept = PlainTextResponse("busy", 503)
    assert [discovery.call(skill, "hi").text for _ in range(3)] == ["Spare: hi"] * 3
    assert len(first.headers) == 1

    spare.intercept = PlainTextResponse("slow down", 429)
    with pytest.raises(CallFailed, match=r"No agent took the call.*'Spare'.*429.*'First'.*503"):
        discovery.call(skill, "hi")
    first.intercept = None
    assert discovery.call(skill, "hi").text == "First: hi"


def test_report_ejects_an_agent_that_was_called_some_other_way(discovery, relay, pair, skill):
    discovery.report(discovery.resolve(skill))

    wait_until(lambda: relay.count(f"POST /v1/agents/{pair[0].id}/suspect"))
    assert [match.name for match in discovery.resolve_all(skill)] == ["Spare", "First"]


def test_credential_goes_only_to_its_origin_or_owner_and_the_registrys_token_to_none(connect, pair, skill, api):
    first, spare = pair
    owner = api.agent(spare.id).owner
    first.intercept = PlainTextResponse("busy", 503, headers={"Set-Cookie": "session=secret"})

    connect(credentials={first.url: "for-first"}).call(skill, "hi")
    connect(credentials={f"owner:{owner}": {"X-Api-Key": "for-owner"}, first.url: "for-first"}).call(skill, "hi")
    connect(credentials={"owner:another": "for-another"}).call(skill, "hi")

    def secrets(agent):
        return [
            {seen.get(name) for name in ("authorization", "x-api-key", "cookie")} - {None} for seen in agent.headers
        ]

    assert secrets(first) == [{"Bearer for-first"}, {"Bearer for-first"}, set()]
    assert secrets(spare) == [set(), {"for-owner"}, set()]


def test_redirect_is_not_followed(connect, new_agent, skill):
    agent, elsewhere = new_agent(), new_agent(register=False)
    agent.intercept = RedirectResponse(elsewhere.url)

    with pytest.raises(CallFailed, match=r"307.*not followed"):
        connect(credentials={agent.url: {"X-Api-Key": "secret"}}).call(skill, "hi")

    assert not elsewhere.headers


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"text": "hi"}, "either a skill"),
        ({"skill": "echo", "q": "echo"}, "either a skill"),
        ({"skill": "echo", "text": {"a": 1}}, "data="),
        ({"skill": "echo", "text": "\ud800"}, "cannot be sent"),
        ({"skill": "echo", "data": object()}, "cannot be sent"),
        ({"skill": "echo", "data": {"rows": [{"mean": float("nan")}]}}, r"`data.rows\[0\].mean` is NaN"),
        ({"skill": "echo", "parts": [Part(data=(float("inf"),))]}, r"`parts\[0\].data\[0\]` is Infinity"),
        ({"skill": "echo", "metadata": {"low": {-float("inf")}}}, r"`metadata.low\[0\]` is -Infinity"),
        ({"skill": "echo", "files": "missing.csv"}, "Cannot read missing.csv"),
    ],
)
def test_bad_call_is_refused_before_anything_is_sent(relay, arguments, complaint):
    with pytest.raises(InvalidRequest, match=complaint):
        DiscoveryClient(relay.url).call(**arguments)

    assert not relay.requests


def test_a_message_that_a2a_cannot_carry_is_not_blamed_on_the_agent(discovery, new_agent, skill):
    agent, deep = new_agent(), json.loads('{"a":' * 40 + "1" + "}" * 40)

    for message in ({"data": deep}, {"metadata": deep}, {"data": 10**400}, {"files": [File("a.txt", "not bytes")]}):
        with pytest.raises(InvalidRequest, match="cannot carry"):
            discovery.call(skill, "hi", **message)
    assert agent.headers == []


def test_space_around_a_credential_is_dropped(connect, new_agent, skill):
    agent = new_agent()

    connect(credentials={agent.url: {"X-Key": "secret "}}).call(skill, "hi")

    assert agent.headers[-1]["x-key"] == "secret"
