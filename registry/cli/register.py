"""The command `register`: once, or for as long as it runs."""

import json
import signal
import sys
import time
from contextlib import suppress
from typing import Any, BinaryIO, get_args

import click

from registry.cli import display
from registry.cli.agents import check_options, label_option, wait_option, weight_option
from registry.cli.call_settings import call_options
from registry.cli.connection import connect, discover
from registry.cli.options import command, home_option, json_option, option, registry_options
from registry.cli.terminal import output, progress, remark, say
from registry.cli.usage import confirm_shutting_out
from registry.protocol.errors import Conflict, InvalidRequest, NoLiveAgent, NotFound
from registry.protocol.schemas import AgentRegistration, ProbeMode

_FIRST_CHECK_SECONDS = 3.0  # a `pending` status is not reported before this


@command()
@click.argument("agent_url", metavar="URL")
@option("--hold", is_flag=True, help="Keep running and hold a lease, so that the agent leaves when this command ends.")
@weight_option
@label_option
@option("--card", scoped=True, type=click.File("rb"), metavar="FILE", help="The card, where it cannot be fetched.")
@option(
    "--probe",
    type=click.Choice(get_args(ProbeMode)),
    help="With `reachable`, an endpoint that knows no GetTask counts as live.",
)
@option(
    "--pin-origin/--no-pin-origin",
    default=None,
    help="Hand out the endpoint at URL's origin, as for a pod whose card names its service.",
)
@check_options
@call_options
@wait_option
@option(
    "--lease-seconds",
    type=click.IntRange(1, 86_400),
    default=15,
    metavar="N",
    help="With --hold, the silence after which the agent is down.",
)
@json_option()
@registry_options
@home_option
def register(
    agent_url: str, hold: bool, card: BinaryIO | None, wait: float, lease_seconds: int, **settings: Any
) -> None:
    """Register an agent, and wait for the verdict.

    URL is the agent's base URL, or its card's. Exits 1 unless the agent is live; it stays registered either way.
    Registering it again changes only the settings that are given.

    \b
    Examples:
      agent-registry register http://127.0.0.1:9001
      agent-registry register https://agents.example/translator --weight 3 --label env=prod
      agent-registry register http://127.0.0.1:9001 --hold &
    """
    settings |= {"labels": settings["labels"] or None, "card": card and _read_card(card)}
    if hold:
        _hold(agent_url, lease_seconds=lease_seconds, **settings)
        return
    api, registration = connect(), AgentRegistration(agent_url, **settings)
    if registration.callers is not None or registration.credential:
        with suppress(NotFound):  # a new agent has had no callers
            confirm_shutting_out(api, api.register(registration, dry_run=True), registration)
    with progress("Waiting for the verdict"):
        agent = api.register(registration, wait=wait)
    output(agent, display.print_verdict)
    if agent.condition == "pending":
        remark(f"There is no verdict yet. Give --wait more time, or see `agent-registry show {agent.id}` later.")
    elif agent.status in ("down", "invalid"):
        remark(f"It stays registered, and goes live once it works. To undo: agent-registry remove {agent.id}")
    sys.exit(0 if agent.status == "live" else 1)


def _read_card(file: BinaryIO) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(card := json.load(file), dict) and card:
            return card
    detail = "The file given as --card holds no card. `agent-registry check FILE` says what is wrong."
    raise InvalidRequest(detail, code="invalid_card")


def _hold(url: str, **settings: Any) -> None:
    """Hold a lease and report each change of status, until a signal. If the agent or registry is away, keep trying."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), discover() as discovery:
            registration = discovery.register(url, shutdown_grace=0, **settings)
            told: dict[str, Any] = {}
            settled_at = time.monotonic() + _FIRST_CHECK_SECONDS
            while True:
                time.sleep(0.1)
                if registration.status == "refused":
                    # This raises the refusal, unless it is a conflict: another owner's lease may yet end by itself.
                    with suppress(Conflict, NoLiveAgent):
                        registration.wait_live(0.1)
                state = {name: getattr(registration, name) for name in ("agent_id", "url", "status", "reason")}
                is_starting = state["status"] == "pending" and time.monotonic() < settled_at
                if state != told and state["status"] != "released" and not is_starting:
                    output(told := state, _print_state, streaming=True)
    finally:
        signal.signal(signal.SIGTERM, before)


def _print_state(state: dict[str, Any]) -> None:
    status = {"unknown": "not confirmed"}.get(state["status"], state["status"])
    say(f"{time.strftime('%H:%M:%S')}  {state['url']} is {status}. {state['reason'] or ''}".rstrip())
