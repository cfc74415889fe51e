import pytest

URL = "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("role", "body", "status"),
    [
        ("admin", f'\ufeff{{"url": "{URL}", "labels": {{"env": "中"}}}}', 200),
        ("publisher", '{"url": "http://localhost:9", "namespace": "other"}', 403),
        ("reader", f'{{"url": "{URL}"}}', 403),
        ("admin", '{"url": 1}', 400),
        ("admin", "", 400),
        ("admin", "[" * 500, 400),
        ("admin", " " * 2000, 413),
    ],
)
async def test_a_registration_gets_the_same_reply_as_on_its_route(start_registry, role, body, status):
    registry = await start_registry(crawler=False, max_request_bytes=1000)
    assert (await registry.http.post("/v1/agents", json={"url": URL})).status_code == 201
    headers = {} if role == "admin" else await registry.new_token("team", role)
    headers |= {"X-Request-ID": "1"}

    paths = ("/v1/agents", "/v1/agents?wait=0")
    fast, routed = [await registry.http.post(path, content=body, headers=headers) for path in paths]

    assert (fast.status_code, fast.json()) == (status, routed.json())
    assert dict(fast.headers, date="") == dict(routed.headers, date="")


async def test_a_heartbeat_that_fails_runs_once_and_gets_its_routes_reply(start_registry, monkeypatch):
    registry = await start_registry(crawler=False, cors_origin=("http://page.test",))
    renewals, renew = [], registry.operations.leases.renew
    monkeypatch.setattr(
        registry.operations.leases, "renew", lambda *given, **named: renewals.append(given) or renew(*given, **named)
    )

    fast = await registry.http.put("/v1/leases/gone.1")
    assert len(renewals) == 1
    routed = await registry.http.put("/v1/leases/gone.1", headers={"Origin": "http://page.test"})
    assert (fast.status_code, fast.json()) == (404, routed.json())
    assert 'route="/v1/leases/{lease_id}",status="404"} 2.0' in (await registry.http.get("/metrics")).text
