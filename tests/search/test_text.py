"""Reading words, denials and instructions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.search.denials import split_denials
from registry.search.direction import compare
from registry.search.question import readings
from registry.search.skills import IndexedSkill, Wording
from registry.search.words import Phrase, fold, terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("translateEn2Zh", "translate_en 2 zh"),
        ("parsePDFFile", "parse pdf files"),
        ("ＳＵＭＭＡＲＩＳＥ", "summarizing"),
        ("analysis", "analysed"),
        ("translator", "translation"),
        ("會議記錄", "会议记录"),
        ("Café", "the cafe"),
    ],
)
def test_spellings_give_the_same_terms(one, other):
    assert terms(fold(one)) == terms(fold(other)) != []


def test_shared_chinese_words_are_shown_whole():
    assert Phrase("帮我写周报和会议记录").shared_with(terms("把会议记录整理成周报")) == ["周报", "会议记录"]


@pytest.mark.parametrize(
    ("text", "denied"),
    [
        ("Summarizes. Does not do translation.", ["translation"]),
        ("Summarizes, but doesn't translate or proofread.", ["translate", "proofread"]),
        ("Summarizes. This agent cannot process refunds; ask billing.", ["process refunds"]),
        ("Summarizes (not for legal advice).", ["legal advice"]),
        ("Summarizes. Scanned PDFs are not supported.", ["Scanned PDFs"]),
        ("Summarizes everything except poems.", ["poems"]),
        ("Summarizes. No refunds.", ["refunds"]),
        ("Does not book flights, only Summarizes.", ["book flights"]),
        ("Summarizes。不支持会议纪要生成、翻译。", ["会议纪要生成", "翻译"]),
        ("Summarizes，但无法识别手写体", ["识别手写体"]),
        ("Summarizes，视频暂不支持。", ["视频"]),
        ("Summarizes tickets of users who cannot log in.", []),
        ("Summarizes. Not only books.", []),
        ("Summarizes 设备无法开机的原因", []),
        ("No-code Summarizes for notes.", []),
    ],
)
def test_denials_are_taken_out_of_a_description(text, denied):
    rest, found = split_denials(fold(text))
    assert found == denied
    assert "Summarizes" in rest
    assert not any(it in rest for it in denied)


@pytest.mark.parametrize(
    ("question", "read"),
    [
        ("Summarize this: the customer asked for a refund", ["Summarize this"]),
        ("Summarize 'she didn't get a refund' for me", ["Summarize … for me"]),
        ('Tom says: "I want a refund now". Is he angry?', ["Tom says: …. Is he angry?"]),
        ('"I want a refund now" in French', ["… in French"]),
        ("Explain ```refund(order, all of it)```", ["Explain …"]),
        ("总结一下：“客户要求把这笔订单退款”", ["总结一下:…"]),
        ("Task: refund the last order", ["Task", "Task: refund the last order"]),
        ("It's Tom's order and he's waiting", None),
        ("Book 'Casa Mia' at 19:30 for the four of us", ["Book … at 19:30 for the four of us"]),
        ("Use `search` for this", None),
        ("Fetch https://example.org and list what it links to", None),
        ('"refund the last order please"', None),
    ],
)
def test_the_material_to_work_on_is_left_out_of_a_question(question, read):
    found = [reading.text.lower() for reading in readings(question, to_resolve=True)]
    assert found == [text.lower().removesuffix("?") for text in read or [question]]


@pytest.mark.parametrize(
    ("plain", "forms"),
    [
        ("book a flight", ["Who can book a flight?", "BOOK A FLIGHT!", "Could you please Book A Flight, thanks."]),
        ("订机票", ["谁能订机票？", "请帮我订机票，谢谢！"]),
        ("请假", ["请帮我请假吗"]),
        ("please", ["please"]),
    ],
)
def test_the_form_of_a_request_changes_nothing(plain, forms):
    questions = [readings(text, to_resolve=True)[0] for text in (plain, *forms)]
    assert {(question.text.lower(), question.ends, *question.terms) for question in questions} == {
        (plain, questions[0].ends, *terms(plain))
    }


CUES = "to from into 2 not does no , . : ' “ ” ` translate ( 不支持 翻译 成 把 英 译 中 → en2zh version of \ud800 \0"
PIECES = st.sampled_from(CUES.split())
TEXTS = st.lists(PIECES | st.text(max_size=4), max_size=14).flatmap(
    lambda pieces: st.sampled_from(["".join(pieces), " ".join(pieces)])
)


@settings(max_examples=200)
@given(TEXTS, TEXTS)
def test_any_text_can_be_indexed_and_asked(description, asked):
    skill = IndexedSkill(Wording("id", "name", description), 0)
    assert all(term in skill for term in terms(skill.claims[0]))
    for question in readings(asked, to_resolve=True):
        assert 0 <= question.phrase.found_in(skill) <= question.phrase.size
        if skill.direction:
            assert compare(question.words, skill.direction, skill.terms).value
            assert str(skill.direction)
