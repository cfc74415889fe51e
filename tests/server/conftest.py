from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.agents import SdkAgent
from tests.support.processes import RegistryProcess


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_node(stack, tmp_path):
    def start(database_url, *flags, **options):
        return stack.enter_context(RegistryProcess(tmp_path, *flags, database_url=database_url, **options))

    return start


@pytest.fixture
def start_agent(stack):
    """The lightest real agent: it is the registry that these tests try."""
    return lambda **options: stack.enter_context(SdkAgent("0.2", **options))


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool
