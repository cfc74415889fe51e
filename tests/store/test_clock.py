from datetime import datetime

import pytest
from sqlalchemy import text

from tests.support.harness import Clock

STEPS = [-120, 30]


async def status(registry, agent):
    return (await registry.agent(agent))["status"]


@pytest.mark.parametrize("step", STEPS)
async def test_a_step_of_the_wall_clock_moves_no_lease_or_check(registry, stubs, step):
    leased = await registry.register(stubs.agent("tax", path="/leased").url, lease_seconds=25)
    await registry.settle()

    registry.clock.step(step)
    await registry.settle(after=9)
    assert (await status(registry, leased), registry.operations.health.stale) == ("live", False)
    check_age = registry.clock() - datetime.fromisoformat((await registry.agent(leased))["checked_at"]).timestamp()
    assert abs(check_age) < 5

    await registry.settle(after=17)
    assert await status(registry, leased) == "down"


@pytest.mark.on_both_databases
async def test_nodes_agree_on_the_time_across_a_restart_with_the_wall_clock_set_back(start_registry):
    first = await start_registry(crawler=False)
    await first.stop()
    reading = first.node.database.clock()
    async with first.node.database.statement() as connection:  # as the database's own clock now sees it
        await connection.execute(text("UPDATE clock SET stored_at = stored_at + 120"))
    await first.node.database.close()

    second = await start_registry(crawler=False)

    assert reading - 5 < second.node.database.clock() < reading + 20


@pytest.mark.on_both_databases
async def test_a_node_whose_clock_stood_still_catches_up(start_registry):
    ahead, behind = [await start_registry(crawler=False) for _ in range(2)]

    ahead.clock.advance(500)
    for registry in (behind, ahead, behind):
        await registry.node.database.sync_clock()

    assert abs(ahead.node.database.clock() - behind.node.database.clock()) < 5


@pytest.mark.parametrize("skew", STEPS)
async def test_a_node_with_a_wrong_wall_clock_joins_at_the_others_time(start_registry, postgres, skew):
    url, clock = postgres.create_database(template=postgres.template), Clock()
    clock.step(skew)

    right = await start_registry(database_url=url, crawler=False)
    wrong = await start_registry(database_url=url, crawler=False, clock=clock)

    assert abs(right.node.database.clock() - wrong.node.database.clock()) < 5
