"""The commands under `task`: go on with a task that `call` started, from any process."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from registry.calling.a2a.model import ACTIVE
from registry.cli.call import (
    agent_options,
    converse,
    message_options,
    message_text,
    print_reply,
    reply_options,
    save_option,
    with_flags_in_errors,
)
from registry.cli.connection import discover
from registry.cli.options import Command, json_option, registry_options, together
from registry.cli.terminal import line, remark, wants_json
from registry.protocol.errors import InvalidRequest


@click.group()
def task() -> None:
    """Get, follow, answer or cancel a task.

    HANDLE is what `call --no-wait` prints. `call` also gives it when an agent asks for more, or a call fails.

    \b
    Examples:
      HANDLE=$(agent-registry call book_trip "A weekend away" --no-wait)
      agent-registry task follow "$HANDLE"
      agent-registry task answer "$HANDLE" Paris
    """


def _subcommand(*options: Any) -> Callable[[Callable[..., None]], Any]:
    shared = (agent_options, json_option(), registry_options)
    return together(task.command(cls=Command, parent="task"), click.argument("handle"), *options, *shared)


@_subcommand(save_option)
def get(handle: str, save: Path | None, **headers: Any) -> None:
    """Print a task as it stands now.

    \b
    Examples:
      agent-registry task get "$HANDLE" --json
    """
    with discover() as discovery, with_flags_in_errors():
        reply = print_reply(lambda: discovery.task(handle, **headers), save)
    if not wants_json():
        remark(f"The task's state is {reply.state}.")


@_subcommand(reply_options)
def follow(handle: str, save: Path | None, stream: bool, timeout: float, **headers: Any) -> None:
    """Wait for a task, and print its reply as `call` does.

    \b
    Examples:
      agent-registry task follow "$HANDLE" --stream
    """
    with discover() as discovery, with_flags_in_errors():
        found = discovery.task(handle, **headers)
        converse(lambda: (found.follow if stream else found.wait)(timeout=timeout), save, stream, timeout)


@_subcommand(message_options, reply_options)
def answer(
    handle: str,
    words: Sequence[str],
    data: Any,
    files: Sequence[str],
    save: Path | None,
    stream: bool,
    timeout: float,
    **headers: Any,
) -> None:
    """Answer the agent's question, and print its reply. After a finished task, this starts one in the same context.

    \b
    Examples:
      agent-registry task answer "$HANDLE" Paris
    """
    text = message_text(words)
    if text is None and data is None and not files:
        raise click.UsageError("Give the answer, as TEXT, --data or --file.")
    with discover() as discovery, with_flags_in_errors():
        found = discovery.task(handle, **headers)
        if found.state in ACTIVE:
            raise InvalidRequest("The task is still running, and has asked nothing. `task follow` waits for it.")
        send = found.stream if stream else found.send
        converse(lambda: send(text, data=data, files=files, timeout=timeout), save, stream, timeout)


@_subcommand()
def cancel(handle: str, **headers: Any) -> None:
    """Ask the agent to cancel a task.

    \b
    Examples:
      agent-registry task cancel "$HANDLE"
    """
    with discover() as discovery, with_flags_in_errors():
        reply = discovery.task(handle, **headers).cancel()
    if wants_json():
        print_reply(lambda: reply, None)
    else:
        click.echo(line(f"The task's state is {reply.state}."))
