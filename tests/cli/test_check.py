import json

import pytest

from tests.client.parts import Agent
from tests.support.processes import free_port
from tests.support.stubs import make_card, reply

CARD = make_card("https://agent.example/rpc", "echo", name="Echo")


def codes(report):
    return [problem["code"] for problem in report["problems"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_clean_card_passes_however_it_was_saved(offline, tmp_path, encoding):
    (tmp_path / "card.json").write_text(json.dumps(CARD, indent=2), encoding, newline="\r\n")

    printed = offline("check", tmp_path / "card.json", "--strict").stdout

    assert printed == "Echo 1.0.0: A2A 1.0 card, 1 skill\nPassed: no problems.\n"


def test_a_warning_fails_only_a_strict_check(offline):
    card = json.dumps(CARD | {"description": ""})

    assert "warning missing_description at description" in offline("check", "-", input=card).stdout
    assert offline.json("check", "-", "--strict", input=card, code=1)["valid"] is True
    assert "Failed: 1 warning." in offline("check", "-", input=card, STRICT="true", code=1).stdout


def test_what_is_no_card_fails_with_its_cause(offline):
    assert codes(offline.json("check", "-", input="<html>", code=1)) == ["html_not_json"]
    assert codes(offline.json("check", "-", input=b"", code=1)) == ["empty_card"]
    assert codes(offline.json("check", "/dev/zero", code=1)) == ["card_too_large"]
    assert codes(offline.json("check", "-", "--max-card-bytes", 9, input=json.dumps(CARD), code=1)) == [
        "card_too_large"
    ]


def test_a_subject_that_is_neither_file_nor_url_is_a_wrong_call(offline, tmp_path):
    for subject in ("agent.example:9001", tmp_path, "ftp://agent.example", "http://"):
        assert "http" in offline("check", subject, code=2).stderr


def test_a_scripts_card_is_checked_as_yaml(offline, tmp_path):
    (tmp_path / "good.yaml").write_text("name: greet\ndescription: Greets.\nentrypoint: [echo, hello]\n")
    (tmp_path / "bad.yml").write_text("name: [")

    assert "script card" in offline("check", tmp_path / "good.yaml").stdout
    assert offline.json("check", tmp_path / "bad.yml", code=1)["valid"] is False


def test_a_url_passes_only_if_its_endpoint_answers(offline, stub):
    agent = stub("echo")
    assert "The endpoint answers." in offline("check", agent.url).stdout

    agent.serve_endpoint(reply(404, "<html>"))
    report = offline.json("check", agent.url, code=1)
    assert (report["valid"], codes(report)[0]) == (True, "endpoint_down")
    assert "refused" in offline("check", f"http://127.0.0.1:{free_port()}", code=1).stdout


def test_a_url_is_checked_under_the_address_policy(offline, stub, site):
    agent = stub("echo")

    offline("check", agent.url, "--deny-network", "127.0.0.0/8", code=1)

    assert not any(path.startswith(agent.path) for path in site.paths())


def test_samples_gate_a_release(offline, tmp_path):
    agent, file = Agent("echo").start(), tmp_path / "samples.yaml"
    file.write_text("""
        - {send: hello, expect: {contains: HELLO}}
        - {send: mirror, data: {n: 1, m: 2}, expect: {data: {n: 1}}}
        - {send: ask, expect: {state: input-required, contains: city}}
        - {data: {n: 3}}
    """)
    try:
        printed = offline("check", agent.url, "--samples", file).stdout
        assert "Passed: 4 of 4 samples passed" in printed and """Sample '{"n":3}': passed""" in printed
        agent.fails = True
        printed = offline("check", agent.url, "--samples", file, code=1).stdout
    finally:
        agent.stop()

    assert "Got: Out of paper." in printed and "Failed: 1 of 4 samples passed" in printed
    offline("check", f"http://127.0.0.1:{free_port()}", "--samples", file, code=1)
    assert "URL" in offline("check", file, "--samples", file, code=2).stderr


def test_samples_go_to_the_pod_that_is_named_and_not_to_the_service_in_its_card(offline, tmp_path):
    pod, file = Agent("echo"), tmp_path / "samples.yaml"
    pod.card.supported_interfaces[0].url = "http://service.invalid/"
    file.write_text("- send: hello")
    try:
        assert "Got: Echo: hello" in offline("check", pod.start().url, "--samples", file).stdout
    finally:
        pod.stop()
