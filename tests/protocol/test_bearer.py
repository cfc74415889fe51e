"""Go's and .NET's rules are restated here from their source. Python's SDK is the real one."""

import json

import pytest
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard
from google.protobuf.json_format import ParseDict

from registry.cards import parse_card
from registry.protocol.bearer import bearer_security
from registry.settings import Settings
from tests.support.stubs import make_card


@pytest.fixture
def card():
    return make_card("https://agent.test", "echo") | bearer_security("token")


def parsed(card):
    return parse_card(json.dumps(card).encode(), Settings())


def test_go_and_dotnet_which_ignore_the_case_of_keys_find_only_the_scopes_that_both_accept(card):
    found = [value for key, value in card.items() if key.lower() == "securityrequirements"]
    assert found == [[{"schemes": {"token": None}}]]


@pytest.mark.parametrize("read", [parse_agent_card, lambda card: ParseDict(card, AgentCard(), True)])
def test_pythons_sdk_and_plain_protojson_find_the_requirement(card, read):
    message = read(card)
    assert [list(requirement.schemes) for requirement in message.security_requirements] == [["token"]]
    assert message.security_schemes["token"].http_auth_security_scheme.scheme == "bearer"


def test_the_registry_reads_it_with_no_warning_but_still_reports_another_misspelled_key(card):
    assert parsed(card).problems == ()
    assert parsed(card).card.extra["securityRequirements"] == [{"schemes": {"token": {"list": []}}}]

    card["security_requirements"] = [{"schemes": {"token": {"list": ["write"]}}}]
    assert [problem.code for problem in parsed(card).problems] == ["field_spelling"]
