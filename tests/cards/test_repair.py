"""Nothing here is dialled: the functions only compute URLs."""

from random import Random

import pytest

from registry.cards import candidates, guesses, repair_problem
from registry.protocol.schemas import Endpoint

CARD = "/.well-known/agent-card.json"
PLAIN, SECURE = f"http://a.example:7001{CARD}", f"https://a.example{CARD}"


def urls(advertised, served_from=PLAIN, binding="JSONRPC", **options):
    found = candidates(Endpoint(advertised, binding, "1.0", "eu"), served_from, **options)
    assert all((each.binding, each.protocol_version, each.tenant) == (binding, "1.0", "eu") for each in found)
    return [each.url for each in found]


@pytest.mark.parametrize(
    "host",
    [
        *("localhost", "LocalHost.", "app.localhost", "ｌｏｃａｌｈｏｓｔ", "localhost.localdomain"),
        *("127.0.0.1", "127.8.9.10", "127.1", "2130706433", "0x7f.0.0.1", "[::1]", "[0:0::1]", "[::ffff:127.0.0.1]"),
        *("0.0.0.0", "0", "[::]", "::", "*", "", "${HOST}", "<your-host>"),
    ],
)
def test_a_host_that_means_nothing_to_others_is_replaced_by_the_one_that_served_the_card(host):
    assert urls(f"http://{host}:7000/rpc") == ["http://a.example:7001/rpc", "http://a.example:7000/rpc"]


@pytest.mark.parametrize(
    "url",
    [
        *(
            "http://a.example:7001/rpc",
            "http://a.example:7001/rpc/",
            "http://a.example:7001",
            "HTTP://B.example/a?B=%2f",
        ),
        *(
            "http://localhost.example/",
            "http://127.0.0.1.example/",
            "http://[2001:db8::1]:80/",
            "https://税.example/税",
        ),
    ],
)
def test_any_other_url_is_used_as_written(url):
    assert urls(url) == [url]


@pytest.mark.parametrize(
    ("advertised", "served_from", "expected"),
    [
        ("http://localhost:7001/rpc/?a=B", PLAIN, ["http://a.example:7001/rpc/?a=B"]),
        ("http://localhost/rpc", SECURE, ["https://a.example/rpc"]),
        ("localhost:7000/rpc", SECURE, ["https://a.example/rpc", "https://a.example:7000/rpc"]),
        ("http://localhost:${PORT}/rpc", SECURE, ["https://a.example/rpc"]),
        ("b.example/rpc", SECURE, ["https://b.example/rpc"]),
        ("//b.example/rpc", SECURE, ["https://b.example/rpc"]),
        ("/rpc", f"https://a.example/tax{CARD}", ["https://a.example/tax/rpc", "https://a.example/rpc"]),
        ("rpc", f"https://a.example/tax{CARD}", ["https://a.example/tax/rpc", "https://a.example/rpc"]),
        ("", PLAIN, ["http://a.example:7001"]),
        ("AGENT_URL", PLAIN, ["http://a.example:7001"]),
        ("${BASE}/rpc", PLAIN, ["http://a.example:7001/rpc"]),
        ("", f"https://a.example/tax{CARD}?v=2", ["https://a.example/tax", "https://a.example/tax/"]),
        ("", "https://a.example/card.json", ["https://a.example"]),
        ("", "https://a.example/tax/", ["https://a.example/tax/"]),
        ("http://[::]:9/", f"http://[2001:db8::1]:8{CARD}", ["http://[2001:db8::1]:8/", "http://[2001:db8::1]:9/"]),
        ("http://localhost:7000/", f"http://localhost:7000{CARD}", ["http://localhost:7000/"]),
        ("http://0.0.0.0:7000/", f"http://127.0.0.1:7000{CARD}", ["http://127.0.0.1:7000/"]),
        ("http://0.0.0.0:7000/", f"http://0.0.0.0:7000{CARD}", []),
    ],
)
def test_an_incomplete_url_is_completed_from_where_the_card_was_served(advertised, served_from, expected):
    assert urls(advertised, served_from) == expected


def test_the_https_form_goes_first_on_the_host_that_served_the_card_over_https():
    assert urls("http://a.example/rpc", SECURE) == ["https://a.example/rpc", "http://a.example/rpc"]
    assert urls("http://a.example:81/", SECURE) == [
        "https://a.example:81/",
        "http://a.example:81/",
        "https://a.example/",
    ]
    assert urls("http://b.example/rpc", SECURE) == ["http://b.example/rpc"]


@pytest.mark.parametrize(
    ("advertised", "sure", "guessed"),
    [
        ("http://localhost:7000/", ["/team/vat/"], ["http://a.example:7000/"]),
        ("http://localhost", ["/team/vat", "/team/vat/"], []),
        ("http://localhost/rpc?v=1", ["/team/vat/rpc?v=1"], ["https://a.example/rpc?v=1"]),
        ("http://localhost/team/vat/rpc", ["/team/vat/rpc"], []),
        ("http://localhost/vat/rpc", ["/team/vat/rpc", "/team/vat/vat/rpc"], ["https://a.example/vat/rpc"]),
        ("http://localhost/vatican", ["/team/vat/vatican"], ["https://a.example/vatican"]),
        ("https://a.example/", ["/team/vat/"], ["https://a.example/"]),
        ("https://a.example/vat/rpc", ["/vat/rpc", "/team/vat/rpc"], []),
        ("https://a.example/rpc", ["/rpc"], []),
    ],
)
def test_the_cards_own_prefix_goes_first_and_a_repair_outside_it_is_a_guess(advertised, sure, guessed):
    served_from = f"https://a.example/team/vat{CARD}"

    assert urls(advertised, served_from) == [f"https://a.example{path}" for path in sure] + guessed
    assert [it.url for it in guesses(Endpoint(advertised, "JSONRPC", "1.0"), served_from)] == guessed


def test_a_pinned_origin_is_the_only_one():
    assert urls("https://service.example/rpc/", "http://pod.example:81", pin_origin=True) == [
        "http://pod.example:81/rpc/"
    ]
    assert urls("", "http://pod.example:81/tax", pin_origin=True)[0] == "http://pod.example:81/tax"


@pytest.mark.parametrize(
    ("advertised", "expected"),
    [
        ("b.example:50051", ["b.example:50051"]),
        ("dns:///b.example:50051", ["b.example:50051"]),
        ("https://b.example", ["https://b.example"]),
        ("localhost:50051", ["a.example:50051", "a.example:7001"]),
        ("[::]:50051", ["a.example:50051", "a.example:7001"]),
        ("grpc://0.0.0.0:50051", ["grpc://a.example:50051", "grpc://a.example:7001"]),
        ("", ["a.example:7001"]),
        ("unix:/run/agent.sock", []),
    ],
)
def test_a_grpc_url_keeps_its_form_and_tries_its_own_port_first(advertised, expected):
    assert urls(advertised, binding="GRPC") == expected


@pytest.mark.parametrize(
    "url",
    [
        "http://me:pw@b.example/",
        "me:pw@b.example",
        "file:///x",
        "grpc://b.example:1",
        "javascript:x",
        "http://b/\r\nX: 1",
    ],
)
@pytest.mark.parametrize("pin_origin", [False, True])
def test_a_url_with_credentials_or_another_scheme_has_no_candidates(url, pin_origin):
    assert urls(url, pin_origin=pin_origin) == []


def test_any_text_gives_distinct_candidates_and_a_pinned_one_never_leaves_its_origin():
    random = Random(0)
    pieces = ["http://", "//", "localhost", "b.example", "[", "]", "::", ":", "80", "/", "\\", "@", "?", "#", ".", "\0"]
    for _ in range(3000):
        advertised, served_from = ("".join(random.choices(pieces, k=random.randint(0, 6))) for _ in range(2))
        for found in (urls(advertised), urls(advertised, served_from), urls(advertised, binding="GRPC")):
            assert len(set(found)) == len(found)
        for url in urls(advertised, pin_origin=True):
            assert url.removeprefix("http://a.example:7001")[:1] in ("", "/", "?", "#")


def test_a_repair_is_shown_as_a_warning():
    advertised = Endpoint("http://localhost:7000/rpc", "JSONRPC", "0.2")
    problem = repair_problem(advertised, candidates(advertised, PLAIN)[0])
    assert (problem.severity, problem.code) == ("warning", "endpoint_repaired")
    assert "'http://localhost:7000/rpc', so 'http://a.example:7001/rpc' is used" in problem.message
    assert repair_problem(advertised, Endpoint(advertised.url, "JSONRPC", "1.0")).code == "protocol_version_repaired"
    assert repair_problem(advertised, Endpoint(advertised.url, "JSONRPC", "0.3")) is None
