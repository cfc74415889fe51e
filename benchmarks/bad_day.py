"""A flood, a failing replica and one that talks nonsense, behind the gateway, HAProxy, Caddy and nginx.

Four replicas each run two tasks of 0.1 s at once, and refuse a third with 503. Just after a check, one starts to fail
every task with HTTP 200, and one to complete with nonsense. For 20 s one team keeps 32 calls open, and another sends
one at a time. Whoever can, checks each replica with a real message every 10 s.
"""

import asyncio
import json
import random
import statistics
import time
from asyncio import to_thread
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from typing import NamedTuple

import aiohttp
import uvloop

from benchmarks.proxies import caddy, haproxy
from benchmarks.rig import SERVER_CORE, Rig, bearer, caller_token, on_cores, table
from tests.support.limited_agents import SKILL, LimitedAgent, message
from tests.support.nginx import Nginx
from tests.support.processes import HttpProcess

SECONDS, FLOOD, CAPACITY, CHECK_SECONDS, PAUSE_SECONDS = 20, 32, 2, 10, 0.1
TEAMS = ("flood", "quiet")
CHECK, PASSED = "check", "done: check"
_CHECK_BODY = json.dumps(message(CHECK))


class Replica(LimitedAgent):
    """It always has room for a check, since a general proxy cannot make its checks wait for a slot."""

    def __init__(self) -> None:
        super().__init__(CAPACITY)
        self.fault: tuple[str, str] | None = None
        self.checked = asyncio.Event()

    def has_room_for(self, text: str) -> bool:
        return text == CHECK or sum(other != CHECK for other, *_ in self.running.values()) < CAPACITY

    def result_of(self, text: str) -> tuple[str, str]:
        if text == CHECK:
            self.checked.set()
        return self.fault or super().result_of(text)


class Proxy(NamedTuple):
    url: str
    headers: Mapping[str, Mapping[str, str]] = {team: bearer(team) for team in TEAMS}
    checks: bool = True


StartProxy = Callable[[Rig, ExitStack, Sequence[Replica]], Proxy]


def main() -> None:
    proxies: dict[str, StartProxy] = {
        "Agent Registry": _gateway,
        "HAProxy": _haproxy,
        "HAProxy, serving first the token with the fewest open calls": partial(_haproxy, by_token=True),
        "Caddy": _caddy,
        "nginx": _nginx,
        "nginx, with a rate for each token that fits these agents": partial(_nginx, by_token=True),
    }
    with Rig() as rig:
        rows = [(name, *uvloop.run(_bad_day(rig, start))) for name, start in proxies.items()]
    header = ("Proxy", "Calls with no right answer, %", "Right answers", "The quiet team's mean wait for one, s")
    table("A bad day", header, rows)


async def _bad_day(rig: Rig, start: StartProxy) -> tuple[float, int, float]:
    async with AsyncExitStack() as stack:
        replicas = [await stack.enter_async_context(Replica()) for _ in range(4)]
        proxy = await to_thread(start, rig, stack.enter_context(ExitStack()), replicas)
        http = await stack.enter_async_context(aiohttp.ClientSession())
        *_, failing, babbling = replicas
        if proxy.checks:
            babbling.checked.clear()
            await asyncio.wait_for(babbling.checked.wait(), 3 * CHECK_SECONDS)
            await asyncio.sleep(0.05)
        failing.fault, babbling.fault = ("FAILED", "Model API key expired"), ("COMPLETED", "colourless green ideas")
        ends_at, answers, waits = time.monotonic() + SECONDS, [], []

        async def ask_until_answered(team: str) -> None:
            while time.monotonic() < ends_at:
                reply, headers = "", {"A2A-Version": "1.0", **proxy.headers[team]}
                with suppress(aiohttp.ClientError):
                    async with http.post(proxy.url, json=message(team), headers=headers) as response:
                        reply = await response.text()
                answers.append(f"done: {team}" in reply)
                if answers[-1]:
                    return
                await asyncio.sleep(PAUSE_SECONDS)

        async def flood() -> None:
            while time.monotonic() < ends_at:
                await ask_until_answered("flood")

        async def quiet() -> None:
            pauses = random.Random(1)
            while (asked_at := time.monotonic()) < ends_at:
                await ask_until_answered("quiet")
                waits.append(time.monotonic() - asked_at)
                await asyncio.sleep(pauses.uniform(0, 0.3))

        await asyncio.gather(quiet(), *(flood() for _ in range(FLOOD)))
    return 100 * answers.count(False) / len(answers), answers.count(True), statistics.mean(waits)


def _gateway(rig: Rig, stack: ExitStack, replicas: Sequence[Replica]) -> Proxy:
    registry = stack.enter_context(rig.registry())
    sample = {"send": CHECK, "expect": {"contains": PASSED}, "every_seconds": CHECK_SECONDS}
    for replica in replicas:
        registration = {"url": replica.url, "max_tasks": CAPACITY, "samples": [sample]}
        assert registry.http.post("/v1/agents?wait=30", json=registration).json()["status"] == "live"
    return Proxy(
        f"{registry.url}/call/default/{SKILL}/", {team: bearer(caller_token(registry, team)) for team in TEAMS}
    )


def _haproxy(rig: Rig, stack: ExitStack, replicas: Sequence[Replica], *, by_token: bool = False) -> Proxy:
    priority = """
        stick-table type string len 64 size 1k store conn_cur
        http-request track-sc0 req.hdr(authorization)
        http-request set-priority-class sc_conn_cur(0)
    """
    options = f"""
        balance leastconn
        timeout queue 30s
        retry-on conn-failure 503
        option redispatch 1
        option httpchk
        http-check send meth POST uri /rpc hdr content-type application/json body '{_CHECK_BODY}'
        http-check expect string '{PASSED}'
        default-server maxconn {CAPACITY} check inter {CHECK_SECONDS}s fall 1 rise 1
        {priority if by_token else ""}
    """
    return _serve(stack, lambda: haproxy(rig.folder, [replica.port for replica in replicas], options))


def _caddy(rig: Rig, stack: ExitStack, replicas: Sequence[Replica]) -> Proxy:
    body = _CHECK_BODY.replace("{", r"\{").replace("}", r"\}")  # braces mark its placeholders
    options = f"""
        lb_policy least_conn
        unhealthy_request_count {CAPACITY}
        lb_try_duration 30s
        lb_try_interval 10ms
        request_buffers 64KB
        health_uri /rpc
        health_method POST
        health_request_body `{body}`
        health_body "{PASSED}"
        health_interval {CHECK_SECONDS}s
    """
    return _serve(stack, lambda: caddy(rig.folder, [replica.port for replica in replicas], options))


def _nginx(rig: Rig, stack: ExitStack, replicas: Sequence[Replica], *, by_token: bool = False) -> Proxy:
    """Its free edition has neither checks nor a queue, but `limit_req` can delay a token's calls."""
    servers = "".join(f"server 127.0.0.1:{replica.port} max_conns={CAPACITY} max_fails=0;" for replica in replicas)
    http = f"""
        limit_req_zone $http_authorization zone=tokens:1m rate=60r/s;
        upstream agents {{ least_conn; {servers} keepalive 16; }}
    """
    server = f"""
        location / {{
            {"limit_req zone=tokens burst=1000;" if by_token else ""}
            proxy_pass http://agents;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_next_upstream error http_503 non_idempotent;
        }}
    """
    with on_cores(SERVER_CORE):
        return Proxy(stack.enter_context(Nginx(server, http)).url + "/rpc", checks=False)


def _serve(stack: ExitStack, start: Callable[[], HttpProcess]) -> Proxy:
    with on_cores(SERVER_CORE):
        return Proxy(stack.enter_context(start()).url + "/rpc")
