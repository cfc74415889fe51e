"""The call log: a list, and one call with its attempts and the rest of its trace."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from litestar.params import FromPath
from msgspec.structs import asdict, replace

from registry.web.api.calls import CallsQuery, page_of_calls
from registry.web.console import paging
from registry.web.console.pages import Html, page, render
from registry.web.console.request import ConsoleRequest

_MOST_IN_TRACE = 100


class Bar(NamedTuple):
    """A bar's position on a time line, in percent of the line's width."""

    x: float
    width: float


@page("/calls", signed_in=True)
async def list_calls(request: ConsoleRequest) -> Html:
    query = replace(request.asked(CallsQuery), limit=paging.ROWS)
    listed = await page_of_calls(request, query)
    kept = asdict(query) | {"limit": None, "cursor": None}
    return render(request, "calls.html", query=query, kept=kept, listed=listed)


@page("/calls/{call_id:str}", signed_in=True)
async def show_call(request: ConsoleRequest, call_id: FromPath[str]) -> Html:
    me, calls = request.user, request.operations.calls
    call, trace, has_more = await calls.get(me, call_id), [], False
    if call.trace_id:
        listed = await calls.page(me, trace_id=call.trace_id, limit=_MOST_IN_TRACE)
        trace, has_more = listed.items[::-1], bool(listed.next_cursor)
    # The log keeps each step's duration but not its start, so lay the steps end to end.
    steps = [call.queued_seconds, *(attempt.seconds for attempt in call.attempts)]
    return render(
        request,
        "call.html",
        call=call,
        steps=time_line(list(zip(accumulate(steps, initial=0.0), steps, strict=False)), call.seconds),
        trace=trace,
        trace_bars=time_line([((other.at - trace[0].at).total_seconds(), other.seconds) for other in trace]),
        trace_has_more=has_more,
    )


def time_line(steps: Sequence[tuple[float, float]], at_least: float = 0.0) -> list[Bar]:
    """Place steps, each a start and a length in seconds, on one scale. A minimum width keeps short ones visible."""
    whole = max([at_least, *map(sum, steps)]) or 1.0
    widths = [max(100 * seconds / whole, 0.5) for _, seconds in steps]
    return [Bar(min(100 * start / whole, 100 - width), width) for (start, _), width in zip(steps, widths, strict=True)]


ROUTES = [list_calls, show_call]
