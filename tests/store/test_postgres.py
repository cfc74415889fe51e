"""What the registry assumes of Postgres, its URLs and its poolers."""

import asyncio
import shutil
import ssl
import tempfile
from pathlib import Path

import asyncpg
import pytest
import trustme
from sqlalchemy import text

from registry.protocol.errors import ConfigurationError
from registry.settings import Settings
from registry.store.database import Database
from registry.store.migrate import migrate
from registry.store.postgres_url import connect_arguments
from tests.support.harness import eventually
from tests.support.postgres import PgBouncer, Postgres


@pytest.fixture(scope="module")
def with_tls():
    """A cluster that has a certificate for `localhost`, and the file of its authority."""
    authority = trustme.CA()
    with tempfile.TemporaryDirectory() as folder, Postgres() as cluster:
        authority.cert_pem.write_to_path(roots := f"{folder}/roots.pem")
        data = Path(cluster.sql("SHOW data_directory"))
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(data / "server.key")
        shutil.copy(data / "server.key", data / "server.crt")
        shutil.chown(data / "server.key", data.stat().st_uid)
        (data / "server.key").chmod(0o600)
        cluster.sql("ALTER SYSTEM SET ssl = on")
        cluster.restart()
        yield cluster, roots


async def is_encrypted(url):
    database = Database(Settings(database_url=url))
    try:
        await migrate(database)
        async with database.read() as connection:
            return await connection.scalar(text("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"))
    finally:
        await database.close()


@pytest.mark.parametrize(
    "query",
    [
        "sslmode=require&channel_binding=require",
        "connect_timeout=10&keepalives=1&keepalives_idle=30&gssencmode=disable&application_name=mine",
        "sslmode=verify-full&sslrootcert=system",
        "sslmode=verify-full",
        "ssl=true",
        "ssl=require&target_session_attrs=read-write&options=-c%20search_path%3Dpublic",
        "sslmode=require&pgbouncer=true&supa=base-pooler.x&connection_limit=1",
    ],
)
async def test_a_url_works_as_a_managed_service_prints_it(with_tls, monkeypatch, query):
    cluster, roots = with_tls
    monkeypatch.setenv("SSL_CERT_FILE", roots)

    assert await is_encrypted(f"{cluster.url().replace('127.0.0.1', 'localhost')}?{query}")


async def test_the_systems_authorities_are_trusted_only_for_the_right_host(with_tls, monkeypatch):
    cluster, roots = with_tls
    monkeypatch.setenv("SSL_CERT_FILE", roots)

    with pytest.raises(ConfigurationError, match="mismatch"):
        await is_encrypted(f"{cluster.url()}?sslmode=require&sslrootcert=system")
    assert connect_arguments("postgresql://db/x?sslrootcert=system")["ssl"].verify_mode == ssl.CERT_REQUIRED


async def test_a_misspelt_option_is_named(with_tls):
    with pytest.raises(ConfigurationError, match="sslmoed"):
        await is_encrypted(f"{with_tls[0].url()}?sslmoed=require")


@pytest.mark.parametrize("pool_size", [1, 3])
async def test_behind_pgbouncer_it_works_and_nothing_outlives_a_transaction(start_registry, postgres, stubs, pool_size):
    with PgBouncer(postgres, pool_size) as pooler:
        url = pooler.url(postgres.create_database())
        first = await start_registry(database_url=url)
        urls = [stubs.agent("tax", path=f"/{number}").url for number in range(6)]
        agents = await asyncio.gather(*(first.register(url, lease_seconds=300) for url in urls))
        second = await start_registry(database_url=url, crawler=False)
        assert (await first.http.delete(f"/v1/leases/{agents[0]['lease']['id']}")).is_success
        await second.until_status(agents[0], "down")
        assert len(await second.resolve("tax", limit=10)) == 5
        assert (await first.http.get("/v1/export")).text.count('"table":"agents"') == 6

        left_behind = (
            "SELECT name FROM pg_settings WHERE source = 'session' AND name !~ 'application|encoding'"
            " UNION SELECT pg_listening_channels() UNION SELECT name FROM pg_prepared_statements"
            " UNION SELECT mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
        )
        assert await asyncio.to_thread(postgres.sql, left_behind, url) == ""
        await first.stop(), await second.stop()


@pytest.mark.on_postgres
async def test_a_node_that_freezes_in_mid_statement_is_cut_off_and_no_other_is(start_registry, database_url, caplog):
    registry = await start_registry(crawler=False)
    ours, theirs = await asyncpg.connect(**connect_arguments(database_url)), await asyncpg.connect(database_url)
    await theirs.execute("BEGIN; INSERT INTO drains VALUES ('a', 'b', 'c')")
    await ours.execute("BEGIN; SELECT FROM head FOR UPDATE")
    await ours.prepare("SELECT 1", name="unfinished")  # it sends no Sync, so the session is not idle
    state = "SELECT state, wait_event FROM pg_stat_activity WHERE pid = $1"
    assert tuple(await theirs.fetchrow(state, ours.get_server_pid())) == ("active", "ClientRead")

    await registry.new_token("written")

    await eventually(lambda: ours.is_closed() and "stalled process" in caplog.text)
    assert await theirs.execute("ROLLBACK") == "ROLLBACK"
    await theirs.close()
