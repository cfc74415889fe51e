"""The command `usage`, and what other commands say of an agent's callers."""

import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click
from msgspec.structs import replace

from registry.cli.connection import collect, connect
from registry.cli.filters import namespaces_option, skill_filter
from registry.cli.naming import complete_agent, past_agent_id
from registry.cli.options import command, json_option, limit_option, option, registry_options
from registry.cli.tables import Cell, print_table
from registry.cli.terminal import count, moment, output, remark
from registry.cli.times import When, duration
from registry.client.api import RegistryApi
from registry.protocol.credentials import CallersChange
from registry.protocol.errors import NotFound, RegistryUnavailable
from registry.protocol.schemas import Agent, CallSettings, Page
from registry.protocol.usage import CallerUsage, UsageRow, UsageTotals, VersionUsage

_MOST_NAMED = 5
_ANONYMOUS, _NO_AGENT = "(no token)", "(none)"


@command()
@skill_filter
@option("--agent", scoped=True, metavar="AGENT", shell_complete=complete_agent, help="Only the use of this agent.")
@option("--caller", scoped=True, metavar="OWNER", help="Only the use by this owner's tokens.")
@option("--since", scoped=True, type=When(), help="An age such as 30m or 7d, a time such as 14:05, or a date.")
@option("--by-version", is_flag=True, help="With --skill: a row for each version, to compare a canary with the rest.")
@limit_option()
@json_option()
@registry_options
@namespaces_option()
def usage(
    agent: str | None,
    since: datetime | None,
    by_version: bool,
    limit: int | None,
    namespace: Sequence[str],
    **filters: Any,
) -> None:
    """List who resolves and calls what.

    Admins see all usage. Others see their own, and that of their own agents.

    \b
    Examples:
      agent-registry usage --since 1h
      agent-registry usage --skill translate_en2zh --by-version
    """
    if by_version and (agent or not filters["skill"]):
        raise click.UsageError("--by-version compares all the replicas of one skill. Give --skill, and no --agent.")
    api, filters = connect(), filters | {"since": since and since.isoformat(), "namespace": namespace}
    if by_version:
        return output(api.usage_by_version(**filters), _print_versions)
    page = collect(api.usage, limit, agent_id=agent and past_agent_id(api, agent, namespace), **filters)
    rows = sorted(page.items, key=lambda it: (it.namespace, it.skill, -it.calls, -it.resolves, it.caller))
    return output(replace(page, items=rows, total=max(page.total, len(rows))), _print_usage)


def _print_usage(page: Page[UsageRow]) -> None:
    several_namespaces = len({it.namespace for it in page.items}) > 1
    several_versions = len({row.version for row in page.items if row.version}) > 1
    shown = _count_columns(page.items)
    rows = [
        {
            "NAMESPACE": row.namespace if several_namespaces else None,
            "SKILL": row.skill,
            "CALLER": row.caller or _ANONYMOUS,
            "AGENT": row.agent_id or _NO_AGENT,
            "VERSION": row.version if several_versions else None,
            "RESOLVES": row.resolves,
            **_call_columns(row, shown),
            "LAST USED": moment(row.used_at)[:-3],
        }
        for row in page.items
    ]
    _print_rows(rows)
    if page.next_cursor:
        remark("There are more. Raise --limit, or narrow the list.")


def _print_versions(page: Page[VersionUsage]) -> None:
    several_namespaces = len({row.namespace for row in page.items}) > 1
    shown = _count_columns(page.items)
    rows = [
        {
            "NAMESPACE": row.namespace if several_namespaces else None,
            "VERSION": row.version or "(none)",
            **_call_columns(row, shown),
            "LAST USED": moment(row.used_at)[:-3],
        }
        for row in page.items
    ]
    _print_rows(rows)


def _count_columns(rows: Sequence[UsageTotals]) -> list[str]:
    """Return the names of the counts to show, leaving out those that add nothing in any row."""
    outcomes = [name for name in ("rejected", "abandoned") if any(getattr(row, name) for row in rows)]
    has_failovers = any(row.attempts > row.calls for row in rows)
    return ["calls", "failures", *outcomes, *(("attempts", "failed_attempts") if has_failovers else ())]


def _call_columns(row: UsageTotals, shown: Sequence[str]) -> dict[str, Cell]:
    return {
        **{name.upper().replace("_", " "): getattr(row, name) for name in shown},
        "MEAN": duration(row.mean_seconds),
        "MAX": duration(row.max_seconds),
    }


def _print_rows(rows: Sequence[dict[str, Cell]]) -> None:
    print_table(rows, cut=("SKILL", "CALLER", "VERSION"))
    if not rows:
        remark("No usage was found. Clients report theirs every few seconds.")


def dependents_in_words(api: RegistryApi, agent_id: str) -> list[str]:
    """Return a warning for each skill in use that would have no live agent without this one."""
    try:
        dependents = api.dependents(agent_id)
    except (NotFound, RegistryUnavailable):
        return []  # the command's own request says what is wrong, if anything is
    return [
        f"Warning: {who} offers {skill.skill!r}. In the last week it was used by {_named(skill.callers)}."
        for who, skills in (
            ("no other live agent", dependents.last_of),
            ("no other agent that is not degraded", dependents.last_healthy_of),
        )
        for skill in skills
        if skill.callers
    ]


def warn_of_shutting_out(api: RegistryApi, agent: Agent, change: CallSettings) -> bool:
    """Say which of the last week's callers the change would shut out, and return whether there are any."""
    if change.callers is None and not change.credential:
        return False
    if shut_out := api.shut_out_by(agent.id, CallersChange(change.callers, change.credential)).items:
        named = _named(shut_out, most=len(shut_out))
        remark(f"Warning: this shuts out callers who used {agent.name or agent.url} in the last week: {named}.")
    return bool(shut_out)


def confirm_shutting_out(api: RegistryApi, agent: Agent, change: CallSettings) -> None:
    if warn_of_shutting_out(api, agent, change) and sys.stdin.isatty():
        click.confirm("Go on?", abort=True, err=True)


def _named(callers: Sequence[CallerUsage], most: int = _MOST_NAMED) -> str:
    named = [
        f"{use.caller or _ANONYMOUS} ({count(use.calls, 'call') if use.calls else count(use.resolves, 'resolve')})"
        for use in callers[:most]
    ]
    return ", ".join(named) + (f" and {len(callers) - len(named):,} more" if len(callers) > len(named) else "")
