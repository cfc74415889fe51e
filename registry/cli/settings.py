"""Flags made from `Settings`, and which of them concern which command."""

from collections.abc import Callable, Collection
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from click.core import ParameterSource

from registry.cli.options import F, option, together
from registry.settings import Settings, flag

DEFAULT_DATA_DIR = "the user's data folder"
CARD_LIMITS = {"max_card_bytes", "max_skills", "max_nesting", "max_url_length"}

# A section runs from the field named here to the next one, so a new field needs no entry.
_SECTION_STARTS = {
    "host": "Serving",
    "data_dir": "Storage",
    "admin_token": "Access",
    "gateway": "Gateway",
    "crawler": "Crawler",
    "alert_grace": "Alerts",
    "model": "Search",
    "max_card_bytes": "Limits",
}
_COMMON = (
    "host",
    "port",
    "data_dir",
    "database_url",
    "workers",
    "crawler",
    "public_reads",
    "allow_network",
    "deny_network",
)


def sections() -> dict[str, list[Field[Any]]]:
    found: dict[str, list[Field[Any]]] = {}
    title = ""
    for declared in fields(Settings):
        title = _SECTION_STARTS.get(declared.name, title)
        found.setdefault(title, []).append(declared)
    return found


def in_sections(*titles: str) -> set[str]:
    return {declared.name for title in titles for declared in sections()[title]}


def settings_options(names: Collection[str] | None = None, *, section: str | None = None) -> Callable[[F], F]:
    """Flags for the settings named, or for all. Unless they go in one `section`, the common ones come first."""
    placed = [
        (declared, section or ("Options" if declared.name in _COMMON else title))
        for title, group in sections().items()
        for declared in group
        if names is None or declared.name in names
    ]
    placed.sort(key=lambda place: place[0].name not in _COMMON)
    return together(*(_option(*place) for place in placed))


def to_settings(given: dict[str, Any]) -> Settings:
    return Settings(**{name: value for name, value in given.items() if value is not None})


def _option(declared: Field[Any], section: str) -> Callable[[F], F]:
    name, kind = flag(declared.name), declared.type
    settings: dict[str, Any] = {"section": section, "help": declared.metadata["help"], "default": declared.default}
    if declared.default is MISSING:
        settings |= {"default": None, "show_default": DEFAULT_DATA_DIR}
    if declared.metadata.get("is_key"):
        settings["callback"] = _refuse_flag
    if kind is bool:
        return option(f"{name}/--no-{name[2:]}", show_default="on" if declared.default else "off", **settings)
    if get_origin(kind) is Literal:
        return option(name, type=click.Choice(get_args(kind)), **settings)
    plain = (get_args(kind) or [kind])[0]
    converter = click.Path(path_type=Path) if plain is Path else plain
    return option(name, type=converter, multiple=get_origin(kind) is tuple, metavar=_metavar(declared), **settings)


def _refuse_flag(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if ctx.meta[f"registry.source.{param.name}"] is ParameterSource.COMMANDLINE:
        raise click.BadParameter(f"other users of the machine can read a flag. Set {param.envvar} instead.")
    return value


def _metavar(declared: Field[Any]) -> str | None:
    if declared.type in (int, float):
        return "SECONDS" if declared.metadata["help"].startswith("Seconds") else "N"
    return {"network": "CIDR", "url": "URL", "origin": "ORIGIN", "approval": "NAMESPACE"}.get(
        declared.name.rpartition("_")[2]
    )
