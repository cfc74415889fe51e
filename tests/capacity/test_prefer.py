"""`prefer` keeps calls in a region while a replica there can take them."""

import pytest

from registry import AsyncDiscoveryClient


@pytest.fixture
async def regions(registry, stubs):
    """Two replicas in `eu`, and a far heavier one in `us`."""
    placed = {"eu-1": ("eu", 1), "eu-2": ("eu", 1), "us": ("us", 1_000_000)}
    return {
        name: await registry.register(
            stubs.agent("translate", path=f"/{name}", name=name).url, labels={"region": region}, weight=weight
        )
        for name, (region, weight) in placed.items()
    }


async def resolved(registry, **query):
    matches = (await registry.get("/v1/resolve", **query))["matches"]
    return [(match["name"][:2], match["fallback"]) for match in matches]


async def test_resolve_puts_the_other_replicas_last_but_before_those_of_weight_zero(registry, regions):
    for _ in range(20):
        assert await resolved(registry, skill="translate", prefer="region=eu", limit=1) == [("eu", False)]

    assert await resolved(registry, q="translate", prefer="region=eu", limit=1) == [("eu", False)]

    await registry.http.patch(f"/v1/agents/{regions['eu-1']['id']}", json={"weight": 0})

    assert await resolved(registry, skill="translate", prefer="region=eu") == [
        ("eu", False),
        ("us", True),
        ("eu", False),
    ]
    assert len(await resolved(registry, skill="translate", prefer="region=mars")) == 3
    assert "`prefer` must read key=value" in (await registry.http.get("/v1/resolve?skill=translate&prefer=eu")).text


async def test_the_client_leaves_the_region_only_when_it_has_no_replica(registry, regions):
    async with AsyncDiscoveryClient(registry.url, registry.token) as discovery:
        names = {(await discovery.resolve("translate", prefer={"region": "eu"})).name for _ in range(50)}
    for name in ("eu-1", "eu-2"):
        await registry.http.patch(f"/v1/agents/{regions[name]['id']}", json={"draining": True})

    async with AsyncDiscoveryClient(registry.url, registry.token) as discovery:
        assert (await discovery.resolve("translate", prefer="region=eu")).name == "us"
    assert names == {"eu-1", "eu-2"}
