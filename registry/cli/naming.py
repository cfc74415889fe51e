"""Finds the agent that a user means by an id, a name or a URL, and completes such words in the shell."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cache, partial
from typing import Any

import click
from click.shell_completion import CompletionItem
from msgspec import Struct

from registry.cli.connection import collect, connect
from registry.cli.terminal import line
from registry.client.api import RegistryApi, every
from registry.client.exchange import decode
from registry.protocol.errors import InvalidRequest, NotFound, RegistryError
from registry.protocol.schemas import Endpoint, Page, skill_key

_ID = re.compile(r"[0-9a-f]{16}")
_SHORTEST_PREFIX = 4
_MOST_CANDIDATES = 10
_COMPLETION_SECONDS = 2.0


class Named(Struct, frozen=True, gc=False):
    """The fields by which a user can name an agent. Decoding only these keeps a large fleet quick to read."""

    id: str
    name: str | None
    namespace: str
    status: str
    url: str
    card_url: str | None
    endpoint: Endpoint | None


def agent_ids(api: RegistryApi, words: Iterable[str], namespace: Sequence[str]) -> list[str]:
    """Return the id of the agent that each word names. Raise unless each names exactly one, before anything changes."""

    @cache
    def fleet() -> list[Named]:
        return collect(partial(_page, api), namespace=namespace).items

    def agent_id(word: str) -> str:
        if _ID.fullmatch(word):
            with suppress(NotFound):
                return api.agent(word).id
        return _only(word, fleet())

    return list(dict.fromkeys(agent_id(word.strip()) for word in words))


def past_agent_id(api: RegistryApi, word: str, namespace: Sequence[str]) -> str:
    """Like `agent_ids` for one word, but a whole id may also be that of an agent that has been removed."""
    return word if _ID.fullmatch(word) else agent_ids(api, [word], namespace)[0]


def _page(api: RegistryApi, **parameters: Any) -> Page[Named]:
    return decode(api.request("GET", "/v1/agents", **parameters), Page[Named])


def _only(word: str, fleet: Sequence[Named]) -> str:
    found = _by_url(word, fleet) if "://" in word else _by_name_or_id(word, fleet)
    if len(found) == 1:
        return found[0].id
    if not found:
        names = {skill_key(agent.name): agent.name for agent in fleet if agent.name}
        near = get_close_matches(skill_key(word), names, n=1, cutoff=0.8)
        hint = f"Did you mean {names[near[0]]!r}?" if near else "`agent-registry list` shows them all."
        raise NotFound(f"No agent has {word!r} as its id, name or URL. {hint}", code="unknown_agent")
    candidates = [
        {
            "agent_id": agent.id,
            "name": agent.name,
            "status": agent.status,
            "namespace": agent.namespace,
            "url": agent.url,
        }
        for agent in found[:_MOST_CANDIDATES]
    ]
    such = ", such as these" if len(found) > _MOST_CANDIDATES else ""
    detail = f"{word!r} fits {len(found):,} agents{such}. Name one by its id or URL."
    raise InvalidRequest(detail, code="ambiguous_agent", agents=candidates)


def _by_name_or_id(word: str, fleet: Sequence[Named]) -> list[Named]:
    # A name, an id prefix and a URL rank equally, since anyone may name an agent after the start of another's id.
    key, prefix = skill_key(word), word.lower() if len(word) >= _SHORTEST_PREFIX else None
    return [
        agent
        for agent in fleet
        if (agent.name and skill_key(agent.name) == key)
        or (prefix and agent.id.startswith(prefix))
        or agent.url.partition("://")[2].rstrip("/") == word.rstrip("/")
    ]


def _by_url(word: str, fleet: Sequence[Named]) -> list[Named]:
    from registry.domain.urls import parse_agent_url, url_key

    def key(url: str) -> str:
        return url_key("", parse_agent_url(url, len(url)))

    # A card may claim any endpoint, so endpoints count only if no agent is registered at the URL.
    wanted = key(word)
    registered = [it for it in fleet if key(it.url) == wanted]
    return registered or [it for it in fleet if word in (it.card_url, it.endpoint and it.endpoint.url)]


def _completer(
    offer: Callable[[RegistryApi, Any], Iterator[tuple[str, str]]],
) -> Callable[[click.Context, click.Parameter, str], list[CompletionItem]]:
    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
        found: dict[str, str] = {}
        with ctx.scope(), suppress(RegistryError):  # completion cannot show an error
            for text, about in offer(connect(_COMPLETION_SECONDS), ctx.params.get("namespace")):
                # The shell inserts the word unquoted, so it must hold no special character. Lookups ignore separators.
                word = re.sub(r"[\s:]+", "-", text)
                if re.fullmatch(r"\w[\w./-]{0,99}", word) and word.casefold().startswith(typed.casefold()):
                    found.setdefault(word, line(about)[:80])
        return [CompletionItem(word, help=about) for word, about in found.items()]

    return complete


@_completer
def complete_agent(api: RegistryApi, namespace: Any) -> Iterator[tuple[str, str]]:
    for agent in every(partial(_page, api), namespace=namespace):
        yield agent.name or "", agent.url
        yield agent.id, agent.name or agent.url


@_completer
def complete_skill(api: RegistryApi, namespace: Any) -> Iterator[tuple[str, str]]:
    return ((skill.id, skill.description) for skill in every(api.skills, namespace=namespace))
