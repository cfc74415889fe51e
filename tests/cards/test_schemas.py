import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from registry.cards import diff, parse_card, summarize, to_a2a
from registry.cards.outline import outline
from registry.host.card import read_card
from registry.host.description import a2a_card
from registry.protocol.schemas import FileInput
from tests.cards.samples import SETTINGS, URL, V1_0
from tests.support.typed_cards import mode_of, record, typed_skills

ORDER = record("wine", wine="string", cases="integer")


def parsed(*skills):
    return parse_card(json.dumps(V1_0 | typed_skills(*skills)).encode(), SETTINGS)


def doubling(levels):
    """A small schema that is huge once its references are followed."""
    below = [{"$ref": f"#/$defs/d{n + 1}"} for n in range(levels)]
    definitions = {f"d{n}": record(a=reference, b=reference) for n, reference in enumerate(below)}
    return {"$defs": definitions | {f"d{levels}": {"type": "string"}}, "$ref": "#/$defs/d0"}


def test_a_skill_has_the_schemas_of_its_canonical_modes():
    result = parsed({"id": "quote", "input": ORDER, "output": {"type": "array", "minItems": 1.0}}, {"id": "chat"})
    quote, chat = result.card.skills
    assert (quote.input_schema, quote.canonical_input_mode) == (ORDER, mode_of("quote", "input"))
    assert json.dumps(quote.output_schema) == '{"type": "array", "minItems": 1}'
    assert (chat.input_schema, chat.output_schema, result.problems) == (None, None, ())


def test_with_no_canonical_mode_a_skills_only_typed_mode_counts():
    card = V1_0 | typed_skills({"id": "quote", "input": ORDER})
    del card["capabilities"]["extensions"][0]["params"]["skills"]
    assert parse_card(json.dumps(card).encode(), SETTINGS).card.skills[0].input_schema == ORDER


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (record(a={"$ref": "https://schemas.test/a.json"}), "outside it"),
        (record(a={"$ref": "#/$defs/missing"}), "outside it"),
        ({"$ref": "#/hidden", "hidden": {"$ref": "other.json"}}, "outside it"),
        (record(a={"$id": "https://schemas.test/", "$ref": "#"}), "outside it"),
        ({"$schema": "https://schemas.test/dialect"}, "dialect"),
        (record(a={"$id": "urn:a", "$schema": "urn:dialect"}), "dialect"),
        ({"type": "text"}, "not valid"),
        ({"description": "x" * 70_000}, "65,536 bytes"),
        (json.loads('{"items":' * 30 + "{}" + "}" * 30), "too deep"),
        ("object", "not an object"),
    ],
)
def test_an_unusable_schema_is_left_out_and_the_skill_stays(schema, cause):
    result = parsed({"id": "quote", "input": schema})
    assert result.card.skills[0].input_schema is None
    assert any(cause in problem.message for problem in result.problems if problem.code == "unusable_schema")


def test_a_field_may_have_a_keywords_name():
    schema = record(**{"$ref": "string", "$id": "string"}) | {"default": {"$ref": "https://schemas.test"}}
    assert parsed({"id": "quote", "input": schema}).card.skills[0].input_schema == schema


def test_one_schema_for_many_skills_cannot_make_a_card_huge():
    card = V1_0 | typed_skills({"id": "s", "input": {"description": "x" * 60_000}})
    card["skills"] = [card["skills"][0] | {"id": f"s{number}"} for number in range(100)]
    result = parse_card(json.dumps(card).encode(), SETTINGS)
    assert sum(skill.input_schema is not None for skill in result.card.skills) == 17
    assert [problem.code for problem in result.problems] == ["schemas_too_large"]


def test_a_served_card_has_no_schema_of_a_skill_that_is_taken_out():
    card = parsed({"id": "quote", "input": ORDER}, {"id": "secret", "input": record(salary="number")}).card
    served = to_a2a(replace(card, skills=card.skills[:1]), card.interfaces)
    assert (
        served["capabilities"]["extensions"]
        == typed_skills({"id": "quote", "input": ORDER})["capabilities"]["extensions"]
    )


@pytest.mark.parametrize("extensions", [slice(None), slice(1)], ids=["today's host", "a host with no draft extension"])
def test_a_scripts_inputs_are_its_schema_and_its_files(tmp_path, extensions):
    path = tmp_path / "count.yaml"
    inputs = "{table: {type: file, required: true}, rows: {type: integer, required: true}}"
    path.write_text(f"name: count\nentrypoint: [wc]\ninputs: {inputs}")
    card = a2a_card(read_card(path), URL)
    card["capabilities"]["extensions"] = card["capabilities"]["extensions"][extensions]
    result = parse_card(json.dumps(card).encode(), SETTINGS)
    (skill,) = result.card.skills
    assert skill.input_schema == record("rows", rows="integer") | {"additionalProperties": False}
    assert (skill.file_inputs, result.problems) == ((FileInput("table", "", True),), ())
    assert skill.canonical_input_mode in skill.input_modes


@pytest.mark.parametrize(
    ("side", "old", "new", "sentence"),
    [
        ("input", ORDER, record("wine", "cases", wine="string", cases="integer"), "now requires the input `cases`"),
        ("input", ORDER, record("wine", wine="string"), "no longer takes the input `cases`"),
        ("input", record(a="number"), record(a="integer"), "now takes the input `a` as integer, not as number"),
        ("input", record(a={"enum": [1, 2]}), record(a={"enum": [1]}), "no longer takes 2 for the input `a`"),
        (
            "input",
            record(to={"items": record(city="string")}),
            record(to={"items": {"$ref": "#/$defs/to"}}) | {"$defs": {"to": record("city", city="string")}},
            "now requires the input `to[].city`",
        ),
        ("output", ORDER, record("wine", wine="string"), "no longer gives the output `cases`"),
        ("output", ORDER, ORDER | {"required": []}, "may now leave out the output `wine`"),
        ("output", {"type": "array"}, {"type": "object"}, "now gives its output as object, not as array"),
        (
            "output",
            record(a="string"),
            record(a={"anyOf": [{"type": "string"}, {"type": "null"}]}),
            "now gives the output `a` as string or null, not as string",
        ),
        (
            "output",
            record(stock={"additionalProperties": {"type": "integer"}}),
            record(stock={"additionalProperties": {"type": "string"}}),
            "now gives the output `stock.*` as string, not as integer",
        ),
        ("input", record(a={"enum": [1]}), record(a="string"), "now takes the input `a` as string, not as integer"),
        ("input", record(a={"enum": ["x"]}), record(a="string"), None),
        ("output", record(a="string"), record(a={"const": "x"}), None),
        ("input", ORDER, record("wine", wine="string", cases="number", city="string"), None),
        ("input", ORDER, ORDER | {"required": [], "description": "An order."}, None),
        ("input", ORDER, {"allOf": [{"$ref": "#/$defs/order"}], "$defs": {"order": ORDER}}, None),
        ("output", record(a="number"), record("a", "b", a="integer", b="string"), None),
    ],
)
def test_a_change_that_breaks_callers_is_named(side, old, new, sentence):
    changes = diff(*(parsed({"id": "quote", side: schema}).card for schema in (old, new)))
    assert changes.breaking == ((f"The skill quote {sentence}.",) if sentence else ())
    assert summarize(changes) == "Changed skill quote"


def test_a_lost_schema_is_breaking():
    changes = diff(parsed({"id": "quote", "output": ORDER}).card, parsed({"id": "quote"}).card)
    assert "The skill quote no longer has an output schema." in changes.breaking


def test_an_outline_stays_small_whatever_its_references_do():
    assert len(json.dumps(outline(doubling(200)))) < 10 * len(json.dumps(doubling(200)))
    assert outline(record(child={"$ref": "#"})) == {"type": "object", "properties": {"child": {}}}


def test_an_outline_allows_the_members_of_every_alternative():
    numbers, pair = {"type": "array", "items": {"type": "integer"}}, {"prefixItems": [{"type": "string"}]}
    assert jsonschema_rs.is_valid(outline({"anyOf": [numbers, pair]}), ["x"])
    assert not jsonschema_rs.is_valid(outline({"anyOf": [numbers, {"type": "null"}]}), ["x"])


NAMES = st.sampled_from("ab")
SCHEMAS = st.recursive(
    st.sampled_from([True, {}, {"const": 1}, {"enum": ["x", None]}, {"$ref": "#"}])
    | st.builds(lambda kind: {"type": kind}, st.sampled_from(["string", "integer", "number", "null", ["array"]])),
    lambda inner: (
        st.builds(lambda fields, needed: record(*needed, **fields), st.dictionaries(NAMES, inner), st.sets(NAMES))
        | st.dictionaries(st.sampled_from(["anyOf", "allOf", "oneOf"]), st.lists(inner, min_size=1, max_size=3))
        | st.dictionaries(st.sampled_from(["items", "additionalProperties", "not"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(SCHEMAS)
def test_any_schemas_outline_is_valid_and_a_new_description_breaks_nothing(schema):
    card = parsed({"id": "s", "input": schema, "output": schema}).card
    jsonschema_rs.meta.validate(outline(read := card.skills[0].input_schema))
    described = read | {"description": "New."}
    assert diff(card, parsed({"id": "s", "input": described, "output": described}).card).breaking == ()
