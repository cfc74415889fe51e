import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.protocol.choice import WeightedPool


@given(st.lists(st.sampled_from([0, 1, 5, 1_000_000]), max_size=60), st.integers(1, 12))
def test_a_draw_has_no_repeats_and_weight_zero_comes_last(weights, limit):
    drawn = WeightedPool(range(len(weights)), weights).draw(limit)

    assert len(set(drawn)) == len(drawn) == min(limit, len(weights))
    assert [weights[index] > 0 for index in drawn] == sorted((weight > 0 for weight in weights), reverse=True)[:limit]


@pytest.mark.parametrize("others", [3, 300])
def test_an_item_comes_first_in_proportion_to_its_weight(others):
    random.seed(1)
    pool = WeightedPool(range(others + 1), [others] + [1] * others)

    assert 0.47 < Counter(pool.draw(2)[0] for _ in range(4000))[0] / 4000 < 0.53
