import json
import re
from pathlib import Path
from random import Random

import pytest

from registry.cards import nesting_exceeds
from tests.cards.mutations import check_invariants, mutate
from tests.cards.samples import CARDS, SETTINGS

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("seed", range(len(CARDS)))
def test_any_damaged_card_is_refused_or_can_be_stored_served_and_read_again(seed):
    random = Random(seed)
    verdicts = [check_invariants(mutate(CARDS[seed], random), SETTINGS).card is not None for _ in range(300)]
    assert 100 < sum(verdicts) < 300


def test_random_bytes_are_refused():
    random = Random(0)
    assert not any(check_invariants(random.randbytes(size % 40), SETTINGS).card for size in range(1000))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_nesting_is_measured_exactly_whatever_the_strings_hold(encoding):
    random = Random(encoding)

    def text():
        # In UTF-16, these Chinese letters hold the bytes of a bracket, a quote and a backslash.
        return "".join(random.choices('[]{}"\\\\a孛丢屜筻', k=random.randint(0, 6)))

    for _ in range(200):
        value, depth = text(), random.randint(1, 12)
        for _ in range(depth):
            value = random.choice([[text(), value, text()], {text() + "k": text(), text(): value}])
        data = json.dumps(value, ensure_ascii=False).encode(encoding)
        assert nesting_exceeds(data, depth - 1)
        assert not nesting_exceeds(data, depth)


def test_the_manual_lists_exactly_the_problem_codes_in_the_source():
    source = "".join(path.read_text() for path in (ROOT / "registry/cards").glob("*.py"))
    raised = re.findall(r'(?:warn\(|Unusable\(|"warning", )\s*"(\w+)"|"(signature_\w+)"', source)
    listed = re.findall(r"`(\w+_\w+)`", (ROOT / "docs/cards.md").read_text().partition("## Problems")[2])
    assert sorted(listed) == sorted({"".join(groups) for groups in raised})
