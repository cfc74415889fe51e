"""The commands that look at registered agents and change them."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from registry.cli import display, terminal
from registry.cli.call_settings import call_options, describe
from registry.cli.connection import collect, connect, remark_on_rest
from registry.cli.filters import filter_options, namespaces_option, skill_filter, status_filter
from registry.cli.naming import agent_ids, complete_agent
from registry.cli.options import Seconds, command, json_option, limit_option, option, pairs, registry_options, together
from registry.cli.tables import print_fields, print_table
from registry.cli.terminal import count, moment, output, print_json, progress, remark, say
from registry.cli.usage import confirm_shutting_out, dependents_in_words, warn_of_shutting_out
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import Agent, AgentPage, AgentPatch, HistoryEntry, Page

_shared = together(json_option(), registry_options, namespaces_option())
_one_agent = click.argument("agent", shell_complete=complete_agent)
_agents = click.argument("agents", metavar="AGENT...", nargs=-1, required=True, shell_complete=complete_agent)

wait_option = option("--wait", scoped=True, type=Seconds(0, 300), default=30, help="Time to wait for the verdict.")
weight_option = option(
    "--weight",
    scoped=True,
    type=click.IntRange(0, 1_000_000),
    metavar="N",
    help="Its share of calls. 0 is used only as a last resort.",
)
check_options = together(
    option(
        "--check-seconds",
        type=click.IntRange(0),
        metavar="N",
        help="Seconds between its checks, as for an agent that scales to zero. 0 is the registry's default.",
    ),
    option(
        "--timeout-seconds",
        type=click.IntRange(0),
        metavar="N",
        help="Seconds that its card and its probe may each take. 0 is the registry's default.",
    ),
)
label_option = option(
    "--label", "labels", scoped=True, multiple=True, metavar="KEY=VALUE", callback=pairs, help="A label. Repeats."
)


@command("list")
@option("--ids", is_flag=True, help="Print only the ids, one a line.")
@limit_option()
@json_option()
@status_filter
@skill_filter
@filter_options
@registry_options
@namespaces_option()
def list_(ids: bool, limit: int | None, **filters: Any) -> None:
    """List agents, and why any is not live.

    \b
    Examples:
      agent-registry list
      agent-registry list --status down --status invalid
      agent-registry list --skill translate_en2zh --label env=prod --json
    """
    page = collect(connect().agents, limit, **filters)
    if ids:
        click.echo("".join(f"{terminal.line(agent.id)}\n" for agent in page.items), nl=False)
    else:
        output(page, partial(_print_fleet, filtered=any(value not in (None, ()) for value in filters.values())))
    terminal.warn_if_stale(page.stale)


def _print_fleet(page: AgentPage, *, filtered: bool) -> None:
    display.print_agents(page.items)
    if not page.items:
        remark("No agent fits the filters." if filtered else "No agents yet. Add one: agent-registry register URL")
    elif terminal.width() and not page.next_cursor:
        statuses = Counter(agent.condition or agent.status for agent in page.items).most_common()
        click.echo(f"\n{count(page.total, 'agent')}: {', '.join(f'{n:,} {status}' for status, n in statuses)}")
    remark_on_rest(page)


@command()
@_one_agent
@option("--card", scoped=True, is_flag=True, help="Print its card, as clean A2A 1.0.")
@option("--published", is_flag=True, help="Print its card as it was published.")
@option("--history", is_flag=True, help="List its card versions and status changes, newest first.")
@_shared
def show(agent: str, card: bool, published: bool, history: bool, namespace: Sequence[str]) -> None:
    """Show an agent, its card or its history.

    AGENT is an id, the start of an id, a name or a URL.

    \b
    Examples:
      agent-registry show "Weather Agent"
      agent-registry show http://127.0.0.1:9001 --history
      agent-registry show 3fa9 --card > card.json
    """
    if history and (card or published):
        raise click.UsageError("Ask for the card or for the history, not both.")
    api = connect()
    [agent_id] = agent_ids(api, [agent], namespace)
    if history:
        output(collect(partial(api.history, agent_id)), _print_history)
    elif published:
        data = api.published_card(agent_id)
        # A signature covers the exact bytes, so a file or a pipe gets them unchanged.
        click.echo(terminal.block(data.decode(errors="replace")) if terminal.width() else data, nl=False)
    elif card:
        print_json(api.card(agent_id))
    else:
        output(api.agent(agent_id), display.print_agent)


def _print_history(page: Page[HistoryEntry]) -> None:
    rows = []
    for entry in page.items:
        breaking = f". This could break callers: {' '.join(entry.breaking)}" if entry.breaking else ""
        rows.append({"TIME": moment(entry.at), "STATUS": entry.status, "CHANGE": entry.summary + breaking})
    print_table(rows)


@command()
@_agents
@_shared
def drain(agents: Sequence[str], namespace: Sequence[str]) -> None:
    """Stop handing agents out, and keep them registered.

    Each AGENT is an id, the start of an id, a name or a URL. `undrain` puts it back.

    \b
    Examples:
      agent-registry drain http://127.0.0.1:9001
      agent-registry drain $(agent-registry list --label zone=b --ids)
    """
    _set_draining(agents, namespace, draining=True)


@command()
@_agents
@_shared
def undrain(agents: Sequence[str], namespace: Sequence[str]) -> None:
    """Hand drained agents out again.

    \b
    Examples:
      agent-registry undrain http://127.0.0.1:9001
    """
    _set_draining(agents, namespace, draining=False)


def _set_draining(agents: Sequence[str], namespace: Sequence[str], *, draining: bool) -> None:
    api = connect()
    for agent_id in agent_ids(api, agents, namespace):
        warnings = dependents_in_words(api, agent_id) if draining else []
        output(api.update(agent_id, AgentPatch(draining=draining)), display.print_status, streaming=True)
        for warning in warnings:
            remark(warning)


@command()
@_one_agent
@weight_option
@label_option
@option("--remove-label", multiple=True, metavar="KEY", help="A label to take off. Repeats.")
@option("--owner", scoped=True, metavar="NAME", help="Hand the agent to this owner. Admins only.")
@option("--dry-run", scoped=True, is_flag=True, help="Only say whom --caller or --credential would shut out.")
@call_options
@_shared
def update(
    agent: str,
    weight: int | None,
    labels: dict[str, str],
    remove_label: Sequence[str],
    owner: str | None,
    dry_run: bool,
    namespace: Sequence[str],
    **settings: Any,
) -> None:
    """Change an agent's weight, labels or owner, or how it is called.

    What is not named stays as it is, other labels included.

    \b
    Examples:
      agent-registry update translator --weight 5 --label env=canary
      agent-registry update translator --remove-label env
      agent-registry update translator --max-tasks 4 --caller billing --caller support
      agent-registry update translator --owner payments
    """
    if all(value is None for value in (weight, owner, *settings.values())) and not (labels or remove_label):
        raise click.UsageError("Name a change, such as --weight, --label, --remove-label or --owner.")
    api = connect()
    [agent_id] = agent_ids(api, [agent], namespace)
    before, merged = api.agent(agent_id), None
    if labels or remove_label:
        current = before.labels
        if missing := [key for key in remove_label if key not in current]:
            raise InvalidRequest(f"The agent has no label {missing[0]!r}. It has: {', '.join(current) or 'none'}.")
        merged = {key: value for key, value in current.items() if key not in remove_label} | labels
    patch = AgentPatch(weight=weight, labels=merged, owner=owner, **settings)
    if not dry_run:
        confirm_shutting_out(api, before, patch)
        output(api.update(agent_id, patch), _print_settings)
    elif not warn_of_shutting_out(api, before, patch):
        remark("This shuts out none of the last week's callers.")


def _print_settings(agent: Agent) -> None:
    say(f"Updated {display.title(agent)}")
    settings: dict[str, Any] = {"Weight": agent.weight, "Labels": display.labels(agent) or "none", "Owner": agent.owner}
    print_fields({f"  {label}": value for label, value in (settings | describe(agent)).items()})


@command()
@_one_agent
@wait_option
@_shared
def refresh(agent: str, wait: float, namespace: Sequence[str]) -> None:
    """Fetch an agent's card and probe it now.

    Exits 1 unless it is live.

    \b
    Examples:
      agent-registry refresh translator
    """
    api = connect()
    [agent_id] = agent_ids(api, [agent], namespace)
    with progress("Waiting for the verdict"):
        checked = api.refresh(agent_id, wait=wait)
    output(checked, display.print_verdict)
    sys.exit(0 if checked.status == "live" else 1)


@command()
@_agents
@_shared
def remove(agents: Sequence[str], namespace: Sequence[str]) -> None:
    """Remove agents, with their history.

    Each AGENT is an id, the start of an id, a name or a URL. Unless each names exactly one agent, none is removed.

    \b
    Examples:
      agent-registry remove http://127.0.0.1:9001
      agent-registry remove $(agent-registry list --status invalid --ids)
    """
    api = connect()
    for agent_id in agent_ids(api, agents, namespace):
        agent, warnings = api.agent(agent_id), dependents_in_words(api, agent_id)
        api.remove(agent_id)
        output(agent, lambda it: say(f"Removed {display.title(it)}"), streaming=True)
        for warning in warnings:
            remark(warning)
        if agent.leases:
            remark("Its process holds a lease, so it will register again. Stop that process, or drain the agent.")
