"""What is found, and what is handed out."""

import pytest

ENGLISH = {
    "get_forecast": "Get the weather forecast for a city.",
    "extract_keywords": "Extracts keywords from a text.",
    "send-invoice": "Send an invoice to a customer.",
}
CHINESE = {
    "get_forecast": "查询城市的天气预报",
    "extract_keywords": "从文本中提取关键词",
    "send-invoice": "向客户发送发票",
}
TRANSLATORS = {
    "translate_en2zh": "Translate English text into Chinese.",
    "translate_zh2en": "Translate Chinese text into English.",
}


@pytest.mark.parametrize("cards", [ENGLISH, CHINESE], ids=["English", "Chinese"])
async def test_questions_in_either_language_resolve_and_others_are_refused(hybrid, cards):
    await hybrid.offer(cards)
    expected = {
        "pull the key terms out of this article": "extract_keywords",
        "提取这篇文章的关键词": "extract_keywords",
        "北京明天会下雨吗": "get_forecast",
        "明天臺北的天氣怎麼樣": "get_forecast",
        "will it rain tomorrow in Paris?": "get_forecast",
        "book a flight to Beijing tomorrow": "no_match",
        "查询股票价格": "no_match",
        "asdfgh qwerty": "no_match",
        "hello": "no_match",
        "???": "no_match",
    }
    assert {q: await hybrid.resolved(q) for q in expected} == expected


@pytest.mark.parametrize("cards", [ENGLISH, CHINESE], ids=["English", "Chinese"])
async def test_a_place_does_not_attract_the_translator_of_its_language(hybrid, cards):
    await hybrid.offer(cards | TRANSLATORS | {"en2ja": "英语翻译成日语"})
    for q in ("北京明天会下雨吗", "will it rain in Beijing tomorrow?", "will it snow in Tokyo?"):
        assert ((await hybrid.found(q))[0], await hybrid.resolved(q)) == ("get_forecast", "get_forecast")
    assert await hybrid.resolved("best restaurants in Shanghai, China") == "no_match"
    for q in ("traduire en chinois", "what does 你好 mean"):
        assert (await hybrid.found(q))[0] not in cards


async def test_an_id_in_another_order_is_found_and_suggested_but_not_resolved_as_a_skill(shelf):
    await shelf.offer({"sentiment-analysis": "Tells whether a text is positive or negative.", **ENGLISH})
    assert (await shelf.found("analyze-sentiment"))[0] == "sentiment-analysis"
    assert await shelf.resolved("analyze-sentiment") == "sentiment-analysis"
    refusal = await shelf.get("resolve", skill="analyze-sentiment")
    assert (refusal["code"], refusal["suggestions"][0]) == ("unknown_skill", "sentiment-analysis")


async def test_a_misspelt_id_is_suggested(shelf):
    await shelf.offer(ENGLISH)
    assert (await shelf.get("resolve", skill="extrct_keywrds"))["suggestions"][0] == "extract_keywords"


async def test_an_id_with_the_same_meaning_is_suggested(hybrid):
    await hybrid.offer(ENGLISH)
    assert (await hybrid.get("resolve", skill="天气"))["suggestions"][0] == "get_forecast"


async def test_cjk_matches_without_spaces(shelf):
    await shelf.offer(
        {"a": "把会议记录整理成周报", "b": "レストランの予約をします", "c": "날씨예보를 알려줍니다", **ENGLISH}
    )
    assert [(await shelf.found(q))[0] for q in ("周报", "週報", "予約", "날씨")] == ["a", "a", "b", "c"]


async def test_one_shared_common_verb_is_not_a_match(shelf):
    await shelf.offer({"send-invoice": ENGLISH["send-invoice"], "translate": "Translate text."})
    refusal = await shelf.get("resolve", q="send a rocket to the moon")
    assert (refusal["code"], refusal["candidates"][0]["id"]) == ("no_match", "send-invoice")
    assert await shelf.resolved("send the invoice") == "send-invoice"


async def test_an_exact_id_inside_a_question_wins(shelf):
    await shelf.offer(ENGLISH | {"会议纪要": "整理记录"})
    for spelling in ("extract_keywords", "extractKeywords", "`Extract-Keywords`"):
        q = f"run {spelling} on the weather forecast for a city."
        assert (await shelf.found(q))[0] == await shelf.resolved(q) == "extract_keywords"
    assert await shelf.resolved("请用`会议纪要`看看 the weather forecast") == "会议纪要"


async def test_an_id_that_is_one_common_word_does_not_win_on_that_alone(shelf):
    await shelf.offer({"send": "Send a parcel by courier.", "search": "Search the company wiki.", **ENGLISH})
    assert (await shelf.found("send me the weather forecast"))[0] == "get_forecast"
    assert await shelf.resolved("search for flights to Rome") == "no_match"


async def test_everyday_words_that_spell_an_id_do_not_name_it(shelf):
    await shelf.offer({"check_in": "Checks a passenger in for a flight.", "预约会议室": "预约一间会议室。"})
    assert [await shelf.resolved(q) for q in ("cancel my check-in", "取消预约会议室", "把“预约会议室”翻译成英文")] == [
        "no_match"
    ] * 3


async def test_direction_is_read_from_words_in_either_language(hybrid):
    await hybrid.offer(TRANSLATORS | ENGLISH)
    forth, back = TRANSLATORS
    expected = {
        "把英文翻译成中文": forth,
        "把中文翻译成英文": back,
        "英译中": forth,
        "translate to Chinese from English": forth,
        "translate this into English": back,
        "translate this text into English": back,
        "do not translate this text into English": "no_match",
        "don't translate into English": "no_match",
        "translateEn2Zh": forth,
        "translate English to French": "no_match",
        "translate": "no_match",
    }
    assert {q: await hybrid.resolved(q) for q in expected} == expected


async def test_direction_orders_a_search(shelf):
    await shelf.offer(TRANSLATORS)
    assert await shelf.found("translate English to Chinese") == list(TRANSLATORS)
    assert await shelf.found("translate Chinese to English") == list(TRANSLATORS)[::-1]


async def test_the_reverse_direction_is_not_handed_out_for_want_of_the_right_one(shelf):
    await shelf.offer({"translate_en2zh": "英译中", "pdf2docx": "Convert PDF files to Word documents."})
    for q in (
        "把中文翻译成英文",
        "translate this Chinese letter",
        "turn this Word file into a PDF",
        "convert PDF to PNG",
    ):
        assert await shelf.resolved(q) == "no_match", q


async def test_direction_holds_for_any_things_across_languages(hybrid):
    await hybrid.offer({"usd_to_eur": "Convert US dollars to euros.", "eur_to_usd": "Convert euros to US dollars."})
    assert await hybrid.resolved("convert 20 euros into dollars") == "eur_to_usd"
    assert await hybrid.resolved("把美元换成欧元") == "usd_to_eur"


async def test_a_skill_is_not_offered_for_what_its_card_denies(shelf):
    await shelf.offer(
        {
            "summarize": "对文章进行摘要。不支持会议纪要生成。",
            "ocr": "Reads text from scanned images. Does not handle handwriting or tables.",
        }
    )
    for q in ("生成会议纪要", "会议纪要", "generate meeting minutes", "read handwritten text from this image"):
        assert await shelf.resolved(q) == "no_match", q
    assert "summarize" not in await shelf.found("生成会议纪要")
    assert "ocr" not in await shelf.found("read handwritten text from this image")
    assert await shelf.resolved("对文章进行摘要") == "summarize"
    assert await shelf.resolved("read the text in a scanned image") == "ocr"


async def test_a_denial_holds_in_other_words_and_languages(hybrid):
    await hybrid.offer(
        {
            "review": "Reviews Python code. Cannot review JavaScript.",
            "translate": "Translates documents. Not for legal contracts.",
        }
    )
    assert await hybrid.resolved("review my Python code") == "review"
    assert await hybrid.resolved("翻译这份法律合同") == "no_match"
    assert (
        "rules out “review JavaScript”"
        in (await hybrid.get("resolve", q="review this JS code"))["candidates"][0]["why"]
    )


async def test_a_denial_in_the_agents_own_description_counts(shelf):
    await shelf.add({"id": "translate", "description": "Translates documents."}, description="Not for legal contracts.")
    assert await shelf.resolved("translate documents: legal contracts") == "no_match"
    assert await shelf.resolved("translate documents") == "translate"


async def test_every_part_of_a_card_is_searched_and_the_hit_says_why(shelf):
    await shelf.offer(ENGLISH)
    skill = {"id": "fileTaxReturn", "name": "Filing", "tags": ["hmrc"], "examples": ["Claim my mileage"]}
    agent = await shelf.add(skill, name="Quillon")
    for q in ("return", "filing", "HMRC", "mileage", "Quillon", agent["url"]):
        hit = (await shelf.get("search", q=q))["items"][0]
        assert hit["agent_id"] == agent["id"], q
    assert "the agent has the words: Quillon" in (await shelf.get("search", q="Quillon"))["items"][0]["why"]
    assert "the skill has the words: mileage" in (await shelf.get("search", q="mileage"))["items"][0]["why"]
