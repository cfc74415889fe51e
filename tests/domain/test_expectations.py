import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.domain.expectations import Answer, find_fault, is_subset
from registry.protocol.samples import Expectation


@pytest.mark.parametrize(
    ("expect", "answer", "fault"),
    [
        ({}, Answer("completed", ""), None),
        ({}, Answer("failed", "Key expired"), "state failed"),
        ({"state": "input-required", "contains": "city"}, Answer("input-required", "Which CITY?"), None),
        ({"contains": ("早安", "STRASSE")}, Answer("completed", "Die Straße"), None),
        ({"contains": ("早安", "早上好")}, Answer("completed", "asdf"), "text"),
        ({"contains": "paris"}, Answer("completed", "", [{"city": "Paris"}]), None),
        ({"data": {"a": {"b": 1}}}, Answer("completed", "", [{}, {"a": {"b": 1.0, "c": 2}}]), None),
        ({"data": {"ok": True}}, Answer("completed", "", [{"ok": 1}]), "data"),
        ({"data": {"gone": None}}, Answer("completed", "", [{}]), "data"),
        ({"data": {"tags": ["b"]}}, Answer("completed", '{"tags": ["a", "b"]}'), None),
        ({"data": {"a": 1}}, Answer("completed", 'Here it is:\n```json\n{"a": 1}\n```'), None),
        ({"data": {"a": 1}}, Answer("completed", '```\n{"a": 2}\n```'), "data"),
        ({"data": {}}, Answer("completed", "no JSON"), "data"),
        ({"data": {}}, Answer("completed", "[" * 100_000), "data"),
    ],
)
def test_an_answer_is_held_to_what_is_expected(expect, answer, fault):
    found = find_fault(Expectation(**expect), answer)
    assert fault in found if fault else found is None


SCALARS = st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from("ab")
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner))


@settings(max_examples=50)
@given(JSON, JSON)
def test_a_value_is_a_subset_of_itself_with_anything_added(value, extra):
    assert is_subset({"x": [value]}, {"x": [extra, value], "y": extra})
    assert not is_subset({"x": [value], "y": extra}, {"x": [value]})
