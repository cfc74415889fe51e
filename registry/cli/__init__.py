"""The command `agent-registry`. A command's module loads only when it runs, so that the quick ones start quickly."""

from importlib import import_module
from typing import Any

import click

from registry.errors import RegistryError

_COMMANDS = {"serve": "server", "crawl": "server", "migrate": "server", "run": "scripts", "host": "scripts"}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _COMMANDS.get(cmd_name)
        return getattr(import_module(f"registry.cli.{module}"), cmd_name) if module else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RegistryError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=LazyGroup)
def main() -> None:
    """The discovery service for A2A agents."""
