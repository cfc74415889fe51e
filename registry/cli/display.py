"""Agents and their problems, in words."""

from collections.abc import Sequence

import click
import msgspec

from registry.cli.call_settings import describe
from registry.cli.tables import print_fields, print_table, wrap
from registry.cli.terminal import line, moment, style, verdict
from registry.protocol.samples import SampleReport
from registry.protocol.schemas import DEFAULT_NAMESPACE, Agent, Endpoint, Problem

_MOST_SKILLS_IN_A_ROW = 5
_MOST_OF_A_SAMPLE = 60


def title(agent: Agent) -> str:
    return f"{agent.name or agent.url} ({agent.id})"


def print_status(agent: Agent) -> None:
    at = f" at {agent.endpoint.url}" if agent.status == "live" and agent.endpoint else ""
    click.echo(f"{line(title(agent))} is {verdict(agent.condition or agent.status)}{line(at)}")
    _print_indented(agent.reason or "")


def print_verdict(agent: Agent) -> None:
    print_status(agent)
    if agent.skills:
        _print_indented(f"Skills: {_some_skills(agent)}")
    print_samples([sample for sample in agent.sample_results if sample.last and sample.last.outcome != "passed"])
    _print_other_problems(agent)


def print_agents(agents: Sequence[Agent]) -> None:
    namespaced = any(agent.namespace != DEFAULT_NAMESPACE for agent in agents)
    rows = [
        {
            "ID": agent.id,
            "NAME": agent.name or "-",
            "STATUS": agent.condition or agent.status,
            "NAMESPACE": agent.namespace if namespaced else None,
            "SKILLS": _some_skills(agent) or "-",
            "URL": agent.url,
            "REASON": agent.reason,
        }
        for agent in agents
    ]
    print_table(rows, cut=("NAME", "NAMESPACE", "SKILLS", "URL"), note="REASON")


def print_agent(agent: Agent) -> None:
    print_status(agent)
    click.echo()
    print_fields(
        {
            "Description": agent.description,
            "Version": agent.version,
            "URL": agent.url,
            "Card": agent.card_url,
            "Endpoints": ", ".join(map(_endpoint, agent.endpoints)),
            "Guarded": "yes: the probe was turned away, so a gateway may be answering" if agent.guarded else None,
            "Signature": agent.signature,
            "Listed by": agent.source_id,
            "Namespace": agent.namespace,
            "Owner": agent.owner,
            "Weight": agent.weight,
            "Labels": labels(agent),
            "Managed by": agent.managed_by,
            "Checked every": f"{agent.check_seconds:,} s" if agent.check_seconds else None,
            "Timeout": f"{agent.timeout_seconds:,} s" if agent.timeout_seconds else None,
            **describe(agent),
            "Leases": agent.leases or None,
            "Registered": moment(agent.registered_at),
            "Checked": moment(agent.checked_at) if agent.checked_at else None,
            "Proved": f"{moment(agent.proved_at)}, by a {agent.proved_by}" if agent.proved_at else None,
        }
    )
    if agent.skills:
        click.echo()
    rows = [
        {
            "SKILL": skill.id,
            "TAGS": ", ".join(skill.tags) or None,
            "TAKES": ", ".join(skill.input_modes),
            "GIVES": ", ".join(skill.output_modes),
            "DESCRIPTION": skill.description or None,
        }
        for skill in agent.skills
    ]
    print_table(rows, cut=("TAGS", "TAKES", "GIVES"), note="DESCRIPTION")
    print_samples(agent.sample_results)
    _print_other_problems(agent)


def print_samples(samples: Sequence[SampleReport]) -> None:
    for sample in samples:
        last = sample.last
        outcome = verdict(last.outcome.replace("_", " ") if last else "pending")
        took = f" in {last.seconds:.3g} s" if last and last.outcome in ("passed", "failed") else ""
        click.echo(f"\nSample {line(repr(sample.send[:_MOST_OF_A_SAMPLE]))}: {outcome}{took}")
        if last and last.reason:
            _print_indented(f"Why: {last.reason}.")
        _print_indented(f"Expected: {msgspec.json.encode(sample.expect).decode()}")
        if last and last.reply:
            _print_indented(f"Got: {last.reply}")


def print_problems(problems: Sequence[Problem]) -> None:
    for problem in problems:
        where = f" at {line(problem.path)}" if problem.path else ""
        click.echo(f"{verdict(problem.severity)} {style(line(problem.code), bold=True)}{where}")
        _print_indented(problem.message)


def labels(agent: Agent) -> str:
    return ", ".join(f"{key}={value}" for key, value in agent.labels.items())


def _print_other_problems(agent: Agent) -> None:
    """Print the agent's problems, except the one that was already printed as its reason."""
    if problems := [problem for problem in agent.problems if problem.message != agent.reason]:
        click.echo()
        print_problems(problems)


def _print_indented(text: str) -> None:
    for part in wrap(line(text), indent=2):
        click.echo(f"  {part}")


def _some_skills(agent: Agent) -> str:
    more = len(agent.skills) - _MOST_SKILLS_IN_A_ROW
    return ", ".join(skill.id for skill in agent.skills[:_MOST_SKILLS_IN_A_ROW]) + (f" +{more}" if more > 0 else "")


def _endpoint(endpoint: Endpoint) -> str:
    return f"{endpoint.url} ({endpoint.binding} {endpoint.protocol_version})"
