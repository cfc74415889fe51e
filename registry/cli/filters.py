"""The API's filters as flags. Each reaches its command as the keyword that the API takes."""

from collections.abc import Callable
from typing import Any, get_args

import click

from registry.cli.naming import complete_skill
from registry.cli.options import SECTION, F, option, together
from registry.protocol.schemas import Status


def _filter(flag: str, metavar: str | None, help: str, **settings: Any) -> Callable[[F], F]:
    return option(flag, section="Filters", scoped=True, metavar=metavar, help=help, **settings)


def namespaces_option(unset: str = "all") -> Callable[[F], F]:
    help = f"Namespace to look in; * is all that the token reads. Repeats. Unset, {unset}."
    return option("--namespace", section=SECTION, multiple=True, metavar="NAME", help=help)


status_filter = _filter("--status", None, "Repeats; any may hold.", multiple=True, type=click.Choice(get_args(Status)))
skill_filter = _filter("--skill", "SKILL", "A skill's id or name.", shell_complete=complete_skill)
filter_options = together(
    _filter("--tag", "TAG", "A skill's tag. Repeats; all must hold.", multiple=True),
    _filter("--label", "KEY=VALUE", "An agent's label. Repeats; all must hold.", multiple=True),
    _filter("--prefer", "KEY=VALUE", "As --label, but agents that lack it are handed out last.", multiple=True),
    _filter("--owner", "NAME", "The agent's owner."),
    _filter("--managed-by", "NAME", "The file or cluster that declares it."),
    _filter("--version", "RANGE", "The agent's version, or a range such as '>=1.2,<2'."),
    _filter("--input-mode", "TYPE", "A media type that it takes, such as text or 'image/*'."),
    _filter("--output-mode", "TYPE", "A media type that it gives."),
    _filter("--capability", "NAME", "Such as streaming, or an extension's URI. Repeats.", multiple=True),
    _filter("--binding", "NAME", "JSONRPC, HTTP+JSON, GRPC or PYTHON-A2A."),
    _filter("--protocol-version", "RANGE", "An A2A version, such as 1.0, or a range."),
    _filter("--signed/--unsigned", None, "Whether the card's signature is valid.", default=None),
)
