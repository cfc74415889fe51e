"""A question never gets the reverse of what it asks."""

from pathlib import Path

import pytest
import yaml

from benchmarks.conversions import BYSTANDERS, catalogs
from registry.search.direction import Way, compare, contrary_direction
from registry.search.question import readings
from registry.search.skills import IndexedSkill, Wording

EXAMPLES = Path(__file__).parents[2] / "examples"
DEMO = {"id": "translate_en2zh", "name": "English to Chinese", "description": "Translates English into Chinese."}


def way(card, question):
    skill = IndexedSkill(Wording(*card), 0)
    asked = readings(question, to_resolve=True)[0].words
    offered = skill.direction or contrary_direction(asked, skill.claims[0])
    return offered and compare(asked, offered, skill.terms)


def test_generated_conversions_keep_their_relations():
    found = []
    for catalog in catalogs("tuning"):
        converters = [card for card in catalog.skills if card not in BYSTANDERS]
        for case in catalog.cases:
            fitting, reworded = (
                [card[0] for card in converters if way(card, text).fits] for text in (case.question, case.reworded)
            )
            assert fitting == reworded, case
            assert fitting in ([], [case.right]), case
            found += [bool(fitting)] if case.right else []
    assert sum(found) > 0.98 * len(found)


@pytest.mark.parametrize(
    ("description", "question", "expected"),
    [
        ("Convert miles to furlongs", "convert 3 furlongs into miles", Way.REVERSE),
        ("Convert miles to furlongs", "how many furlongs is 2 miles", Way.BOTH_ENDS),
        ("Convert miles to meters", "把公里换算成米", Way.UNCLEAR),
        ("Converts US dollars to euros", "how much is 20 dollars in euros", Way.BOTH_ENDS),
        ("Converts US dollars to euros", "convert Canadian dollars to euros", Way.UNCLEAR),
        ("Converts US dollars to euros", "convert 100 USD to EUR", Way.BOTH_ENDS),
        ("Converts dollars to euros. Converts US dollars to euros", "Canadian dollars to euros", Way.UNCLEAR),
        ("Convert kilometers to miles", "convert kilometers to nautical miles", Way.UNCLEAR),
        ("Translate English to German", "English to Swiss German", Way.OTHER),
        ("Translate English to Chinese", "British English to Simplified Chinese", Way.BOTH_ENDS),
        ("Converts PNG, JPEG or GIF images to WebP", "JPEG to WebP", Way.BOTH_ENDS),
        ("Converts PNG, JPEG or GIF images to WebP", "PNG to JPEG", Way.UNCLEAR),
        ("Converts PDF to Word, with any Excel tables", "convert PDF to Excel", Way.UNCLEAR),
        ("Generates HTML from Markdown", "html to markdown", Way.REVERSE),
        ("Generates HTML from Markdown", "markdown to html", None),
        ("Renders Markdown as HTML", "把HTML转成Markdown", Way.REVERSE),
        ("Compiles TypeScript to JavaScript", "compile JavaScript to TypeScript", Way.REVERSE),
        ("Generates an image from a text prompt", "generate text from an image", Way.REVERSE),
        ("根据文字生成图片", "图片转文字", Way.REVERSE),
        ("Transfers money to an account", "transfer money from my account to Bob", None),
        ("Extracts the text from a PDF", "find text in a PDF", None),
        ("Converts PNG images to WebP", "convert this image to WebP", Way.TARGET),
        ("Converts PNG images to WebP", "convert JPEG images to WebP", Way.UNCLEAR),
        ("Converts questions into SQL", "I need SQL that lists our best customers", Way.TARGET),
        ("Converts MP4 to MP3", "mp3 to mp4", Way.REVERSE),
        ("Convert CSV to JSON. Convert JSON to CSV", "convert JSON to CSV", Way.BOTH_ENDS),
        ("日译中", "把中文翻译成日文", Way.REVERSE),
        ("日译中", "ja2zh", Way.BOTH_ENDS),
        ("Translate English to Chinese", "汉英翻译", Way.REVERSE),
        ("Translate English to German", "translate this into English", Way.REVERSE),
        ("Translate English to German", "translate this German letter", Way.REVERSE),
        ("Translate English to German", "translate this HR policy into German", Way.TARGET),
        ("Translate English to German", "translate this into French", Way.OTHER),
        ("Translate English to German", "translate from Elvish to German", Way.UNCLEAR),
        ("Translate English to German", "I got a letter in German and I only speak English", Way.UNCLEAR),
        ("Translates English into French, German or Spanish", "English to Spanish", Way.BOTH_ENDS),
        ("Translates any text into French", "German to French", Way.BOTH_ENDS),
        ("Translate English to Chinese and vice versa", "Chinese to English", Way.BOTH_ENDS),
        ("Translates between Japanese and Korean", "Korean to Chinese", Way.OTHER),
        ("中英互译", "把英文翻译成中文", Way.BOTH_ENDS),
        ("Converts Simplified Chinese to Traditional Chinese", "繁体中文转简体中文", Way.REVERSE),
    ],
)
def test_a_question_is_compared_with_a_cards_ends(description, question, expected):
    assert way(("skill", "", description), question) is expected


@pytest.mark.parametrize(
    "question",
    [
        "my French boss wants this German memo translated",
        "need German docs translated for French customers",
        "German text for my French friend",
        "French translation of a letter in German",
        "translate a letter in German for my French friend",
        "my client only reads French but the contract is in German",
        "French ← German",
    ],
)
def test_a_roundabout_question_never_fits_the_reverse(question):
    assert not way(("fr_de", "", "Translates French into German."), question).fits


@pytest.mark.parametrize(
    "card",
    [
        ("add_to_cart", "Add to cart", "Adds an item to the cart."),
        ("Restaurants_2_Find", "", "Finds restaurants."),
        ("connect_to_server", "", "Establishes a connection to a server."),
        ("remove_team_from_user", "", "Removes a user from a team."),
        ("send_to_hr", "", "Sends a complaint to HR."),
        ("transfer", "银行转账", "办理银行转账"),
        ("chat", "Chat", "Adds a message to a conversation."),
        ("exchange", "", "Converts an amount from one currency to another."),
        ("exchange", "", "Converts a sum from a source currency into the target currency."),
        ("exchange", "", "把金额转换为指定的货币。"),
        ("translate", "", "Translates between many languages, such as English and French."),
        ("translate", "", "Translates text from a source language to a target language."),
    ],
)
def test_some_cards_have_no_direction(card):
    assert IndexedSkill(Wording(*card), 0).direction is None


async def test_the_example_agents_are_found_and_never_reversed(shelf):
    for path in EXAMPLES.glob("*/cards/*.card.yaml"):
        card = yaml.safe_load(path.read_bytes())
        await shelf.add({"id": card["name"], "description": card["description"], "tags": card["tags"]})
    for q in ("Who can translate English to Chinese?", "English to Chinese translation", "谁能把英语翻译成汉语？"):
        assert await shelf.resolved(q) == "translate_en2zh", q
    for q, cause in {
        "who can translate Chinese to English": "the other way",
        "Chinese to English translator": "the other way",
        "谁能做中文到英文的翻译": "the other way",
        "who can translate_ja2zh": "another conversion",
    }.items():
        refusal = await shelf.get("resolve", q=q)
        objection = f"it converts from 英文 to 中文, and the question asks for {cause}."
        assert refusal["detail"].startswith(f"The skill 'translate_en2zh' does not fit: {objection}")
        assert not refusal.get("suggestions")


async def test_a_language_is_known_by_its_other_names_with_no_model(lexical):
    await lexical.add(DEMO)
    assert [await lexical.resolved(q) for q in ("谁能把英语翻译成汉语？", "en to zh")] == ["translate_en2zh"] * 2


async def test_each_direction_gets_its_own_agent(hybrid):
    await hybrid.add(DEMO)
    await hybrid.offer(
        {
            "translate_zh2en": "Translates Chinese into English.",
            "de_fr": "Takes German documents and returns them in French",
            "fr_de": "Takes French documents and returns them in German",
            "en_fr": "Translates English into French.",
            "render": "Generates HTML from Markdown.",
        }
    )
    expected = {
        "English to Chinese translation": "translate_en2zh",
        "谁能把英语翻译成汉语？": "translate_en2zh",
        "Translate: Chinese to English": "translate_zh2en",
        "translate German to French": "de_fr",
        "I need this French contract in German": "fr_de",
        "Generate HTML from Markdown": "render",
        "Generate Markdown from HTML": "no_match",
        "translate this into French": "no_match",  # from German, or from English?
    }
    assert {q: await hybrid.resolved(q) for q in expected} == expected


async def test_a_translator_of_any_language_takes_what_a_one_way_skill_cannot(hybrid):
    await hybrid.offer({"en2zh": DEMO["description"], "translate": "Translates text between any two languages."})
    assert await hybrid.resolved("translate Chinese to English") == "translate"
