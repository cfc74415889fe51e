"""Retries keyed messages across nodes that die, and checks that no message starts a second task."""

import asyncio
import itertools
import json
import re
from collections import Counter

import aiohttp

from tests.support.limited_agents import SKILL, LimitedAgent, message
from tests.support.processes import ADMIN_TOKEN

CALLERS = 6

_NAMESPACE = "keyed"
_TASK_ID = re.compile(r'"(?:id|taskId)":"(gw1\.[^"]+)"')


class KeyedAgent(LimitedAgent):
    def __init__(self, timeline, cluster):
        super().__init__(capacity=None, seconds=1.0, streaming=True)
        self._timeline, self._cluster = timeline, cluster
        self._runs, self._numbers = Counter(), itertools.count()

    async def register(self):
        registration = {"url": self.url, "namespace": _NAMESPACE}
        await self._cluster.request(self._cluster.nodes[0], "POST", "/v1/agents?wait=30", registration, timeout=60)

    def has_room_for(self, text):
        self._runs[text] += 1
        if self._runs[text] > 1:
            self._timeline.violation(f"The keyed message {text!r} started {self._runs[text]} tasks.")
        return True

    async def keep_retrying(self, random):
        async def keep_calling(http):
            while await self._timeline.pause(random.uniform(0, 0.5)):
                await self._call_until_answered(http, f"job {next(self._numbers)}", random)

        async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}) as http:
            await asyncio.gather(*(keep_calling(http) for _ in range(CALLERS)))

    async def _call_until_answered(self, http, text, random):
        """Each try goes to two random nodes at once, and some hang up early."""
        task_ids, counts = set(), self._timeline.counts
        while await self._timeline.pause(0.2):
            replies = "".join(await asyncio.gather(*(self._send(http, text, random) for _ in range(2))))
            counts["keys", "requests"] += 2
            task_ids |= set(_TASK_ID.findall(replies))
            if len(task_ids) > 1:
                return self._timeline.violation(f"The keyed message {text!r} was given {len(task_ids)} task ids.")
            if f"done: {text}" in replies or "MAY_HAVE_RUN" in replies:
                counts["keys", "answered" if f"done: {text}" in replies else "told that it may have run"] += 1
                break
        return None

    async def _send(self, http, text, random):
        """What came of the reply before it ended or broke."""
        url = f"{random.choice(self._cluster.nodes).process.url}/call/{_NAMESPACE}/{SKILL}/"
        body = random.choice([message(text), message(text, method="SendStreamingMessage"), message(text, early=True)])
        received = b""
        try:
            async with (
                asyncio.timeout(random.choice([random.uniform(0.01, 1), 10, 10])),
                http.post(url, data=json.dumps(body), headers={"Idempotency-Key": text}) as reply,
            ):
                async for chunk in reply.content.iter_any():
                    received += chunk
        except (aiohttp.ClientError, TimeoutError):
            pass
        return received.decode(errors="replace")
