"""The commands that find agents: `resolve`, `search`, `skills`, `tags` and `watch`."""

import logging
import sys
import time
from contextlib import suppress
from functools import partial
from typing import Any

import click

from registry.cli.connection import collect, connect, discover, remark_on_rest
from registry.cli.display import title
from registry.cli.filters import filter_options, namespaces_option, skill_filter, status_filter
from registry.cli.naming import complete_skill
from registry.cli.options import Seconds, command, json_option, limit_option, option, registry_options, together
from registry.cli.tables import print_table
from registry.cli.terminal import count, line, output, progress, remark, say, verdict, warn_if_stale
from registry.protocol.errors import NotFound, RegistryUnavailable
from registry.protocol.schemas import Event, Page, Resolution, SearchPage, SkillSummary, TagSummary

_everywhere = together(filter_options, registry_options, namespaces_option())

# What `resolve` and `call` share.
skill_argument = click.argument("skill", shell_complete=complete_skill)
query_option = option("--query", "-q", scoped=True, is_flag=True, help="SKILL says in words what is needed.")
wait_option = option("--wait", scoped=True, type=Seconds(0), default=0, help="Time to wait for an agent to go live.")
at_home = together(filter_options, registry_options, namespaces_option("the token's first"))


@command()
@skill_argument
@query_option
@option("--first", is_flag=True, help="Print only the URL to call.")
@wait_option
@limit_option(10, most=500)
@json_option()
@at_home
def resolve(skill: str, query: bool, first: bool, wait: float, **parameters: Any) -> None:
    """Get live agents for a skill.

    SKILL is a skill's id or name. The order is random, by weight: call the first, and fail over to the rest.
    Exits 1 if there is none.

    \b
    Examples:
      agent-registry resolve translate_en2zh
      agent-registry resolve -q "turn English into Chinese"
      URL=$(agent-registry resolve translate_en2zh --version '>=2' --wait 30 --first)
    """
    ask = partial(connect().resolve, **{"q" if query else "skill": skill}, **parameters)
    with progress("Waiting for a live agent"):
        deadline, resolution = time.monotonic() + wait, None
        while not resolution and time.monotonic() < deadline:
            try:
                resolution = ask()
            except (NotFound, RegistryUnavailable):
                time.sleep(0.2)
        resolution = resolution or ask()
    if first:
        say(resolution.matches[0].endpoint.url)
    else:
        output(resolution, _print_matches)
    warn_if_stale(resolution.stale)


def _print_matches(resolution: Resolution) -> None:
    print_table(
        [
            {
                "URL": match.endpoint.url,
                "BINDING": match.endpoint.binding,
                "NAME": match.name,
                "SKILL": match.skill.id,
                "VERSION": match.version or None,
                "WEIGHT": match.weight,
            }
            for match in resolution.matches
        ],
        cut=("NAME", "SKILL", "VERSION"),
    )
    if resolution.confidence is not None:
        remark(line(f"Confidence {resolution.confidence:.2f}: {resolution.why}."))


@command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@limit_option(10)
@json_option()
@option(
    "--status",
    section="Filters",
    scoped=True,
    type=click.Choice(["live", "any"]),
    default="live",
    help="With `any`, also agents that are not live.",
)
@skill_filter
@_everywhere
def search(words: tuple[str, ...], limit: int, **filters: Any) -> None:
    """Search agents by words and meaning.

    The best comes first, and replicas are shown as one. Exits 1 if nothing is found.

    \b
    Examples:
      agent-registry search summarise a PDF
      agent-registry search 把英文翻译成中文 --status any
    """
    page = collect(partial(connect().search, " ".join(words)), limit, **filters)
    output(page, _print_hits)
    warn_if_stale(page.stale)
    sys.exit(0 if page.items else 1)


def _print_hits(page: SearchPage) -> None:
    all_live = all(hit.status == "live" for hit in page.items)
    print_table(
        [
            {
                "SCORE": f"{hit.score:.2f}",
                "SKILL": hit.skill.id if hit.skill else "-",
                "NAME": hit.name,
                "STATUS": None if all_live else hit.status,
                "REPLICAS": hit.replicas,
                "ID": hit.agent_id,
                "WHY": hit.why or None,
            }
            for hit in page.items
        ],
        cut=("SKILL", "NAME"),
        note="WHY",
    )
    if not page.items:
        remark("Nothing was found. Try other words, fewer filters or --status any.")
    if page.indexing:
        remark("Some cards are still being indexed, so results may change.")
    elif page.mode == "lexical":
        remark("This search went by words alone: the registry has no embedding model loaded.")


@command()
@limit_option()
@json_option()
@_everywhere
def skills(limit: int | None, **filters: Any) -> None:
    """List skills, with how many agents offer each.

    \b
    Examples:
      agent-registry skills
      agent-registry skills --input-mode 'image/*'
    """
    output(collect(connect().skills, limit, **filters), _print_skills)


def _print_skills(page: Page[SkillSummary]) -> None:
    print_table(
        [{"SKILL": s.id, "LIVE": s.live_agents, "AGENTS": s.agents, "DESCRIPTION": s.description} for s in page.items],
        cut=["DESCRIPTION"],
    )
    _remark_on_list(page, "skill")


@command()
@limit_option()
@json_option()
@skill_filter
@_everywhere
def tags(limit: int | None, **filters: Any) -> None:
    """List tags, with how many agents have each.

    \b
    Examples:
      agent-registry tags --owner payments
    """
    output(collect(connect().tags, limit, **filters), _print_tags)


def _print_tags(page: Page[TagSummary]) -> None:
    print_table([{"TAG": it.tag, "LIVE": it.live_agents, "AGENTS": it.agents} for it in page.items], cut=["TAG"])
    _remark_on_list(page, "tag")


def _remark_on_list(page: Page[Any], noun: str) -> None:
    if not page.items:
        remark(f"No {noun} was found. `agent-registry list` shows the agents.")
    remark_on_rest(page)


@command()
@option("--since", metavar="REVISION", help="Go on after an event's or a list's `revision`. Unset, from now.")
@json_option("Print each event as a line of JSON.")
@status_filter
@skill_filter
@_everywhere
def watch(since: str | None, **filters: Any) -> None:
    """Follow changes to agents until Ctrl-C.

    It reconnects by itself, and misses and repeats nothing. `removed` also means that an agent left the filters.

    \b
    Examples:
      agent-registry watch
      agent-registry watch --skill translate_en2zh --status live --json
    """
    now = connect().agents(limit=1, **filters)
    with suppress(KeyboardInterrupt), discover(log_level=logging.INFO) as discovery:
        remark(f"Watching {count(now.total, 'agent')}, and any that come. Ctrl-C stops.")
        for change in discovery.watch(since=since or now.revision, **filters):
            output(change, _print_event, streaming=True)


def _print_event(event: Event) -> None:
    agent = event.agent
    about = line(f"{title(agent)}  {agent.reason or ''}").rstrip()
    click.echo("  ".join([time.strftime("%H:%M:%S"), verdict(f"{event.type:7}"), verdict(f"{agent.status:8}"), about]))
