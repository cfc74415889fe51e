"""The commands `export` and `import`."""

import asyncio
import os
import re
import signal
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import click
import httpx

from registry.cli.connection import address, connect
from registry.cli.options import command, json_option, registry_options
from registry.cli.terminal import count, output, progress, remark, say
from registry.client.exchange import ApiRequest, decode, describe
from registry.client.link import Link
from registry.client.location import Location
from registry.protocol.errors import InvalidRequest, RegistryUnavailable

_EXPORT_SILENCE = 120.0
_IMPORT_SECONDS = 3600.0
_CLOSING_LINE = re.compile(rb'\n\{"table":"end",.*\}\n\Z')


@command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, allow_dash=True), default="-")
@json_option("With a FILE, say what was written as JSON.")
@registry_options
def export(file: str) -> None:
    """Save agents, history, tokens and encrypted credentials.

    The file holds the tokens' hashes, so only you can read it. It replaces an earlier one only once it is whole.
    With no FILE, it goes to standard output.

    \b
    Examples:
      agent-registry export registry.jsonl
      agent-registry export | gzip > registry.jsonl.gz
    """
    if file == "-" and sys.stdout.isatty():
        raise click.UsageError("Name a file to write, as in: agent-registry export registry.jsonl")
    with _private(file) as target, progress("Exporting") as report:
        size = asyncio.run(_download(target, report))
    if file != "-":
        output({"file": file, "bytes": size}, lambda _: say(f"Wrote {count(size, 'byte')} to {file}"))


async def _download(target: IO[bytes], report: Callable[[str], None]) -> int:
    link, request = Link(Location(*address()), None), ApiRequest("GET", "/v1/export", timeout=_EXPORT_SILENCE)
    size, tail = 0, b""
    try:
        async with aclosing(await link.send(request, stream=True)) as reply:
            async for chunk in reply.aiter_bytes():
                size, tail = size + target.write(chunk), (tail + chunk)[-100:]
                report(f"Exporting: {size / 1e6:,.1f} MB")
    except httpx.RequestError as error:
        raise RegistryUnavailable(f"The export broke off ({describe(error)}). Run it again.") from error
    finally:
        await link.close()
    # A proxy may end a broken reply cleanly, or answer with a page of its own.
    if not _CLOSING_LINE.search(tail):
        raise RegistryUnavailable(f"{reply.url} sent no whole export. Check that it is a registry, and run it again.")
    return size


@contextmanager
def _private(name: str) -> Iterator[IO[bytes]]:
    """Yield a file that only its owner can read, and that gets its name only if the block succeeds."""
    if name == "-" or (Path(name).exists() and not Path(name).is_file()):  # a pipe or a device cannot be replaced
        with click.open_file(name, "wb") as stream:
            _restrict(stream)
            yield stream
            stream.flush()
        return
    path = Path(name).resolve()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the draft is removed
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as file:
                _restrict(file)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InvalidRequest(f"Cannot write {name}: {error.strerror}. Choose another place.") from error
    finally:
        signal.signal(signal.SIGTERM, before)


def _restrict(stream: IO[Any]) -> None:
    """Make a regular file private, even one that the shell opened, as in `export > FILE`."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            os.fchmod(stream.fileno(), 0o600)


@command("import")
@click.argument("file", type=click.File("rb"))
@json_option()
@registry_options
def import_(file: IO[bytes]) -> None:
    """Load a file that `export` wrote.

    It only adds, and keeps ids, owners, tokens and history. A bad file, or one with an agent or a token that is
    already here, changes nothing. A FILE of - is standard input.

    \b
    Examples:
      agent-registry import registry.jsonl
      gunzip < registry.jsonl.gz | agent-registry import - --url https://registry.example
    """
    connect().tokens(limit=1)  # check the token first: a refusal during a large upload looks like a lost connection
    data = file.read()
    with progress(f"Importing {len(data) / 1e6:,.1f} MB"):
        counts = decode(connect(_IMPORT_SECONDS).request("POST", "/v1/import", data), dict[str, Any])
    output(counts, _print_imported)
    if lost := counts.get("lost"):
        remark(f"Warning: {lost}")
    if unreadable := counts.get("unreadable"):
        advice = "Set AGENT_REGISTRY_FALLBACK_SECRET_KEY to the old registry's key, and run `credential reencrypt`."
        remark(f"Warning: the registry cannot decrypt {count(unreadable, 'credential')}. {advice}")


def _print_imported(counts: dict[str, int]) -> None:
    credentials = f", {count(counts['credentials'], 'credential')}" if counts.get("credentials") else ""
    say(f"Imported {count(counts['agents'], 'agent')}{credentials} and {count(counts['tokens'], 'token')}")
