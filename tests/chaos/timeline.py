"""The run's clock, what happened when, and how much of that time the machine withheld."""

import asyncio
import time
from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from pathlib import Path

_TICK = 0.1


class Timeline:
    def __init__(self, log_path):
        self._log_path, self._began = log_path, time.monotonic()
        self._stalls = [(0.0, 0.0)]  # a time, and the seconds of stall until then
        self.ending = asyncio.Event()
        self.counts = Counter()
        self.violations = []

    def now(self):
        return time.monotonic() - self._began

    def note(self, text):
        """The time of day is that of the nodes' logs."""
        line = f"{time.strftime('%H:%M:%S', time.gmtime())} {self.now():6.1f} s  {text}"
        with self._log_path.open("a") as log:
            print(line, file=log)
        return line

    def violation(self, text):
        self.violations.append(self.note(text))
        print("VIOLATION", self.violations[-1], flush=True)

    async def pause(self, seconds):
        """Sleep, but no longer than the run lasts. Returns whether it goes on."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.ending.wait(), seconds)
        return not self.ending.is_set()

    async def until(self, find_fault, seconds):
        """Wait until `find_fault` returns nothing. What it still returns after so many seconds is a violation."""
        began = self.now()
        while fault := await find_fault():
            if self.now() - began - self.stalled(began, self.now()) > seconds:
                self.violation(f"After {seconds} s, {fault}")
                return
            await asyncio.sleep(0.25)

    def stalled(self, start, end):
        first, last = (min(bisect_left(self._stalls, (it,)), len(self._stalls) - 1) for it in (start, end))
        overdue = max(0, end - max(start, self._stalls[-1][0] + _TICK))  # a stall that has yet to be recorded
        return self._stalls[last][1] - self._stalls[first][1] + overdue

    def add_stall(self, at, seconds):
        self._stalls.append((at, self._stalls[-1][1] + seconds))

    async def measure_stalls(self, pids):
        """A stall is time that this loop overslept, or that a process was ready to run and got no processor.

        A node that is slow by its own fault is running or asleep, so it earns no allowance.
        """
        waited = {}
        while True:
            began = self.now()
            await asyncio.sleep(_TICK)
            before, waited = waited, {pid: _run_queue_seconds(pid) for pid in pids()}
            waits = [seconds - before.get(pid, seconds) for pid, seconds in waited.items()]
            elapsed = self.now() - began
            self.add_stall(self.now(), min(elapsed, max(0, elapsed - _TICK, *waits)))


def _run_queue_seconds(pid):
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    except OSError:  # it has gone, or this is not Linux
        return 0.0
