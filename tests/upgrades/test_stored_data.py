"""What each released version stored opens whole. `write_data.py` made the files."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import text

from registry.cards import PARSER_VERSION
from tests.support.access import fake_dns
from tests.support.programs import program
from tests.support.released import RELEASES


@pytest.fixture(params=RELEASES)
def data(request):
    """The folder of what one release wrote."""
    return Path(__file__).with_name(request.param)


def released(data, name):
    return json.loads((data / f"{name}.json").read_text())


def like(today, then):
    """Today's reply without the fields that have been added since."""
    if isinstance(today, dict) and isinstance(then, dict):
        return {name: like(value, then[name]) for name, value in today.items() if name in then}
    if isinstance(today, list) and isinstance(then, list) and len(today) == len(then):
        return list(map(like, today, then))
    return today


def comparable(replies, *apart_from):
    """Without what is worded or named otherwise now."""
    for agent in replies["/v1/agents"]["items"]:
        for name in (*apart_from, *(["reason"] if "last lease" in (agent["reason"] or "") else [])):
            del agent[name]
    for webhook in replies.get("/v1/webhooks", {}).get("items", ()):  # the notifier is at work at once
        for name in ("state", "reason", "undelivered", "deliveries"):
            del webhook[name]
    for entry in replies["/v1/audit"]["items"]:
        if entry["changes"].pop("is_catalog", None) == [False, True]:
            entry["changes"]["kind"] = ["agent", "catalog"]
    del replies["/v1/agents"]["stale"], replies["/v1/resolve?skill=held"]["stale"]  # no crawler runs
    return replies


async def assert_same_replies(registry, replies):
    for path, then in replies.items():
        assert like((await registry.http.get(path)).json(), then) == then, path


@pytest.fixture(params=["sqlite", "postgres"])
def stored(request, data, tmp_path):
    """The database's kind and URL, and how many rows each table has."""
    tables = set(re.findall(r"CREATE TABLE public\.(\w+)", (data / "postgres.sql").read_text()))
    tables -= {"alerts", "outbox"}
    if request.param == "sqlite":
        with closing(sqlite3.connect(shutil.copy(data / "registry.db", tmp_path / "released.db"))) as database:
            counts = {table: database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables}
        return request.param, f"sqlite:///{tmp_path}/released.db", counts
    postgres = request.getfixturevalue("postgres")
    url = postgres.create_database()
    restore = [program("psql"), "-Xq", "--set=ON_ERROR_STOP=1", "--file", data / "postgres.sql", url]
    subprocess.run(restore, check=True, stdout=subprocess.DEVNULL)
    return request.param, url, {table: int(postgres.sql(f"SELECT count(*) FROM {table}", url)) for table in tables}


async def test_a_released_database_opens_whole(stored, data, start_registry):
    kind, url, counts = stored
    then = released(data, kind)

    options = {"crawler": False, "forget_after": 1e12, "allow_network": ("127.0.0.0/8",), "resolver": fake_dns()}
    registry = await start_registry(database_url=url, **options)

    await assert_same_replies(registry, comparable(then["replies"]))
    async with registry.node.database.read() as connection:
        assert {it: await connection.scalar(text(f"SELECT count(*) FROM {it}")) for it in counts} == counts
    assert {table for table, count in counts.items() if not count} <= {"crawl_gaps", "evidence"}
    agents = {it["url"].rpartition("/")[2]: it for it in then["replies"]["/v1/agents"]["items"]}
    again = await registry.register(agents["changing"]["url"] + "/", headers=then["publisher"], wait=0)
    assert (again["id"], again["weight"]) == (agents["changing"]["id"], 3)


@pytest.mark.on_both_databases
async def test_a_released_export_imports_whole(start_registry, data):
    registry, then = await start_registry(crawler=False, forget_after=1e12), released(data, "sqlite")
    file = (data / "export.jsonl").read_bytes()

    imported = (await registry.http.post("/v1/import", content=file)).json()
    assert (imported["agents"], imported["tokens"]) == {"0.1.0": (10, 1), "0.2.0": (14, 2)}[data.name]

    # An export leaves out the audit trail, revisions, the times of checks, generated tokens and webhooks.
    replies = comparable(then["replies"], "checked_at")
    for path in ("/v1/audit", "/v1/tokens", "/v1/webhooks"):
        replies.pop(path, None)
    del replies["/v1/agents"]["revision"], replies["/v1/resolve?skill=held"]["revision"]
    await assert_same_replies(registry, replies)
    assert len(await registry.resolve("translate", headers=then["publisher"])) == 1
    assert len((await registry.http.get("/v1/export")).content.splitlines()) == len(file.splitlines())


@pytest.mark.on_both_databases
async def test_a_card_that_an_earlier_parser_read_is_read_again(start_registry, stubs):
    earlier = await start_registry()
    agent = await earlier.register(stubs.agent("tax").url)
    async with earlier.node.database.write() as (connection, _):
        await connection.execute(text("UPDATE cards SET card = replace(card, 'tax', 'misread'), parser_version = 0"))
        await connection.execute(text("UPDATE skills SET skill_id = 'misread'"))

    later = await start_registry(crawler=False)

    assert await later.resolve("tax") == [agent["id"]]
    async with later.node.database.read() as connection:
        assert list(await connection.scalars(text("SELECT skill_id FROM skills"))) == ["tax"]
        assert list(await connection.scalars(text("SELECT parser_version FROM cards"))) == [PARSER_VERSION]


@pytest.mark.on_both_databases
async def test_a_node_passes_over_log_entries_and_fields_of_a_later_release(start_registry, stubs):
    later, behind = await start_registry(crawler=False), await start_registry(crawler=False)
    async with behind.node.follower._lock:  # so that it reads the entries only as they are rewritten
        await later.new_token("team")
        agent = await later.register(stubs.url, wait=0)
        async with later.node.database.write() as (connection, _):
            await connection.execute(text("UPDATE changes SET kind = 'comet', after = '[]' WHERE kind = 'token'"))
            await connection.execute(
                text("""UPDATE changes SET after = replace(after, '"url":', '"tail": 1, "url":')""")
            )

    assert (await behind.agent(agent))["url"] == agent["url"]
    assert [entry["action"] for entry in (await behind.get("/v1/audit"))["items"]] == ["register", "create token"]
