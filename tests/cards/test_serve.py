import json

import httpx
import pytest
from a2a.client import ClientConfig, ClientFactory
from a2a.types import AgentCard, Message, Part, Role, SendMessageRequest
from google.protobuf.json_format import ParseDict

from registry.cards import to_a2a, to_report
from registry.protocol.schemas import Endpoint
from tests.cards.mutations import as_served
from tests.cards.samples import (
    CARDS,
    EXTENSION,
    FLOW,
    FULL_1_0,
    URL,
    V0_1,
    V0_2,
    V0_3,
    V1_0,
    card_of,
    codes,
    oneof,
    parse,
)


def served(document):
    return to_report(parse(document)).card


@pytest.mark.parametrize("document", CARDS)
def test_the_sdk_parses_a_served_card_strictly_and_we_read_it_as_the_same_card(document):
    assert ParseDict(served(document), AgentCard()).name == "Tax"
    assert card_of(served(document)) == as_served(card_of(document))
    assert codes(served(document)) == []


@pytest.mark.parametrize(
    ("document", "method"),
    [(V0_1, "message/send"), (V0_2, "message/send"), (V0_3, "message/send"), (V1_0, "SendMessage")],
)
async def test_the_sdk_calls_a_served_card_in_the_agents_version(document, method):
    def agent(request):
        call = json.loads(request.content)
        assert call["method"] == method
        old = {"kind": "message", "messageId": "2", "role": "agent", "parts": [{"kind": "text", "text": "filed"}]}
        new = {"message": {"messageId": "2", "role": "ROLE_AGENT", "parts": [{"text": "filed"}]}}
        return httpx.Response(200, json={"jsonrpc": "2.0", "id": call["id"], "result": old if "/" in method else new})

    async with httpx.AsyncClient(transport=httpx.MockTransport(agent)) as http:
        factory = ClientFactory(ClientConfig(httpx_client=http, streaming=False))
        client = factory.create(ParseDict(served(document), AgentCard()))
        request = SendMessageRequest(message=Message(message_id="1", role=Role.ROLE_USER, parts=[Part(text="file")]))
        assert [reply.message.parts[0].text async for reply in client.send_message(request)] == ["filed"]


def test_security_and_extensions_survive_the_conversion_from_0_3():
    card = served(V0_3)
    for key in ("securitySchemes", "securityRequirements", "provider"):
        assert card[key] == FULL_1_0[key]
    assert card["capabilities"] == FULL_1_0["capabilities"] | {"pushNotifications": False}
    assert card["skills"][0]["securityRequirements"] == [{"schemes": {"oauth": {"list": ["file"]}}}]
    assert card_of(V0_3).capabilities == ("streaming", "extendedAgentCard", EXTENSION["uri"])


@pytest.mark.parametrize(
    ("authentication", "alternatives"),
    [
        ({"schemes": ["Bearer"]}, [["Bearer"]]),
        ("Bearer", [["Bearer"]]),
        ({"schemes": [{"type": "Bearer"}, "none"]}, [["Bearer"], []]),
        ({"type": "Bearer", "required": False}, [["Bearer"], []]),
    ],
)
def test_the_authentication_block_becomes_schemes_and_requirements(authentication, alternatives):
    card = served(V0_1 | {"authentication": authentication})
    assert card["securitySchemes"] == {"Bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}}}
    assert [list(requirement["schemes"]) for requirement in card["securityRequirements"]] == alternatives


def test_credentials_in_the_authentication_block_are_not_served():
    assert "hunter2" not in repr(parse(V0_1 | {"authentication": {"schemes": ["Basic"], "credentials": "hunter2"}}))


def test_the_safest_of_several_oauth_flows_is_served():
    schemes = {"oauth": {"type": "oauth2", "flows": {"password": FLOW, "clientCredentials": FLOW, "implicit": None}}}
    assert (
        served(V0_2 | {"securitySchemes": schemes})["securitySchemes"]["oauth"] == FULL_1_0["securitySchemes"]["oauth"]
    )
    assert codes(V0_2 | {"securitySchemes": schemes}) == ["several_oauth_flows"]


def test_an_agent_with_a_scheme_that_cannot_be_served_does_not_look_open():
    document = V0_2 | {"securitySchemes": {"pay": {"type": "x402"}}, "security": [{"pay": []}]}
    assert served(document)["securityRequirements"] == [{"schemes": {"pay": {"list": []}}}]
    assert codes(document) == ["unknown_security_scheme", "undefined_security_scheme"]


def test_a_card_is_served_with_the_given_interfaces_and_no_signatures():
    signed = V1_0 | {"signatures": [{"protected": "e30", "signature": "AA"}]}
    card = to_a2a(card_of(signed), [Endpoint("a.example:1", "GRPC", "1.0", "eu")])
    assert card["supportedInterfaces"] == [
        {"url": "a.example:1", "protocolBinding": "GRPC", "protocolVersion": "1.0", "tenant": "eu"}
    ]
    assert "signatures" not in card
    assert to_report(parse(signed)).signature == "unverifiable"


def test_changing_a_served_card_leaves_the_stored_one_alone():
    card = card_of(V0_3)
    first = to_a2a(card, ())
    first["securitySchemes"]["key"].clear()
    first["capabilities"]["extensions"][0]["params"].clear()
    first["skills"][0]["securityRequirements"][0].clear()
    assert card == card_of(V0_3)


def test_the_report_on_what_is_no_card_has_only_the_error():
    report = to_report(parse(b"{}"))
    assert (report.valid, report.card, [problem.code for problem in report.problems]) == (False, None, ["not_a_card"])


@pytest.mark.parametrize(
    ("written", "kind", "fields"),
    [
        (oneof("scheme", "httpAuthSecurityScheme", {"scheme": "bearer"}), "httpAuth", {"scheme": "bearer"}),
        (
            oneof("scheme", "oauth2SecurityScheme", {"flows": oneof("flow", "clientCredentials", FLOW)}),
            "oauth2",
            {"flows": {"clientCredentials": FLOW}},
        ),
        ({"openIdConnectUrl": URL, "description": None}, "openIdConnect", {"openIdConnectUrl": URL}),
        ({"location": "HEADER", "name": "X-Key"}, "apiKey", {"location": "header", "name": "X-Key"}),
        ({"type": "apiKey", "in_": "header", "name": "X-Key"}, "apiKey", {"location": "header", "name": "X-Key"}),
        ({"http": {"scheme": "bearer"}}, "httpAuth", {"scheme": "bearer"}),
    ],
)
def test_a_scheme_is_read_as_each_sdk_writes_it(written, kind, fields):
    card = card_of(V1_0 | {"securitySchemes": {"one": written}})

    assert to_a2a(card, ())["securitySchemes"] == {"one": {f"{kind}SecurityScheme": fields}}
