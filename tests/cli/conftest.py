import asyncio
import json
import secrets
import sys
import threading

import pytest
from click.testing import CliRunner

from registry.cli import main
from tests.support.processes import Process, RegistryProcess
from tests.support.stubs import StubServer


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """One registry for all these tests. Each works in a namespace of its own."""
    with RegistryProcess(tmp_path_factory.mktemp("cli")) as server:
        yield server


@pytest.fixture(scope="package")
def site():
    """Stub agents, served from a thread so that a command can wait for them."""
    loop = asyncio.new_event_loop()
    site = loop.run_until_complete(StubServer().start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield site
    asyncio.run_coroutine_threadsafe(site.stop(), loop).result(30)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def namespace():
    return f"n{secrets.token_hex(4)}"


@pytest.fixture
def env(server, namespace):
    return server.client_env | {"AGENT_REGISTRY_NAMESPACE": namespace}


class Cli:
    """Runs a command in this process and checks its exit code. Keywords are variables, without their prefix."""

    def __init__(self, env):
        self.env = env

    def __call__(self, *words, code=0, input=None, **variables):
        env = self.env | {f"AGENT_REGISTRY_{name}": value for name, value in variables.items()}
        result = CliRunner().invoke(main, list(map(str, words)), input=input, env=env, catch_exceptions=False)
        assert code in (None, result.exit_code), result.output
        return result

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)


@pytest.fixture
def cli(env):
    return Cli(env)


@pytest.fixture
def offline():
    """For commands that need no registry."""
    return Cli({})


@pytest.fixture
def spawn(env):
    return lambda *words, **options: Process([sys.executable, "-m", "registry", *words], **{"env": env, **options})


@pytest.fixture
def stub(site):
    return lambda *skills, **fields: site.agent(*skills, path=f"/{secrets.token_hex(4)}", **fields)


@pytest.fixture
def live(cli, stub):
    """Registers a stub agent, and returns it as the API shows it."""
    return lambda *skills, flags=(), **fields: cli.json("register", stub(*skills, **fields).url, *flags)
