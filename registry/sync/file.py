"""Reads a file of registrations, with errors that give the line and the cause."""

import socket
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from registry import sample_files
from registry.documents import Document, FileKind, Where, read_yaml
from registry.domain.filters import PLACE_SEPARATOR
from registry.domain.records import digest
from registry.domain.urls import parse_agent_url
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import AgentRegistration
from registry.settings import MIB
from registry.sync.reconciler import key_of
from registry.sync.settings import FIELDS, read_field, read_name

_TEXT_IN_A_CARD = {"version", "protocolVersion", "id", "name", "description", "tags", "examples"}
_KIND = FileKind(
    "declaration",
    lambda message, code, path: InvalidRequest(message, code=code),
    max_bytes=16 * MIB,
    max_values=1_000_000,
    is_untyped=lambda where: (
        (where[2:3] == ("card",) and _TEXT_IN_A_CARD.isdisjoint(where[-2:]))
        or (where[2:3] == ("samples",) and sample_files.is_data(where[3:]))
    ),
    is_name=lambda where: where[2:] == ("url",),
)


@dataclass(frozen=True)
class AgentsFile:
    name: str
    place: str | None  # for a file with no `name`, tells it from other files with the same file name
    registrations: list[AgentRegistration]
    lines: dict[str, int]  # by `key_of`


def read_agents_file(path: Path, namespace: str) -> AgentsFile:
    """Read and validate the file. `namespace` is the default for agents that name none."""
    document = read_yaml(path, _KIND)
    if not isinstance(document.data, dict):
        raise document.fault((), "The file needs `agents:`, with a list of registrations under it.")
    # As in a Compose file, a key that starts with x- is a place for YAML anchors.
    top = {key: value for key, value in document.data.items() if not key.startswith("x-")}
    _refuse_unknown(document, (), top, ("name", "agents"))
    if not isinstance(top.get("agents"), list):
        raise document.fault(("agents",), "must be a list, such as `- url: http://…`. For no agents, write `[]`.")

    registrations = []
    lines: dict[str, int] = {}
    for index, item in enumerate(top["agents"]):
        registration, line = _registration(document, ("agents", index), item, namespace)
        if (key := key_of(registration)) in lines:
            raise document.fault_at(line, f"{registration.url} is the same agent as on line {lines[key]}. Keep one.")
        lines[key] = line
        registrations.append(registration)
    name = top.get("name")
    place = digest(socket.gethostname().encode() + bytes(path.parent.resolve()))[:8] if name is None else None
    return AgentsFile(_name(document, name), place, registrations, lines)


def _name(document: Document, name: Any) -> str:
    if name is None:
        if not document.path.is_file() or document.path.is_relative_to("/dev"):
            raise document.fault(("name",), "is needed, since a pipe has no name to mark its agents with.")
        name = document.path.name
    elif PLACE_SEPARATOR in str(name):  # a file named as the part before it would prune this one's agents
        raise document.fault(("name",), f"must not hold {PLACE_SEPARATOR!r}. Take out the space.")
    try:
        return read_name(name)
    except ValueError as error:
        raise document.fault(("name",), str(error)) from None


def _registration(document: Document, where: Where, item: Any, namespace: str) -> tuple[AgentRegistration, int]:
    """Return the registration, and the line of its URL."""
    if not isinstance(item, dict):
        raise document.fault(where, "must be a registration, such as `url: http://127.0.0.1:9001`.")
    if "lease_seconds" in item:
        raise document.fault((*where, "lease_seconds"), "has no place in a file, which renews no lease. Delete it.")
    _refuse_unknown(document, where, item, FIELDS)
    if item.get("url") is None:
        line = min((document.lines[*where, key] for key in item), default=document.lines["agents",])
        raise document.fault_at(line, f"`agents.{where[1]}` needs a `url`. Only its first line starts with a dash.")

    given: dict[str, Any] = {"namespace": namespace}
    for key, value in item.items():
        try:
            if key == "samples":
                given[key] = sample_files.read_part(document, (*where, key), value) or None
            elif value is not None:
                given[key] = read_field(key, value)
        except ValueError as error:
            raise document.fault((*where, key), str(error)) from None
    try:
        # The limit on its length is the registry's to set.
        given["url"] = str(parse_agent_url(given["url"], _KIND.max_bytes))
    except InvalidRequest as error:
        raise document.fault((*where, "url"), f"is wrong. {error.detail}") from None
    return AgentRegistration(**given), document.lines[*where, "url"]


def _refuse_unknown(document: Document, where: Where, mapping: dict[str, Any], known: Collection[str]) -> None:
    for key in mapping:
        if key not in known:
            near = get_close_matches(key.lower()[:100], known, n=1)
            hint = f"Did you mean `{near[0]}`?" if near else f"The keys here are {', '.join(known)}."
            raise document.fault((*where, key), f"is not known. {hint}")
