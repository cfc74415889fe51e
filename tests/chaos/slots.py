"""Floods an agent with `max_tasks` through every node, and checks that the limit holds and that no slot leaks."""

import asyncio
import re

from tests.support.limited_agents import SKILL, LimitedAgent, message

MAX_TASKS, CALLERS_PER_NODE = 4, 3
CALL_TIMEOUT = 20  # a slot whose node dies before it knows the task's id is kept for this long

_TASK_SECONDS = 0.5
# These leave every node that runs in touch with the database. In the others, a node may count alone.
_HARMLESS = re.compile(r"(node-\d|every node) (killed|restarted|cut off from its clients)")
_SETTLING_SECONDS = 3 * _TASK_SECONDS


class FloodedAgent(LimitedAgent):
    """It refuses nothing, so only the gateway keeps it within its limit."""

    def __init__(self, timeline, judge, cluster):
        super().__init__(capacity=None, seconds=_TASK_SECONDS, streaming=True)
        self._timeline, self._judge, self._cluster = timeline, judge, cluster

    async def register(self):
        registration = {"url": self.url, "max_tasks": MAX_TASKS}
        await self._cluster.request(self._cluster.nodes[0], "POST", "/v1/agents?wait=30", registration, timeout=60)

    def has_room_for(self, text):
        now = self._timeline.now()
        since = now - _SETTLING_SECONDS - self._timeline.stalled(now - 10, now)
        is_shared = all(_HARMLESS.match(fault.what) for fault in self._judge.faults_since(since))
        limit = MAX_TASKS if is_shared else MAX_TASKS * len(self._cluster.nodes)
        self._timeline.counts["tasks", "with a shared count" if is_shared else "while a node might count alone"] += 1
        if len(self.running) >= limit:
            self._timeline.violation(f"An agent was given task {len(self.running) + 1} of at most {limit}.")
        return True

    async def flood(self, random):
        """With blocking, streamed and early-returning calls. A quarter of the callers hang up."""

        async def keep_calling(node):
            while await self._timeline.pause(random.uniform(0, 0.3)):
                body = random.choice([message(), message(method="SendStreamingMessage"), message(early=True)])
                await self._call(node, body, random.choice([random.uniform(0.01, 1), 10, 10, 10]))

        await asyncio.gather(*(keep_calling(node) for node in self._cluster.nodes * CALLERS_PER_NODE))

    async def find_leak(self):
        """Once the flood is over, the agent must get as many tasks at once as it may."""
        self.most_at_once = 0
        await asyncio.gather(*(self._call(node, message(), 10) for node in self._cluster.nodes * MAX_TASKS))
        if self.most_at_once < MAX_TASKS:
            return f"an agent gets {self.most_at_once} tasks at once, and not {MAX_TASKS}: a slot has leaked."
        return None

    async def _call(self, node, body, timeout):
        await self._cluster.request(node, "POST", f"/call/default/{SKILL}/", body, timeout=timeout)
