"""A port at which agents come and go, each a process of its own."""

import asyncio
import signal
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE

from tests.chaos.judge import FROZEN, KILLED, LEASED
from tests.support.processes import ADMIN_TOKEN, free_port

SKILLS = ("translate", "summarise", "invoice")


class AgentPort:
    """Its agents hold leases if there are `registries`. Each is named after the port, and has one skill."""

    def __init__(self, timeline, judge, random, registries):
        self._timeline, self._judge, self._random, self._registries = timeline, judge, random, registries
        self._port, self._generation = free_port(), 0
        self.url = f"http://127.0.0.1:{self._port}"

    async def __aenter__(self):
        await self._start_new_agent()
        return self

    async def __aexit__(self, *_):
        await self._end()

    async def suffer(self):
        """Ends with a healthy agent."""
        faults = [self._kill, self._stop, self._freeze, self._replace, self._give_to_stranger]
        while await self._timeline.pause(self._random.uniform(3, 40)):
            await self._random.choice(faults)(self._random.uniform(5, 50))

    async def _kill(self, seconds):
        await self._leave("killed", seconds)
        await self._start_agent()

    async def _stop(self, seconds):
        await self._leave("stopped", seconds, signal.SIGTERM)
        await self._start_agent()

    async def _freeze(self, seconds):
        self._process.send_signal(signal.SIGSTOP)
        self._judge.leaves(self._name, "frozen", FROZEN)
        await self._timeline.pause(seconds)
        self._judge.arrives(self._name, self._skill)
        self._process.send_signal(signal.SIGCONT)

    async def _replace(self, seconds):
        await self._leave("replaced by another agent", self._random.choice([0, seconds]))
        await self._start_new_agent()

    async def _give_to_stranger(self, seconds):
        stranger = self._random.choice(["sign-in", "cardless"])
        await self._leave(f"replaced by a {stranger} server", self._random.choice([0, 12]))
        await self._launch(stranger, "none")
        await self._timeline.pause(seconds)
        await self._end()
        await self._start_new_agent()

    async def _leave(self, what, vacant_seconds, how=signal.SIGKILL):
        bound = LEASED if self._heartbeat_is_open and vacant_seconds else KILLED
        await self._end(how)
        self._judge.leaves(self._name, what, bound)
        await self._timeline.pause(vacant_seconds)

    async def _start_new_agent(self):
        self._generation += 1
        self._name = f"{'leased' if self._registries else 'agent'}-{self._port}-{self._generation}"
        self._skill = self._random.choice(SKILLS)
        await self._start_agent()

    async def _start_agent(self):
        self._judge.arrives(self._name, self._skill)
        await self._launch(self._name, self._skill, *self._registries)

    async def _launch(self, *arguments):
        command = [sys.executable, "-IS", Path(__file__).with_name("agent.py"), str(self._port), *arguments]
        self._process = await asyncio.create_subprocess_exec(
            *command, env={"AGENT_REGISTRY_TOKEN": ADMIN_TOKEN}, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
        )
        self._heartbeat_is_open = False
        self._listening = asyncio.create_task(self._listen())

    async def _listen(self):
        async for line in self._process.stdout:
            self._heartbeat_is_open = line == b"open\n"

    async def _end(self, how=signal.SIGKILL):
        if self._process.returncode is None:
            self._process.send_signal(how)
        await self._process.wait()
        self._process.stdin.close()
        self._listening.cancel()
