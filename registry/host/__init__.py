"""Runs a script that a YAML card describes. `registry.host.server` serves it as an A2A agent."""

from registry.host.description import check_script_card, is_script_card
from registry.host.results import Failure, RunResult, ScriptError, Success
from registry.host.runner import run

__all__ = ["Failure", "RunResult", "ScriptError", "Success", "check_script_card", "is_script_card", "run"]
