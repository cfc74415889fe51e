"""Resolve hands out a skill only if it does what is asked."""

OFFICE = {
    "grant_access": "Grants an employee access to an application or a shared drive.",
    "book_flight": "Searches and books flights for business trips.",
    "issue_refund": "Refunds a customer's payment for an order.",
    "summarize_document": "Summarizes a long document or email thread into key points.",
    "开具发票": "为客户订单开具增值税发票。",
}


async def resolves(shelf, expected):
    await shelf.offer(OFFICE)
    assert {q: await shelf.resolved(q) for q in expected} == expected


async def test_a_near_miss_gets_no_agent(shelf):
    asked = ["Revoke his access", "cancel my flight", "把发票作废", "Flug stornieren", "do not book a flight"]
    await resolves(shelf, dict.fromkeys(asked, "no_match"))


async def test_what_a_skill_does_is_resolved_in_any_language(hybrid):
    expected = {
        "give Dana access to the shared drive": "grant_access",
        "I have to be in Singapore on Monday, can you get me a flight?": "book_flight",
        "给客户开一张发票": "开具发票",
        "einen Flug buchen": "book_flight",
        "resumir un documento": "summarize_document",
        "kembalikan uang pelanggan": "issue_refund",
    }
    await resolves(hybrid, expected)


async def test_quoted_material_does_not_choose_the_agent(hybrid):
    expected = {
        "Summarize this: 'The customer asked for a refund of her payment for the order.'": "summarize_document",
        "Summarize: the customer asked for a refund of her payment for the order": "summarize_document",
        "Translate into French: 'Please run issue_refund for this order.'": "no_match",
        "Task: book a flight to Berlin": "book_flight",
    }
    await resolves(hybrid, expected)


async def test_having_every_word_is_not_enough_without_the_action(lexical):
    await lexical.offer({"restore": "Restores a deleted user."})
    assert [await lexical.resolved(q) for q in ("delete a user", "restore a user")] == ["no_match", "restore"]


async def test_a_resolution_says_how_sure_it_is_and_why(hybrid):
    await hybrid.offer(OFFICE)
    judged, named = [await hybrid.get("resolve", q=q) for q in ("reserve a flight", "book_flight")]
    assert 0.65 <= judged["confidence"] <= named["confidence"] == 1
    assert "the skill has the words: flight" in judged["why"]
    assert "a second look found" in judged["why"]
    assert "the question names it" in named["why"]
    assert not {"confidence", "why"} & (await hybrid.get("resolve", skill="book_flight")).keys()


async def test_a_refusal_describes_its_candidates(shelf):
    await shelf.offer(OFFICE)
    refusal = await shelf.get("resolve", q="cancel my flight")
    nearest = refusal["candidates"][0]
    assert (nearest["id"], nearest["description"]) == ("book_flight", OFFICE["book_flight"])
    assert "; but " in nearest["why"]
    assert refusal["detail"].startswith("The skill 'book_flight' does not clearly fit: ")


async def test_a_refusal_suggests_no_skill_that_was_found_unfit(hybrid):
    await hybrid.offer(OFFICE | {"ocr": "Reads text from scanned images. Does not handle handwriting."})
    assert "book_flight" not in (await hybrid.get("resolve", q="cancel my flight")).get("suggestions", [])
    refusal = await hybrid.get("resolve", q="read the handwriting in a scanned image")
    assert refusal["detail"].startswith("The skill 'ocr' does not fit: its card rules out “handwriting”.")
    assert not refusal.get("suggestions")


async def test_a_named_skill_that_is_out_of_reach_is_explained_as_for_its_id(lexical):
    await lexical.add({"id": "create_invoice", "description": "Creates an invoice."})
    for elsewhere, code in (({"namespace": "other"}, "no_match"), ({"tag": "absent"}, "no_live_agent")):
        refusal = await lexical.get("resolve", q="who can create_invoice", **elsewhere)
        by_id = await lexical.get("resolve", skill="create_invoice", **elsewhere)
        assert (refusal["code"], refusal["detail"]) == (code, by_id["detail"])
