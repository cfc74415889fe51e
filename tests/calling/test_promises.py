from tests.calling.promises import check_promises, patient_registry


async def test_scripted_agents_cannot_make_either_path_break_a_promise(tmp_path):
    with patient_registry(tmp_path) as registry:
        broken, endings = await check_promises(registry, range(150))

    assert not broken
    assert endings.keys() == {"completed", "failed", "input-required", "error"}
