"""Masks a secret that no single event holds as text: one in a file, or split over parts or events.

A model streams its answer a few characters at a time, and a caller would only have to join them.
"""

import asyncio
from collections import deque
from collections.abc import Iterable

from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.model import ACTIVE, ArtifactUpdate, Message, Part, Task, TaskEvent
from registry.calling.channel import Response
from registry.calling.limits import HeldBytes
from registry.domain.redaction import Redactor

_HOLD_SECONDS = 1.0  # most text that ends like the start of a secret does so by chance, and may be the last for long


class MaskedResponse:
    """Holds events back while their text ends with the start of a secret, until later text shows whether it is one."""

    def __init__(self, response: Response, redactor: Redactor, held: HeldBytes) -> None:
        self._response, self._redactor, self._held = response, redactor, held
        self.is_stream, self.headers = response.is_stream, response.headers
        # Some agents send each chunk both ways, so artifacts and messages are read as two texts.
        self._artifacts, self._messages = _Text(redactor), _Text(redactor)
        self._events: deque[TaskEvent] = deque()
        self._error: A2aError | None = None
        self._has_ended = False

    async def next(self) -> TaskEvent | None:
        while not self._has_ended and (not self._events or self._seconds_to_hold() > 0):
            try:
                async with asyncio.timeout(self._seconds_to_hold() if self._events else None):
                    self._take(await self._response.next())
            except TimeoutError:
                break
            except A2aError as error:
                self._error, self._has_ended = error, True
        if self._error and not self._events:
            raise self._error
        return self._events.popleft() if self._events else None

    async def aclose(self) -> None:
        await self._response.aclose()

    def _seconds_to_hold(self) -> float:
        if self._held.count > self._held.limit // 4:  # holding more could make the reply count as too large
            return 0.0
        return max(self._artifacts.open_until, self._messages.open_until) - asyncio.get_running_loop().time()

    def _take(self, event: TaskEvent | None) -> None:
        if not event:
            self._has_ended = True
            return
        self._events.append(event)
        if isinstance(event, ArtifactUpdate):
            self._artifacts.add(event.artifact.parts)
        elif isinstance(event, Message):
            self._add_messages([event])
        else:
            if isinstance(event, Task):  # a snapshot starts over
                self._artifacts, self._messages = _Text(self._redactor), _Text(self._redactor)
                for artifact in event.artifacts:
                    self._artifacts.add(artifact.parts)
                self._add_messages(event.history)
            self._add_messages([event.status.message])
            if event.status.state not in ACTIVE:
                self._artifacts.open_until = self._messages.open_until = 0.0

    def _add_messages(self, messages: Iterable[Message | None]) -> None:
        for message in messages:
            if message and message.role == "agent":
                self._messages.add(message.parts)


class _Text:
    """A text that arrives in parts, which are masked in place."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._tail: list[tuple[list[Part], int]] = []  # the latest parts, back to where a secret may have begun
        self.open_until = 0.0  # on the event loop's clock

    def add(self, parts: list[Part]) -> None:
        for index, part in enumerate(parts):
            if part.raw:
                parts[index] = replace(part, raw=self._redactor.redact(part.raw))
        if not (added := [(parts, index) for index, part in enumerate(parts) if part.text]):
            return
        places = self._tail + added
        pieces = self._redactor.redact_pieces([parts[index].text or "" for parts, index in places])
        for (parts, index), piece in zip(places, pieces, strict=True):
            parts[index] = replace(parts[index], text=piece)
        first, unfinished = len(places), self._redactor.unfinished_length("".join(pieces))
        while unfinished > 0:
            first -= 1
            unfinished -= len(pieces[first])
        self._tail = places[first:]
        self.open_until = asyncio.get_running_loop().time() + _HOLD_SECONDS if self._tail else 0.0
