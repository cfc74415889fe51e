"""How a command ends when it does not succeed: one message, and an exit code."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from registry.cli.terminal import line, print_json, style, wants_json
from registry.protocol.errors import ConfigurationError, InvalidRequest, RegistryError

NO, USAGE_ERROR = 1, 2


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # The reader has closed the pipe, as `head` does. Redirect stdout, or Python would complain as it flushes at
        # exit.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (KeyboardInterrupt, click.Abort):
        click.echo("\nInterrupted." if sys.stderr.isatty() else "Interrupted.", err=True)
        sys.exit(128 + signal.SIGINT)
    except RegistryError as error:
        _explain(error)
        is_usage_error = isinstance(error, InvalidRequest | ConfigurationError) and error.code != "invalid_card"
        sys.exit(USAGE_ERROR if is_usage_error else NO)
    except OSError as error:
        _complain(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(NO)


def _explain(error: RegistryError) -> None:
    if wants_json():
        print_json(error.to_problem(), indent=0)
    unsaid = [word for word in error.suggestions if repr(word) not in error.detail and not error.candidates]
    _complain(error.detail + (f" Other skills: {', '.join(unsaid)}." if unsaid else ""))
    if error.candidates:
        from registry.cli.tables import print_table

        print_table(
            [{"SKILL": it.id, "DESCRIPTION": it.description} for it in error.candidates], cut=["DESCRIPTION"], err=True
        )
    if len(error.agents) > 1:
        from registry.cli.tables import print_table

        rows = [{key.removeprefix("agent_").upper(): value for key, value in agent.items()} for agent in error.agents]
        print_table(rows, cut=["NAME"], note="REASON" if "REASON" in rows[0] else None, err=True)


def _complain(message: str) -> None:
    # A message of several lines, such as a script's, keeps them. The indent shows that they belong together.
    text = "\n  ".join(map(line, message.splitlines()))
    click.echo(f"{style('Error:', fg='red', bold=True)} {text}", err=True)
