"""An action names its subject, warns of what it would break, and undoes nobody else's change."""

import html
import json
import re

from aiohttp import web

from registry.protocol.schemas import AgentPatch
from tests.support.credentials import SECRET
from tests.support.stubs import jsonrpc
from tests.web.console.conftest import words_in


def hidden_in(page, after="<dialog"):
    """The hidden fields of the first form past a mark."""
    form = page.text.partition(after)[2].partition("</form>")[0]
    return {name: html.unescape(value) for name, value in re.findall('"hidden" name="(.*?)" value="(.*?)"', form)}


def as_opened(page):
    """An edit form as a browser would send it back untouched."""
    return json.loads(hidden_in(page)["shown"]) | hidden_in(page)


async def use(registry, agent, caller, skill, calls=1):
    tallies = [{"agent_id": agent["id"], "skill": skill, "calls": calls}]
    await registry.http.post("/v1/usage", json={"tallies": tallies}, headers=await registry.new_token(caller, "reader"))


async def test_a_block_shows_its_callers_first_and_the_skill_keeps_its_page(registry, stubs, admin, visit):
    agent = await registry.register(stubs.agent("tax").url)
    await use(registry, agent, "payroll", "tax", 23)
    stranger = await visit(registry, await registry.new_token("stranger", "reader"))

    for skill in ("*", "TAX"):
        warned = await admin.submit("/approvals", namespace="default", owner="admin", skill=skill, state="blocked")
        assert "used by payroll (23 calls)" in words_in(warned)
    assert not (await registry.get("/v1/approvals"))["items"]
    assert "Blocked “TAX” of “admin” in default." in words_in(await admin.submit("/approvals", **hidden_in(warned)))

    assert re.search("An admin has blocked it.*23 calls.*payroll", await admin.words("/skills/default/tax"))
    assert "Block TAX of admin in default" in await admin.words("/audit", q="tax", actor="admin")
    await registry.http.delete(f"/v1/agents/{agent['id']}")
    assert re.search("No agent offers it any longer.*23 calls", await admin.words("/skills/default/tax"))
    assert (await stranger.get("/skills/default/tax")).status_code == 404


async def test_a_decision_that_is_stale_or_matches_nothing_says_so(registry, stubs, admin):
    await registry.register(stubs.agent("tax").url)
    decision = {"namespace": "default", "owner": "admin", "skill": "tax", "state": "blocked"}

    assert "Did you mean 'admin'?" in words_in(await admin.submit("/approvals", **decision | {"owner": "Admin"}))
    assert "“Owner” cannot be *" in words_in(await admin.submit("/approvals", **decision | {"owner": "*"}))
    assert (await registry.http.post("/v1/approvals", json=decision | {"owner": "*"})).status_code == 400
    assert (await registry.http.post("/v1/approvals", json=decision)).json()["warning"] is None
    stale = await admin.submit("/approvals", **decision | {"state": "approved", "seen": "awaiting"})
    assert "has become blocked in the meantime" in words_in(stale)
    assert await registry.resolve("tax") == "unknown_skill"

    assert "Call 555" not in await admin.words("/", done="0" * 24 + ".Call 555")
    await admin.submit("/sign-out")
    assert "end session" in [entry["action"] for entry in (await registry.get("/v1/audit"))["items"]]


async def test_a_handover_warns_gives_its_true_reason_and_can_be_undone(registry, stubs, admin):
    agent = await registry.register(stubs.agent("tax").url, lease_seconds=3600)
    path = f"/agents/{agent['id']}"

    async def hand_to(owner):
        form = as_opened(await admin.get(f"{path}?open=settings")) | {"owner": owner, "do": "save"}
        warned = await admin.submit(path, **form)
        assert (await registry.agent(agent))["owner"] != owner
        await admin.submit(path, **form | hidden_in(warned))
        return words_in(warned), await registry.refresh(agent)

    warning, handed = await hand_to("billing")
    assert re.search("holds a lease.*on a loopback address", warning)
    assert (handed["status"], "hand it back to 'admin'" in handed["reason"]) == ("down", True)
    assert (await hand_to("admin"))[1]["status"] == "live"


async def test_the_settings_form_has_every_field_since_one_that_it_lacked_would_be_cleared(registry, stubs, admin):
    agent = await registry.register(stubs.agent("tax").url)
    page = await admin.get(f"/agents/{agent['id']}?open=settings")
    assert set(AgentPatch.__struct_fields__) - set(re.findall(r'name="(\w+)"', page.text)) == {"draining"}


async def test_registering_a_known_url_keeps_its_other_labels(registry, stubs, admin):
    agent = await registry.register(stubs.agent("tax").url, labels={"env": "prod", "zone": "a"}, weight=3)
    assert "labels are kept" in words_in(await admin.submit("/register", url=agent["url"], labels="zone=b"))
    saved = await registry.agent(agent)
    assert (saved["labels"], saved["weight"]) == ({"env": "prod", "zone": "b"}, 3)


async def test_a_drain_names_every_skill_at_stake_with_the_most_used_first(registry, stubs, admin):
    agent = await registry.register(stubs.agent("shared", *(f"s{number}" for number in range(7))).url)
    other = await registry.register(stubs.agent("shared", path="/other").url)
    await use(registry, agent, "payroll", "s6", 23)
    tallies = [
        {"agent_id": replica["id"], "skill": "shared", "calls": 9, "failures": 9 * (mark == "F"), "recent": mark * 9}
        for replica, mark in ((other, "F"), (agent, "S"))
    ]
    await registry.http.post("/v1/usage", json={"tallies": tallies})
    await registry.operations.usage.flush()

    shown = await admin.words(f"/agents/{agent['id']}", open="drain")
    assert re.findall(r"No other live agent offers (\w+)", shown) == ["s6", "s0", "s1", "s2", "s3", "s4", "s5"]
    assert "Every other live agent that offers shared is degraded" in shown


async def test_a_token_is_edited_beside_another_edit_and_rotated(registry, admin):
    token = (await registry.http.post("/v1/tokens", json={"name": "app", "role": "reader"})).json()
    form = as_opened(await admin.get("/tokens", params={"edit": token["id"]})) | {"save": token["id"]}
    await registry.http.patch(f"/v1/tokens/{token['id']}", json={"role": "publisher", "call_namespaces": ["hr"]})

    assert "changed this to hr" in words_in(await admin.submit("/tokens", **form | {"call_namespaces": "tax"}))
    await admin.submit("/tokens", **form | {"read_namespaces": "a, b", "expires_at": "2999-01-01T00:00:00.000Z"})
    [saved] = (await registry.get("/v1/tokens"))["items"]
    assert (saved["role"], saved["call_namespaces"], saved["read_namespaces"]) == ("publisher", ["hr"], ["a", "b"])
    assert saved["expires_at"].startswith("2999")

    rotated = re.search(r"areg_[\w-]+", (await admin.submit("/tokens", rotate=token["id"], leaked="true")).text)[0]
    known = registry.operations.access.known
    assert (known(token["token"]), known(rotated).owner) == (None, "app")


async def test_a_credential_is_added_tested_and_replaced_and_never_shown(registry, stubs, admin):
    stub, probe, pages = stubs.agent("tax"), jsonrpc("GetTask"), []

    async def guarded(request):
        return await probe(request) if request.headers.get("X-Key") == SECRET else web.Response(status=401)

    async def submit(**fields):
        pages.append(await admin.submit("/credentials", **fields))
        return words_in(pages[-1])

    stub.serve_endpoint(guarded)
    new = {"name": "key", "for": stub.url}
    assert "between its name and its value" in await submit(**new, headers=SECRET, bearer=SECRET)
    assert "Fill this in" in await submit(**new, client_secret=SECRET)
    assert "“key” is stored" in await submit(**new, headers="X-Key: hush-outdated")
    assert "none of yours does yet" in await submit(test="key")
    await registry.register(stub.url, credential="key")
    assert re.search("Failed Stub .*refuses the stored credential", await submit(test="key"))

    form = as_opened(await admin.get("/credentials?replace=key"))
    assert "“key” is replaced" in await submit(**form, replace="key", headers=f"X-Key: {SECRET}")
    assert "Passed Stub" in await submit(test="key")
    assert "would take down" in await submit(remove="key", agents="0")
    assert "No credentials yet" in await submit(remove="key", agents="1")
    assert not any("hush" in page.text + str(page.url) for page in pages)
