"""Those who resolve: over HTTP at one node, or through a client's warm cache."""

import asyncio
from contextlib import suppress

from registry import RegistryError
from tests.chaos.fleet import SKILLS


class Caller:
    """`resolve` gives the name of each agent that is handed out for a skill, and whether it is marked stale."""

    def __init__(self, name, judge):
        self.name, self._judge = name, judge

    async def run(self, timeline):
        while True:
            for skill in SKILLS:
                asked_at = timeline.now()
                for name, stale in await self.resolve(skill):
                    self._judge.handed_out(self.name, name, skill, asked_at=asked_at, stale=stale)
            await asyncio.sleep(0.4)

    async def unmarked(self):
        return {(name, skill) for skill in SKILLS for name, stale in await self.resolve(skill) if not stale}


class HttpCaller(Caller):
    def __init__(self, judge, cluster, node):
        super().__init__(node.name, judge)
        self._cluster, self._node = cluster, node

    async def resolve(self, skill):
        status, reply = await self._cluster.request(self._node, "GET", f"/v1/resolve?skill={skill}&limit=99", timeout=2)
        if status != 200:
            return []
        # One stale match marks the whole reply. That excuses the others only if the registry has a fault too.
        by_a_match = any(match.get("stale") for match in reply["matches"]) and not self._judge.registry_fails()
        all_stale = reply["stale"] and not by_a_match
        return [(match["name"], all_stale or match.get("stale")) for match in reply["matches"]]


class WarmCaller(Caller):
    def __init__(self, name, judge, discovery):
        super().__init__(name, judge)
        self._discovery = discovery

    async def resolve(self, skill):
        with suppress(RegistryError):
            return [(match.name, match.stale) for match in await self._discovery.resolve_all(skill)]
        return []
