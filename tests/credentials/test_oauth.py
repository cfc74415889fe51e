"""Fetching, sharing and renewing OAuth tokens."""

import asyncio

import pytest

from registry.credentials.errors import CredentialError, CredentialUnavailable
from registry.credentials.oauth import TokenSource
from registry.domain.address_policy import Reach
from registry.outbound.client import OutboundClient
from registry.protocol.credentials import OAuth2
from registry.settings import Settings
from tests.support.credentials import SECRET, Issuer
from tests.support.harness import Clock, eventually
from tests.support.stubs import reply


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def issuer(stubs):
    return Issuer(stubs)


@pytest.fixture
async def source(issuer, clock, cleanup):
    outbound = OutboundClient(Settings())
    cleanup.push_async_callback(outbound.close)

    def post(url, headers, body):
        deadline = asyncio.get_running_loop().time() + 20
        return outbound.request(url, Reach.LOOPBACK, deadline=deadline, headers=headers, body=body)

    return lambda **fields: TokenSource(OAuth2(**issuer.client | fields), post, clock)


async def test_one_token_is_shared_and_is_renewed_before_it_ends(source, issuer, clock):
    tokens = source(scopes=["read", "write"], audience="https://crm.test")
    assert set(await asyncio.gather(*(tokens.token() for _ in range(50)))) == {issuer.issued[0]}
    assert issuer.forms == [{"grant_type": "client_credentials", "scope": "read write", "audience": "https://crm.test"}]

    clock.advance(301)
    assert await tokens.token() == issuer.issued[0]  # it does not wait for the new one
    await eventually(lambda: len(tokens.recent_tokens) == 2)
    assert await tokens.token() == issuer.issued[1]


async def test_a_token_outlasts_the_issuers_outage_until_it_expires(source, issuer, clock):
    tokens = source()
    first = await tokens.token()
    issuer.fault = reply(503)
    clock.advance(500)
    assert await tokens.token() == first
    await eventually(lambda: tokens.failing_since)
    assert await tokens.token() == first

    clock.advance(100)
    with pytest.raises(CredentialUnavailable, match="503"):
        await tokens.token()
    issuer.fault = None
    clock.advance(10)
    assert await tokens.token() == issuer.issued[1]


async def test_an_issuer_that_takes_the_secret_only_in_the_form_is_asked_that_way_from_then_on(source, issuer, clock):
    tokens, issuer.takes_basic = source(), False
    await tokens.token()
    clock.advance(600)
    await tokens.token()
    assert ["client_secret" in form for form in issuer.forms] == [False, True, True]


async def test_an_agent_that_refuses_every_token_costs_ever_fewer_of_them(source, issuer, clock):
    tokens = source()
    await tokens.token()
    for _ in range(360):
        clock.advance(10)
        await tokens.replace_refused(sent_at=clock())
    assert 10 < len(issuer.issued) < 25


@pytest.mark.parametrize(
    "body",
    [
        *("", "[]", "7", "null", "<html>", b"\xff", "[" * 5000, '{"access_token": 7}', '{"access_token": "a\\nb"}'),
        *(f'{{"access_token": "a", "expires_in": {value}}}' for value in ('"soon"', "-1", "1e999", "NaN", "[]")),
        f'{{"error": "{SECRET}"}}',
        '{"error": {"code": 1}}',
    ],
    ids=lambda body: repr(body)[:40],
)
async def test_a_reply_with_no_usable_token_is_the_credentials_fault_and_is_not_quoted(source, issuer, body):
    issuer.fault = reply(200, body)
    with pytest.raises(CredentialError) as failure:
        await source().token()
    assert str(failure.value).startswith("Its credential's token issuer answered 200, and gave no token.")


async def test_a_refusal_names_its_standard_code(source):
    with pytest.raises(CredentialError, match=r"401 \(invalid_client\)"):
        await source(client_secret="wrong").token()
