"""A process that freezes, or runs out of descriptors, takes no agent down and stops no other process."""

import asyncio
import itertools
import socket
import sys
import time
from collections import Counter

import aiohttp

from tests.support.processes import free_port, wait_until

LOW_LIMIT = ("sh", "-c", 'ulimit -n 200 && exec "$@"', "sh", sys.executable, "-m", "registry")


def test_the_others_write_while_a_node_is_frozen_with_the_lock_in_hand(postgres, start_node, threads):
    url, nobody = postgres.create_database(template=postgres.template), f"http://127.0.0.1:{free_port()}"
    frozen, other = (start_node(url, "--no-crawler", wait=False) for _ in range(2))
    frozen.wait_ready(), other.wait_ready()
    numbers, done = itertools.count(), []

    def register(node):
        return node.http.post("/v1/agents", json={"url": f"{nobody}/{next(numbers)}"})

    def keep_registering():
        while not done:
            register(frozen)

    def freeze_with_the_lock():
        frozen.freeze()
        return not postgres.sql("SELECT id FROM head FOR UPDATE SKIP LOCKED", url) or frozen.thaw()

    try:
        for _ in range(4):
            threads.submit(keep_registering)
        wait_until(freeze_with_the_lock)

        assert register(other).status_code == 201
    finally:
        done.append(True)
        frozen.thaw()
    wait_until(lambda: register(frozen).status_code == 201)


async def test_more_leases_than_descriptors_are_all_renewed_and_the_log_names_the_limit(start_node, stubs):
    node, stub = await asyncio.to_thread(start_node, None, launcher=LOW_LIMIT), stubs.agent("tax")
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(node.url, headers=dict(node.http.headers), connector=connector) as http:
        heartbeats = []
        for number in range(22):  # in small waves, which the descriptors that are kept back can take
            body = {"url": f"{stub.url}/{number % 4}", "lease_seconds": 600}
            replies = await asyncio.gather(*(http.post("/v1/agents", json=body) for _ in range(10)))
            paths = [f"/v1/leases/{(await reply.json())['lease']['id']}?hold=400" for reply in replies]
            heartbeats += [asyncio.ensure_future(http.put(path)) for path in paths]
            await asyncio.wait(heartbeats[-10:], timeout=0.1 if number < 9 else 2)

        refusals = [await next_done for next_done in itertools.islice(asyncio.as_completed(heartbeats), 130)]
        assert Counter(reply.status for reply in refusals) == {503: 130}
        assert float(refusals[0].headers["retry-after"]) <= 200
        path = f"/v1/agents/{(await (await http.post('/v1/agents', json={'url': stub.url})).json())['id']}"
        await asyncio.to_thread(wait_until, lambda: node.http.get(path).json()["status"] == "live")
        for heartbeat in heartbeats:
            heartbeat.cancel()
    assert "limit of 200 open files" in node.log


def test_with_no_descriptor_left_the_log_names_the_limit_and_no_lease_lapses(start_node, stack):
    node = start_node(None, "--no-crawler", launcher=LOW_LIMIT)
    agent = node.http.post("/v1/agents", json={"url": f"http://127.0.0.1:{free_port()}", "lease_seconds": 3}).json()
    idle = [stack.enter_context(socket.create_connection(("127.0.0.1", node.port))) for _ in range(250)]

    wait_until(lambda: "no file descriptors left. Raise the limit of 200" in node.log)
    time.sleep(4)
    for connection in idle:
        connection.close()

    assert node.http.get(f"/v1/agents/{agent['id']}").json()["leases"] == 1
