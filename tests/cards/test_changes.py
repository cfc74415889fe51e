import json

import pytest

from registry.cards import diff, summarize
from registry.protocol.schemas import CardChanges, ChangedValue
from tests.cards.samples import SKILL, URL, V0_2, card_of


def test_a_first_card_adds_its_skills():
    assert diff(None, card_of(V0_2)) == CardChanges(skills_added=("file-return",))


def test_each_kind_of_change_is_reported():
    old = V0_2 | {"skills": [SKILL, "audit"]}
    new = V0_2 | {"name": "Taxes", "version": "2.1", "url": f"{URL}/2", "skills": ["refund", SKILL | {"tags": []}]}
    assert diff(card_of(old), card_of(new)) == CardChanges(
        skills_added=("refund",),
        skills_removed=("audit",),
        skills_changed=("file-return",),
        name=("Tax", "Taxes"),
        version=("2.0.0", "2.1"),
        endpoint=(URL, f"{URL}/2"),
        values=(ChangedValue("file-return", "tags", json.dumps(SKILL["tags"], separators=(",", ":")), ""),),
        breaking=("The skill audit has gone.",),
    )


def test_a_long_value_is_cut_to_where_it_differs():
    [value] = diff(*(card_of(V0_2 | {"description": "a" * 999 + end}) for end in ("old", "new"))).values
    assert value == ChangedValue(None, "description", f"…{'a' * 40}old", f"…{'a' * 40}new")


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ({"generatedAt": "noon"}, "No change that affects callers"),
        ({"version": None, "skills": [SKILL, "refund"]}, "Version 2.0.0 → none; added skill refund"),
        ({"skills": [SKILL, *(f"s{n}" for n in range(999))]}, "Added skills s0, s1, s2 and 996 more"),
        ({"skills": [SKILL | {"security": [{"key": []}]}]}, "Changed skill file-return"),
        ({"protocolVersion": "1.0"}, "Changed supportedInterfaces"),
        ({"description": "New.", "iconUrl": "/icon.png"}, "Changed description, iconUrl"),
    ],
)
def test_the_summary_is_one_short_line(change, line):
    assert summarize(diff(card_of(V0_2), card_of(V0_2 | change))) == line
