"""Passes a reply on to a caller piece by piece."""

from math import inf
from time import monotonic

from registry.calling.a2a.fold import GROWING_SECONDS, Fold, ReplyContent
from registry.calling.a2a.model import UNSUCCESSFUL, TaskEvent
from registry.calling.attempt import Receiver
from registry.client.background import Sink


class Pieces(Receiver):
    """Emits a reply in pieces. The last one waits for `finish`, since the stored task may still correct the stream."""

    streams = True

    def __init__(self, fold: Fold, emit: Sink[ReplyContent]) -> None:
        super().__init__(fold)
        self._emit = emit
        self._emitted_status: tuple[str, str] | None = None

    async def add(self, event: TaskEvent, *, polled: bool = False) -> None:
        self.fold.add(event, monotonic())
        await self.tick()

    async def tick(self) -> None:
        if self.is_live and not self.fold.is_final:
            await self._pass_on()
        self.tick_seconds = GROWING_SECONDS / 4 if self.fold.holds_back else inf

    async def finish(self) -> None:
        if self.fold.state not in UNSUCCESSFUL:
            await self._pass_on()

    async def _pass_on(self) -> None:
        piece, status = self.fold.take(monotonic()), (self.fold.state, self.fold.status_text)
        if piece or status != self._emitted_status:
            self._emitted_status, self.delivered = status, self.delivered or bool(piece)
            await self._emit(piece)
