"""The commands that run a registry. Their flags come from `Settings`."""

from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from registry.settings import Settings, flag, variable


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    for declared in reversed(fields(Settings)):
        command = _option(declared)(command)
    return command


def _option(declared: Field[Any]) -> Callable[[Any], Any]:
    name, kind = flag(declared.name), declared.type
    shared = {"envvar": variable(declared.name), "help": declared.metadata["help"], "default": None}
    if kind is bool:
        return click.option(f"{name}/--no-{name[2:]}", **shared)
    if get_origin(kind) is tuple:
        return click.option(name, multiple=True, **shared)
    if get_origin(kind) is Literal:
        return click.option(name, type=click.Choice(get_args(kind)), **shared)
    plain = (get_args(kind) or [kind])[0]
    return click.option(name, type=click.Path(path_type=Path) if plain is Path else plain, **shared)


def _settings(given: dict[str, Any]) -> Settings:
    return Settings(**{name: value for name, value in given.items() if value not in (None, ())})


@click.command()
@settings_options
def serve(**given: Any) -> None:
    """Run the API, the console and the crawler."""
    from registry.server.serve import serve

    serve(_settings(given))


@click.command()
@settings_options
def crawl(**given: Any) -> None:
    """Run a crawler alone."""
    from registry.server.serve import crawl

    crawl(_settings(given))


@click.command()
@settings_options
def migrate(**given: Any) -> None:
    """Bring the database to this release's schema."""
    from registry.server.serve import migrate

    click.echo(f"{migrate(_settings(given))} is up to date.")
