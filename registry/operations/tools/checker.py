"""Checks data against an untrusted JSON schema.

A few lines of schema can take hours to check, through a regular expression or references to references, and no library
bounds that. So checks run in child processes, which end themselves when one takes too long.
"""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from registry.calling.a2a.reading import JsonObject
from registry.cards.outline import outline

CPU_SECONDS = 0.5

_MOST_PROCESSES = 2
_SCRIPT = Path(__file__).with_name("checking_process.py")
_TOO_SLOW = f"checking it against the skill's schema took more than the limit of {CPU_SECONDS:g} s"


class SchemaChecker:
    """Runs one check at a time for each owner, so that one owner's slow checks leave a process for the others."""

    def __init__(self) -> None:
        self._idle: list[Process] = []
        self._places = asyncio.Semaphore(_MOST_PROCESSES)
        self._turns = WeakValueDictionary[str, asyncio.Lock]()

    async def faults(self, owner: str, schema: JsonObject, value: Any) -> list[str]:
        """Return the first few reasons why the value does not fit the schema, or an empty list if it fits."""
        async with self._turns.setdefault(owner, asyncio.Lock()), self._places:
            found = await self._check(schema, value)
            # If the schema does not compile, perhaps for a regular expression in another dialect, check only its
            # outline. The agent checks its input too.
            return (await self._check(outline(schema), value) or []) if found is None else found

    async def close(self) -> None:
        while self._idle:
            await _end(self._idle.pop())

    async def _check(self, schema: JsonObject, value: Any) -> list[str] | None:
        self._idle = [process for process in self._idle if process.returncode is None]
        process, reply = self._idle.pop() if self._idle else await _start(), b""
        assert process.stdin and process.stdout
        try:
            process.stdin.write(msgspec.json.encode((schema, value)) + b"\n")
            reply = await process.stdout.readline()
        finally:
            if reply:
                self._idle.append(process)
            else:
                await _end(process)
        return msgspec.json.decode(reply, type=list[str] | None) if reply else [_TOO_SLOW]


async def _start() -> Process:
    # `-P` keeps the script's folder off the import path. A new session keeps a terminal's Ctrl-C from reaching it.
    command = (sys.executable, "-P", _SCRIPT, str(CPU_SECONDS))
    return await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
    )


async def _end(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
