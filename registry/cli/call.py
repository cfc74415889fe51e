"""The command `call`: a message to an agent, and its reply."""

import itertools
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from registry.calling.a2a.decoding import FieldError, require_finite
from registry.cli.connection import discover
from registry.cli.finding import at_home, query_option, skill_argument, wait_option
from registry.cli.options import Seconds, command, json_option, option, pairs, together
from registry.cli.terminal import block, count, print_json, progress, remark, wants_json
from registry.protocol.errors import CallFailed, InvalidRequest, TaskFailed

if TYPE_CHECKING:
    from registry import File, Reply


def _json_value(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        value = json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
        require_finite(value, "data")
        return value
    except FieldError as error:
        raise click.BadParameter(f"{error}.") from None
    except OSError as error:
        raise click.BadParameter(f"cannot read {text[1:]!r}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"""it is not JSON ({error}). Quote it, as in '{{"city": "Oslo"}}'.""") from None


def _made_folder(_: click.Context, __: click.Parameter, folder: Path | None) -> Path | None:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)  # fail before the call, which may not be repeatable
    return folder


# What `call` shares with the commands under `task`.
message_options = together(
    click.argument("words", metavar="[TEXT]", nargs=-1),
    option("--data", scoped=True, metavar="JSON", callback=_json_value, help="Data to send, or @FILE that holds it."),
    option(
        "--file",
        "files",
        scoped=True,
        multiple=True,
        type=click.Path(exists=True, dir_okay=False),
        help="A file to send. Repeats.",
    ),
)
save_option = option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_made_folder,
    help="Folder for the reply's files.",
)
reply_options = together(
    save_option,
    option("--stream", is_flag=True, help="Print the reply as it comes."),
    option("--timeout", scoped=True, type=Seconds(0, min_open=True), default=300, help="Time for the task to finish."),
)
agent_options = together(
    option(
        "--credential",
        "credentials",
        multiple=True,
        metavar="FOR=TOKEN",
        callback=pairs,
        help="A bearer token for agents at an origin, or of owner:NAME. It goes to no other. Repeats.",
    ),
    option("--extension", "extensions", multiple=True, metavar="URI", help="An A2A extension to use. Repeats."),
)

# The client's errors name its Python arguments. These are the flags to name instead.
_FLAGS = {
    "`idempotent=True`": "--idempotent",
    "`timeout`": "--timeout",
    "`credentials=`": "--credential",
    "`extensions=`": "--extension",
}


@command()
@skill_argument
@query_option
@message_options
@reply_options
@wait_option
@option("--no-wait", scoped=True, is_flag=True, help="Start the task, and print its handle for `agent-registry task`.")
@option("--blocking", scoped=True, is_flag=True, help="Make one request that waits, with no stream or early return.")
@option("--idempotent", is_flag=True, help="Let another agent repeat work that one has started.")
@option("--idempotency-key", scoped=True, metavar="KEY", help="Calls with the same KEY get one task, for a day.")
@agent_options
@json_option()
@at_home
def call(
    skill: str,
    words: Sequence[str],
    query: bool,
    save: Path | None,
    stream: bool,
    no_wait: bool,
    **options: Any,
) -> None:
    """Send a message to an agent with a skill, and print its reply.

    If one agent cannot be reached, another takes the call. A TEXT of - is read from standard input. On a terminal,
    you can answer an agent that asks for more. Exits 1 unless the task completes.

    \b
    Examples:
      agent-registry call translate_en2zh "Good morning"
      agent-registry call -q "summarise a text" - < report.txt
      agent-registry call csv_analyzer --data '{"column_name": "amount"}' --file sales.csv
    """
    options |= {"text": message_text(words), "q" if query else "skill": skill}
    with discover() as discovery, with_flags_in_errors():
        if not no_wait:
            send = discovery.stream if stream else discovery.call
            converse(lambda: send(**options), save, stream, options["timeout"])
        elif (reply := discovery.start(**options)).handle and not wants_json():
            click.echo(reply.handle)
        else:
            print_reply(lambda: reply, save)
            if not wants_json():
                remark("The agent has answered and keeps no task, so there is none to follow.")


def converse(send: Callable[[], Any], save: Path | None, stream: bool, timeout: float) -> None:
    """Print the reply, and on a terminal let the user answer the agent's questions."""
    try:
        reply = print_reply(send, save)
        while reply.state == "input-required" and _can_ask():
            text = click.prompt(">", prompt_suffix=" ", err=True)
            reply = print_reply(partial(reply.stream if stream else reply.send, text, timeout=timeout), save)
    except TaskFailed as error:
        if not wants_json():
            raise
        print_json(_as_json(error.reply), indent=0 if stream else 2)
        sys.exit(1)
    if reply.needs_input:
        wish = "you to sign in. --credential gives it a token" if reply.state == "auth-required" else "for more"
        remark(f"The agent asks {wish}. To answer: agent-registry task answer {reply.handle} TEXT")
        sys.exit(1)


@contextmanager
def with_flags_in_errors() -> Iterator[None]:
    try:
        yield
    except CallFailed as error:
        detail = error.detail
        for argument, flag in _FLAGS.items():
            detail = detail.replace(argument, flag)
        detail += f"\nTo look up the call: agent-registry calls {error.request_id}" if error.request_id else ""
        detail += f"\nTo look at the task: agent-registry task get {error.handle}" if error.handle else ""
        raise CallFailed(detail, code=error.code) from None


def message_text(words: Sequence[str]) -> str | None:
    if tuple(words) != ("-",):
        return " ".join(words) if words else None
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidRequest("Standard input is not UTF-8 text. Convert it, or send it with --file.") from None


def _can_ask() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and not wants_json()


def print_reply(send: Callable[[], Any], save: Path | None) -> "Reply":
    """Print a reply, whole or piece by piece, and return its last piece."""
    with progress("Waiting for the reply"):
        sent = send()
        streaming = isinstance(sent, Iterable)
        pieces = iter(sent if streaming else [sent])
        pieces = itertools.chain([next(pieces)], pieces)
    line_is_open = False
    try:
        for piece in pieces:
            if wants_json():
                print_json(_as_json(piece), indent=0 if streaming else 2)
            elif piece.text:
                if piece.replaces:
                    click.echo(nl=line_is_open)
                    remark("The agent has rewritten its reply:")
                click.echo(block(piece.text), nl=False)
                line_is_open = not piece.text.endswith("\n")
            if line_is_open and (piece.data_parts or piece.files):
                click.echo()
                line_is_open = False
            _deliver_rest(piece, save)
    finally:
        if line_is_open:
            click.echo()
    reply: Reply = piece
    return reply


def _deliver_rest(reply: "Reply", save: Path | None) -> None:
    for data in () if wants_json() else reply.data_parts:
        if not _is_json_of(reply.text, data):
            print_json(data)
    for file in reply.files:
        if file.content is None:
            remark(f"The reply points at a file: {file.url}")
        elif save:
            remark(f"Saved {_save(file, save)}")
        elif not wants_json():
            size = count(len(file.content), "byte")
            remark(f"The reply has the file {file.name!r} ({size}). --save FOLDER keeps a reply's files.")


def _is_json_of(text: str, data: Any) -> bool:
    """Whether the text is the data as JSON. If an agent sends both, the text is printed, as only it keeps integers."""
    try:
        return bool(json.loads(text) == data)
    except (ValueError, RecursionError):
        return False


def _save(file: "File", folder: Path) -> Path:
    """Save a file under a safe name.

    The agent chose it, so it must not leave the folder, be hidden or replace a file.
    """
    name = Path(re.sub(r"[^\w.-]", "_", re.split(r"[/\\]", file.name)[-1])[-60:].lstrip(".-") or "file")
    path, numbers = folder / name, itertools.count(2)
    while True:
        try:
            with path.open("xb") as saved:
                saved.write(file.content or b"")
            return path
        except FileExistsError:
            path = folder / f"{name.stem}-{next(numbers)}{name.suffix}"


def _as_json(reply: "Reply") -> dict[str, Any]:
    fields = ("state", "text", "data", "data_parts", "files", "task_id", "context_id", "agent")
    return {name: getattr(reply, name) for name in (*fields, "handle", "reasoning", "replaces")}
