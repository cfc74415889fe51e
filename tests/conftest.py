import asyncio
import gc
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import a2a.client  # noqa: F401  # loaded after the SDK's server, it loses gRPC 0.3 to a circular import
import pytest
from hypothesis import settings as hypothesis_settings

from registry.settings import Settings
from registry.store.database import Database
from registry.store.migrate import migrate
from tests.support.harness import ADMIN_TOKEN, running_registry
from tests.support.postgres import Postgres
from tests.support.processes import RegistryProcess
from tests.support.stubs import StubServer

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_collection_finish():
    """Every library is loaded by now. A collection that scanned them would take longer than most tests."""
    gc.freeze()
    gc.set_threshold(10_000)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_developers_registry(tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("AGENT_REGISTRY_")]:
        del os.environ[name]
    os.environ["AGENT_REGISTRY_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))


def _create_tables(url):
    async def create():
        database = Database(Settings(database_url=url))
        await migrate(database)
        await database.close()

    with ThreadPoolExecutor() as thread:  # a test's event loop may be running in this one
        thread.submit(asyncio.run, create()).result()


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "registry.db"
    _create_tables(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def postgres():
    """A cluster that tests share. One that kills or freezes Postgres starts its own."""
    with Postgres() as cluster:
        _create_tables(url := cluster.create_database())
        cluster.template = url.rpartition("/")[2]
        yield cluster


@pytest.fixture
def database_url(request, tmp_path):
    """A new database: SQLite, unless the test is marked `on_both_databases` or `on_postgres`."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return f"sqlite:///{shutil.copy(request.getfixturevalue('sqlite_template'), tmp_path)}"
    cluster = request.getfixturevalue("postgres")
    return cluster.create_database(template=cluster.template)


def pytest_generate_tests(metafunc):
    for mark, kinds in (("on_both_databases", ["sqlite", "postgres"]), ("on_postgres", ["postgres"])):
        if metafunc.definition.get_closest_marker(mark) and "database_url" in metafunc.fixturenames:
            metafunc.parametrize("database_url", kinds, indirect=True)


@pytest.fixture
async def cleanup():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def start_registry(cleanup, database_url, tmp_path):
    """Starts a registry in this event loop. It takes settings, and a `clock`, `policy` or `resolver`."""

    async def start(*, clock=None, policy=None, resolver=None, **settings):
        defaults = {"data_dir": tmp_path, "database_url": database_url, "admin_token": ADMIN_TOKEN, "model": "none"}
        running = running_registry(Settings(**defaults | settings), clock=clock, policy=policy, resolver=resolver)
        return await cleanup.enter_async_context(running)

    return start


@pytest.fixture
async def registry(start_registry):
    return await start_registry()


@pytest.fixture
def start_stubs(cleanup):
    async def start(**options):
        server = await StubServer(**options).start()
        cleanup.push_async_callback(server.stop)
        return server

    return start


@pytest.fixture
async def stubs(start_stubs):
    return await start_stubs()


@pytest.fixture(scope="module")
def registry_process(tmp_path_factory):
    """`agent-registry serve`, shared by a module's tests."""
    with RegistryProcess(tmp_path_factory.mktemp("registry")) as process:
        yield process
