"""The command `credential`."""

import trustme

from registry.cli import credentials
from tests.support.credentials import SECRET, SECRET_KEY


def test_secrets_come_from_a_variable_a_file_and_standard_input(cli, namespace, tmp_path, monkeypatch):
    sent, request = [], credentials._request
    monkeypatch.setattr(credentials, "_request", lambda **given: sent.append(request(**given)) or sent[-1])
    (tmp_path / "key.txt").write_text("from-the-file\n")
    trustme.CA().issue_cert("crm").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    sources = ["--header", "X-Key=env:AGENT_REGISTRY_HUSH", "--query", f"key=file:{tmp_path}/key.txt", "--bearer", "-"]
    words = [namespace, "--for", "https://crm.test", "--owner", namespace]

    cli("credential", "create", *words, *sources, "--cert", tmp_path / "both.pem", input="typed\n", HUSH=SECRET)
    assert (sent[0].headers, sent[0].query, sent[0].bearer) == ({"X-Key": SECRET}, {"key": "from-the-file"}, "typed")
    assert "bearer, headers, query, certificate" in cli("credential", "list", "--owner", namespace).stdout

    oauth = ["--token-url", "https://sso.test/token", "--client-id", "crm", "--scope", "read"]
    assert cli.json("credential", "replace", *words, *oauth, input=SECRET)["kinds"] == ["oauth2"]
    assert cli.json("credential", "reencrypt")["unreadable"] == 0
    cli("credential", "remove", namespace, "--owner", namespace)
    assert cli.json("credential", "list", "--owner", namespace)["items"] == []


def test_a_secret_on_the_command_line_is_refused_and_not_repeated(cli):
    create = ["credential", "create", "crm", "--for", "https://crm.test"]
    for words in (["--bearer", SECRET], ["--header", f"X-Key={SECRET}"], ["--bearer", f"env:{SECRET}"]):
        assert SECRET not in cli(*create, *words, code=2).output
    refusal = cli("crawl", "--secret-key", SECRET_KEY, code=2).output
    assert "Set AGENT_REGISTRY_SECRET_KEY" in refusal and SECRET_KEY not in refusal
