import inspect
import shutil
import subprocess
import sys

import registry
from tests.support.environments import uv
from tests.support.programs import ROOT

EXPORTS = """
    AddressNotAllowed AsyncDiscoveryClient AsyncRegistration AsyncReply CallFailed Candidate Change ConfigurationError
    Conflict DiscoveryClient File Forbidden Hit InvalidRequest Match NoLiveAgent NoMatch NotFound Part RateLimited
    Registration RegistryError RegistryUnavailable Reply RevisionGone TaskFailed TooLarge Unauthorized
    UnknownSkill
"""


def test_exports_are_these():
    assert [getattr(registry, name).__name__ for name in registry.__all__] == EXPORTS.split()


def test_each_async_class_has_the_methods_and_parameters_of_its_twin():
    def methods(name):
        members = inspect.getmembers(getattr(registry, name), inspect.isfunction)
        return {name: inspect.signature(method).parameters for name, method in members if not name.startswith("_")}

    for name in ("DiscoveryClient", "Registration", "Reply"):
        assert methods(name) == methods(f"Async{name}")


def test_each_import_loads_no_more_than_it_needs():
    program = """
import sys
def loaded(*names): return [name for name in names if name in sys.modules]
import registry, registry.cli
print(loaded("httpx", "registry.client"))
import registry.client.api
print(loaded("asyncio", "registry.client.discovery"))
from registry import DiscoveryClient
print(loaded("a2a", "grpc", "litestar", "sqlalchemy", "uvicorn", "numpy", "aiohttp", "registry.settings"))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["[]"] * 3


def test_thin_client_installs_from_a_git_url_with_five_dependencies_and_calls_an_agent(
    tmp_path, server, new_agent, skill
):
    clone, python = tmp_path / "clone", tmp_path / "venv" / "bin" / "python"
    for folder in ("registry", "packaging"):
        shutil.copytree(ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Source"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", python, f"git+{clone.as_uri()}#subdirectory=packaging/client")
    new_agent()

    program = (
        f"import registry; print(registry.DiscoveryClient({server.url!r}, {server.token!r}).call({skill!r}, 'hi').text)"
    )
    assert subprocess.check_output([python, "-I", "-c", program], text=True).strip() == "Echo: hi"
    shown = uv("pip", "show", "--python", python, "agent-registry-client")
    assert "Requires: aiohttp, aiohttp-socks, certifi, httpx, httpx-sse, msgspec, platformdirs, yarl\n" in shown
    assert f"Version: {registry.__version__}\n" in shown
