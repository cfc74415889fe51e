"""Tells the registry what was resolved from the cache and how calls ended: counts only, never a message."""

import threading
from time import monotonic

from msgspec.structs import replace

from registry.client import background
from registry.client.background import Tasks
from registry.client.exchange import ApiRequest
from registry.client.link import Link, log
from registry.protocol.balancer import FinishedCall
from registry.protocol.errors import RegistryError
from registry.protocol.schemas import Match
from registry.protocol.usage import MOST_COUNTED, MOST_TALLIES, Tally, UsageReport, mark_of

REPORT_SECONDS = 3.0
_MOST_WAITING = 10 * MOST_TALLIES
_CLOSING_SECONDS = 1.0


class Reporter:
    """Any thread may count. An idle client runs no timer and sends nothing."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._lock = threading.Lock()
        self._tallies: dict[tuple[str, str], Tally] = {}
        self._judged_at: dict[tuple[str, str], float] = {}  # when each tally's `outcomes` last grew
        self._sending = Tasks()
        self._is_closed = False

    def count_resolve(self, match: Match) -> None:
        with self._lock:
            if (tally := self._tallies.get((match.agent_id, match.skill.id)) or self._new(match)) is not None:
                tally.resolves += 1

    def count_call(self, call: FinishedCall) -> None:
        key = (call.match.agent_id, call.match.skill.id)
        with self._lock:
            if (tally := self._tallies.get(key) or self._new(call.match)) is not None:
                tally.count(call)
                if mark_of(call):
                    self._judged_at[key] = monotonic()

    async def close(self) -> None:
        self._is_closed = True
        self._sending.start(self._send())
        await self._sending.stop(grace=_CLOSING_SECONDS)

    def _new(self, match: Match) -> Tally | None:
        if self._is_closed or len(self._tallies) >= _MOST_WAITING:
            return None
        if not self._tallies:
            loop = background.loop()
            loop.call_soon_threadsafe(loop.call_later, REPORT_SECONDS, self._send_soon)
        return self._tallies.setdefault((match.agent_id, match.skill.id), Tally(match.agent_id, match.skill.id))

    def _send_soon(self) -> None:
        if not self._is_closed:
            self._sending.start(self._send())

    async def _send(self) -> None:
        """A report that fails is dropped: it may have arrived, and old evidence is of no use."""
        with self._lock:
            waiting, judged_at, self._tallies, self._judged_at = self._tallies, self._judged_at, {}, {}
        now = monotonic()
        tallies = [
            replace(it, resolves=min(it.resolves, MOST_COUNTED), seconds_ago=now - judged_at.get(key, now))
            for key, it in waiting.items()
            if it.resolves or it.calls or it.outcomes
        ]
        try:
            for start in range(0, len(tallies), MOST_TALLIES):
                report = UsageReport(tallies[start : start + MOST_TALLIES])
                await self._link.send(ApiRequest("POST", "/v1/usage", body=report, repeatable=False))
        except RegistryError as error:
            log.debug("Usage was not reported. %s", error)
