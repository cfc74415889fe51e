import time

from tests.support.harness import eventually


async def test_a_node_that_was_frozen_says_stale_until_it_has_caught_up(registry, stubs, monkeypatch):
    await registry.register(stubs.agent("tax").url)
    directory = registry.node.directory
    await eventually(lambda: not directory.stale)

    for module in ("directory", "follower"):
        monkeypatch.setattr(f"registry.directory.{module}.monotonic", lambda: time.monotonic() + 60)

    assert directory.stale  # with no turn of the event loop in between
    await registry.node.follower.sync()
    await eventually(lambda: not directory.stale)
