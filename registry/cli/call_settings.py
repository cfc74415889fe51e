"""The flags that say how an agent is called, and those settings in words."""

from pathlib import Path
from typing import Any

import click

from registry.cli.options import option, together
from registry.cli.terminal import count
from registry.protocol.samples import Sample
from registry.protocol.schemas import EVERY_OWNER, Agent

_SECTION = "How it is called"


def read_samples(_: click.Context, __: click.Parameter, path: str | None) -> tuple[Sample, ...] | None:
    if not path:
        return None if path is None else ()
    from registry.sample_files import read_file  # YAML is slow to import

    return read_file(Path(path))


def _callers(_: click.Context, __: click.Parameter, owners: tuple[str, ...]) -> tuple[str, ...] | None:
    return tuple(filter(None, owners)) if owners else None


def _setting(*flags: str, **settings: Any) -> Any:
    return option(*flags, scoped=True, section=_SECTION, **settings)


call_options = together(
    _setting(
        "--samples",
        metavar="FILE",
        callback=read_samples,
        help="A YAML or JSON list of messages that prove that it works. '' is none.",
    ),
    _setting("--credential", metavar="NAME", help="Your stored credential that it needs. '' is none."),
    _setting(
        "--caller",
        "callers",
        multiple=True,
        metavar="OWNER",
        callback=_callers,
        help="Another owner who may call it through the gateway. Repeats. '*' is everyone, and '' is nobody else.",
    ),
    _setting("--context-header", metavar="NAME", help="The header in which it gets a conversation's id. '' is none."),
    _setting("--max-tasks", type=click.IntRange(0), metavar="N", help="How many tasks it runs at once. 0 is no limit."),
    _setting(
        "--calls-per-minute",
        type=click.IntRange(0),
        metavar="N",
        help="How many messages each owner may send it in a minute. 0 is no limit.",
    ),
    _setting(
        "--shares-tasks/--no-shares-tasks",
        default=None,
        help="Your replicas that say so keep tasks in one store, so any of them can take a follow-up.",
    ),
)


def describe(agent: Agent) -> dict[str, str | int | None]:
    """Return the call settings by label, for `print_fields`. One that is unset or private is None."""
    is_restricted = agent.callers is not None and EVERY_OWNER not in agent.callers
    return {
        "Samples": count(len(agent.samples), "sample") if agent.samples else None,
        "Credential": agent.credential,
        "Callers": (", ".join(agent.callers or ()) or "only its owner and admins") if is_restricted else None,
        "Context header": agent.context_header,
        "Max tasks": agent.max_tasks or None,
        "Calls per minute": agent.calls_per_minute or None,
        "Shares tasks": "yes" if agent.shares_tasks else None,
    }
