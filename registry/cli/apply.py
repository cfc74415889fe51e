"""The command `apply`: make the registry match a file."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from registry.cli import display
from registry.cli.agents import wait_option
from registry.cli.connection import connect
from registry.cli.options import command, home_option, json_option, option, registry_options
from registry.cli.terminal import count, line, print_json, progress, remark, say, style, wants_json
from registry.cli.usage import warn_of_shutting_out
from registry.protocol.errors import RegistryError
from registry.protocol.schemas import Agent
from registry.sync.file import AgentsFile, read_agents_file
from registry.sync.reconciler import Reconciler, SyncStep, key_of, plan, token_identity

_SIGNS = {"add": ("+", "green"), "update": ("~", "yellow"), "remove": ("-", "red")}
_MOST_REFUSALS_SHOWN = 20


class _Kept(Struct, frozen=True):
    """An agent that --prune leaves, and the skills that need it."""

    namespace: str
    url: str
    skills: list[str]


@command()
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path))
@option("--prune", is_flag=True, help="Remove the agents that the file once held and no longer does.")
@option("--force", is_flag=True, help="With --prune, also remove a skill's last live agent.")
@option("--dry-run", is_flag=True, help="Print the difference, and change nothing.")
@wait_option
@json_option()
@registry_options
@home_option
def apply(path: Path, prune: bool, force: bool, dry_run: bool, wait: float, namespace: str | None) -> None:
    """Make the registry match a file of registrations.

    FILE is YAML or JSON, with a list under `agents`. A setting that it leaves out goes back to its default. Only the
    agents that this file made are touched. Exits 1 unless all of the file's agents are live, or if --prune had to
    keep an agent.

    \b
    Examples:
      agent-registry apply agents.yaml --prune --dry-run
      agent-registry apply agents.yaml --prune
    """
    if force and not prune:
        raise click.UsageError("--force goes with --prune.")
    api = connect()
    identity = token_identity(api)
    namespace = namespace or identity.namespace
    file = read_agents_file(path, namespace)
    # With the namespace in the name, applying a file to staging cannot prune what it made in production.
    reconciler = Reconciler(api, identity.owner, f"file:{namespace}/{file.name}", file.place)

    with progress("Comparing"):
        steps = plan(file.registrations, reconciler.agents())
        writes = [step for step in steps if step.action in ("add", "update")]
        unlisted = [step for step in steps if step.action == "remove"]
        removals = [step for step in unlisted if step.agent and reconciler.may_remove(step.agent)]
        _take(reconciler, writes, path, file, dry_run=True)
    _print_steps(writes, namespace)
    for step in writes:
        if step.agent and step.wanted and step.changes.keys() & {"callers", "credential"}:
            warn_of_shutting_out(api, step.agent, step.wanted)

    agents: list[Agent] = []
    unchecked: set[str] = set()
    if not dry_run:
        # Register the agents that are not live again. That changes nothing but triggers a check, as they may just have
        # been deployed.
        doubted = [step for step in steps if step.action == "keep" and step.agent and step.agent.status != "live"]
        with progress("Applying") as report:
            written = _take(reconciler, writes + doubted, path, file)
            report("Waiting for the verdicts")
            agents, unchecked = reconciler.verdicts(written, wait)
            agents = [agent for agent in agents if key_of(agent) in file.lines]

    # Pruning comes last, so that an agent's old URL serves until its new one is live.
    at_stake = reconciler.skills_at_stake(removals) if prune and not force else {}
    kept = [
        _Kept(step.agent.namespace, step.agent.url, sorted(at_stake[step.agent.id]))
        for step in removals
        if step.agent and step.agent.id in at_stake
    ]
    # A dry run checks no agent, so it cannot tell whether the new agents would offer the skills.
    is_undecided = dry_run and bool(writes)
    pruned = [step for step in removals if prune and step.agent and (is_undecided or step.agent.id not in at_stake)]
    if not dry_run:
        with progress("Pruning"):
            _take(reconciler, pruned, path, file)
    _print_steps(pruned, namespace)

    shown = writes + pruned
    live = sum(agent.status == "live" and agent.id not in unchecked for agent in agents)
    if wants_json():
        changes = list(map(step_as_json, shown))
        print_json({"managed_by": reconciler.name, "changes": changes, "kept": kept, "agents": agents})
    else:
        _print_summary(Counter(step.action for step in shown), len(file.registrations) - len(writes), dry_run=dry_run)
        if not dry_run:
            _print_verdicts(agents, unchecked)
            say(f"{live:,} of {count(len(file.registrations), 'agent')} live.")
    _explain_keeping(kept, is_undecided=is_undecided)
    if removals and not prune:
        remark(f"The file no longer holds {count(len(removals), 'agent')} that it made. --prune removes them.")
    if prune and (others := len(unlisted) - len(removals)):
        remark(
            f"Kept {count(others, 'agent')} that a file named {file.name} added from another folder or machine. "
            f"If that is this file, give it `name: {file.name}`."
        )
    sys.exit(0 if dry_run or (live == len(file.registrations) and not kept) else 1)


def _take(
    reconciler: Reconciler, steps: Sequence[SyncStep], path: Path, file: AgentsFile, *, dry_run: bool = False
) -> dict[str, Agent]:
    """Take the steps, and return the written agents by id. Raise all refusals as one error, each with its line."""
    results = reconciler.take(steps, dry_run=dry_run)
    refused = [(step, it) for step, it in zip(steps, results, strict=True) if isinstance(it, RegistryError)]
    if not refused:
        return {agent.id: agent for agent in results if isinstance(agent, Agent)}
    lines = [
        f"{path}, line {file.lines[key_of(step.wanted)]}: {error.detail}" if step.wanted else error.detail
        for step, error in refused[:_MOST_REFUSALS_SHOWN]
    ]
    fate = "Nothing was applied." if dry_run else "The file is applied only in part."
    first = refused[0][1]
    first.detail = "\n".join([*lines, f"The registry refused {count(len(refused), 'agent')}. {fate}"])
    raise first


def _explain_keeping(kept: Sequence[_Kept], *, is_undecided: bool) -> None:
    for agent in kept[:_MOST_REFUSALS_SHOWN]:
        first, *others = agent.skills
        skills = repr(first) + (f" and {count(len(others), 'other skill')}" if others else "")
        if is_undecided:
            remark(f"{agent.url} will be removed only if another agent is live with {skills} by then.")
        else:
            remark(f"{agent.url} is kept, as no live agent would be left for {skills}. --force removes it anyway.")
    if more := kept[_MOST_REFUSALS_SHOWN:]:
        remark(f"The same goes for {count(len(more), 'other agent')}.")


def _print_steps(steps: Sequence[SyncStep], home: str) -> None:
    if not wants_json():
        for step in steps:
            print_step(step, home)


def print_step(step: SyncStep, home: str) -> None:
    sign, colour = _SIGNS[step.action]
    elsewhere = f" in {step.subject.namespace}" if step.subject.namespace != home else ""
    click.echo(style(line(f"{sign} {step.subject.url}{elsewhere}"), fg=colour))
    for name, (old, new) in step.changes.items():
        before = f"{_value(name, old)} -> " if step.agent else ""
        say(f"    {name}: {before}{_value(name, new)}")


def step_as_json(step: SyncStep) -> dict[str, Any]:
    subject = step.subject
    return {"action": step.action, "namespace": subject.namespace, "url": subject.url, "settings": step.changes}


def _value(name: str, value: Any) -> str:
    if name == "card":
        return f"sha256:{value[:12]}" if value else "none"
    return json.dumps(value, ensure_ascii=False)


def _print_summary(actions: Counter[str], unchanged: int, *, dry_run: bool) -> None:
    words = ("to add", "to update", "to remove") if dry_run else ("added", "updated", "removed")
    numbers = actions["add"], actions["update"], actions["remove"]
    changed = ", ".join(f"{number:,} {word}" for number, word in zip(numbers, words, strict=True))
    say(f"{changed}, {unchanged:,} unchanged.")


def _print_verdicts(agents: Sequence[Agent], unchecked: set[str]) -> None:
    for agent in agents:
        if agent.id in unchecked:
            say(f"{display.title(agent)} has no verdict yet. Raise --wait, or see that a crawler runs.")
        elif agent.status != "live" or agent.reason:  # as when some of its skills await approval
            display.print_status(agent)
