"""Whatever a card says, its tools have names and schemas that hosts accept."""

import json
import re
from contextlib import suppress

import jsonschema_rs
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from registry.cards import item_count_exceeds
from registry.cards.json_schema import DEFAULT_DIALECT, UnusableSchema, usable_schema
from registry.operations.tools.checker import SchemaChecker
from registry.operations.tools.names import OWN_TOOLS, tool_key, tool_name
from registry.protocol.schemas import FileInput, Skill, skill_identity
from registry.web.interop.mcp.skill_tool import SkillTool
from tests.cards.test_schemas import SCHEMAS
from tests.support.typed_cards import record

QUICK = settings(max_examples=60, derandomize=True, deadline=None)
IDS = st.text("aB-_./ 译é", min_size=1, max_size=4) | st.text("ab", min_size=60, max_size=70)


def name_of(skill_id):
    return tool_name(Skill(skill_id, skill_id))


def arguments_of(schema, may_combine=False, **fields):
    skill = Skill("s", "s", input_schema=usable_schema(schema), **fields)
    return SkillTool(skill).definition(may_combine=may_combine)["inputSchema"]


def test_a_tool_is_named_by_its_skills_id():
    assert [*map(name_of, ("translate_en2zh", "Get-Weather", "billing.refund"))] == [
        "translate_en2zh",
        "Get-Weather",
        "billing_refund",
    ]
    assert tool_name(Skill("0b9a7c52-3e1f-4a6d-8c2b-91d4e5f60718", "Get Weather")) == "Get_Weather"


@QUICK
@given(IDS, IDS)
@example("翻译", name_of("翻译"))
@example("get_agent_task", ".")
@example(".", "/")
def test_names_are_accepted_and_two_skills_never_share_one(one, other):
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name_of(one)) and name_of(one) not in OWN_TOOLS
    if tool_key(name_of(one)) == tool_key(name_of(other)):
        assert skill_identity(Skill(one, one)) == skill_identity(Skill(other, other))


@QUICK
@given(SCHEMAS)
@example({"$schema": "http://json-schema.org/draft-04/schema#", "properties": {"a": {"items": [{}], "type": "array"}}})
@example({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "$defs": {"a": {"properties": 1}}})
def test_any_schema_becomes_an_object_with_no_alternatives_at_its_root(schema):
    shown = arguments_of(schema)
    jsonschema_rs.meta.validate(shown | {"$schema": DEFAULT_DIALECT})
    assert shown["type"] == "object" and all(isinstance(field, dict) for field in shown["properties"].values())
    assert not shown.keys() & {"anyOf", "oneOf", "allOf", "not", "enum", "$ref"}


KEYWORDS = st.sampled_from(
    [
        *("type", "properties", "required", "enum", "const", "pattern", "description"),
        *("items", "additionalItems", "prefixItems", "anyOf", "$ref", "$defs"),
    ]
)
JUNK = st.recursive(
    st.sampled_from([1, None, True, "#", "object", "array", "#/additionalItems", "#/$defs/type"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3),
    max_leaves=8,
)


@QUICK
@given(st.dictionaries(KEYWORDS, JUNK, max_size=2), st.sampled_from(["", "http://json-schema.org/draft-04/schema#"]))
@example({"type": "object", "additionalItems": {"properties": 1}}, "")
@example(record(a={"$ref": "#/properties/b"}, b=False), "")
def test_no_schema_that_a_card_may_hold_can_break_the_list(written, dialect):
    with suppress(UnusableSchema):
        schema = usable_schema(written, dialect)
        tool = SkillTool(Skill("s", "s", input_modes=("image/png",), input_schema=schema, output_schema=schema))
        for may_combine in (False, True):
            definition = tool.definition(may_combine=may_combine)
            usable_schema(definition["inputSchema"])
            jsonschema_rs.meta.validate(definition["outputSchema"])


def test_what_hosts_refuse_is_rewritten():
    fields = {"tags": "array", "code": {"pattern": r"\p{L}"}, "zip": {"pattern": "^[0-9]+$", "x-mcp-header": "Zip"}}
    assert arguments_of(record(**fields))["properties"] == {
        "tags": {"type": "array", "items": {}},
        "code": {"description": r"It must match the pattern \p{L}"},
        "zip": {"pattern": "^[0-9]+$"},
    }
    union = {"oneOf": [record("kind", "iban", kind={"const": 1}, iban="string"), record("kind", kind={"const": 2})]}
    assert arguments_of(union, may_combine=True) == record("kind", kind={"enum": [1, 2]}, iban="string")


@pytest.mark.parametrize("schema", [{"type": "string"}, record(名字="string")])
async def test_data_that_cannot_be_arguments_is_the_one_argument(schema):
    async def fits(schema, value):
        return []

    skill = Skill("s", "s", input_schema=schema, file_inputs=(FileInput("表", required=True),))
    assert arguments_of(schema, file_inputs=skill.file_inputs)["required"] == ["input", "file_1"]
    data, file = await SkillTool(skill).parts({"input": "x", "file_1": {"name": "a.csv", "text": "1"}}, fits)
    assert (data.data, file.filename, file.raw) == ("x", "表.csv", b"1")


async def test_a_pattern_that_cannot_be_compiled_leaves_the_types_checked():
    checker, schema = SchemaChecker(), record(code={"type": "string", "pattern": "("})
    found = [await checker.faults("shop", schema, {"code": value}) for value in ("a", 1)]
    await checker.close()
    assert found == [[], ['`code`: the value is not of type "string"']]


def test_items_are_counted_outside_strings():
    assert not item_count_exceeds(json.dumps({"csv": 'a,"b\\",[' * 100}).encode(), 10)
    assert item_count_exceeds(json.dumps([[]] * 100).encode(), 10)
