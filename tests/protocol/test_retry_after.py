import random
import time

import pytest

from registry.protocol.retry_after import retry_after_seconds

DATES = ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("3", 3), (" 120 ", 120), ("0", 0), ("1.5", 1.5), ("9" * 5000, 86_400), ("Sun, 06 Nov 1994 08:49:37 GMT", 0)],
    ids=lambda value: str(value)[:30],
)
def test_a_wait_is_between_nothing_and_a_day(value, seconds):
    assert retry_after_seconds(value) == seconds


@pytest.mark.parametrize("value", [None, "", "soon", "-1", "nan", "inf", "1e9", "²", "Sun, 32 Nov 2094 08:49:37 GMT"])
def test_what_cannot_be_read_asks_for_no_wait(value):
    assert retry_after_seconds(value) is None


@pytest.mark.parametrize("layout", DATES)
def test_each_of_the_three_date_formats_is_read(layout):
    assert 590 < retry_after_seconds(time.strftime(layout, time.gmtime(time.time() + 600))) <= 600


def test_no_damaged_date_raises():
    rng = random.Random(1)
    for _ in range(5000):
        pieces = list(time.strftime(rng.choice(DATES), time.gmtime(rng.randrange(2**32))))
        for _ in range(rng.randint(1, 4)):
            pieces[rng.randrange(len(pieces))] = rng.choice(["", " ", ",", ":", "-", "+", ".", "0", "9" * 30, "٣"])
        assert 0 <= (retry_after_seconds("".join(pieces)) or 0) <= 86_400
