import asyncio
import gzip
import json
import random
from types import SimpleNamespace

import httpx
import pytest
from sqlalchemy import select, text

from registry.settings import Settings
from registry.store import tables, transfer
from tests.support.access import admin_of, as_installed, bearer, status_of, token_id, until, watching
from tests.support.harness import ADMIN_TOKEN, eventually, running_registry
from tests.support.stubs import StubServer, make_card, reply

LOOPBACK = "127.0.0.0/8"


async def fill(http, stubs):
    """A registry with a bit of everything. Returns the agent with a history, and its owner's secret."""

    async def call(method, path, body=None, headers=None):
        answer = (await http.request(method, path, json=body, headers=headers)).raise_for_status()
        return answer.content and answer.json()

    token = {"name": "翻译", "role": "publisher", "namespaces": ["team"], "expires_at": "2999-01-01T08:00:00.5+08:00"}
    secret = (await call("POST", "/v1/tokens", token))["token"]
    stub = stubs.agent("translate", path="/changing", description='A "line"\nbreak\u2028 and 🙂')
    registration = {"url": stub.url, "namespace": "team", "labels": {"z": "队", "a": ""}, "weight": 3}
    agent = await call("POST", "/v1/agents?wait=20", registration)
    stub.card["version"] = "2.0.0"
    await call("POST", f"/v1/agents/{agent['id']}/refresh?wait=20")
    await call("PATCH", f"/v1/agents/{agent['id']}", {"owner": "翻译"})

    await call("POST", "/v1/agents?wait=20", {"url": stubs.agent("held", path="/held").url, "lease_seconds": 600})
    left = await call("POST", "/v1/agents?wait=20", {"url": stubs.agent("left", path="/left").url, "lease_seconds": 60})
    await call("DELETE", f"/v1/leases/{left['lease']['id']}")
    guarded = stubs.agent("guarded", path="/guarded")
    guarded.serve_card(reply(401))
    await call("POST", "/v1/agents?wait=20", {"url": guarded.url, "card": guarded.card})
    await call("POST", "/v1/agents?wait=20", {"url": f"{stubs.url}/nothing"})
    removed = await call("POST", "/v1/agents?wait=20", {"url": stubs.agent("removed", path="/removed").url})
    await call("DELETE", f"/v1/agents/{removed['id']}")
    return agent, secret


async def export(http):
    return (await http.get("/v1/export")).raise_for_status().content


async def exported(stubs, folder):
    async with running_registry(
        Settings(data_dir=folder, admin_token=ADMIN_TOKEN, model="none", allow_network=(LOOPBACK,))
    ) as registry:
        changing, secret = await fill(registry.http, stubs)
        return SimpleNamespace(file=await export(registry.http), changing=changing, secret=secret, url=stubs.url)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """An export whose agents are gone, for registries that have no crawler."""

    async def make():
        stubs = await StubServer().start()
        try:
            return await exported(stubs, tmp_path_factory.mktemp("source"))
        finally:
            await stubs.stop()

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(make())


async def test_a_registry_moves_from_sqlite_to_postgres_and_exports_the_same_bytes(postgres, stubs, tmp_path):
    url = postgres.create_database()
    with (
        as_installed(tmp_path / "old", "--allow-network", LOOPBACK, wait=False) as old,
        as_installed(tmp_path / "new", "--allow-network", LOOPBACK, database_url=url, wait=False) as new,
    ):
        async with admin_of(old.wait_ready()) as before, admin_of(new.wait_ready()) as after:
            agent, secret = await fill(before, stubs)
            file = await export(before)

            assert (await after.post("/v1/import", content=file)).json() == {"agents": 5, "tokens": 1}
            assert await export(after) == file

            async def is_checked():
                agents = (await after.get("/v1/agents")).json()["items"]
                return sum(bool(agent["checked_at"]) for agent in agents) == 4  # the fifth has left

            await eventually(is_checked)
            assert await export(after) == file
            path = f"/v1/agents/{agent['id']}"
            for part in ("/history", "/card", "/card?as=published"):
                assert (await after.get(path + part)).content == (await before.get(path + part)).content
            assert (await after.get("/v1/resolve?skill=translate", headers=bearer(secret))).is_success
            assert (await after.patch(path, json={"weight": 1}, headers=bearer(secret))).is_success
            assert secret.encode() not in file
            assert (await after.get("/v1/agents", headers=before.headers)).status_code == 401


@pytest.mark.on_both_databases
async def test_every_node_and_watcher_notices_an_import(source, start_registry):
    target, other = await start_registry(crawler=False), await start_registry(crawler=False)
    async with watching(other) as lines:
        (await target.http.post("/v1/import", content=source.file)).raise_for_status()

        assert await target.resolve("translate", namespace="team") == [source.changing["id"]]
        assert '"added"' in await until(lines, source.changing["id"])
    assert await status_of(other, bearer(source.secret)) == 200
    assert {entry["action"] for entry in (await other.get("/v1/audit"))["items"]} == {"import"}


@pytest.mark.on_postgres
async def test_imported_agents_are_checked_and_their_leases_get_a_full_term(start_registry, stubs, tmp_path):
    source, target = await exported(stubs, tmp_path), await start_registry(allow_network=(LOOPBACK,))
    target.clock.advance(3600)  # the file's leases ran out long ago
    await target.settle()
    stubs.routes["/changing/rpc"] = reply(404)
    await target.http.post("/v1/import", content=source.file)

    await target.settle(after=500)
    assert len(await target.resolve("held")) == 1
    history = (await target.get(f"/v1/agents/{source.changing['id']}/history"))["items"]
    assert [(it["status"], it["version"]) for it in history[:2]] == [("down", None), ("live", "2.0.0")]
    await target.settle(after=101)
    assert await target.resolve("held") == "no_live_agent"
    async with target.node.database.read() as connection:
        skills = sorted(await connection.scalars(select(tables.skills.c.skill_id)))
    assert skills == ["guarded", "held", "left", "translate"]


@pytest.mark.on_postgres
async def test_an_import_adds_to_what_is_there_and_is_refused_whole_on_a_clash(source, start_registry):
    target = await start_registry(crawler=False)
    admin = await target.new_token("ops", "admin")
    kept = await target.register(f"{source.url}/kept", wait=0)
    clash = await target.register(f"{source.url}/held/", wait=0)
    before = await export(target.http)

    refusal = await target.http.post("/v1/import", content=source.file, headers=admin)
    assert refusal.status_code == 409
    assert f"{source.url}/held is already in this registry, with the id {clash['id']}" in refusal.json()["detail"]
    assert await export(target.http) == before

    await target.http.delete(f"/v1/agents/{clash['id']}")
    assert (await target.http.post("/v1/import", content=source.file, headers=admin)).status_code == 200
    assert (await target.get("/v1/agents", headers=admin))["total"] == 6
    assert (await target.agent(kept)).items() <= kept.items()


def during_the_import(monkeypatch, meddle):
    """Runs `meddle` once the file's agents are in the import's transaction."""
    add_agents = transfer._add_agents

    async def add_and_meddle(*arguments):
        records = await add_agents(*arguments)
        await meddle()
        return records

    monkeypatch.setattr(transfer, "_add_agents", add_and_meddle)


@pytest.mark.on_postgres
async def test_other_writes_go_on_during_an_import(source, start_registry, monkeypatch):
    target, other = await start_registry(crawler=False), await start_registry(crawler=False)

    async def register():
        for number, node in enumerate((target, other), 1):
            await node.register(f"{source.url}/meanwhile/{number}", wait=0)
            assert (await node.get("/v1/agents"))["total"] == number

    during_the_import(monkeypatch, register)
    async with watching(other) as lines:
        (await target.http.post("/v1/import", content=source.file)).raise_for_status()
        assert '"added"' in await until(lines, source.changing["id"])

    assert (await target.get("/v1/agents"))["total"] == 7
    assert [it["action"] for it in (await other.get("/v1/audit"))["items"]] == ["import"] * 6 + ["register"] * 2


@pytest.mark.on_postgres
async def test_an_import_gives_way_to_a_write_that_waits_for_it(source, start_registry, monkeypatch):
    target, registering = await start_registry(crawler=False), []

    async def is_waiting():
        async with target.node.database.read() as connection:
            return await connection.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    async def register():
        registering.append(asyncio.create_task(target.register(f"{source.url}/held", wait=0)))
        await eventually(is_waiting)

    during_the_import(monkeypatch, register)
    refusal = await target.http.post("/v1/import", content=source.file)

    assert (refusal.status_code, "meanwhile" in refusal.json()["detail"]) == (409, True)
    agent = await registering[0]
    assert [it["id"] for it in (await target.get("/v1/agents"))["items"]] == [agent["id"]]


async def test_on_sqlite_a_write_is_told_of_the_import_that_keeps_it_out(source, start_registry, monkeypatch):
    target = await start_registry(crawler=False)

    async def register():
        refusal = await target.http.post("/v1/agents", json={"url": f"{source.url}/meanwhile"})
        assert (refusal.status_code, "an import" in refusal.json()["detail"]) == (503, True)

    during_the_import(monkeypatch, register)

    assert (await target.http.post("/v1/import", content=source.file)).json() == {"agents": 5, "tokens": 1}


async def test_importing_a_file_again_does_not_bring_back_a_revoked_token(source, start_registry):
    target = await start_registry(crawler=False)
    await target.http.post("/v1/import", content=source.file)
    await target.http.delete(f"/v1/tokens/{await token_id(target, '翻译')}")

    assert (await target.http.post("/v1/import", content=source.file)).status_code == 409
    assert await status_of(target, bearer(source.secret)) == 401


@pytest.mark.on_both_databases
async def test_a_bad_file_is_refused_with_its_line_and_cause_and_changes_nothing(source, start_registry):
    target = await start_registry(crawler=False)
    empty, lines = await export(target.http), source.file.splitlines(keepends=True)
    rows, last = [json.loads(line) for line in lines], len(lines)

    def edited(table, **changes):
        index = max(index for index, row in enumerate(rows) if row.get("table") == table)
        line = json.dumps(rows[index] | changes).encode() + b"\n"
        return b"".join([*lines[:index], line, *lines[index + 1 :]]), index + 1

    cases = [
        (b"", 1, "not the start"),
        (b'{"items": []}', 1, "not the start"),
        (gzip.compress(source.file), 1, "compressed"),
        (source.file.replace(b'"version":3}', b'"version":4}', 1), 1, "format 4"),
        (b"".join(lines[:-1]), last - 1, "cut off"),
        (b"".join(lines[:-1])[:-20], last - 1, "cut off"),
        (b"".join([*lines[:-2], lines[-1]]), last - 1, "closing line counts"),
        (source.file * 2, last + 1, "follows the closing line"),
        (b"".join([*lines[:2], *lines[1:]]), 3, "same `digest`"),
        (*edited("cards", published="e30="), "does not match its digest"),
        (*edited("agents", weight=-1), "weight"),
        (*edited("agents", owner="nul\0"), "owner"),
        (*edited("agents", url="ftp://agent.test"), "no http(s) URL"),
        (*edited("agents", card_digest="0"), "card_digest"),
        (*edited("agents", leases=7), "7 leases"),
        (*edited("agents", colour="red"), "colour"),
        (*edited("history", agent_id="nobody"), "agent_id"),
        (*edited("tokens", role="root"), "role"),
        (*edited("tokens", created_at="0001-01-01T00:00:00+08:00"), "cannot store"),
    ]
    for file, number, cause in cases:
        problem = (await target.http.post("/v1/import", content=file)).json()
        assert problem["code"] == "invalid_export", cause
        assert problem["detail"].startswith(f"Line {number}: "), problem
        assert cause in problem["detail"]
    assert await export(target.http) == empty
    assert (await target.get("/v1/audit"))["total"] == 0


async def test_no_damage_to_a_file_makes_an_import_fail_without_a_reason(source, start_registry):
    target, chance = await start_registry(crawler=False), random.Random(6)
    # The last row clashes, so a file that is still sound is taken to the end, and leaves nothing behind.
    *lines, end = source.file.splitlines(keepends=True)
    lines = [*sorted(lines, key=lambda line: line.startswith(b'{"table":"tokens"')), end]
    await target.http.post("/v1/import", content=lines[0] + lines[-2] + b'{"table":"end","rows":1}')
    rows = [json.loads(line) for line in lines]
    for _ in range(60):
        index = chance.randrange(len(rows) - 2)
        value = chance.choice([None, -1, 2**70, 1.5, "", "\0", "\ud800", "x" * 9000, [], [{}], {}, True])
        damaged = json.dumps(rows[index] | {chance.choice(list(rows[index])): value}).encode() + b"\n"
        answer = await target.http.post("/v1/import", content=b"".join([*lines[:index], damaged, *lines[index + 1 :]]))
        assert answer.status_code in (400, 409), damaged[:300]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_that_windows_saved_imports_the_same(source, start_registry, encoding):
    target = await start_registry(crawler=False)
    saved = (source.file.decode().replace("\n", "\r\n") + "\r\n").encode(encoding)

    assert (await target.http.post("/v1/import", content=saved)).status_code == 200
    assert await export(target.http) == source.file


async def test_an_upload_that_breaks_off_changes_nothing_and_logs_no_error(source, start_registry, caplog):
    target = await start_registry(crawler=False)

    async def breaking_off():
        yield source.file
        raise ConnectionAbortedError

    with caplog.at_level("INFO", "registry"):
        with pytest.raises((ConnectionAbortedError, httpx.TransportError)):
            await target.http.post("/v1/import", content=breaking_off())
        await eventually(lambda: any(getattr(record, "route", "") == "/v1/import" for record in caplog.records))

    assert "ERROR" not in {record.levelname for record in caplog.records}
    assert (await target.get("/v1/agents"))["total"] == 0


async def test_an_import_has_a_size_limit_of_its_own(source, start_registry):
    target = await start_registry(crawler=False, max_request_bytes=100, max_import_bytes=len(source.file))

    assert (await target.http.post("/v1/import", content=source.file + b"\n")).status_code == 413
    assert (await target.http.post("/v1/import", content=source.file)).status_code == 200


@pytest.mark.on_both_databases
async def test_an_export_shows_one_moment(start_registry):
    registry = await start_registry(crawler=False)
    admin = await registry.operations.access.authenticate(registry.token)
    await registry.register("http://first.test", wait=0, card=make_card("http://first.test", "echo"))
    before, parts = await export(registry.http), []

    async def write_and_meddle(part):
        parts.append(part)
        if len(parts) == 1:
            return  # the header comes before the first row is read
        url = f"http://later-{len(parts)}.test"
        await asyncio.create_task(registry.register(url, wait=0, lease_seconds=60, card=make_card(url, "echo")))

    await registry.operations.transfer.export(admin, write_and_meddle)

    assert b"".join(parts) == before
