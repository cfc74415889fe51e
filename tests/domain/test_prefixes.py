"""Which URLs a credential's prefix covers."""

import posixpath
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

from registry.domain.credentials import without_parameters
from registry.domain.prefixes import covers, parse_prefix
from registry.protocol.errors import InvalidRequest


def is_covered(prefix, url):
    return covers(URL(str(parse_prefix(prefix, 2048)), encoded=True), URL(url, encoded=True))


@pytest.mark.parametrize(
    ("prefix", "url"),
    [
        ("https://a.example", "https://a.example"),
        ("https://a.example/", "https://a.example/any/thing?x=1"),
        ("HTTPS://A.Example:443/pay/", "https://a.example/pay"),
        ("https://a.example/pay", "https://a.example:443/pay/.well-known/agent-card.json"),
        ("https://a.example/pay", "https://a.example/p%61y/rpc"),
        ("https://a.example/run/arn%3Aaws%2Fone", "https://a.example/run/arn:aws%2fone/invocations"),
        ("https://a.example/pay", "https://a.example/pay/tasks/a%2Fb..c"),
        ("grpcs://a.example:8443", "https://a.example:8443"),
        ("http://[::1]:9000", "http://[::1]:9000/rpc"),
        ("https://bücher.example", "https://xn--bcher-kva.example/"),
    ],
)
def test_a_prefix_covers_every_spelling_of_what_lies_under_it(prefix, url):
    assert is_covered(prefix, url)


@pytest.mark.parametrize(
    "url",
    [
        "http://a.example/pay",
        "http://a.example:443/pay",
        "https://a.example:8443/pay",
        "https://a.example.evil.example/pay",
        "https://sub.a.example/pay",
        "https://a.example./pay",  # with a search domain, the name without the dot can be another host
        "https://a.example@evil.example/pay",
        "https://a.example/",
        "https://a.example/payroll",
        "https://a.example/Pay",
        "https://a.example/pay%2Frpc",
        "https://a.example//pay",
        "https://a.example/hr?/pay",
        "https://a.example/pay/../hr",
        "https://a.example/pay/%2e%2E/hr",
        "https://a.example/pay/%252e%252e/hr",
        "https://a.example/pay/..%2Fhr",
        "https://a.example/pay/..%5Chr",
        "https://a.example/pay/..;/hr",
        "https://a.example/pay/..%20/hr",
        "https://a.example/pay/..",
    ],
)
def test_a_prefix_covers_no_other_origin_and_no_other_path(url):
    assert not is_covered("https://a.example/pay", url)


@pytest.mark.parametrize(
    "text",
    ["", "a.example", "ftp://a.example", "https://*.example", "https://a/*", "https://u:hush@a", "https://a?k=hush"],
)
def test_a_prefix_that_is_no_plain_url_is_refused_without_being_repeated(text):
    with pytest.raises(InvalidRequest) as refusal:
        parse_prefix(text, 2048)
    assert "hush" not in refusal.value.detail


PIECES = st.sampled_from(["/", "/", "pay", "hr", ".", "..", "%2e", "%2F", "%5c", "%25", "2e", "2f", ";", "\\", "%20"])


@settings(max_examples=500)
@given(st.lists(PIECES, max_size=8).map("".join), st.integers(0, 3), st.booleans())
def test_no_server_reads_a_covered_path_as_outside_the_prefix(rest, decodings, drops_parameters):
    path = f"/pay{rest}"
    if is_covered("https://a.example/pay", f"https://a.example{path}"):
        for _ in range(decodings):
            path = unquote(path)
        segments = path.replace("\\", "/").split("/")
        segments = [segment.partition(";")[0] if drops_parameters else segment for segment in segments]
        assert f"{posixpath.normpath('/'.join(segments))}/".startswith("/pay/")


def test_a_credentials_parameters_are_removed_and_the_others_keep_their_spelling():
    url = URL("https://a.example/rpc?a=1%202&co%64e=hush&b&code=again", encoded=True)
    assert str(without_parameters(url, ["code"])) == "https://a.example/rpc?a=1%202&b"
    assert str(without_parameters(URL("https://a.example/rpc?code=hush"), ["code"])) == "https://a.example/rpc"
