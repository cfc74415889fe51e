"""Samples as people write them, in YAML or JSON: alone, or under a key of a larger file."""

import re
from pathlib import Path
from typing import get_args

import msgspec
import yaml

from registry.documents import Document, FileKind, Where, parse_yaml, read_yaml
from registry.protocol.errors import InvalidRequest, RegistryError
from registry.protocol.samples import ExpectedState, Sample
from registry.protocol.schemas import Samples, explain


def is_data(where: Where) -> bool:
    """Whether a place in a list of samples is within `data`, where `1` is a number and not text."""
    return where[1:2] == ("data",) or where[1:3] == ("expect", "data")


_KIND = FileKind("samples", lambda message, code, path: InvalidRequest(message), max_bytes=2**18, is_untyped=is_data)


def read_file(path: Path) -> tuple[Sample, ...]:
    document = read_yaml(path, _KIND)
    return read_part(document, (), document.data)


def read_text(text: str, source: str) -> tuple[Sample, ...]:
    """Read samples from YAML text, which may be blank. `source` is the name that errors give the text."""
    document = parse_yaml(Document(Path(source), _KIND, text))
    return read_part(document, (), document.data)


def read_part(document: Document, where: Where, value: object) -> tuple[Sample, ...]:
    if not isinstance(value, list | None):
        raise document.fault(where, "Samples are a list, in which each starts like `- send: Hello`.")
    try:
        samples: tuple[Sample, ...] = msgspec.convert(value or (), Samples, strict=False)
    except msgspec.ValidationError as error:
        raise _fault(document, where, explain(error)) from None
    return samples


def _fault(document: Document, where: Where, message: str) -> RegistryError:
    """Make an error that gives the line of the value that msgspec's message names, as in "… - at `$[1].expect`"."""
    complaint, _, path = message.partition(" - at ")
    steps = re.findall(r"\w+", path) + re.findall(r"unknown field `(.*)`", complaint)
    place = (*where, *(int(step) if step.isdecimal() else step for step in steps))
    if complaint.startswith("Invalid enum value"):
        complaint += f". Give one of {', '.join(get_args(ExpectedState))}"
    return document.fault(place, f"is wrong: {complaint}.")


def to_text(samples: tuple[Sample, ...]) -> str:
    plain = msgspec.json.decode(msgspec.json.encode(samples))
    return yaml.safe_dump(plain, allow_unicode=True, sort_keys=False) if samples else ""
