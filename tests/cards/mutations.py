"""Damaged cards, and what has to hold for any bytes at all. The long run in benchmarks/cards.py uses both."""

import copy
import json

import msgspec
from a2a.types import AgentCard
from google.protobuf.json_format import ParseDict
from msgspec.structs import replace

from registry.cards import Card, candidates, diff, parse_card, summarize, to_report
from registry.cards.dialects import CARD
from registry.cards.urls import split_url

_TEXTS = [
    *("", " ", "\x00", "a\ud800b", "\x1b[2J", "a\nb", "\x85", "x" * 9000, "ﷺ" * 200, "İ" * 200, "True", "1.0", "0.2"),
    *("text", "file;", " ;x", "a, b", "*", "grpc", "http", "none", "oauth2", "apiKey", "streaming", "/", "../a", "?"),
    *("http://[::1", "http://u:p@h/", "localhost:1", "http://{host}:{port}/a", "http://0:99999", "ws://h", "http://0"),
]
_VALUES = [None, True, False, 0, -1, 1.5, 2**63, 10**400, float("nan"), float("inf"), [], {}, [None], [[]], [{}]]
_KEYS = [
    *sorted(CARD.names),
    *("id", "tags", "examples", "inputModes", "input_modes", "Name", "type", "uri", "params", "flows", "scopes"),
    *("schemes", "list", "tenant", "transport", "protocolBinding", "a2a", "implicit", "required", "\x00", "\udc00"),
]


def mutate(document, random):
    """The bytes of the document after a few changes to its values, and now and then to the bytes themselves."""
    document = copy.deepcopy(document)
    for _ in range(random.randint(1, 5)):
        containers = list(_containers(document))
        target = random.choice([document, *random.choices(containers, k=3)])
        value = copy.deepcopy(random.choice(random.choice([_TEXTS, _VALUES, containers])))
        for _ in range(random.choice([0] * 12 + [1, 1, 40, 70])):
            value = random.choice([[value], {random.choice(_KEYS): value}])
        keys = list(target) if isinstance(target, dict) else range(len(target))
        if not keys or random.random() < 0.3:
            if isinstance(target, dict):
                target[random.choice(_KEYS)] = value
            else:
                target.append(value)
        elif random.random() < 0.25:
            del target[random.choice(keys)]
        else:
            target[random.choice(keys)] = value
    text = json.dumps(document, ensure_ascii=random.random() < 0.5)
    data = text.encode(random.choice(["utf-8"] * 8 + ["utf-8-sig", "utf-16"]), "surrogatepass")
    if random.random() < 0.1:
        at = random.randrange(len(data))
        data = data[:at] + random.randbytes(random.randint(0, 3)) + random.choice([b"", data[at:], data[at + 2 :]])
    return data


def _containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from _containers(item)


def check_invariants(data, settings):
    """Returns the parsed card, once everything that callers rely on has been asserted."""
    parsed = parse_card(data, settings)
    report, card = to_report(parsed), parsed.card
    # Encoding refuses lone surrogates, and turns NaN into a null that would not compare equal.
    assert msgspec.json.decode(msgspec.json.encode(report))["card"] == report.card
    assert b"\x00" not in "".join(_strings(msgspec.to_builtins(parsed))).encode()
    assert len(parsed.problems) < 64
    assert all(len(problem.message) < 2000 and len(problem.path) < 200 for problem in parsed.problems)
    assert [p.severity for p in parsed.problems if p.severity == "error"] == ([] if card else ["error"])
    if card is None:
        return parsed

    assert msgspec.json.decode(msgspec.json.encode(card), type=Card) == card
    assert len({skill.id for skill in card.skills}) == len(card.skills)
    assert all(0 < len(label) <= 256 for s in card.skills for label in (s.id, s.name, *s.tags, *s.input_modes))
    message = ParseDict(report.card, AgentCard())
    assert AgentCard.FromString(message.SerializeToString()) == message
    assert parse_card(msgspec.json.encode(report.card), settings).card == as_served(card)
    assert "\n" not in summarize(diff(None, card))

    probed = [found for interface in card.interfaces for found in candidates(interface, "https://a.example/tax")]
    assert probed
    for interface in probed:
        url = split_url(interface.url, grpc=True)
        assert url.host
        assert not url.is_local
    return parsed


def as_served(card):
    """Serving drops the signatures, and calls any version before 0.3 by that name."""
    interfaces = (replace(each, protocol_version=max(each.protocol_version, "0.3")) for each in card.interfaces)
    return replace(card, signed=False, interfaces=tuple(dict.fromkeys(interfaces)))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _strings(item)
