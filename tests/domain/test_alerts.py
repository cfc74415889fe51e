"""The rule that turns what is seen into what is announced, on any history."""

from itertools import pairwise

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from registry.domain import alerts
from registry.domain.alerts import DEGRADED, DOWN, IDLE, OK, Alert, Observation, Subject

GRACE = 30
AGENT, CARD = Subject("agent", "a"), Subject("card", "a")


def histories(*states):
    """Each state with how long it lasts."""
    seen = st.tuples(st.sampled_from(states), st.booleans()).map(lambda it: Observation(*it))
    return st.lists(st.tuples(seen, st.sampled_from([0.5, 5, 40, 100, 1000])), min_size=1, max_size=30)


def announced(subject, first, history):
    """Each announcement as (time, state). The alert is stored and read back at every step, as by a new process."""
    alert, now, said = alerts.baseline(subject, Observation(first), 0), 0, []
    for found, seconds in history:
        end = now + seconds
        while now < end:
            alert, is_due = alerts.advance(subject, alert, found, now, GRACE)
            alert = msgspec.json.decode(msgspec.json.encode(alert), type=Alert)
            said += [(now, alert.announced)] * is_due
            now = min(end, end if alert.wake_at is None else alert.wake_at)
    return said


@given(histories(OK, DEGRADED, DOWN, IDLE), st.sampled_from([OK, DEGRADED, DOWN]))
def test_the_last_word_is_the_state_that_lasts_and_none_is_repeated(history, last):
    said = [OK] + [state for _, state in announced(AGENT, OK, [*history, (Observation(last), 1000)])]

    assert said[-1] == last and IDLE not in said
    assert all(one != other for one, other in pairwise(said))


@given(histories(OK, DEGRADED, IDLE), st.booleans())
def test_a_failure_is_announced_in_time_whatever_came_before(history, sudden):
    delay = alerts.CONFIRM_SECONDS if sudden else GRACE
    said = announced(AGENT, OK, [*history, (Observation(DOWN, sudden), delay + 0.1)])

    assert said[-1] == (sum(seconds for _, seconds in history) + delay, DOWN)


@given(st.lists(st.floats(0.1, GRACE - 0.1), max_size=20))
def test_deploys_within_the_grace_are_never_announced(gaps):
    history = [step for gap in gaps for step in ((Observation(DOWN, sudden=False), gap), (Observation(OK), 5))]

    assert announced(AGENT, OK, history) == []


@given(st.lists(st.tuples(st.floats(2, 100), st.floats(2, 100)), min_size=3, max_size=50))
def test_flapping_of_any_length_makes_six_announcements(spells):
    history = [step for down, up in spells for step in ((Observation(DOWN), down), (Observation(OK), up))]

    assert [state for _, state in announced(AGENT, OK, [*history, (Observation(OK), 1000)])] == [DOWN, OK] * 3


@given(histories(*"abcd"))
def test_the_last_card_is_announced(history):
    said = announced(CARD, "a", [*history, (Observation("z"), alerts.FLAP_WINDOW + 1)])

    assert said[-1][1] == "z"


def test_a_card_that_changes_at_each_check_is_announced_once_in_each_window():
    said = announced(CARD, "first", [(Observation(str(n)), 10) for n in range(360)])

    assert len(said) == 2 + 3
