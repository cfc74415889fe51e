"""Checks values against schemas: a line of JSON in, and a line out. It runs as a script, so that it starts quickly.

A timer on its CPU time kills it, which stops a check wherever it is, even in the middle of a regular expression.
"""

import signal
import sys
from itertools import islice
from typing import Any

import jsonschema_rs
import msgspec

_MOST_FAULTS, _LONGEST_FAULT = 5, 300


def faults(schema: Any, value: Any) -> list[str] | None:
    """Return where and why the value does not fit, without quoting it, or None if the schema does not compile."""
    try:
        validator = jsonschema_rs.validator_for(schema, offline=True, validate_formats=False, mask="the value")
    except ValueError:
        return None
    errors = () if validator.is_valid(value) else islice(validator.iter_errors(value), _MOST_FAULTS)
    return [(_place(error.instance_path) + error.message)[:_LONGEST_FAULT] for error in errors]


def _place(path: list[str | int]) -> str:
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return f"`{steps.removeprefix('.')}`: " if steps else ""


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))
        reply = msgspec.json.encode(faults(*msgspec.json.decode(line)))
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(reply + b"\n")
        sys.stdout.buffer.flush()
