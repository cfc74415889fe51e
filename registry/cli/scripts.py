"""The commands for scripts: `run` and `host`."""

import json
import logging
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from registry.host import runner
from registry.host.card import MAX_TIMEOUT
from registry.host.results import Success
from registry.settings import MIB, variable

Command = TypeVar("Command", bound=Callable[..., Any])


def _option(*flags: str, **settings: Any) -> Callable[[Command], Command]:
    """A flag whose variable is named after its first spelling."""
    name = variable(flags[0].removeprefix("--").replace("-", "_"))
    return click.option(*flags, envvar=name, show_envvar=True, show_default=True, **settings)


_timeout = _option(
    "--timeout",
    type=click.FloatRange(0, MAX_TIMEOUT, min_open=True),
    metavar="SECONDS",
    help="Time after which the script and its children are ended. Unset, the card's `timeout`, else 30.",
)
_max_output = _option(
    "--max-output",
    type=click.IntRange(1),
    default=runner.DEFAULT_MAX_OUTPUT,
    metavar="BYTES",
    help="Output past which a run fails.",
)
_cache_dir = _option(
    "--cache-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the environments that meet `requires`. Unset, the user's cache folder.",
)


def _pairs(_: click.Context, __: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{word!r} must read NAME=VALUE.")
        if name in pairs:
            raise click.BadParameter(f"{name!r} is given twice.")
        pairs[name] = value
    return pairs


@click.command()
@click.argument("card_or_task")
@_option("--arg", "-a", multiple=True, metavar="NAME=VALUE", callback=_pairs, help="An input's value. Repeats.")
@_timeout
@_max_output
@_cache_dir
@_option("--json", is_flag=True, expose_value=False, help="Print JSON, as this command always does.")
def run(card_or_task: str, arg: dict[str, str], timeout: float | None, max_output: int, cache_dir: Path | None) -> None:
    """Run a script once, from its YAML card or a JSON task.

    Prints the result as JSON, and exits 1 if the run failed.

    \b
    Examples:
      agent-registry run tasks/hello.task.json
      agent-registry run cards/csv_analyzer.card.yaml -a input_file=sales.csv -a column_name=amount
    """
    _prepare_process(signal.SIGTERM, exit_code=128 + signal.SIGTERM)
    result = runner.run(card_or_task, arg, timeout=timeout, max_output=max_output, cache_dir=cache_dir)
    text = json.dumps(msgspec.to_builtins(result), indent=2, ensure_ascii=False)
    # JSON may leave these as they are, but a terminal would obey the controls, and UTF-8 has no lone surrogates.
    click.echo(re.sub("[\x7f-\x9f\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text).encode())
    sys.exit(0 if isinstance(result, Success) else 1)


@click.command()
@click.argument("card")
# AGENT_REGISTRY_HOST and AGENT_REGISTRY_PORT belong to `serve`, which may share this shell or .env file.
@_option("--agent-host", "--host", default="127.0.0.1", help="Address to listen on. Beyond loopback, set a token.")
@_option("--agent-port", "--port", type=click.IntRange(0, 65_535), default=0, help="Port; 0 takes a free one.")
@_option("--agent-url", help="URL at which callers and the registry reach this agent. Unset, where it listens.")
@_option("--caller-token", help="Secret that callers must send as a bearer token.")
@_option("--concurrency", type=click.IntRange(1), default=4, help="Runs at a time. Further tasks wait.")
@_option("--max-request", type=click.IntRange(1), default=16 * MIB, metavar="BYTES", help="Size of a caller's request.")
@_timeout
@_max_output
@_cache_dir
@_option("--url", help="The registry's URL. Unset, the registry on this machine.")
@_option("--token", help="A publisher's token for the registry. The script never sees it.")
@_option("--namespace", help="Namespace to register in. Unset, the token's first.")
def host(card: str, **options: Any) -> None:
    """Serve a script as an A2A agent, and keep it registered.

    The skill's id is the card's name. Ctrl-C takes the agent out of the registry and stops it.

    \b
    Examples:
      agent-registry host cards/hello.card.yaml
      AGENT_REGISTRY_CALLER_TOKEN=SECRET agent-registry host cards/hello.card.yaml --host 0.0.0.0 --port 9001
    """
    _prepare_process(signal.SIGTERM, signal.SIGINT, exit_code=0)
    script = runner.load(card, options["timeout"], options["max_output"], options["cache_dir"])

    from registry import DiscoveryClient
    from registry.host.server import serve

    for name in ("a2a.server.routes", "a2a.compat"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # They log a traceback for each caller's mistake.
    with DiscoveryClient(options["url"], token=options["token"]) as discovery:
        serve(
            script,
            lambda url: discovery.register(url, namespace=options["namespace"]),
            host=options["agent_host"],
            port=options["agent_port"],
            url=options["agent_url"],
            caller_token=options["caller_token"],
            concurrency=options["concurrency"],
            max_request=options["max_request"],
        )


def _prepare_process(*stop_signals: signal.Signals, exit_code: int) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("registry").setLevel(logging.INFO)
    # A script has a session of its own, so only our unwinding ends it when we are told to stop.
    for number in stop_signals:
        signal.signal(number, lambda *_: sys.exit(exit_code))
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
