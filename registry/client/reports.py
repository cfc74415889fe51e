"""Reports cached resolves and the outcomes of calls to the registry. It never sends a message or an agent's text."""

import threading
from collections.abc import Sequence
from time import monotonic

from msgspec.structs import replace

from registry.client import background
from registry.client.background import Tasks
from registry.client.exchange import ApiRequest
from registry.client.link import Link, log
from registry.protocol.balancer import FinishedCall
from registry.protocol.calls import ReportedCall, Result, decisive
from registry.protocol.errors import RegistryError
from registry.protocol.schemas import Match
from registry.protocol.usage import MOST_COUNTED, MOST_REPORTED_CALLS, MOST_TALLIES, Tally, UsageReport, mark_of

REPORT_SECONDS = 3.0
_MOST_WAITING = 10 * MOST_TALLIES
_MOST_FAILED_CALLS = 10 * MOST_REPORTED_CALLS  # waiting to be sent; further ones are only counted
_CLOSING_SECONDS = 1.0

_Key = tuple[str, str, str | None]  # a tally's agent, skill and namespace


class Reporter:
    """Any thread may count. An idle client runs no timer and sends nothing."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._lock = threading.Lock()
        self._tallies: dict[_Key, Tally] = {}
        self._judged_at: dict[_Key, float] = {}  # when each tally last got an outcome
        self._failed_calls: list[tuple[ReportedCall, float]] = []  # each with its start time
        self._sending = Tasks()
        self._is_closed = False

    def count_resolve(self, match: Match) -> None:
        with self._lock:
            self._tally((match.agent_id, match.skill.id, None)).resolves += 1

    def count_call(self, attempts: Sequence[tuple[FinishedCall, Result]], seconds: float) -> None:
        """Count each attempt for its agent, and the call once. All go in one report, whose counts must agree."""
        answer = decisive([result for _, result in attempts])
        with self._lock:
            for finished, result in attempts:
                tally = self._tally(key := (finished.match.agent_id, finished.match.skill.id, None))
                tally.count_attempt(result.outcome)
                tally.witness(finished)
                if result is answer:
                    tally.count_call(result.outcome, seconds)
                if mark_of(finished) and key in self._tallies:
                    self._judged_at[key] = monotonic()

    def count_call_with_no_agent(self, skill: str, namespace: str | None, seconds: float) -> None:
        with self._lock:
            self._tally(("", skill, namespace)).count_call("not_delivered", seconds)

    def report_failure(self, call: ReportedCall) -> None:
        """Queue a failed call's details, to be sent with the report that counts it."""
        with self._lock:
            if len(self._failed_calls) < _MOST_FAILED_CALLS:
                self._failed_calls.append((call, monotonic() - call.seconds))

    async def close(self) -> None:
        self._is_closed = True
        self._sending.start(self._send())
        await self._sending.stop(grace=_CLOSING_SECONDS)

    def _tally(self, key: _Key) -> Tally:
        """Return the tally for a key. If there is no room or the client is closed, return one that is never sent."""
        if (tally := self._tallies.get(key)) is None:
            tally = Tally(key[0], key[1], namespace=key[2])
            if not self._is_closed and len(self._tallies) < _MOST_WAITING:
                if not self._tallies:
                    loop = background.loop()
                    loop.call_soon_threadsafe(loop.call_later, REPORT_SECONDS, self._send_soon)
                self._tallies[key] = tally
        return tally

    def _send_soon(self) -> None:
        if not self._is_closed:
            self._sending.start(self._send())

    async def _send(self) -> None:
        """Send what is waiting. A failed report is not retried: it may have arrived, and old evidence is useless."""
        with self._lock:
            waiting, judged_at, self._tallies, self._judged_at = self._tallies, self._judged_at, {}, {}
            failed, self._failed_calls = self._failed_calls, []
        now = monotonic()
        tallies = [
            replace(tally, resolves=min(tally.resolves, MOST_COUNTED), seconds_ago=now - judged_at.get(key, now))
            for key, tally in waiting.items()
        ]
        calls = [replace(call, seconds_ago=now - began) for call, began in failed]
        try:
            while tallies or calls:
                report = UsageReport(tallies[:MOST_TALLIES], calls[:MOST_REPORTED_CALLS])
                del tallies[:MOST_TALLIES], calls[:MOST_REPORTED_CALLS]
                await self._link.send(ApiRequest("POST", "/v1/usage", body=report, repeatable=False))
        except RegistryError as error:
            log.debug("Usage was not reported. %s", error)
