"""Prints the page docs/settings.md: `python -m registry.cli.reference > docs/settings.md`."""

from dataclasses import MISSING, Field
from typing import Any, Literal, get_args, get_origin

from registry.cli.settings import DEFAULT_DATA_DIR, sections
from registry.settings import flag, variable

COMMAND = "python -m registry.cli.reference > docs/settings.md"

_INTRODUCTION = f"""\
# Settings

<!-- Generated from registry/settings.py by: {COMMAND} -->

`agent-registry serve` takes every setting here. `crawl`, `migrate` and `check` take those that concern them, as their
`--help` shows. A flag wins over its variable, and an empty variable is unset. A bad value stops the start and names
the setting.

- A setting that repeats takes several values in its variable, with commas or spaces between them:
  `AGENT_REGISTRY_ALLOW_NETWORK=10.20.0.0/16,10.30.0.0/16`. Put double quotes around a value that holds either.
- A switch's variable is `true` or `false`: `--no-crawler` is `AGENT_REGISTRY_CRAWLER=false`.
- Give a secret as a variable. Other users of the machine can read a process's flags.
- The user's data folder is `~/.local/share/agent-registry` on Linux, and `~/Library/Application Support/agent-registry`
  on macOS.
"""


def settings_page() -> str:
    lines = [_INTRODUCTION]
    for title, group in sections().items():
        lines += [f"## {title}", "", "| Flag and variable | Default | Meaning |", "|---|---|---|"]
        lines += [*map(_row, group), ""]
    return "\n".join(lines)


def _row(declared: Field[Any]) -> str:
    name, meaning = flag(declared.name), declared.metadata["help"].replace("|", r"\|")
    flags = f"`{name}`, `--no-{name[2:]}`" if declared.type is bool else f"`{name}`"
    if get_origin(declared.type) is Literal:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in get_args(declared.type))}."
    return f"| {flags}<br>`{variable(declared.name)}` | {_default(declared.default)} | {meaning} |"


def _default(value: Any) -> str:
    match value:
        case None | ():
            return "unset"
        case bool():
            return "on" if value else "off"
        case int() | float():
            return f"{value:.15g}"
        case tuple():
            return ", ".join(f"`{item}`" for item in value)
    return DEFAULT_DATA_DIR if value is MISSING else f"`{value}`"


if __name__ == "__main__":
    print(settings_page(), end="")
