"""The command `credential`."""

import hmac
import re

import trustme

from registry.cli import credentials
from tests.support.access import bearer
from tests.support.credentials import SECRET, SECRET_KEY


def test_secrets_come_from_a_variable_a_file_and_standard_input(cli, namespace, tmp_path, monkeypatch):
    sent, request = [], credentials._request
    monkeypatch.setattr(credentials, "_request", lambda **given: sent.append(request(**given)) or sent[-1])
    (tmp_path / "key.txt").write_text("from-the-file\n")
    trustme.CA().issue_cert("crm").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    sources = ["--header", "X-Key=env:AGENT_REGISTRY_HUSH", "--query", f"key=file:{tmp_path}/key.txt", "--bearer", "-"]
    words = [namespace, "--for", "https://crm.test", "--owner", namespace]

    cli("credential", "create", *words, *sources, "--cert", tmp_path / "both.pem", input="by-hand\n", HUSH=SECRET)
    assert (sent[0].headers, sent[0].query, sent[0].bearer) == ({"X-Key": SECRET}, {"key": "from-the-file"}, "by-hand")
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


def test_narrowing_callers_first_says_whom_it_shuts_out(cli, server, stub, namespace, tmp_path):
    url, file = stub("echo").url, tmp_path / "agents.yaml"
    file.write_text(f"agents: [{{url: '{url}'}}]")
    [agent] = cli.json("apply", file)["agents"]
    for owner, role, calls in (("sales", "reader", 2), ("support", "reader", 3), ("ops", "admin", 1)):
        request = {"name": f"{owner}-{namespace}", "role": role, "namespaces": [namespace]}
        token = server.http.post("/v1/tokens", json=request).json()["token"]
        tallies = [{"agent_id": agent["id"], "skill": "echo", "calls": calls}]
        server.http.post("/v1/usage", json={"tallies": tallies}, headers=bearer(token)).raise_for_status()
    only_support, sales = f"last week: support-{namespace} (3 calls).", f"sales-{namespace}"

    assert only_support in cli("update", agent["id"], "--caller", sales, "--dry-run").stderr
    file.write_text(f"agents: [{{url: '{url}', callers: [{sales}]}}]")
    assert only_support in cli("apply", file, "--dry-run").stderr
    csrf = hmac.new(server.token.encode(), b"csrf", "sha256").hexdigest()
    form = {"csrf": csrf, "do": "save", "callers": sales, "shown_callers": "*"}
    warning = server.http.post(f"/agents/{agent['id']}", data=form).text
    assert f"support-{namespace}" in warning and cli.json("show", agent["id"])["callers"] == ["*"]
    form["warned_of"] = re.search(r'name="warned_of" value="(\w+)"', warning)[1]
    assert server.http.post(f"/agents/{agent['id']}", data=form).status_code == 303

    assert f"last week: {sales} (2 calls)." in cli("register", url, "--caller", "").stderr
    assert cli.json("show", agent["id"])["callers"] == []
