from contextlib import ExitStack
from functools import cache

import pytest

from tests.frameworks.stacks import FrameworkAgent
from tests.support.kubernetes import start_cluster


@pytest.fixture(scope="session")
def framework_agent(tmp_path_factory):
    """Gives the running agent of a stack. Tests share it, as a framework takes seconds to start."""
    with ExitStack() as running:
        yield cache(lambda stack: running.enter_context(FrameworkAgent(stack, tmp_path_factory.mktemp(stack))))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield start_cluster(stack, tmp_path_factory.mktemp("cluster"))
