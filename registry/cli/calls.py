"""The command `calls`."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, get_args

import click

from registry.cli.connection import collect, connect
from registry.cli.filters import namespaces_option, skill_filter
from registry.cli.naming import complete_agent, past_agent_id
from registry.cli.options import command, json_option, limit_option, option, registry_options
from registry.cli.tables import print_fields, print_table
from registry.cli.terminal import moment, output, remark
from registry.cli.times import When, duration
from registry.client.api import RegistryApi
from registry.protocol.calls import CallOutcome, CallPage, CallSource, LoggedCall, Result, trace_id_of
from registry.protocol.errors import NotFound

_AROUND = timedelta(minutes=5)
_NARROWEST = timedelta(milliseconds=10)
_UNSUCCESSFUL = ("failed", "rejected", "not_delivered", "abandoned", "unknown")
_NO_TOKEN = "(no token)"


@command()
@click.argument("call_id", metavar="[ID]", required=False)
@skill_filter
@option("--caller", scoped=True, metavar="OWNER", help="Only the calls of this owner's tokens.")
@option(
    "--agent", scoped=True, metavar="AGENT", shell_complete=complete_agent, help="Only calls that tried this agent."
)
@option("--version", scoped=True, metavar="VERSION", help="Only calls that tried an agent of exactly this version.")
@option(
    "--outcome", scoped=True, multiple=True, type=click.Choice(get_args(CallOutcome)), help="Repeats; any may hold."
)
@option("--failed", scoped=True, is_flag=True, help="Every outcome but `succeeded` and `running`.")
@option(
    "--source",
    scoped=True,
    multiple=True,
    type=click.Choice(get_args(CallSource)),
    help="Repeats; any may hold. `client` is a direct call.",
)
@option("--request-id", scoped=True, metavar="ID", help="The X-Request-ID of a reply, or an error's `request_id`.")
@option(
    "--trace-id", scoped=True, metavar="ID", help="The calls of one trace, oldest first. It takes a `traceparent` too."
)
@option("--since", scoped=True, type=When(), help="An age such as 30m or 7d, a time such as 14:05, or a date.")
@option("--until", scoped=True, type=When(), help="Only calls that began before then.")
@option("--around", scoped=True, type=When(), help="The calls that began nearest to then, within five minutes.")
@limit_option(50)
@json_option()
@registry_options
@namespaces_option()
def calls(
    call_id: str | None,
    agent: str | None,
    outcome: Sequence[str],
    failed: bool,
    trace_id: str | None,
    since: datetime | None,
    until: datetime | None,
    around: datetime | None,
    limit: int,
    namespace: Sequence[str],
    **filters: Any,
) -> None:
    """List calls, with their replicas and why they failed.

    With a call's id or its request id, show that call in full. Admins see every call. Others see their own, and the
    attempts at their own agents.

    \b
    Examples:
      agent-registry calls --caller checkout --around 14:05 --failed
      agent-registry calls --trace-id 4bf92f3577b34da6a3ce929d0e0e4736
      agent-registry calls 6633f1a2b4c5d0e8f7a91b2c
    """
    if around and (since or until):
        raise click.UsageError("Give --around, or --since and --until, not both.")
    api = connect()
    if call_id:
        return _show(api, call_id)
    filters |= {
        "agent_id": agent and past_agent_id(api, agent, namespace),
        "outcome": [*outcome, *(_UNSUCCESSFUL if failed else ())],
        "trace_id": trace_id and (trace_id_of({"traceparent": trace_id}) or trace_id.lower()),
    }

    def between(since: datetime | None, until: datetime | None) -> CallPage:
        period = {"since": since and since.isoformat(), "until": until and until.isoformat()}
        return collect(api.calls, limit, namespace=namespace, **period, **filters)

    page = _nearest(between, around, limit) if around else between(since, until)
    return output(page, lambda page: _print_calls(page, oldest_first=bool(trace_id)))


def _nearest(between: Callable[[datetime, datetime], CallPage], time: datetime, limit: int) -> CallPage:
    """Return the calls nearest to a time.

    A full page holds only the newest calls of its period, so the period is halved until all of its calls fit.
    """
    found: dict[str, LoggedCall] = {}
    reach = _AROUND
    while True:
        page = between(time - reach, time + reach)
        found |= {call.id: call for call in page.items}
        if not page.next_cursor or reach < _NARROWEST:
            break
        reach /= 2
    if reach < _AROUND:
        remark("There are more within five minutes. Raise --limit, or narrow the list.")
    nearest = sorted(found.values(), key=lambda call: abs(call.at - time))[:limit]
    return CallPage(sorted(nearest, key=lambda call: call.id, reverse=True), None)


def _show(api: RegistryApi, wanted: str) -> None:
    """Show the call with this id or request id. If several calls share the request id, list them."""
    try:
        return output(api.call(wanted), _print_call)
    except NotFound:
        if not (re.fullmatch(r"[\w.:-]{1,100}", wanted, re.ASCII) and (page := api.calls(request_id=wanted)).items):
            raise
    if len(page.items) == 1:
        return output(page.items[0], _print_call)
    return output(page, lambda page: _print_calls(page, oldest_first=True))


def _print_calls(page: CallPage, *, oldest_first: bool) -> None:
    several_namespaces = len({call.namespace for call in page.items}) > 1
    rows = [
        {
            "TIME": moment(call.at),
            "ID": call.id,
            "CALLER": "(sample)" if call.source == "sample" else call.caller or _NO_TOKEN,
            "NAMESPACE": call.namespace if several_namespaces else None,
            "SKILL": call.skill,
            "OUTCOME": call.outcome,
            "TOOK": duration(call.seconds),
            "REPLICAS AND CAUSE": _attempts_and_cause(call),
        }
        for call in (page.items[::-1] if oldest_first else page.items)
    ]
    print_table(rows, cut=("SKILL", "CALLER"), note="REPLICAS AND CAUSE")
    if not page.items:
        remark("No call was found. Of direct calls, only those that did not succeed are logged.")
    if page.next_cursor:
        remark("There are older ones. Raise --limit, or narrow the list.")


def _attempts_and_cause(call: LoggedCall) -> str:
    """Describe each replica that was tried with its cause, and then the call's own cause if that differs."""
    steps = [": ".join(filter(None, (attempt.agent_id, _cause(attempt)))) for attempt in call.attempts]
    if _cause(call) and not (call.attempts and _cause(call.attempts[-1]) == _cause(call)):
        steps.append(_cause(call))
    return " → ".join(steps)


def _cause(part: Result) -> str:
    return part.reason or part.error or ""


def _print_call(call: LoggedCall) -> None:
    print_fields(
        {
            "Id": call.id,
            "Time": moment(call.at),
            "Caller": call.caller or _NO_TOKEN,
            "Namespace": call.namespace,
            "Skill": call.skill,
            "Method": call.method,
            "Source": call.source,
            "Outcome": call.outcome,
            "Error": call.error,
            "Reason": call.reason,
            "Took": duration(call.seconds),
            "Queued": duration(call.queued_seconds or None),
            "Task": call.task_id,
            "Context": call.context_id,
            "Context moved": call.context_moved,
            "Request id": call.request_id,
            "Trace id": call.trace_id,
        }
    )
    rows = [
        {
            "ATTEMPT": number,
            "AGENT": attempt.agent_id,
            "URL": attempt.url or None,
            "OWNER": attempt.owner,
            "VERSION": attempt.version,
            "OUTCOME": attempt.outcome,
            "TOOK": duration(attempt.seconds),
            "CAUSE": _cause(attempt) or None,
        }
        for number, attempt in enumerate(call.attempts, 1)
    ]
    if rows:
        click.echo()
        print_table(rows, cut=("OWNER", "VERSION"), note="CAUSE")
