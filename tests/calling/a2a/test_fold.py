"""However an agent splits, repeats or places its answer, the pieces join to the reply."""

import random
import sys
from dataclasses import dataclass

import pytest
from msgspec.structs import replace

from registry.calling.a2a.fold import Fold
from registry.calling.a2a.model import Artifact, ArtifactUpdate, Message, Part, StatusUpdate, Task, TaskStatus


def said(*texts, message_id="m", **fields):
    return Message(message_id, "agent", [Part(text) for text in texts], **fields)


def status(state, message=None):
    return StatusUpdate("t", "c", TaskStatus(state, message))


def chunk(name, *parts, **flags):
    return ArtifactUpdate("t", "c", Artifact(name, [Part(it) if isinstance(it, str) else it for it in parts]), **flags)


def task(state, artifacts=None, history=(), message=None):
    found = tuple(Artifact(name, list(parts)) for name, parts in (artifacts or {}).items())
    return Task("t", "c", TaskStatus(state, message), found, tuple(history))


def stream(events, fold=None, seconds_apart=0):
    """The pieces, taken as the client takes them, and the fold."""
    fold, pieces = fold or Fold(), []
    for number, event in enumerate(events):
        fold.add(event, number * seconds_apart)
        if not fold.is_final:
            pieces.append(fold.take(number * seconds_apart))
    fold.end()
    return [*pieces, fold.take()], fold


def joined(pieces):
    text, attachments = "", []
    for piece in pieces:
        text, attachments = ("", []) if piece.replaces else (text, attachments)
        text, attachments = text + piece.text, attachments + piece.attachments
    return text, attachments


def split(chance, text):
    cuts = sorted(chance.sample(range(1, len(text)), chance.randint(0, 4)))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def in_artifacts(chance, lines):
    """Interleaved chunks, among whole artifacts sent again, polls and remarks."""
    left = {f"a{number}": [*map(Part, split(chance, line)), Part(data=number)] for number, line in enumerate(lines)}
    sent = {}
    while left:
        name = chance.choice(list(left)[: 1 + sum(name in sent for name in left)])
        sent.setdefault(name, []).append(part := left[name].pop(0))
        yield chance.choice(
            [chunk(name, part, append=len(sent[name]) > 1), chunk(name, *sent[name]), task("working", sent)]
        )
        if chance.random() < 0.3:
            yield status("working", said("Busy", message_id=str(chance.random())))
        left = {name: parts for name, parts in left.items() if parts}
    repeat = said("\n".join(lines))
    yield chance.choice([status("completed", it) for it in (None, said("Done"), repeat)] + [task("completed", sent)])


def in_messages(chance, lines):
    text = "\n".join(lines)
    words, history = split(chance, text), [Message("u", "user", [Part("Hi")]), said(text)]
    yield from chance.choice(
        [
            [said(*lines)],
            [status("working", said("Busy", message_id="b")), status("completed", said(*lines))],
            [status("working", said("Busy", message_id="b")), status("working", said(text)), status("completed")],
            [*(status("working", said(word)) for word in words), status("completed")],
            [status("working"), *map(said, words), status("completed"), task("completed", history=history)],
            [task("submitted"), said(text)],
            [task("completed", history=history)],
            [task("completed", history=history, message=said("Task completed successfully"))],
        ]
    )


@pytest.mark.parametrize("agent", [in_artifacts, in_messages])
def test_pieces_join_to_the_answer_and_nothing_is_taken_back(agent):
    for seed in range(300):
        chance = random.Random(seed)
        lines = ["Alpha béta", "Gjk 你好", "Zyxwv"][: chance.randint(1, 3)]
        events = list(agent(chance, lines))

        pieces, fold = stream(events)

        assert (fold.state, fold.whole().text) == ("completed", "\n".join(lines)), seed
        assert joined(pieces) == (fold.whole().text, fold.whole().attachments), seed
        assert not any(piece.replaces for piece in pieces), seed
        assert stream([fold.task()])[1].whole().text == fold.whole().text, seed


def test_any_events_at_any_pace_give_pieces_that_join_to_the_whole():
    for seed in range(1000):
        chance = random.Random(seed)

        def event(chance=chance):
            part = chance.choice(
                [Part("x"), Part("xy"), Part(""), Part(data=1), Part("hm", metadata={"thought": True})]
            )
            message = Message(chance.choice("mn"), chance.choice(["agent", "agent", "user"]), [part])
            state = chance.choice(["working"] * 6 + ["completed", "input-required"])
            grown = chunk(chance.choice("abc"), part, append=chance.random() < 0.7, last_chunk=chance.random() < 0.2)
            return chance.choice([grown, grown, message, status(state, message), task(state, {"a": [part]}, [message])])

        events = [task("submitted"), *(event() for _ in range(chance.randint(0, 12))), status("completed")]
        pieces, fold = stream(events, seconds_apart=chance.choice([0, 0.6, 2]))

        assert joined(pieces) == (fold.whole().text, fold.whole().attachments), seed


def test_a_rewritten_artifact_replaces_what_was_sent():
    pieces, _ = stream([chunk("a", "Draft"), chunk("a", "Final"), status("completed")])

    assert [(piece.text, piece.replaces) for piece in pieces if piece] == [("Draft", False), ("Final", True)]


@pytest.mark.parametrize(
    ("events", "state"),
    [
        ([status("failed", said("Words")), status("completed")], "failed"),
        ([status("input-required", said("Words")), status("completed")], "completed"),
        ([chunk("a", "Words"), chunk("a", "", last_chunk=True), status("completed")], "completed"),
        ([chunk("a", "Words"), chunk("a", last_chunk=True), status("completed")], "completed"),
        ([chunk("a", "Words"), status("completed"), task("working", {"a": [Part("Wo")]})], "completed"),
    ],
)
def test_a_careless_ending_erases_neither_the_answer_nor_a_failure(events, state):
    pieces, fold = stream(events)

    assert (fold.state, joined(pieces)[0]) == (state, "Words")


def test_a_second_artifact_is_held_back_only_while_the_first_may_still_grow():
    fold = Fold()
    fold.add(chunk("a", "One"), 0)
    fold.add(chunk("b", "Two"), 0)

    assert [fold.take(now).text for now in (0, 0.5, 1)] == ["One", "", "\nTwo"]


def test_reasoning_is_kept_apart():
    agno = said("Then. ", message_id="r", metadata={"agno_content_category": "reasoning"})
    adk = chunk("a", Part("First. ", metadata={"adk_thought": True}), "Answer")

    for events, reasoning in [([adk], "First. "), ([status("working"), agno, said("Answer")], "Then. ")]:
        pieces, fold = stream([*events, status("completed")])
        assert (fold.whole().text, fold.whole().reasoning) == ("Answer", reasoning)
        assert "".join(piece.reasoning for piece in pieces) == reasoning


def test_an_answered_question_does_not_end_the_next_turn_and_a_new_question_stands_alone():
    pieces, first = stream([chunk("a", "Draft"), status("input-required", said("Good?"))])
    again = [first.task(), status("working"), status("input-required", said("Sure?", message_id="n"))]

    assert joined(pieces)[0] == "Draft\nGood?"
    assert not stream(again[:1], Fold(first.task()))[1].is_final
    assert joined(stream(again, Fold(first.task()))[0])[0] == "Sure?"


def test_a_new_question_in_the_history_is_not_taken_for_the_old_one():
    _, first = stream([task("input-required", history=[said("City?")])])
    pieces, second = stream([task("input-required", history=[said("Day?", message_id="n")])], Fold(first.task()))

    assert (second.state, joined(pieces)[0]) == ("input-required", "Day?")


def of_another_task(*events):
    return [replace(event, task_id="sub", context_id="other") for event in events]


@pytest.mark.parametrize(
    "relayed",
    of_another_task(
        status("completed", said("Wrong")),
        status("failed"),
        status("input-required", said("Wrong")),
        task("completed", {"b": [Part("Wrong")]}),
        chunk("a", "Wrong"),
        said("Wrong"),
    ),
)
def test_an_event_of_another_task_is_no_part_of_the_reply(relayed):
    _, midway = stream([task("working"), chunk("a", "Right"), relayed])
    _, after = stream([chunk("a", "Right"), status("completed"), relayed])

    assert (midway.task_id, midway.context_id, midway.state, midway.whole().text) == ("t", "c", "working", "Right")
    assert (after.task_id, after.state, after.whole().text) == ("t", "completed", "Right")


def test_an_answer_goes_on_in_its_task_unless_the_agent_starts_a_new_one():
    asking, done = task("input-required", message=said("City?")), status("completed", said("Right"))

    _, relays = stream([*of_another_task(status("failed")), done], Fold(asking))
    _, starts_anew = stream(of_another_task(task("submitted"), done), Fold(asking))

    assert (relays.task_id, relays.state, relays.whole().text) == ("t", "completed", "Right")
    assert (starts_anew.task_id, starts_anew.state, starts_anew.whole().text) == ("sub", "completed", "Right")


@pytest.mark.parametrize(
    "events",
    [
        [chunk("1", "One"), chunk("", "Two"), chunk("", "Three")],
        [
            Task(
                "t",
                "c",
                TaskStatus("working"),
                (Artifact("a-2", [Part("One")]), *(chunk("a", it).artifact for it in ("Two", "Three"))),
            )
        ],
    ],
)
def test_an_artifact_with_no_id_of_its_own_overwrites_no_other(events):
    assert stream([*events, status("completed")])[1].whole().text == "One\nTwo\nThree"


def test_closing_data_is_dropped_only_if_it_repeats_an_artifacts():
    closing = Message("m", "agent", [Part(data={"a": 1, "b": 2}), Part(data=True)])
    _, fold = stream([chunk("a", "Text", Part(data={"b": 2, "a": 1}), Part(data=1)), status("completed", closing)])

    assert [repr(part.data) for part in fold.whole().attachments] == ["{'b': 2, 'a': 1}", "1", "True"]


@dataclass
class Compared:
    """Data whose comparisons a profiler sees."""

    number: int


THOUGHT = Part("hm", metadata={"thought": True})
LONG_STREAMS = {
    "chunks": lambda n: [chunk("a", "x", append=True)] * n,
    "an artifact for each token": lambda n: [chunk(str(it), "x") for it in range(n)],
    "a closed artifact for each token": lambda n: [chunk(str(it), "x", last_chunk=True) for it in range(n)],
    "artifacts with no id": lambda n: [chunk("", "x")] * n,
    "artifacts that are closed late": lambda n: [
        chunk(str(it % n), "x" * (it < n), last_chunk=it >= n) for it in range(2 * n)
    ],
    "two artifacts in turn": lambda n: [chunk(name, "x", append=True) for name in "ab" * n],
    "data after text": lambda n: [chunk("a", "x", last_chunk=True), *[chunk("b", Part(data=1), append=True)] * n],
    "thoughts that resume": lambda n: [
        chunk("a", THOUGHT, last_chunk=True),
        chunk("b", "x"),
        *[chunk("a", THOUGHT, append=True)] * n,
    ],
    "progress beside chunks": lambda n: [chunk("a", "x", append=True), chunk("b", Part(data=1)), status("working")] * n,
    "a message for each token": lambda n: [said("x", message_id=str(it)) for it in range(n)],
    "messages beside chunks": lambda n: [chunk("a", "x", append=True), said("x")] * n,
    "data in the closing status": lambda n: [
        chunk("a", "x", *(Part(data=Compared(it)) for it in range(n))),
        status("completed", Message("m", "agent", [Part(data=Compared(-it)) for it in range(n)])),
    ],
}


@pytest.mark.parametrize("name", LONG_STREAMS)
def test_ten_times_the_stream_is_ten_times_the_work(name):
    def calls(size):
        events, made = [task("working"), *LONG_STREAMS[name](size), status("completed")], []
        sys.setprofile(lambda *_: made.append(None))
        try:
            stream(events, seconds_apart=5 / size)
        finally:
            sys.setprofile(None)
        return len(made)

    assert calls(300) < 12 * calls(30)
