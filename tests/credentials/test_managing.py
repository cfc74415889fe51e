"""Storing, listing, replacing and removing credentials, and the key that encrypts them."""

import json
import logging
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from sqlalchemy import select

from registry.protocol.errors import ConfigurationError
from registry.settings import Settings
from registry.store import tables
from tests.support.credentials import SECRET, SECRET_KEY, pem_of, store_credential
from tests.support.stubs import make_card

NEW_KEY = "another key of the tests, with over 32 characters"
OAUTH = {"token_url": "https://sso.test/token", "client_id": "crm", "client_secret": SECRET}


async def states(registry):
    return [credential["state"] for credential in (await registry.get("/v1/credentials"))["items"]]


async def whole_database(registry):
    async with registry.node.database.read() as connection:
        return repr([(await connection.execute(select(table))).all() for table in tables.metadata.sorted_tables])


@pytest.mark.on_both_databases
async def test_a_credential_is_stored_replaced_and_removed_and_its_secrets_are_never_readable(start_registry, stubs):
    registry = await start_registry(secret_key=SECRET_KEY)
    certificate = pem_of(trustme.CA().issue_cert("crm"))
    secrets = {"sends": {"X-Key": SECRET}, "query": {"key": SECRET}, "oauth2": OAUTH, "certificate": certificate}
    made = await store_credential(registry, "HTTPS://CRM.test:443/a/", **secrets)
    assert (made["for"], made["kinds"]) == (["https://crm.test/a"], ["headers", "query", "oauth2", "certificate"])
    seen = repr([made, await registry.get("/v1/audit"), await whole_database(registry)])
    assert SECRET not in seen and certificate["key"].splitlines()[1] not in seen

    agent = await registry.register(stubs.agent("echo").url, credential="crm-key", wait=0)
    replaced = await store_credential(registry, "https://crm.test", replace=True)
    assert (replaced["kinds"], replaced["agents"], replaced["created_at"]) == (["bearer"], 1, made["created_at"])
    assert (await registry.get("/v1/credentials"))["items"] == [replaced]

    in_use = await registry.http.delete("/v1/credentials/crm-key")
    assert (in_use.status_code, agent["id"] in in_use.text) == (409, True)
    assert (await registry.http.delete("/v1/credentials/crm-key?force=true")).status_code == 204
    assert await states(registry) == []


async def test_a_credential_belongs_to_its_owner(start_registry, stubs):
    registry = await start_registry(max_credentials_per_owner=1, allow_network=("127.0.0.1/32",))
    alice, bob = await registry.new_token("alice"), await registry.new_token("bob")
    await store_credential(registry, headers=alice)
    url = stubs.agent("echo").url

    assert (await registry.get("/v1/credentials", headers=bob))["items"] == []
    assert (await registry.http.get("/v1/credentials?owner=alice", headers=bob)).status_code == 403
    assert (await registry.http.delete("/v1/credentials/crm-key", headers=bob)).status_code == 404
    borrowed = await registry.http.post("/v1/agents", json={"url": url, "credential": "crm-key"}, headers=bob)
    assert borrowed.json()["code"] == "unknown_credential"

    await store_credential(registry, owner="bob")
    second = {"name": "second", "for": [url], "bearer": SECRET}
    assert (await registry.http.post("/v1/credentials", json=second, headers=bob)).json()["code"] == "limit_reached"


async def test_a_bad_credential_is_refused_with_its_cause_and_without_its_secret(registry):
    authority, publisher = trustme.CA(), await registry.new_token("alice")
    good, other = pem_of(authority.issue_cert("a")), pem_of(authority.issue_cert("b"))
    expired = pem_of(authority.issue_cert("a", not_after=datetime.now(UTC) - timedelta(days=1)))
    for fields, cause in [
        ({}, "needs `bearer`"),
        ({"bearer": SECRET, "for": []}, "for"),
        ({"bearer": SECRET, "for": [f"https://crm.test?key={SECRET}"]}, "no password, query"),
        ({"bearer": SECRET, "name": None}, "needs a `name`"),
        ({"bearer": f"{SECRET}\r\nX-Evil: 1"}, "no header can carry"),
        ({"bearer": SECRET, "oauth2": OAUTH}, "only one"),
        ({"headers": {"Host": SECRET}}, "is reserved"),
        ({"headers": {"X-Forwarded-Host": SECRET}}, "is reserved"),
        ({"headers": {"Agent_Registry_Caller": SECRET}}, "is reserved"),
        ({"headers": {f"X-Key: {SECRET}": "1"}}, "no header's name"),
        ({"headers": {"X-Key": SECRET, "x-key": SECRET}}, "twice"),
        ({"oauth2": OAUTH | {"token_url": f"https://crm:{SECRET}@sso.test"}}, "token_url"),
        ({"oauth2": OAUTH | {"token_url": registry.url}}, "loopback"),
        ({"certificate": good | {"cert": SECRET}}, "no certificate"),
        ({"certificate": good | {"key": SECRET}}, "no private key"),
        ({"certificate": good | {"key": other["key"]}}, "must belong to"),
        ({"certificate": expired}, "expired"),
    ]:
        body = {"name": "crm", "for": ["https://crm.test"], **fields}
        reply = await registry.http.post("/v1/credentials", json=body, headers=publisher)
        assert reply.status_code in (400, 422) and cause in reply.json()["detail"], reply.text
        assert SECRET not in reply.text
    assert await states(registry) == []


async def test_a_credentials_query_parameter_is_removed_from_what_is_registered(registry, stubs):
    await store_credential(registry, stubs.url, query={"code": "hush-hush"})
    card = make_card(f"{stubs.url}/rpc?code=hush-hush&v=1", "echo")

    agent = await registry.register(f"{stubs.url}/?v=1&code=hush-hush", credential="crm-key", card=card, wait=0)
    assert agent["url"] == f"{stubs.url}/?v=1"
    assert "hush" not in await whole_database(registry)

    exposed = await registry.register(f"{stubs.url}/other?code=hush-hush", wait=0)
    late = await registry.http.patch(f"/v1/agents/{exposed['id']}", json={"credential": "crm-key"})
    assert "register it again" in late.json()["detail"]


async def test_sqlite_generates_a_key_for_the_first_secret_and_losing_it_loses_only_the_secrets(
    start_registry, stubs, tmp_path, caplog
):
    first, key_file = await start_registry(), tmp_path / "secret-key"
    agent = await first.register(stubs.agent("echo").url)
    assert not key_file.exists()
    await store_credential(first)
    assert key_file.stat().st_mode & 0o777 == 0o600
    await first.stop()
    key_file.unlink()

    second = await start_registry()
    assert (await states(second), await second.resolve("echo")) == (["unreadable"], [agent["id"]])
    assert ["AGENT_REGISTRY_SECRET_KEY" in log.message for log in caplog.records if log.levelno >= logging.ERROR] == [
        True
    ]
    await store_credential(second, replace=True)
    assert await states(second) == ["ready"]


@pytest.mark.on_postgres
async def test_postgres_needs_a_key_only_to_store_a_secret_and_the_key_can_be_rotated(start_registry):
    keyless, old = await start_registry(crawler=False), await start_registry(crawler=False, secret_key=SECRET_KEY)
    refused = await keyless.http.post("/v1/credentials", json={"name": "a", "for": [old.url], "bearer": SECRET})
    assert (refused.json()["code"], "AGENT_REGISTRY_SECRET_KEY" in refused.text) == ("no_secret_key", True)
    await store_credential(old)

    new = await start_registry(crawler=False, secret_key=NEW_KEY)
    assert (await new.http.post("/v1/reencrypt")).json() == {"reencrypted": 0, "unchanged": 0, "unreadable": 1}
    both = await start_registry(crawler=False, secret_key=NEW_KEY, fallback_secret_key=SECRET_KEY)
    await store_credential(both, name="later")
    assert (await both.http.post("/v1/reencrypt")).json() == {"reencrypted": 1, "unchanged": 1, "unreadable": 0}
    assert (await states(new), await states(old)) == (["ready"] * 2, ["unreadable"] * 2)


def test_a_short_key_stops_the_start_and_no_key_is_shown():
    with pytest.raises(ConfigurationError, match="32 characters") as refusal:
        Settings(secret_key="hush")
    assert "hush" not in str(refusal.value) and SECRET_KEY not in repr(Settings(secret_key=SECRET_KEY))


async def test_an_export_carries_credentials_and_the_gateways_secret_for_whoever_has_the_key(start_registry, tmp_path):
    def start(name, **settings):
        return start_registry(database_url=f"sqlite:///{tmp_path}/{name}.db", crawler=False, **settings)

    source = await start("source", secret_key=SECRET_KEY)
    await store_credential(source, "https://crm.test")
    await store_credential(source, "https://tampered.test", name="tampered")
    export = (await source.http.get("/v1/export")).text
    assert SECRET not in export
    assert [json.loads(line).get("table") for line in export.splitlines()].count("secrets") == 1

    same_key, other_key = await start("same", secret_key=SECRET_KEY), await start("other", secret_key=NEW_KEY)
    tampered = export.replace("https://tampered.test", "https://thief.test")
    imported = (await same_key.http.post("/v1/import", content=tampered)).json()
    assert (imported["credentials"], imported["unreadable"]) == (2, 1)
    assert await states(same_key) == ["ready", "unreadable"]
    assert (await other_key.http.post("/v1/import", content=export)).json()["unreadable"] == 2

    keys = [await registry.get("/.well-known/jwks.json") for registry in (source, same_key, other_key)]
    assert keys[0] == keys[1] != keys[2]
