import ast
import html
import json
import re
import shlex
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.operations.fleet import Window, as_it_was
from registry.operations.usage import UsageOverTime
from registry.protocol.schemas import HistoryEntry
from registry.protocol.usage import UsagePoint
from registry.web.console import snippets, text
from registry.web.console.availability import BARS, availability
from registry.web.console.periods import SPANS, Period
from registry.web.console.traffic import Traffic

NOW = 1_800_000_030.0
awkward = st.text(st.characters(codec="utf-8") | st.sampled_from("'\"`$\\<>&:\n\x1b"), min_size=1)


def ago(seconds):
    return datetime.fromtimestamp(NOW - seconds, UTC)


def history(*changes):
    """From pairs of an age in seconds and a status, newest first."""
    return [HistoryEntry(ago(age), "status", status, None, "") for age, status in changes]


def test_a_short_outage_shows_in_its_bar_and_never_rounds_to_100():
    shown = availability(history((40_000, "live"), (40_001, "down"), (80_000, "live")), (), NOW)
    statuses = [bar.condition for bar in shown.bars]
    assert (shown.period.span, shown.percent_live, statuses.count("down"), statuses[0]) == ("24h", 99.99, 1, None)


def test_a_time_with_no_crawler_is_grey_and_left_out_of_the_percentage():
    shown = availability(history((60, "down"), (240, "live")), [(ago(180), ago(60))], NOW)
    assert (shown.percent_live, shown.seconds["unchecked"]) == (50, 120)
    assert [bar.condition for bar in shown.bars[-4:]] == ["unchecked", "unchecked", "down", "down"]


def test_traffic_weighs_latency_by_calls_and_shows_a_single_failure():
    def point(age, calls, failures, mean):
        return UsagePoint(start=ago(age), resolves=0, calls=calls, failures=failures, mean_seconds=mean, max_seconds=9)

    a, b = [point(30, 9000, 0, 1)], [point(30, 1000, 1, 2), point(-99, 0, 0, None)]
    traffic = Traffic(UsageOverTime(60, a + b, {"a": a, "b": b}, [], []), Period.latest("1h", NOW))
    whole, (_, quiet, unused) = traffic.whole, traffic.each("abc")
    assert (whole.series.totals.latency, whole.failures) == (1.1, "M60.1 100v-4h.8V100z")
    assert (quiet.most_calls, unused.calls, unused.latency) == (9000, "", "")
    assert [text.percent(part, 10_000) for part in (1, 500, 9999, 10_000)] == ["under 0.1%", "5%", "99.9%", "100%"]


@given(st.sets(st.integers(0, 30)), st.sets(st.integers(0, 30)), st.sets(st.integers(0, 30)), st.integers(0, 35))
def test_any_page_is_that_of_the_list_as_it_was(unchanged, now, then, start):
    now, then = now - unchanged, then - unchanged
    page = as_it_was(Window(start, 3), sorted(unchanged | now), sorted(now), sorted(then), key=int)
    assert list(page) == sorted(unchanged | then)[start : start + 3]


def test_with_no_verdict_there_is_no_percentage():
    assert availability([], (), NOW).percent_live is availability(history((5, "pending")), (), NOW).percent_live is None


@given(
    st.lists(st.tuples(st.integers(-10, 4_000_000), st.sampled_from(["live", "down", "draining"])), min_size=1),
    st.lists(st.tuples(st.integers(0, 4_000_000), st.integers(0, 4_000_000))),
    st.sampled_from(list(SPANS)),
)
def test_bars_count_each_second_on_record_once_even_if_clocks_disagree(changes, gaps, span):
    shown = availability(
        history(*changes), [(ago(start), ago(end)) for start, end in gaps], NOW, Period.latest(span, NOW)
    )
    on_record = min(max(0, *(age for age, _ in changes)), NOW - shown.bars[0].start)
    assert len(shown.bars) == BARS
    assert sum(shown.seconds.values()) == pytest.approx(on_record)


@given(awkward)
def test_a_query_stays_one_value_in_the_commands_to_copy(typed):
    command = snippets.curl("http://127.0.0.1:8420/v1/search", query={"q": typed}, token=False)
    *_, option, value = shlex.split(command)
    assert (value if option == "--data-urlencode" else "=".join(*parse_qsl(value))) == f"q={typed}"
    assert command.replace("\\\n", "").isprintable()

    source = snippets.python("http://127.0.0.1:8420", "search", {"q": typed})
    assert ast.parse(source).body[-1].body[0].iter.keywords[0].value.value == typed


@given(awkward)
def test_text_stays_text(given):
    def shown(markup):
        bare = re.sub(r'</?(bdi|span|code)( \w+="\w+")?>', "", str(markup))
        assert "<" not in bare
        return html.unescape(bare)

    assert shown(text.words(given)) == given
    assert shown(text.message(given)).replace("`", "") == given.replace("`", "")
    assert json.loads(shown(text.coloured({given: [given]}))) == {given: [given]}


@pytest.mark.parametrize(
    ("given", "language"), [("Skill 翻译", "zh"), ("翻訳する", "ja"), ("번역", "ko"), ("Café", None)]
)
def test_text_is_marked_with_the_language_that_picks_its_font(given, language):
    assert re.match(r'<bdi(?: lang="(\w+)")?>', text.words(given))[1] == language
