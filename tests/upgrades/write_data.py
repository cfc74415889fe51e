"""Has a release write the data that the tests open: `python -m tests.upgrades.write_data tests/upgrades/VERSION`.

Each database comes with the replies that the released version gave on it. The export is the SQLite database's.
"""

import asyncio
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from hashlib import sha256
from pathlib import Path

from registry.settings import Settings
from registry.store.vectors import save_vectors
from tests.support.harness import ADMIN_TOKEN, running_registry
from tests.support.postgres import Postgres
from tests.support.programs import program
from tests.support.stubs import StubServer, reply


async def fill(registry, stubs):
    """Every kind of row. Returns a publisher's header."""
    http, tokens = registry.http, registry.operations.tokens
    team = await registry.new_token(
        "翻译", namespaces=["team"], read_namespaces=["*"], expires_at="2999-01-01T00:00:00Z"
    )
    await tokens.adopt("areg_leaked")
    await tokens.retire(sha256(b"areg_leaked").hexdigest())
    admin = await tokens.adopt("areg_generated")
    await tokens.sign_in_link(admin)
    await tokens.start_session(admin)
    await save_vectors(registry.node.database, "model", {"hash": b"\x00\x01\xff"})

    stub = stubs.agent("translate", path="/changing", description='A "line"\nbreak\u2028 and 🙂')
    changing = await registry.register(stub.url, headers=team, labels={"zone": "队"}, weight=3, pin_origin=True)
    stub.card["version"] = "2.0.0"
    await registry.refresh(changing)
    await registry.register(stubs.agent("lapsed", path="/lapsed").url, lease_seconds=5)
    await registry.register(stubs.agent("held", path="/held").url, lease_seconds=86_400, probe="reachable")
    left = await registry.register(stubs.agent("left", path="/left").url, lease_seconds=60)
    await http.delete(f"/v1/leases/{left['lease']['id']}")
    drained = await registry.register(stubs.agent("drained", path="/drained").url)
    await http.patch(f"/v1/agents/{drained['id']}", json={"draining": True})
    guarded = stubs.agent("guarded", path="/guarded", version="")
    guarded.serve_card(reply(401))
    await registry.register(guarded.url, card=guarded.card)
    dead = stubs.agent("dead", path="/dead")
    dead.serve_endpoint(reply(500))
    await registry.register(dead.url)
    await registry.register(f"{stubs.url}/nothing")
    removed = await registry.register(stubs.agent("removed", path="/removed").url)
    await http.delete(f"/v1/agents/{removed['id']}")
    listed = {"type": "application/a2a-agent-card+json", "url": stubs.agent("listed", path="/listed").url}
    stubs.routes["/catalog.json"] = {"specVersion": "1.0", "entries": [listed]}
    await registry.register(f"{stubs.url}/catalog.json")
    await registry.settle(after=6)
    return team


async def fill_as_of_0_2(registry, stubs, team):
    """The kinds of row that 0.2.0 added. Returns the paths that show them."""
    http = registry.http
    registry.clock.step(-registry.clock.skipped)  # the wall clock of whoever opens the data has skipped nothing
    await registry.node.database.sync_clock()
    await registry.new_token("app", "reader", call_namespaces=["team"])
    (
        await http.post("/v1/webhooks", json={"url": "http://hook.test/", "name": "警报"}, headers=team)
    ).raise_for_status()
    await registry.operations.approvals.require("vetted")
    for skill, state in (("vetted", "approved"), ("barred", "blocked")):
        await registry.register(stubs.agent(skill, path=f"/{skill}").url, namespace="vetted")
        decision = {"namespace": "vetted", "owner": "admin", "skill": skill, "state": state}
        (await http.post("/v1/approvals", json=decision)).raise_for_status()
    await registry.register(stubs.agent("warming", path="/warming").url, lease_seconds=86_400, not_ready="Loading")
    settings = {"managed_by": "file:team/agents", "check_seconds": 600, "timeout_seconds": 20}
    kept_out = await registry.register(stubs.agent("kept", path="/kept").url, headers=team, **settings)
    tally = {"agent_id": kept_out["id"], "skill": "kept", "calls": 3, "failures": 1}
    (await http.post("/v1/usage", json={"tallies": [tally]}, headers=team)).raise_for_status()
    await registry.operations.usage.flush()
    await http.patch(f"/v1/agents/{kept_out['id']}", json={"draining": True})
    return ["/v1/approvals", "/v1/webhooks"]


async def resolve_nothing(host):
    return []


async def run(database_url, folder, version):
    """The replies, and the export."""
    stubs = await StubServer().start()
    options = {"admin_token": ADMIN_TOKEN, "model": "none", "allow_network": ("127.0.0.0/8",), "check_interval": 3600}
    settings = Settings(data_dir=folder, database_url=database_url, **options)
    async with running_registry(settings, resolver=resolve_nothing) as registry:
        publisher = await fill(registry, stubs)
        paths = await fill_as_of_0_2(registry, stubs, publisher) if version != "0.1.0" else []
        agents = (await registry.get("/v1/agents"))["items"]
        paths += ["/v1/agents", "/v1/skills", "/v1/tags", "/v1/tokens", "/v1/audit", "/v1/resolve?skill=held"]
        paths += [f"/v1/agents/{it['id']}/history" for it in agents]
        paths += [f"/v1/agents/{it['id']}/card{form}" for it in agents if it["name"] for form in ("", "?as=published")]
        replies = {path: (await registry.http.get(path)).raise_for_status().json() for path in paths}
        export = (await registry.http.get("/v1/export")).content
    await stubs.stop()
    return json.dumps({"publisher": publisher, "replies": replies}, ensure_ascii=False) + "\n", export


def write(target):
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        replies, export = asyncio.run(run(None, Path(folder), target.name))
        (target / "sqlite.json").write_text(replies)
        (target / "export.jsonl").write_bytes(export)
        (target / "registry.db").unlink(missing_ok=True)
        with closing(sqlite3.connect(Path(folder, "registry.db"))) as database:
            database.execute("VACUUM INTO ?", [str(target / "registry.db")])
        url = postgres.create_database()
        (target / "postgres.json").write_text(asyncio.run(run(url, Path(folder), target.name))[0])
        dump = subprocess.check_output([program("psql").with_name("pg_dump"), "--no-owner", url], text=True)
        # Without comments, and the lines that only some versions of Postgres know.
        kept = re.sub(r"(?m)^(--|\\(un)?restrict|SET transaction_timeout).*\n", "", dump)
        (target / "postgres.sql").write_text(re.sub(r"\n{3,}", "\n\n", kept).lstrip())


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(exist_ok=True)
    if __spec__:  # run it again as a script, so that `registry` and `tests` are the released ones
        from tests.support.released import released_source

        subprocess.run(
            [sys.executable, __file__, folder],
            env=os.environ | {"PYTHONPATH": str(released_source(folder.name))},
            check=True,
        )
    else:
        write(folder)
