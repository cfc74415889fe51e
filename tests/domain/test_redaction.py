"""Removing secrets from what an agent sends back."""

import html
import json
from itertools import pairwise
from urllib.parse import quote, quote_plus

from hypothesis import given
from hypothesis import strategies as st

from registry.domain.redaction import Redactor

SECRETS = st.text(st.sampled_from("abXY019-_+/=&%\"'\\<> .é😀"), min_size=6, max_size=30).map(lambda text: f"Q{text}Z")
ENCODERS = st.sampled_from(
    [
        str,
        quote,
        quote_plus,
        html.escape,
        lambda text: quote(quote(text, safe=""), safe=""),
        lambda text: json.dumps(text)[1:-1],
        lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    ]
)


@given(SECRETS, ENCODERS)
def test_a_secret_is_found_however_it_was_escaped(secret, encode):
    assert Redactor([secret]).redact(f"The key {encode(secret)} is wrong".encode()) == b"The key [redacted] is wrong"


@given(SECRETS, st.text(), st.text())
def test_json_stays_json(secret, before, after):
    redacted = Redactor([secret]).redact(json.dumps({"error": before + secret + after}).encode())
    assert json.loads(redacted) == {"error": f"{before}[redacted]{after}"}


def test_the_parts_of_an_authorization_header_are_secrets_too():
    redactor = Redactor(["Basic dXNlcjpvcGVuc2VzYW1l", "Token abcdef123"])
    assert redactor.redact(b"dXNlcjpvcGVuc2VzYW1l opensesame abcdef123") == b"[redacted] [redacted] [redacted]"


def test_a_value_that_would_occur_by_chance_is_left_alone():
    assert (
        Redactor(["2", "eu"]).redact(b'{"jsonrpc": "2.0", "text": "europe"}') == b'{"jsonrpc": "2.0", "text": "europe"}'
    )


@given(SECRETS, st.sets(st.integers(0, 80)))
def test_a_secret_is_found_wherever_its_text_was_cut(secret, cuts):
    text, cuts = f"é{secret}{secret} and {secret}.", [0, *sorted(cuts), None]
    pieces = Redactor([secret]).redact_pieces([text[start:end] for start, end in pairwise(cuts)])
    assert "".join(pieces) == "é[redacted][redacted] and [redacted]."


def test_the_end_of_a_text_may_be_the_start_of_a_secret():
    redactor = Redactor(["abacus1", "cusp-12"])
    assert [*map(redactor.unfinished_length, ["", "an ab", "ababa", "abacus", "abacusp", "abc d"])] == [
        0,
        2,
        3,
        6,
        4,
        0,
    ]


def test_a_secret_of_digits_is_masked_only_as_a_whole_number():
    document = {"is": [123456, -123456.5, 'a \\" 123456', "id%3D123456"], "is not": [9123456, "1234567"]}
    masked = ["[redacted]", "-[redacted].5", 'a \\" [redacted]', "id%3D[redacted]"]
    assert json.loads(Redactor(["123456"]).redact(json.dumps(document).encode())) == document | {"is": masked}
