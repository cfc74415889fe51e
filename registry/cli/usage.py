"""The command `usage`, and what other commands say of an agent's callers."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import click
from msgspec.structs import replace

from registry.cli.connection import collect, connect
from registry.cli.filters import namespaces_option, skill_filter
from registry.cli.naming import agent_ids, complete_agent
from registry.cli.options import command, json_option, limit_option, option, registry_options
from registry.cli.tables import print_table
from registry.cli.terminal import count, moment, output, remark
from registry.client.api import RegistryApi
from registry.protocol.errors import NotFound, RegistryUnavailable
from registry.protocol.schemas import Page
from registry.protocol.usage import CallerUsage, UsageRow

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_MOST_NAMED = 5
_ANONYMOUS = "(no token)"


class _Since(click.ParamType[datetime]):
    name = "when"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            if ago := re.fullmatch(r"(\d+) ?([smhd])", value.strip().lower()):
                return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
            return datetime.fromisoformat(value.strip()).astimezone(UTC)
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is no time. Give an age such as 30m, 12h or 7d, or a date such as 2027-01-31.")


@command()
@skill_filter
@option("--agent", scoped=True, metavar="AGENT", shell_complete=complete_agent, help="Only the use of this agent.")
@option("--caller", scoped=True, metavar="OWNER", help="Only the use by this owner's tokens.")
@option(
    "--since", scoped=True, type=_Since(), help="An age such as 30m, 12h or 7d, or a date. Unset, all that is kept."
)
@limit_option()
@json_option()
@registry_options
@namespaces_option()
def usage(
    agent: str | None, since: datetime | None, limit: int | None, namespace: Sequence[str], **filters: Any
) -> None:
    """List who resolves and calls what.

    Admins see all usage. Others see their own, and that of their own agents.

    \b
    Examples:
      agent-registry usage --since 1h
      agent-registry usage --skill translate_en2zh --json
    """
    api = connect()
    if agent:  # a whole id may be that of an agent that has been removed
        [agent] = [agent] if re.fullmatch(r"[0-9a-f]{16}", agent) else agent_ids(api, [agent], namespace)
    page = collect(api.usage, limit, agent_id=agent, since=since and since.isoformat(), namespace=namespace, **filters)
    rows = sorted(page.items, key=lambda it: (it.namespace, it.skill, -it.calls, -it.resolves, it.caller))
    output(replace(page, items=rows, total=max(page.total, len(rows))), _print_usage)


def _print_usage(page: Page[UsageRow]) -> None:
    several_namespaces = len({it.namespace for it in page.items}) > 1
    rows = [
        {
            "NAMESPACE": it.namespace if several_namespaces else None,
            "SKILL": it.skill,
            "CALLER": it.caller or _ANONYMOUS,
            "AGENT": it.agent_id,
            "RESOLVES": it.resolves,
            "CALLS": it.calls,
            "FAILURES": it.failures,
            "MEAN": _duration(it.mean_seconds),
            "MAX": _duration(it.max_seconds),
            "LAST USED": moment(it.used_at)[:-3],
        }
        for it in page.items
    ]
    print_table(rows, cut=("SKILL", "CALLER"))
    if not page.items:
        remark("No usage was found. Clients report theirs every few seconds.")
    if page.next_cursor:
        remark("There are more. Raise --limit, or narrow the list.")


def _duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def dependents_in_words(api: RegistryApi, agent_id: str) -> list[str]:
    """A warning for each skill in use that would have no live agent without this one."""
    try:
        last_of = api.dependents(agent_id).last_of
    except (NotFound, RegistryUnavailable):
        return []  # the command's own request says what is wrong, if anything is
    return [
        f"Warning: no other live agent offers {it.skill!r}. In the last week it was used by {_named(it.callers)}."
        for it in last_of
        if it.callers
    ]


def _named(callers: Sequence[CallerUsage]) -> str:
    named = [
        f"{it.caller or _ANONYMOUS} ({count(it.calls, 'call') if it.calls else count(it.resolves, 'resolve')})"
        for it in callers[:_MOST_NAMED]
    ]
    return ", ".join(named) + (f" and {len(callers) - len(named):,} more" if len(callers) > len(named) else "")
