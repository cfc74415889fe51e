"""The command `audit`."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click
import msgspec

from registry.cli.connection import collect, connect, remark_on_rest
from registry.cli.naming import agent_ids, complete_agent
from registry.cli.options import SECTION, command, json_option, limit_option, option, registry_options
from registry.cli.tables import print_table
from registry.cli.terminal import moment, output, remark
from registry.cli.times import When
from registry.protocol.schemas import AuditEntry, Page


@command()
@option("--agent", scoped=True, metavar="AGENT", shell_complete=complete_agent, help="Only changes to this agent.")
@option("--subject", metavar="ID", help="Only changes to this id: a token's, or that of an agent that is gone.")
@option("--actor", metavar="ACTOR", help="Only changes by this actor: a token's name, or as the list shows it.")
@option("--search", scoped=True, metavar="TEXT", help="Only changes with this in their action, name or values.")
@option("--since", scoped=True, type=When(), help="An age such as 30m, a time such as 14:05, or a date.")
@option("--until", scoped=True, type=When(), help="As --since.")
@limit_option(50)
@json_option()
@registry_options
@option("--namespace", section=SECTION, multiple=True, metavar="NAME", help="Where to look for --agent. Unset, all.")
def audit(
    agent: str | None,
    subject: str | None,
    actor: str | None,
    search: str | None,
    since: datetime | None,
    until: datetime | None,
    limit: int,
    namespace: Sequence[str],
) -> None:
    """List who changed what, newest first.

    \b
    Examples:
      agent-registry audit
      agent-registry audit --agent translator --limit 200 --json
    """
    if agent and subject:
        raise click.UsageError("Give --agent or --subject, not both.")
    api = connect()
    if agent:
        [subject] = agent_ids(api, [agent], namespace)
    times = {name: at.isoformat() for name, at in (("since", since), ("until", until)) if at}
    output(collect(api.audit, limit, actor=actor, subject=subject, q=search, **times), _print_audit)


def _print_audit(page: Page[AuditEntry]) -> None:
    rows = [
        {
            "TIME": moment(entry.at),
            "ACTOR": entry.actor,
            "ACTION": entry.action,
            "SUBJECT": entry.subject,
            "NAME": entry.name,
            "CHANGES": _changes(entry),
        }
        for entry in page.items
    ]
    print_table(rows, cut=("NAME",), note="CHANGES")
    if not page.items:
        remark("No change was found.")
    remark_on_rest(page)


def _changes(entry: AuditEntry) -> str:
    """Summarise an entry: what was made or deleted, or else each field before and after."""
    changes = entry.changes
    if {"registered_at", "created_at", "skill"} & changes.keys():
        named = [name for name in ("url", "name", "role", "skill", "namespace", "owner") if name in changes]
        return ", ".join(f"{name}: {changes[name][0] or changes[name][1]}" for name in named)
    return ", ".join(_change(name, old, new) for name, (old, new) in changes.items())


def _change(name: str, old: Any, new: Any) -> str:
    if name.endswith("_digest") or isinstance(new, list):
        return f"{name.removesuffix('_digest')} changed"
    return f"{name}: {_brief(old)} → {_brief(new)}"


def _brief(value: Any) -> str:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text if len(text) <= 60 else f"{text[:59]}…"
