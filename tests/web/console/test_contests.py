async def test_an_admin_allows_a_contested_agent_whose_owner_learns_nothing_of_the_holder(start_registry, stubs, visit):
    registry, url = await start_registry(allow_network=("127.0.0.1/32",)), stubs.agent("work").url
    payroll, hr = [await registry.new_token(name, namespaces=[name]) for name in ("payroll", "hr")]
    await registry.register(url, headers=payroll)
    agent = await registry.register(url, headers=hr)
    admin, owner = await visit(registry, registry.token), await visit(registry, hr)

    for path in ("/approvals", f"/agents/{agent['id']}"):
        shown = await owner.words(path)
        assert ("is contested" in shown, "payroll" in shown) == (True, False)
    assert "Held by payroll." in await admin.words("/approvals")

    assert (await owner.submit("/approvals", allow=agent["id"])).status_code == 403
    await admin.submit("/approvals", allow=agent["id"])
    assert not (await registry.agent(agent))["contested"]
    await admin.submit("/approvals", withdraw_hold=agent["id"])
    assert (await registry.agent(agent))["contested"]
