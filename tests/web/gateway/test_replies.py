"""An agent's events become a stream that strict clients accept, and that folds to the same answer."""

import pytest

from registry.calling.a2a.fold import Fold
from registry.calling.a2a.model import (
    NO_MESSAGE,
    Artifact,
    ArtifactUpdate,
    Message,
    Part,
    SendMessage,
    StatusUpdate,
    Task,
    TaskStatus,
)
from registry.operations.gateway.replies import StreamedReply


async def relayed(*given, events=(), emit=None):
    sent = []

    async def keep(event):
        sent.append(event)

    reply = StreamedReply(SendMessage(NO_MESSAGE, stream=True), emit or keep)
    for event in given or events:
        await reply.add(event)
    return [*sent, reply.close()]


def text_of(events):
    fold = Fold()
    for event in events:
        fold.add(event)
    return fold.whole().text


def chunk(id, text, append=False):
    return ArtifactUpdate("t", "c", Artifact(id, [Part(text)]), append)


def snapshot(state, **texts):
    return Task("t", "c", TaskStatus(state), tuple(Artifact(id, [Part(text)]) for id, text in texts.items()))


async def test_artifacts_with_no_id_do_not_overwrite_each_other():
    assert text_of(await relayed(chunk("", "One"), chunk("", "Tw"), chunk("", "o", append=True))) == "One\nTwo"


@pytest.mark.parametrize("first_id", ["", "a", "0", "1"])
@pytest.mark.parametrize(("append", "whole"), [(False, "One\nTwo"), (True, "OneTwo")])
async def test_an_artifact_with_no_id_follows_those_of_the_opening_task(first_id, append, whole):
    assert text_of(await relayed(snapshot("working", **{first_id: "One"}), chunk("", "Two", append))) == whole


async def test_however_many_artifacts_there_are_only_the_first_chunk_of_each_starts_it():
    chunks = [chunk(name, "a", append=True) for number in range(11_000) for name in ("log", str(number))]

    assert [sent.append for sent in (await relayed(*chunks))[1:-1]] == [False, False] + [True, False] * 10_999


@pytest.mark.parametrize(
    ("stored", "corrections"),
    [
        ({"a": "草稿 one"}, []),
        ({"renamed": "草稿 one"}, []),
        ({"a": "草稿 one two"}, [("a", " two", True)]),
        ({"a": "Final"}, [("a", "Final", False)]),
        ({"b": "Final"}, [("b", "Final", False), ("a", "", False)]),
    ],
)
async def test_a_final_task_adds_only_what_the_stream_got_wrong(stored, corrections):
    sent = await relayed(chunk("a", "草稿"), chunk("a", " one", append=True), snapshot("completed", **stored))

    assert [(it.artifact.artifact_id, it.artifact.parts[0].text, it.append) for it in sent[3:-1]] == corrections
    assert text_of(sent) == "".join(stored.values())


@pytest.mark.parametrize(("chunk_size", "is_repeated"), [(1, True), (2**19, False)])
async def test_an_answer_in_chunks_of_a_remark_is_repeated_whole_or_not_at_all(chunk_size, is_repeated):
    texts = [str(number) * chunk_size for number in range(20)]
    updates = [StatusUpdate("t", "c", TaskStatus("working", Message("m", "agent", [Part(text)]))) for text in texts]

    _, *passed_on, last = await relayed(*updates, StatusUpdate("t", "c", TaskStatus("completed")))

    assert passed_on == updates
    assert (last.status.message and last.status.message.parts) == ([Part("".join(texts))] if is_repeated else None)
