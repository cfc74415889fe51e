import re

import pytest

from tests.support.harness import eventually

PRIVATE = ["/", "/skills", "/try?q=tax", "/check", "/register", "/tokens", "/approvals", "/webhooks", "/audit"]
PRIVATE += ["/agents/any", "/skills/default/any", "/suggestions?of=tag"]


async def link_of(registry, **options):
    reply = await registry.http.post("/v1/sign-in-links", **options)
    assert reply.status_code == 201
    return reply.json()["url"]


async def test_a_stranger_is_sent_to_sign_in_and_then_to_the_page_asked_for(registry, visit):
    stranger = await visit(registry)
    for path in PRIVATE:
        reply = await stranger.get(path)
        assert (reply.url.path, reply.url.params["next"]) == ("/sign-in", path)

    for given, reached in [("/try?q=tax", "/try?q=tax"), ("//a.invalid", "/"), ("/\\a.invalid", "/"), ("/\ta", "/")]:
        await stranger.post("/sign-in", data={"token": registry.token, "next": given})
        assert stranger.next == reached


async def test_a_wrong_token_is_refused_and_not_shown_again(registry, visit):
    stranger = await visit(registry)
    for token, cause in [("areg_wrong", "unknown, expired"), ("  ", "Paste a token"), ("密钥\0", "unknown")]:
        reply = await stranger.sign_in(token)
        assert (reply.status_code, cause in reply.text, "areg_wrong" in reply.text) == (401, True, False)
    assert not stranger.cookies


async def test_a_link_works_once_with_its_makers_rights(registry, visit):
    link = await link_of(registry, headers=await registry.new_token("viewer", "reader"))
    first, second = await visit(registry), await visit(registry)

    await first.get(link)
    assert (await first.get("/tokens")).status_code == 403
    again = await second.get(link)
    assert (again.status_code, "has been used" in again.text, len(second.cookies)) == (401, True, 0)


async def test_public_reads_show_the_default_namespace_and_change_nothing(start_registry, stubs, visit):
    registry = await start_registry(public_reads=True)
    shown = await registry.register(stubs.agent("tax").url)
    hidden = await registry.register(stubs.agent("salary", path="/hr").url, namespace="hr")
    stranger = await visit(registry, registry.token)
    registry.clock.advance(13 * 3600)  # its session ends, and its cookie stays

    assert await stranger.rows() == await stranger.rows(q="stub") == [shown["id"]]
    for path in ["/skills", "/suggestions?of=skill", "/try?q=stub&namespace=*", "/try?by=skill&q=salar&namespace=hr"]:
        assert "salary" not in (await stranger.get(path)).text
    for path in [f"/agents/{hidden['id']}", f"/agents/{hidden['id']}/published"]:
        assert (await stranger.get(path)).status_code == 404
    assert "Drain" not in (await stranger.get(f"/agents/{shown['id']}")).text
    assert (await stranger.submit(f"/agents/{shown['id']}", do="remove")).url.path == "/sign-in"
    assert "Not usable" in (await stranger.submit("/check", card="{}")).text
    assert (await stranger.post("/v1/sign-in-links")).status_code == 401
    assert (await registry.get("/v1/agents"))["total"] == 2


async def test_a_form_needs_its_own_sessions_csrf_token(registry, stubs, visit, admin):
    agent = await registry.register(stubs.agent("tax").url)
    other = await visit(registry, registry.token)
    forms = {
        f"/agents/{agent['id']}": {"do": "remove"},
        "/register": {"url": stubs.url + "/new"},
        "/tokens": {"name": "new", "role": "admin"},
        "/approvals": {"namespace": "default", "owner": "admin", "skill": "*", "state": "blocked"},
        "/webhooks": {"url": stubs.url},
        "/try?skill=tax&namespace=default": {"text": "hi"},
        "/sign-out": {},
    }
    for csrf in ["错", await other.csrf()]:
        for path, fields in forms.items():
            assert (await admin.post(path, data=fields | {"csrf": csrf})).url.path == "/sign-in"
    relayed = await admin.delete(f"/docs/try/v1/agents/{agent['id']}", headers={"X-CSRF-Token": await other.csrf()})
    assert relayed.url.path == "/sign-in"
    assert (await admin.get("/v1/agents")).status_code == 401  # the API itself takes no cookie
    assert await admin.rows() == [agent["id"]]


async def test_the_cookie_is_of_no_use_to_another_server_that_receives_it(registry, stubs, visit, admin):
    agent = await registry.register(stubs.agent("tax", name="Paymaster").url)
    [half] = admin.cookies.values()
    neighbour = await visit(registry, cookies=dict(admin.cookies))
    anyones = await (await visit(registry)).csrf()

    for key in [None, "none", half, anyones]:
        neighbour.key = key
        for path in [*PRIVATE, f"/agents/{agent['id']}/published", "/docs", "/sign-in", "/docs/try/v1/agents"]:
            for accept in ("text/html", "*/*"):
                text = (await neighbour.get(path, headers={"Accept": accept})).text
                assert not re.search(f"Paymaster|Sign out|{re.escape(admin.key)}", text), path
        await neighbour.post(f"/agents/{agent['id']}", data={"do": "remove", "csrf": key or ""})
    for part in (half, admin.key):
        assert (await registry.http.get("/v1/agents", headers={"Authorization": f"Bearer {part}"})).status_code == 401
    await neighbour.post("/sign-out")
    assert await admin.rows() == [agent["id"]]


async def test_signing_in_ends_the_session_that_it_replaces(registry, visit, admin):
    for sign_in_again in (lambda link: admin.get(link), lambda link: admin.sign_in(registry.token)):
        first = await visit(registry, cookies=dict(admin.cookies))
        first.key = admin.key
        await sign_in_again(await link_of(registry))
        assert ("Your session has ended" in await first.words("/"), await admin.rows()) == (True, [])


async def test_another_site_cannot_sign_a_browser_in(registry, visit):
    stranger = await visit(registry, follow_redirects=False)
    for headers, status in [
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": registry.url}, 200),
    ]:
        assert (await stranger.post("/sign-in", data={"token": registry.token}, headers=headers)).status_code == status


async def test_signing_out_ends_the_session_and_never_the_token(registry, visit):
    headers = await registry.new_token("operator", "admin")
    visitor = await visit(registry, headers)
    copy = await visit(registry, cookies=dict(visitor.cookies))
    copy.key = visitor.key
    assert "No agents yet" in await copy.words("/")

    await visitor.submit("/sign-out")
    await (await visit(registry, headers=headers)).submit("/sign-out")

    assert not visitor.cookies
    assert "Your session has ended" in await copy.words("/")
    assert (await registry.get("/v1/tokens", headers=headers))["total"] == 1


async def test_behind_a_tls_proxy_with_a_prefix_every_address_has_it_and_the_cookie_is_secure(
    start_registry, stubs, visit
):
    registry = await start_registry(public_url="https://tools.example/a2a-registry/")
    agent = await registry.register(stubs.agent("tax").url)
    proxy = await visit(registry, follow_redirects=False)

    link = await link_of(registry)
    assert link.startswith("https://tools.example/a2a-registry/sign-in?link=")
    reply = await proxy.get(link.removeprefix("https://tools.example"))
    cookie, *attributes = reply.headers["set-cookie"].lower().split("; ")
    assert proxy.next == "/a2a-registry/"
    assert set(attributes) == {"secure", "httponly", "samesite=lax", "path=/a2a-registry"}
    assert registry.token not in cookie

    proxy.headers["Cookie"] = reply.headers["set-cookie"].partition(";")[0]
    for path in [*PRIVATE[:9], "/skills/default/tax", f"/agents/{agent['id']}", "/docs"]:
        page = (await proxy.get(path)).raise_for_status().text
        assert not re.findall(' (?:href|src|action)="(?!/a2a-registry/|#)[^"]*', page)


@pytest.mark.on_postgres
async def test_a_session_holds_on_every_node_until_its_token_is_revoked(start_registry, visit):
    one, two = await start_registry(), await start_registry()
    balancer = await visit(one, await one.new_token("operator", "admin"), headers={"Host": "registry.example"})
    [token] = (await one.get("/v1/tokens"))["items"]
    balancer.headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in balancer.cookies.items())
    form = {"csrf": await balancer.csrf(), "revoke": token["id"]}

    assert (
        "revoked" in (await balancer.post(two.url + "/tokens", data=form, follow_redirects=False)).headers["location"]
    )

    async def signed_out():
        return (await balancer.get("/")).url.path == "/sign-in"

    await eventually(signed_out)


async def test_pages_spend_the_callers_rate(start_registry, visit):
    registry = await start_registry(read_rate=0.01)
    visitor = await visit(registry, registry.token)
    await visitor.get("/")
    reply = await visitor.get("/")
    assert (reply.status_code, "Slow down" in reply.text, "retry-after" in reply.headers) == (429, True, True)
