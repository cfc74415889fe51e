"""The wheel, installed with its run-time dependencies alone and run outside the checkout."""

import re
import subprocess
import sys
import zipfile

import pytest

from registry import __version__
from tests.support.agents import SdkAgent
from tests.support.environments import uv
from tests.support.postgres import Postgres
from tests.support.processes import RegistryProcess, wait_until
from tests.support.programs import ROOT


def build_wheel(folder):
    uv("build", "--out-dir", folder, ROOT)  # By way of the source distribution, so that is checked too.
    (wheel,) = folder.glob("*.whl")
    return wheel


def files_under(folder):
    paths = (ROOT / folder).rglob("*")
    return {path.relative_to(ROOT).as_posix() for path in paths if path.is_file() and "__pycache__" not in path.parts}


def test_wheel_carries_the_package_its_assets_and_the_migrations_and_nothing_else(tmp_path):
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        carried = {name for name in wheel.namelist() if ".dist-info/" not in name}

    added = {f"registry/{name}" for name in ("commit.txt", *files_under("migrations"))}
    assert carried == files_under("registry") | added
    assert any(name.startswith("registry/migrations/versions/") for name in carried)
    assert any(name.startswith("registry/web/console/") and name.endswith(".html") for name in carried)


@pytest.mark.timeout(400)  # It may have to download every dependency.
def test_installed_wheel_serves_on_both_databases_and_keeps_its_agents_when_killed(tmp_path):
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "--constraints", ROOT / "requirements.lock", build_wheel(tmp_path / "dist"))
    installed = {"launcher": [venv / "bin" / "agent-registry"], "cwd": tmp_path, "env": {"PYTHONPATH": ""}}

    head = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True).strip()
    for launcher in (installed["launcher"], [sys.executable, "-m", "registry"]):  # the wheel, and the checkout
        said = subprocess.check_output([*launcher, "--version"], cwd=tmp_path, text=True)
        assert said.replace("-dirty", "") == f"agent-registry {__version__} (commit {head})\n"

    with Postgres() as postgres, SdkAgent() as agent:
        for database_url in (None, postgres.create_database()):
            with RegistryProcess(tmp_path / "data", database_url=database_url, **installed) as registry:
                registered = registry.http.post("/v1/agents?wait=30", json={"url": agent.url})
                assert (registered.status_code, registered.json()["status"]) == (201, "live")
                assert_pages_have_their_assets(registry)

                registry.kill()
                registry.start()

                (match,) = wait_until(lambda: registry.http.get("/v1/resolve?skill=echo").json().get("matches"))
                assert match["agent_id"] == registered.json()["id"]


def assert_pages_have_their_assets(registry):
    for path in ("/", "/docs"):
        page = registry.http.get(path, follow_redirects=True).raise_for_status()
        assets = re.findall(r'(?:src|href)="([^"]+\.(?:css|js)(?:\?[^"]*)?)"', page.text)
        assert assets, page.text
        for asset in assets:
            url = page.url.join(asset)
            assert str(url).startswith(registry.url)
            registry.http.get(url).raise_for_status()
