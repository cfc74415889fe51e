"""Registers, edits and removes agents, and remembers what each acknowledgement promised."""

import asyncio

REMOVED = None


class Writes:
    """Each agent is changed at most once after it is registered, so a later write cannot hide a lost one."""

    def __init__(self, timeline, cluster, random, dead_url):
        self._timeline, self._cluster, self._random, self._dead_url = timeline, cluster, random, dead_url
        self._unchanged = []
        self._weights = {}  # by URL, those that it may have now: a write with no reply may or may not have happened
        self._acknowledged = {}  # by URL, the last acknowledgement

    async def run(self):
        while await self._timeline.pause(0.5):
            await self._write(self._random.choice(self._cluster.nodes))

    async def burst(self, node):
        """So that a fault finds writes in flight."""
        await asyncio.gather(*(self._write(node, delay=n * 0.005) for n in range(20)))

    def check(self, agents):
        for url, possible in self._weights.items():
            if (weight := agents[url]["weight"] if url in agents else REMOVED) not in possible:
                self._timeline.violation(
                    f"A write is lost: {url} has the weight {weight}, not one of {possible}. {self._acknowledged[url]}"
                )

    async def _write(self, node, delay=0.0):
        await asyncio.sleep(delay)
        if not self._unchanged or self._random.random() < 0.6:
            url = f"{self._dead_url}/{len(self._weights)}"
            self._weights[url] = {REMOVED}
            # Once its lease has lapsed, it costs the crawler nothing.
            if agent := await self._send(node, url, 1, "POST", "/v1/agents", {"url": url, "lease_seconds": 1}):
                self._unchanged.append((url, f"/v1/agents/{agent['id']}"))
            return
        url, path = self._unchanged.pop()
        if self._random.random() < 0.5:
            await self._send(node, url, 2, "PATCH", path, {"weight": 2})
        else:
            await self._send(node, url, REMOVED, "DELETE", path)

    async def _send(self, node, url, weight, method, path, body=None):
        self._weights[url].add(weight)
        status, reply = await self._cluster.request(node, method, path, body)
        is_acknowledged = 200 <= status < 300
        self._timeline.counts["writes", "acknowledged" if is_acknowledged else f"status {status or 'unknown'}"] += 1
        if status == 404:
            self._timeline.violation(f"{node.name} says that {url} does not exist. {self._acknowledged[url]}")
        if not is_acknowledged:
            return None
        self._weights[url] = {weight}
        self._acknowledged[url] = f"{node.name} acknowledged its {method} at {self._timeline.now():.1f} s."
        return reply
