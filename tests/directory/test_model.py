"""Random registrations, changes, faults and restarts on three nodes. Every directory must equal the database."""

import asyncio
import json
import random
from collections import Counter
from contextlib import suppress

import pytest
from sqlalchemy import text

from registry.directory.directory import Directory
from registry.directory.indexes import Partition
from registry.domain.filters import Filters, select
from registry.domain.permissions import Caller
from registry.protocol.errors import RegistryError
from registry.protocol.schemas import AgentPatch, AgentRegistration
from registry.store.changelog import read_snapshot
from tests.support.harness import Clock, eventually
from tests.support.stubs import jsonrpc, make_card, reply

OWNERS = [Caller.of(name, name, name, "publisher", ["default", "other"]) for name in ("red", "blue")]
ADMIN = Caller.of("admin", "admin", "admin", "admin")
SKILLS = ["tax", "payroll", "audit", "refund"]


class World:
    def __init__(self, seed, start_registry, stubs, postgres):
        self.random, self.clock, self.postgres = random.Random(seed), Clock(), postgres
        self.agents = [stubs.agent("tax", path=f"/{number}") for number in range(8)]
        self.leases = []
        self.start = lambda: start_registry(
            clock=self.clock, allow_network=("127.0.0.0/8",), log_retention=8, history_cards=2, forget_after=100
        )

    async def act(self, node):
        choice, operations = self.random.choice, node.operations
        stub, agent_id = choice(self.agents), choice([*node.node.directory.entries, "none"])
        match choice(["register"] * 4 + ["patch", "remove", "renew", "release", "card", "fault", "time", "cut"]):
            case "register":
                request = AgentRegistration(stub.url, choice(["default", "other"]), choice([None, 30, 30]))
                if lease := (await operations.agents.register(choice(OWNERS), request))[0].lease:
                    self.leases.append(lease.id)
            case "patch":
                patch = AgentPatch(weight=choice([0, 1, 5]), draining=choice([True, False, False]))
                await operations.agents.update(ADMIN, agent_id, patch)
            case "remove":
                await operations.agents.remove(ADMIN, agent_id)
            case "renew":
                await operations.leases.renew(ADMIN, choice([*self.leases, "none"]))
            case "release":
                await operations.leases.release(ADMIN, choice([*self.leases, "none"]))
            case "card":
                good = make_card(f"{stub.url}/rpc", *self.random.sample(SKILLS, choice([0, 1, 3])))
                stub.serve_card(choice([good, good, {}, reply(404)]))
                await operations.agents.refresh(ADMIN, agent_id)
            case "fault":
                stub.serve_endpoint(choice([jsonrpc("GetTask"), jsonrpc("tasks/get"), reply(500), reply(401)]))
            case "time":
                await node.settle(after=choice([5, 20, 120]))
            case "cut" if self.postgres:
                others = "datname = current_database() AND pid <> pg_backend_pid()"
                async with node.node.database.read() as connection:
                    await connection.execute(
                        text(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
                    )

    async def attempt(self, node):
        with suppress(RegistryError):
            await self.act(node)


def contents(directory):
    return (
        {id: (entry.record, entry.card, entry.status) for id, entry in directory.entries.items()},
        directory.offers,
        {key: entry.record.id for key, entry in directory.by_url_key.items()},
        +directory.agents_of,
        +directory.leases_of,
    )


async def agrees_with_the_database(node):
    """False while changes are still on their way."""
    operations, stored = node.operations, Directory(backlog=1)
    with suppress(RegistryError):
        stored.load(await read_snapshot(node.node.database, backlog=1))
    if stored.feed.position != node.node.directory.feed.position:
        return False
    assert contents(node.node.directory) == contents(stored)
    assert operations.browsing.counts(ADMIN) == Counter(map(Partition.of, stored.entries.values()))
    for skill in SKILLS:
        encoded = operations.resolving.replicas.draw(select(ADMIN, Filters(skill=skill)), limit=100)
        live = {id for id in stored.offers.get(skill, ()) if stored.entries[id].status == "live"}
        assert {(it["agent_id"], it["weight"]) for it in map(json.loads, encoded)} == {
            (id, stored.entries[id].record.weight) for id in live
        }
    return True


@pytest.mark.on_both_databases
@pytest.mark.parametrize("seed", [1, 2])
async def test_every_followers_directory_equals_the_database(seed, start_registry, stubs, database_url, caplog):
    world = World(seed, start_registry, stubs, postgres=database_url.startswith("postgres"))
    nodes = [await world.start() for _ in range(3)]

    for round in range(24):
        await asyncio.gather(*(world.attempt(world.random.choice(nodes)) for _ in range(8)))
        if round % 8 == 7:
            await nodes.pop(world.random.randrange(3)).stop()
            nodes.append(await world.start())
        if round % 4 == 3:
            for node in nodes:
                await eventually(lambda node=node: agrees_with_the_database(node))

    assert nodes[0].node.directory.feed.position.revision > 40
    assert not [
        record for record in caplog.records if record.name.startswith("registry") and record.levelname == "ERROR"
    ]
    async with nodes[0].node.database.snapshot() as connection:
        miscounted = "leases <> (SELECT count(*) FROM leases WHERE agent_id = agents.id AND NOT lapsed)"
        assert await connection.scalar(text(f"SELECT count(*) FROM agents WHERE {miscounted}")) == 0
