"""The command `agent-registry`. A command's module loads only when it runs, so that the quick ones start quickly."""

import io
import os
import signal
import sys
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from registry import __version__
from registry.cli.failures import explained

# Each section of the help, with its commands and their modules.
_SECTIONS = {
    "Run a registry": {"serve": "server", "crawl": "server", "migrate": "server"},
    "Manage agents": {
        "check": "check",
        "register": "register",
        "apply": "apply",
        "sync": "sync",
        "credential": "credentials",
        **dict.fromkeys(["list", "show", "refresh", "update", "drain", "undrain", "remove"], "agents"),
    },
    "Find and call agents": {
        **dict.fromkeys(["resolve", "search", "skills", "tags", "watch"], "finding"),
        "call": "call",
        "calls": "calls",
        "usage": "usage",
        "task": "task",
    },
    "Run scripts": {"run": "scripts", "host": "scripts"},
    "Administer": {
        **dict.fromkeys(["console", "token"], "tokens"),
        "remove-owner": "owners",
        **dict.fromkeys(["approvals", "approve", "block", "withdraw"], "approvals"),
        "contests": "contests",
        "webhook": "webhooks",
        "audit": "audit",
        **dict.fromkeys(["export", "import"], "transfer"),
        "completion": "completion",
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"registry.cli.{_MODULES[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in _MODULES and not ctx.resilient_parsing and (near := get_close_matches(args[0], _MODULES)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {near[0]!r}?")
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            ctx.fail(f"Flags go after the command, as in: agent-registry COMMAND {error.option_name}")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        widest = max(map(len, _MODULES))
        for title, names in _SECTIONS.items():
            commands = [command for name in names if (command := self.get_command(ctx, name))]
            with formatter.section(title):
                formatter.write_dl([(f"{it.name:{widest}}", it.get_short_help_str(limit=100)) for it in commands])

    def invoke(self, ctx: click.Context) -> Any:
        if os.getpid() == 1:
            # A container's first process never gets a signal for which it has no handler. This one does what the
            # default would, until the command sets its own.
            signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Escape what the terminal cannot encode, and do not crash.
            sys.stdout.reconfigure(errors="backslashreplace")
        with explained():
            return super().invoke(ctx)


def _show_version(ctx: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        from registry.build import commit

        click.echo(f"agent-registry {__version__} (commit {commit()})")
        ctx.exit()


@click.group(
    "agent-registry", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120}
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and its commit, and exit.",
)
def main() -> None:
    """The discovery service for A2A agents: what it hands out works.

    \b
    Examples:
      agent-registry serve
      agent-registry register http://127.0.0.1:9001
      agent-registry call translate_en2zh "Good morning"

    Each command has its own --help. The exit code is 0 for success, 1 for "no" and 2 for a usage error.
    """
