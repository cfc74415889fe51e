"""Flags that are also variables, and help that shows them in sections."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec
from click.core import ParameterSource

from registry.cli.terminal import JSON
from registry.protocol.schemas import Namespace, NamespaceOrAll
from registry.settings import variable

F = TypeVar("F", bound=Callable[..., Any])

SECTION = "Registry"

_LISTED = re.compile(r'"([^"]*)"|([^,\s]+)')


class Option(click.Option):
    """A flag that is also a variable: `--hold` is AGENT_REGISTRY_HOLD.

    The variable of a `scoped` flag also has the command's name. That is for a flag that commands use differently: the
    `--label` which `register` sets must not narrow `list`.
    """

    def __init__(self, *args: Any, section: str = "Options", scoped: bool = False, **settings: Any) -> None:
        super().__init__(*args, **{"show_default": True, **settings})
        self.section, self.scoped = section, scoped

    def name_variable(self, command: str) -> None:
        self.envvar = variable(re.sub("[ -]", "_", f"{command if self.scoped else ''} {self.opts[0][2:]}".strip()))

    def value_from_envvar(self, ctx: click.Context) -> Any:
        text = self.resolve_envvar_value(ctx)
        # For a Service named agent-registry, Kubernetes sets AGENT_REGISTRY_PORT=tcp://… in every pod.
        if text is None or (self.name == "port" and text.startswith("tcp://")):
            return None
        if self.multiple:
            return [quoted or bare for quoted, bare in _LISTED.findall(text)]
        return super().value_from_envvar(ctx)

    def consume_value(self, ctx: click.Context, opts: Any) -> Any:
        value, source = super().consume_value(ctx, opts)
        ctx.meta[f"registry.source.{self.name}"] = source
        return value, source

    def get_help_extra(self, ctx: click.Context) -> Any:
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        if isinstance(self.show_default, str):
            extra["default"] = self.show_default  # without click's brackets
        return extra

    def get_error_hint(self, ctx: click.Context | None) -> str:
        from_variable = ctx and ctx.meta.get(f"registry.source.{self.name}") is ParameterSource.ENVIRONMENT
        return str(self.envvar) if from_variable else self.opts[0]


class Command(click.Command):
    def __init__(self, name: str, *args: Any, parent: str = "", **settings: Any) -> None:
        super().__init__(name, *args, **settings)
        self.options = [param for param in self.params if isinstance(param, Option)]
        for param in self.options:
            param.name_variable(f"{parent} {name}")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.options:
            if record := param.get_help_record(ctx):
                sections.setdefault(param.section, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
        if self.options:
            formatter.write_paragraph()
            formatter.write_text(self._about_variables())

    def _about_variables(self) -> str:
        plain = [param for param in self.options if not param.scoped]
        text = f"Each flag is also a variable: {plain[0].opts[0]} is {plain[0].envvar}."
        if scoped := [param for param in self.options if param.scoped]:
            flags = ", ".join(param.opts[0] for param in scoped)
            text += f" These have the command's name in theirs, as in {scoped[0].envvar}: {flags}."
        return text


class Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        return seconds if math.isfinite(seconds) else self.fail(f"{value} is no number of seconds.", param, ctx)


class NamespaceName(click.types.StringParamType):
    def __init__(self, *, or_all: bool = False) -> None:
        self._shape: Any = NamespaceOrAll if or_all else Namespace

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return msgspec.convert(value, self._shape)
        except ValueError:
            rule = "Give one name, of up to 63 small letters, digits, dots, dashes and underscores."
            self.fail(f"{value!r} is not one namespace. {rule}", param, ctx)


def command(name: str | None = None, **settings: Any) -> Callable[[Callable[..., None]], Command]:
    return click.command(name, cls=Command, **settings)


def option(*flags: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*flags, cls=Option, **settings)


def remembered(*flags: str, key: str, **settings: Any) -> Callable[[F], F]:
    """Declare a flag that many commands share. Its value goes to the context's `meta`, not to the command."""

    def remember(ctx: click.Context, _: click.Parameter, value: Any) -> None:
        ctx.meta[key] = value

    return option(*flags, expose_value=False, callback=remember, **settings)


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def pairs(_: click.Context, param: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    """Parse a flag that repeats KEY=VALUE. Errors quote no value, as it may be a secret."""
    split = [word.partition("=") for word in words]
    if not all(key and equals for key, equals, _ in split):
        raise click.BadParameter(f"it must read {param.metavar}.")
    found = {key: value for key, _, value in split}
    if len(found) < len(set(words)):
        raise click.BadParameter("one key is given two values.")
    return found


def json_option(help: str = "Print JSON.") -> Callable[[F], F]:
    return remembered("--json", key=JSON, is_flag=True, help=help)


def limit_option(default: int | None = None, *, most: int | None = None) -> Callable[[F], F]:
    help = "The most to show." if default else "The most to show. Unset, all."
    return option("--limit", "-n", scoped=True, type=click.IntRange(1, most), default=default, metavar="N", help=help)


# `connection` reads these. They are not defined there because it loads httpx, which `run` does not need.
registry_options = together(
    remembered(
        "--url",
        key="registry.url",
        section=SECTION,
        metavar="URL",
        help="The registry's URL, or several with commas. Unset, the registry on this machine.",
    ),
    remembered(
        "--token",
        key="registry.token",
        section=SECTION,
        metavar="TOKEN",
        help="Your token. Unset, the admin token of the registry on this machine.",
    ),
    remembered(
        "--data-dir",
        key="registry.data_dir",
        section=SECTION,
        type=click.Path(path_type=Path),
        help="Data folder of the registry on this machine, if `serve` was given one.",
    ),
)
home_option = option(
    "--namespace",
    section=SECTION,
    metavar="NAME",
    type=NamespaceName(),
    help="Namespace to register in. Unset, the token's first.",
)
