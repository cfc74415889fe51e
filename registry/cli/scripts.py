"""The commands for scripts: `run` and `host`."""

import logging
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from registry.cli.call_settings import call_options
from registry.cli.failures import NO
from registry.cli.options import Seconds, command, home_option, json_option, option, pairs, registry_options, together
from registry.cli.terminal import print_json
from registry.host import runner
from registry.host.card import MAX_TIMEOUT
from registry.host.results import Failure
from registry.protocol.schemas import CallSettings
from registry.settings import MIB

_script_options = together(
    option(
        "--timeout",
        scoped=True,
        type=Seconds(0, MAX_TIMEOUT, min_open=True),
        help="Time after which the script and its children are ended. Unset, the card's `timeout`, else 30.",
    ),
    option(
        "--max-output",
        type=click.IntRange(1),
        default=runner.DEFAULT_MAX_OUTPUT,
        metavar="BYTES",
        help="Output past which a run fails.",
    ),
    option(
        "--cache-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="Folder for the environments that meet `requires`. Unset, the user's cache folder.",
    ),
)


@command()
@click.argument("card_or_task")
@option("--arg", "-a", multiple=True, metavar="NAME=VALUE", callback=pairs, help="An input's value. Repeats.")
@_script_options
@json_option("Print JSON, as this command always does.")
def run(card_or_task: str, arg: dict[str, str], **limits: Any) -> None:
    """Run a script once, from its YAML card or a JSON task.

    Prints the result as JSON, and exits 1 if the run failed.

    \b
    Examples:
      agent-registry run tasks/hello.task.json
      agent-registry run cards/csv_analyzer.card.yaml -a input_file=sales.csv -a column_name=amount
    """
    _prepare_process(signal.SIGTERM, exit_code=128 + signal.SIGTERM)
    result = runner.run(card_or_task, arg, **limits)
    print_json(result)
    if isinstance(result, Failure):
        sys.exit(NO)


@command()
@click.argument("card")
# Scoped, because AGENT_REGISTRY_HOST and AGENT_REGISTRY_PORT belong to `serve`, which may share this shell.
@option("--host", scoped=True, default="127.0.0.1", help="Address to listen on. Beyond loopback, set --caller-token.")
@option(
    "--port",
    scoped=True,
    type=click.IntRange(0, 65_535),
    metavar="N",
    help="Port to listen on; 0 is any. Unset, a free one that is the same at each start of this card.",
)
@option("--caller-token", metavar="TOKEN", help="Secret that callers must send as a bearer token.")
@option("--agent-url", metavar="URL", help="Where callers reach this agent. Unset, where it listens.")
@option("--concurrency", type=click.IntRange(1), default=4, metavar="N", help="Runs at a time. Further tasks wait.")
@option("--max-request", type=click.IntRange(1), default=16 * MIB, metavar="BYTES", help="Size of a caller's request.")
@call_options
@_script_options
@registry_options
@home_option
def host(
    card: str, timeout: float | None, max_output: int, cache_dir: Path | None, namespace: str | None, **serving: Any
) -> None:
    """Serve a script as an A2A agent, and keep it registered.

    The skill's id is the card's name. Ctrl-C stops the agent and releases its lease.

    \b
    Examples:
      agent-registry host cards/hello.card.yaml
      AGENT_REGISTRY_CALLER_TOKEN=SECRET agent-registry host cards/hello.card.yaml --host 0.0.0.0 --port 9001
    """
    _prepare_process(signal.SIGTERM, signal.SIGINT, exit_code=0)
    script = runner.load(card, timeout, max_output, cache_dir)

    from registry.cli.connection import discover
    from registry.host.server import serve

    settings = {name: serving.pop(name) for name in CallSettings.__struct_fields__}
    if settings["samples"] is None:
        settings["samples"] = script.card.samples
    with discover(log_level=logging.INFO, namespace=namespace) as discovery:
        serve(script, partial(discovery.register, **settings), namespace=namespace, **serving)


def _prepare_process(*stop_signals: signal.Signals, exit_code: int) -> None:
    # Leave out the SDK's other loggers, which print a traceback for each caller's mistake.
    for name in ("registry.host", "uvicorn.error", "a2a.server.agent_execution"):
        logging.getLogger(name).addHandler(logging.StreamHandler())
    logging.getLogger("registry.host").setLevel(logging.INFO)
    # A script runs in its own session, so it gets no signal. Raising SystemExit ends it and deletes its uploads.
    for number in stop_signals:
        signal.signal(number, lambda *_: sys.exit(exit_code))
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
