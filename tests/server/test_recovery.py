import sqlite3
from contextlib import closing

import httpx
import pytest

from registry.local import LocalRegistry, find_local
from registry.protocol.errors import ConfigurationError
from registry.server.recovery import reset_admin_token
from registry.settings import Settings
from tests.support.access import as_installed, bearer
from tests.support.processes import wait_until


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    with as_installed(tmp_path_factory.mktemp("recovery"), "--no-crawler") as process:
        yield process


def status_of(process, secret):
    return httpx.get(f"{process.url}/v1/tokens", headers=bearer(secret), trust_env=False).status_code


def test_a_leaked_admin_token_is_replaced_while_the_registry_serves(serving):
    folder, leaked = serving.data_dir, find_local(serving.data_dir).token
    made = serving.http.post("/v1/tokens", json={"name": "ops", "role": "admin"}, headers=bearer(leaked)).json()

    secret = reset_admin_token(Settings(data_dir=folder))

    assert status_of(serving, secret) == 200
    wait_until(lambda: status_of(serving, leaked) == 401)
    assert status_of(serving, made["token"]) == 200
    assert (folder / "admin-token").read_text().strip() == secret
    assert find_local(folder) == LocalRegistry(serving.url, secret)
    assert {(folder / name).stat().st_mode & 0o777 for name in ("admin-token", "local.json")} == {0o600}


def test_a_token_whose_files_are_lost_is_replaced_too(serving):
    folder, lost = serving.data_dir, find_local(serving.data_dir).token
    for name in ("admin-token", "local.json"):
        (folder / name).unlink()

    secret = reset_admin_token(Settings(data_dir=folder, port=serving.port))

    assert find_local(folder) == LocalRegistry(serving.url, secret)
    assert status_of(serving, secret) == 200
    wait_until(lambda: status_of(serving, lost) == 401)


def test_a_reset_in_a_database_that_the_registry_does_not_use_is_refused(serving, tmp_path):
    before = find_local(serving.data_dir)
    with closing(sqlite3.connect(serving.data_dir / "registry.db")) as database:
        database.execute("VACUUM INTO ?", [f"{tmp_path}/former.db"])

    with pytest.raises(ConfigurationError, match=r"does not use .*former\.db"):
        reset_admin_token(Settings(data_dir=serving.data_dir, database_url=f"sqlite:///{tmp_path}/former.db"))

    assert find_local(serving.data_dir) == before


def test_a_reset_with_nothing_to_reset_says_why_and_makes_no_registry(tmp_path):
    with pytest.raises(ConfigurationError, match="--data-dir"):
        reset_admin_token(Settings(data_dir=tmp_path))
    with pytest.raises(ConfigurationError, match="AGENT_REGISTRY_ADMIN_TOKEN"):
        reset_admin_token(Settings(data_dir=tmp_path, admin_token="chosen"))

    assert list(tmp_path.iterdir()) == []
