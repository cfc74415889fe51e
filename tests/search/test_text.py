"""Reading words, denials and directions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.search.direction import Conversions, directions
from registry.search.documents import Document, Wording
from registry.search.negation import split_denials, wanted
from registry.search.question import Question
from registry.search.words import Phrase, fold, terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("translateEn2Zh", "translate_en 2 zh"),
        ("parsePDFFile", "parse pdf files"),
        ("ＳＵＭＭＡＲＩＳＥ", "summarizing"),
        ("analysis", "analysed"),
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


def test_a_question_loses_only_what_it_rules_out():
    assert wanted("summarize this, not translate it").strip() == "summarize this"
    assert wanted("要摘要而不是翻译").strip() == "要摘要"
    assert wanted("my printer does not print") == "my printer does not print"


@pytest.mark.parametrize(
    ("skill", "question", "objects"),
    [
        ("Speech to text", "文字转语音", True),
        ("Generate an image from text", "convert an image to text", True),
        ("celsius_to_fahrenheit", "把华氏度转换为摄氏度", True),
        ("Convert miles to furlongs", "convert 3 furlongs into miles", True),
        ("json→yaml", "yaml2json", True),
        ("日译中", "translate Chinese to Japanese", True),
        ("Translate English to German", "translate this into French", True),
        ("Translate English to German, French and Dutch", "translate this into Dutch", False),
        ("Translate any language, e.g. English to German", "translate this into French", False),
        ("Translate English to Chinese and vice versa", "把中文翻译成英文", False),
        ("中英互译", "Chinese to English", False),
        ("Convert CSV to JSON and JSON to CSV", "convert JSON to CSV", False),
        ("Helps you to find books", "I want to find a book to read", False),
    ],
)
def test_a_conversion_is_objected_to_only_when_it_goes_elsewhere(skill, question, objects):
    assert bool(Conversions(skill).objection(directions(question))) == objects


CUES = "to from into 2 not does no , . : ' ( 不支持 翻译 成 把 英 译 中 → en2zh version of \ud800 \0"
PIECES = st.sampled_from(CUES.split())
TEXTS = st.lists(PIECES | st.text(max_size=4), max_size=14).flatmap(
    lambda pieces: st.sampled_from(["".join(pieces), " ".join(pieces)])
)


@settings(max_examples=200)
@given(TEXTS, TEXTS)
def test_any_text_can_be_indexed_and_asked(description, asked):
    document, question = Document(Wording("id", "name", description), 0), Question(asked)
    assert 0 <= question.phrase.found_in(document) <= question.phrase.size
    assert all(term in document for term in terms(document.claims[0]))
    assert not (document.conversions.follows([]) or document.conversions.objection([]))
    document.conversions.objection(question.directions)
