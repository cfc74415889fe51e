import json
import stat
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from aiohttp import web

from tests.support.processes import RegistryProcess, wait_until
from tests.support.stubs import reply


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A second registry, with an admin token of its own making."""
    with RegistryProcess(tmp_path_factory.mktemp("local"), env={"AGENT_REGISTRY_ADMIN_TOKEN": ""}) as process:
        yield process


def test_a_token_works_from_its_making_until_it_is_revoked(cli, namespace):
    made = cli("token", "create", namespace, "--role", "reader", "--read-namespace", namespace, "--expires", "2d")
    secret = made.stdout.strip()

    cli("list", TOKEN=secret)
    assert "admin's token" in cli("token", "list", TOKEN=secret, code=1).stderr
    assert cli("token", "show", TOKEN=secret).stdout == made.stdout
    listed = cli("token", "list").stdout
    assert f"{namespace} (read)" in listed and secret not in listed
    assert secret not in cli("token", "revoke", secret, code=1).output

    revoked = cli.json("token", "revoke", namespace)
    assert revoked["namespaces"] == []  # AGENT_REGISTRY_NAMESPACE grants nothing
    assert timedelta(days=1) < datetime.fromisoformat(revoked["expires_at"]) - datetime.now(UTC) <= timedelta(days=2)
    assert "revoked" in cli("list", TOKEN=secret, code=1).stderr


def test_a_token_is_changed_rotated_and_at_last_removed_with_its_owner(cli, namespace):
    old = cli.json("token", "create", namespace, "--role", "reader", "--call-namespace", "hr", "--expires", "2d")

    flags = ["--role", "publisher", "--namespace", namespace, "--call-namespace", "", "--expires", "never"]
    changed = cli.json("token", "update", namespace, *flags)
    assert (changed["role"], changed["namespaces"]) == ("publisher", [namespace])
    assert (changed["call_namespaces"], changed["expires_at"]) == ([], None)
    assert "--expires" in cli("token", "update", namespace, "--expires", "soon", code=2).stderr
    assert "not one namespace" in cli("token", "update", namespace, "--namespace", "A B", code=2).stderr

    new = cli("token", "rotate", namespace).stdout.strip()
    cli("list", TOKEN=old["token"]), cli("list", TOKEN=new)
    assert cli.json("token", "rotate", namespace, "--overlap-seconds", 0)["last_used_at"]
    cli("list", TOKEN=new, code=1)

    assert cli("remove-owner", namespace, "--dry-run").stdout.startswith(f"Would remove {namespace}")
    assert cli.json("remove-owner", namespace)["tokens"] == [namespace]
    assert namespace not in cli("token", "list").stdout


def test_tokens_that_share_a_name_are_revoked_by_id(cli, namespace):
    old, new = (cli.json("token", "create", namespace, "--role", "publisher") for _ in range(2))

    message = cli("token", "revoke", namespace, code=2).stderr
    assert old["id"] in message and new["id"] in message
    cli("token", "revoke", old["id"])
    cli("list", TOKEN=new["token"])


@pytest.mark.parametrize("when", ["soon", "30", "01/02/2030", "99999999999999d", "2001-01-01", "0d", "9999-01-01"])
def test_an_expiry_that_is_unclear_or_past_is_a_wrong_call(cli, when):
    assert "--expires" in cli("token", "create", "x", "--role", "reader", "--expires", when, code=2).stderr


def test_console_prints_a_link_that_the_registry_serves(cli):
    link = cli("console").stdout.strip()

    assert link.startswith(f"{cli.env['AGENT_REGISTRY_URL']}/sign-in?link=")
    assert httpx.get(link, trust_env=False).status_code < 400


def test_the_local_token_is_found_and_goes_to_its_own_registry_alone(offline, local, server):
    secret = (local.data_dir / "admin-token").read_text()

    assert offline("token", "show", "--data-dir", local.data_dir).stdout == secret
    assert offline("token", "show", DATA_DIR=str(local.data_dir)).stdout == secret
    offline("list", "--data-dir", local.data_dir)
    assert "no token" in offline("token", "show", "--data-dir", local.data_dir, "--url", server.url, code=1).stderr


def test_reset_replaces_the_admin_token_of_a_running_registry(offline, local):
    old = offline("token", "show", "--data-dir", local.data_dir).stdout.strip()

    new = offline("token", "reset", "--data-dir", local.data_dir).stdout

    assert offline("token", "show", "--data-dir", local.data_dir).stdout == new
    offline("list", "--data-dir", local.data_dir)
    wait_until(lambda: offline("list", "--url", local.url, "--token", old, code=None).exit_code == 1)


def test_an_export_is_private_and_imports_into_another_registry(cli, offline, live, local, tmp_path):
    agent, file = live("echo"), tmp_path / "registry.jsonl"
    file.write_text("an earlier export")
    file.chmod(0o644)

    assert cli.json("export", file)["bytes"] == file.stat().st_size
    assert (stat.S_IMODE(file.stat().st_mode), list(tmp_path.iterdir())) == (0o600, [file])
    assert agent["id"] in cli("export").stdout

    there = "--data-dir", local.data_dir
    assert offline("import", "-", *there, input=file.read_bytes()[:-40], code=2).stderr.count("\n") == 1
    assert offline.json("import", file, *there)["agents"] == offline.json("list", *there)["total"]
    assert offline.json("show", agent["id"], *there)["url"] == agent["url"]


async def break_off(request):
    response = web.StreamResponse()
    await response.prepare(request)
    await response.write(json.dumps({"format": "agent-registry-export"}).encode())
    request.transport.close()
    return response


@pytest.mark.parametrize("route", [break_off, reply(200, "<html>Sign in</html>"), reply(502)])
def test_a_failed_export_leaves_the_earlier_one(offline, site, tmp_path, route):
    site.routes["/proxy/v1/export"] = route
    file = tmp_path / "registry.jsonl"
    file.write_text("good")

    offline("export", file, "--url", f"{site.url}/proxy", code=1)

    assert (file.read_text(), list(tmp_path.iterdir())) == ("good", [file])


def test_an_export_to_a_folder_that_is_missing_says_so(cli, tmp_path):
    assert "Cannot write" in cli("export", tmp_path / "missing/registry.jsonl", code=2).stderr
