import json
import subprocess
import sys

import pytest

from registry.cards import media_type, mode_matches
from registry.protocol.schemas import Endpoint, Skill
from registry.settings import Settings
from tests.cards.samples import (
    COMMON,
    FULL_1_0,
    PYTHON_A2A,
    SKILL,
    URL,
    V0_1,
    V0_2,
    V0_3,
    V1_0,
    card_of,
    codes,
    error_of,
    parse,
)


@pytest.mark.parametrize(
    ("document", "dialect", "binding", "version"),
    [
        (V0_1, "0.1", "JSONRPC", "0.1"),
        (V0_2, "0.2", "JSONRPC", "0.2"),
        (COMMON | {"url": URL}, "0.2", "JSONRPC", "0.2"),
        (COMMON | {"url": URL, "protocolVersion": "2025-06-18"}, "0.2", "JSONRPC", "0.2"),
        (COMMON | {"url": URL, "preferredTransport": "rest"}, "0.3", "HTTP+JSON", "0.3"),
        (V0_3, "0.3", "JSONRPC", "0.3"),
        (V1_0, "1.0", "JSONRPC", "1.0"),
        (V0_2 | V1_0, "mixed", "JSONRPC", "1.0"),
        (V0_2 | {"protocolVersion": 1.0}, "mixed", "JSONRPC", "1.0"),
        (V0_2 | {"supportedInterfaces": [{"transport": "ｊｓｏｎ-RPC 2.0"}]}, "mixed", "JSONRPC", "0.2"),
        (COMMON | {"supportedInterfaces": [{"url": URL, "protocolBinding": "SLIM"}]}, "1.0", "SLIM", "1.0"),
        (PYTHON_A2A, "python-a2a", "PYTHON-A2A", "0.3"),
        ({"name": "Tax", "endpoint": URL, "skills": [SKILL]}, "loose", "JSONRPC", "0.2"),
        (V0_2 | {"url": "https://tax.example", "endpoints": {"a2a": URL}}, "0.2", "JSONRPC", "0.2"),
    ],
)
def test_each_dialect_gives_its_endpoint_and_skills(document, dialect, binding, version):
    parsed = parse(document)
    assert (parsed.dialect, parsed.card.interfaces[0]) == (dialect, Endpoint(URL, binding, version))
    assert [skill.id for skill in parsed.card.skills] == ["file-return"]


@pytest.mark.parametrize("document", [V0_2, V0_3, V1_0, FULL_1_0])
def test_a_conforming_card_has_no_problems(document):
    assert codes(document) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_byte_order_marks_utf16_and_crlf_read_as_the_clean_file(encoding):
    text = json.dumps(V0_3, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert parse(text.encode(encoding)) == parse(V0_3)


def test_snake_case_and_pascal_case_read_as_camel_case():
    respelt = {
        "Name": "Tax",
        "supported_interfaces": [{"url": URL, "protocol_binding": "GRPC", "protocol_version": "0.3"}],
        "default_input_modes": ["image/png"],
        "capabilities": {"push_notifications": True},
        "Skills": [{"Id": "a", "output_modes": ["text/csv"]}],
    }
    card = card_of(respelt)
    assert (card.name, card.capabilities) == ("Tax", ("pushNotifications",))
    assert card.interfaces == (Endpoint(URL, "GRPC", "0.3"),)
    assert card.skills == (Skill("a", "a", "", (), ("image/png",), ("text/csv",)),)
    assert codes(respelt).count("field_spelling") == 1


def test_null_reads_as_absent():
    nulls = V0_2 | {"provider": None, "signatures": None, "skills": [SKILL | {"inputModes": None}], "other": None}
    assert parse(nulls) == parse(V0_2)
    assert card_of(nulls).skills[0].input_modes == ("text/plain",)


def test_a_card_with_no_url_has_one_interface_to_repair():
    assert card_of(V0_2 | {"url": None}).interfaces == (Endpoint("", "JSONRPC", "0.2"),)
    assert codes(V0_2 | {"url": None}) == ["missing_url"]


@pytest.mark.parametrize(
    "document", [V1_0 | {"skills": []}, {"name": "Tax", "url": URL}, {"name": "Tax", "protocolVersion": "0.3.0"}]
)
def test_a_card_with_no_skills_is_valid(document):
    assert card_of(document).skills == ()
    assert "no_skills" in codes(document)


def test_duplicate_interfaces_collapse_and_sixteen_are_kept():
    assert [interface.binding for interface in card_of(V0_3).interfaces] == ["JSONRPC", "GRPC"]
    many = V1_0 | {"supportedInterfaces": [{"url": f"{URL}/{n // 2}", "protocolVersion": "1.0"} for n in range(40)]}
    assert [interface.url for interface in card_of(many).interfaces] == [f"{URL}/{n}" for n in range(16)]
    assert codes(many) == ["too_many"]


def test_a_binding_called_http_may_be_either_of_two():
    card = card_of(V0_2 | {"preferredTransport": "HTTP"})
    assert [interface.binding for interface in card.interfaces] == ["JSONRPC", "HTTP+JSON"]


def test_a_url_with_a_password_is_neither_kept_nor_quoted():
    parsed = parse(V0_3 | {"url": "https://me:hunter2@tax.example/"})
    assert [problem.code for problem in parsed.problems] == ["unusable_url"]
    assert "hunter2" not in repr(parsed)


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("http://localhost:9000", "local_url"),
        ("/rpc", "incomplete_url"),
        ("http://${HOST}/rpc", "incomplete_url"),
        ("https://your-agent.run.app", "placeholder_url"),
    ],
)
def test_an_address_that_others_cannot_use_is_kept_with_a_warning(url, code):
    assert card_of(V0_2 | {"url": url}).interfaces[0].url == url
    assert codes(V0_2 | {"url": url}) == [code]


@pytest.mark.parametrize(
    ("skills", "ids"),
    [
        ([{"name": "File a return"}], ["File a return"]),
        (["file", "refund"], ["file", "refund"]),
        ({"file": {"name": "File"}, "refund": "Refunds."}, ["file", "refund"]),
        (SKILL, ["file-return"]),
        ([{"id": 7}, None, {}, {"id": " \x1b[32ma\x1b[0m\n\0"}], ["7", "a"]),
        ([SKILL, SKILL, SKILL | {"name": "Refund"}], ["file-return", "Refund"]),
    ],
)
def test_every_skill_that_can_be_named_gets_a_distinct_id(skills, ids):
    assert [skill.id for skill in card_of(V1_0 | {"skills": skills}).skills] == ids
    assert codes(V1_0 | {"skills": skills})


def test_values_of_the_wrong_type_are_converted():
    skill = SKILL | {"tags": "tax, forms", "examples": [{"year": 2026}], "inputModes": "text"}
    capabilities = {"streaming": "False", "pushNotifications": "True"}
    card = card_of(V1_0 | {"version": 2, "capabilities": capabilities, "provider": "Office", "skills": [skill]})
    assert (card.version, card.capabilities) == ("2", ("pushNotifications",))
    assert card.extra["provider"]["organization"] == "Office"
    assert (card.skills[0].tags, card.skills[0].examples) == (("tax", "forms"), ('{"year":2026}',))


def test_a_fault_in_a_thousand_skills_is_one_problem():
    (problem,) = parse(V1_0 | {"skills": [SKILL | {"id": f"s{n}", "description": ""} for n in range(1000)]}).problems
    assert (problem.code, problem.path) == ("missing_skill_description", "skills[0].description")
    assert problem.message.endswith("(and 999 more like it). Say in a sentence what the skill does.")


def test_what_a_database_would_refuse_is_replaced():
    extension = {"uri": "urn:x", "params": {"nan": float("nan"), "big": 10**30, "k\x00": "\ud800"}}
    card = card_of(V1_0 | {"name": "a\x00b\ud800" + "c" * 300, "capabilities": {"extensions": [extension]}})
    assert card.name == "ab\ufffd" + "c" * 253
    assert card.extensions[0]["params"] == {"nan": None, "big": 1e30, "k": "\ufffd"}


def test_modes_become_media_types_and_keep_their_parameters():
    card = card_of(V1_0 | {"defaultInputModes": ["text", "Text/Plain", "file", "text/html;profile=App", "smell"]})
    assert card.input_modes == ("text/plain", "application/octet-stream", "text/html;profile=App", "smell")
    assert media_type(" JSON; charset=utf-8") == "application/json"


@pytest.mark.parametrize(
    ("one", "other", "matches"),
    [
        ("text", "TEXT/plain; charset=utf-8", True),
        ("image/*", "image/png", True),
        ("*/*", "smell", True),
        ("image/*", "text/plain", False),
        ("text", "text/html", False),
        ("smell", "taste", False),
    ],
)
def test_modes_match_in_either_direction(one, other, matches):
    assert mode_matches(one, other) == mode_matches(other, one) == matches


@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        (b" \n", "empty_card", "empty"),
        (b"<!doctype html><p>SECRET", "html_not_json", "HTML"),
        (b"SECRET=1", "invalid_json", "not JSON"),
        (b'```json\n{"SECRET": 1}\n```', "invalid_json", "code fence"),
        (b"# SECRET", "invalid_json", "not JSON"),
        (b'{\n "name": "SECRET', "truncated_json", "cut off at line 2, column 10"),
        (b'{"SECRET": [1, tru', "truncated_json", "cut off"),
        ('{"SECRET": "税'.encode()[:-1], "truncated_json", "cut off"),
        (b'{"SECRET": 1,\n // note\n}', "invalid_json", "comment at line 2, column 2"),
        (b'{"SECRET": 1,}', "invalid_json", "trailing comma"),
        (b"{'SECRET': 1}", "invalid_json", "quotes"),
        (b'{"SECRET": 1}{}', "invalid_json", "after its end"),
        (b'{"SECRET": 1 "b": 2}', "invalid_json", "line 1, column 14"),
        (b'{"SECRET": ' + b"1" * 5000 + b"}", "invalid_json", "digits"),
        (b'{"SECRET": "caf\xe9 "}', "invalid_encoding", "UTF-8"),
        (b"{}", "not_a_card", "missing `name`, `supportedInterfaces`, `skills`"),
        ([V1_0], "not_a_card", "a list"),
        ({"SECRET": V1_0}, "not_a_card", "wrapped"),
        ({"name": "SECRET", "url": URL, "capabilities": ["search"], "owner": "x"}, "not_a_card", "another product"),
        ({"name": "SECRET", "type": "https://eips.example/eip-8004", "skills": [SKILL]}, "not_a_card", "ERC-8004"),
        ({"name": "SECRET", "version": "1", "locators": [], "skills": [{"class_uid": 1}]}, "not_a_card", "OASF"),
        ({"name": "SECRET", "version": "1", "locators": [], "skills": [{"id": 1, "name": "a"}]}, "not_a_card", "OASF"),
        ({"name": "SECRET", "url": URL, "owner": "x", "skills": [{"level": 1}]}, "not_a_card", "another product"),
        ({"name": "SECRET", "@type": "Person", "url": URL, "skills": ["sql"]}, "not_a_card", "JSON-LD"),
        ({"name": "SECRET", "protocolVersion": "2025-06-18", "serverInfo": {}}, "not_a_card", "MCP"),
        (V1_0 | {"name": " ", "SECRET": 1}, "missing_name", "`name`"),
        (V0_2 | {"url": "file:///SECRET"}, "no_usable_endpoint", "scheme"),
        (V0_2 | {"url": "https://me:SECRET@tax.example"}, "no_usable_endpoint", "password"),
        (V1_0 | {"skills": [{"id": "SECRET" * 1500}]}, "skill_id_too_long", "256"),
        (V1_0 | {"skills": [{"id": "ﷺ" * 100}]}, "skill_id_too_long", "256"),
        (V1_0 | {"skills": ["SECRET"] * 1001}, "too_many_skills", "--max-skills"),
        (b"[" * 100_000, "card_too_deep", "--max-nesting"),
        (b" " * (2**20 + 1), "card_too_large", "--max-card-bytes"),
        (
            V1_0 | {"skills": [f"s{n}" for n in range(999)], "defaultInputModes": [f"a/{n:099}" for n in range(60)]},
            "card_too_large",
            "default modes",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_usable_card_gets_its_cause_and_is_not_quoted(data, code, cause):
    problem = error_of(data)
    assert problem.code == code
    assert cause in problem.message
    assert "SECRET" not in repr(problem)


def test_a_card_at_each_limit_is_read_and_one_past_it_is_not():
    at_limit = {"max_card_bytes": len(json.dumps(V1_0)), "max_nesting": 4, "max_url_length": len(URL)}
    assert parse(V1_0, Settings(max_skills=1, **at_limit)).card
    refusals = [error_of(V1_0, Settings(**{name: limit - 1})).code for name, limit in at_limit.items()]
    assert refusals == ["card_too_large", "card_too_deep", "no_usable_endpoint"]


def test_importing_the_package_loads_no_signature_library():
    script = "import sys, registry.cards; print(sorted({'a2a', 'joserfc', 'rfc8785'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
