import pytest

from tests.support.receivers import Receiver


@pytest.fixture
def subscribe(start_stubs):
    """Makes a webhook, and returns its receiver. It takes `headers`, and the request's fields."""

    async def make(registry, **options):
        return await Receiver(await start_stubs()).subscribe(registry, **options)

    return make


@pytest.fixture
async def registry(start_registry):
    """Publishers may reach the stubs. Agents are checked only when a test asks."""
    return await start_registry(allow_network=("127.0.0.1/32",), check_interval=10**7)
