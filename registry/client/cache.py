"""The client's cache of resolves, and how each change to an agent invalidates it. It does no I/O.

Only the background loop writes. Any thread may read, so a list or a pool is replaced and never changed in place.
"""

from collections.abc import Collection, Sequence
from typing import Any

from registry.protocol import schemas
from registry.protocol.choice import WeightedPool
from registry.protocol.schemas import Event, skill_key

ResolveKey = tuple[tuple[str, Any], ...]  # the parameters of a resolve

UNWATCHED_SECONDS = 1.0  # how long an answer stays valid without a watch stream
OLDEST_SECONDS = 300.0  # some changes send no event, such as the search model's loading
MOST_ANSWERS = 4096
MOST_MATCHES = 100_000


class Match(schemas.Match, frozen=True, kw_only=True):
    """A live agent that offers the skill. `stale` means that the registry could not vouch for it just now."""

    stale: bool = False
    confidence: float | None = None  # with `q=`: how sure the choice of skill is, up to 1
    why: str | None = None
    gateway_path: str | None = None  # set if the call went through the gateway

    @property
    def url(self) -> str:
        return self.endpoint.url


class CachedResolution:
    def __init__(self, query: ResolveKey, matches: Sequence[Match], revision: str, *, stale: bool, now: float) -> None:
        skill = dict(query).get("skill")
        self.skill = skill_key(skill) if skill else None
        self.revision = revision
        self.stale = stale
        self.used_at = now
        self.good_until = now + OLDEST_SECONDS
        self.good_unwatched_until = now + UNWATCHED_SECONDS
        self.changed = False
        self.is_behind = False  # True if it arrived stale, and at another revision than the stream's
        self._set_matches(matches)

    def apply(self, event: Event, skills: Collection[str]) -> None:
        """Drop an agent that is no longer live, and mark the answer as changed if the event may affect it.

        Only the registry evaluates filters, so a changed answer has to be fetched again.
        """
        live = event.type != "removed" and event.agent.status == "live"
        listed = event.agent.id in self.agent_ids
        if listed and not live:
            self._set_matches([match for match in self.pool.items if match.agent_id != event.agent.id])
        if listed or (live and self.skill in skills):
            self.changed = True
        elif live and self.skill is None:
            # Any live agent might fit a question better. That is rare, so fetch again only when it is next asked.
            self.good_until = 0.0

    def _set_matches(self, matches: Sequence[Match]) -> None:
        self.pool = WeightedPool(matches, [match.draw_weight for match in matches])
        self.agent_ids = frozenset(match.agent_id for match in matches)


def skills_of(event: Event) -> set[str]:
    return {skill_key(text) for skill in event.agent.skills for text in (skill.id, skill.name)}


class Cache:
    def __init__(self) -> None:
        self.answers: dict[ResolveKey, CachedResolution] = {}  # in the order in which they were fetched
        self.watched_until = 0.0
        self._matches = 0

    def is_current(self, answer: CachedResolution, now: float) -> bool:
        if answer.changed or now >= answer.good_until:
            return False
        return now < self.watched_until or now < answer.good_unwatched_until

    def store(self, query: ResolveKey, answer: CachedResolution) -> None:
        if earlier := self.answers.pop(query, None):
            answer.used_at = earlier.used_at
        self.answers[query] = answer
        self._matches += len(answer.agent_ids)  # an upper bound, made exact in `_trim`
        if len(self.answers) > MOST_ANSWERS or self._matches > MOST_MATCHES:
            self._trim()

    def apply(self, event: Event) -> None:
        skills = skills_of(event)
        for answer in self.answers.values():
            answer.apply(event, skills)

    def lose_stream(self) -> None:
        """Note that the watch stream broke. Until it resumes, changes may be missed, so no answer counts as current."""
        if self.watched_until:
            self.watched_until = 0.0
            for answer in self.answers.values():
                answer.good_unwatched_until = 0.0

    def lose_history(self) -> None:
        for answer in self.answers.values():
            answer.changed = True

    def _trim(self) -> None:
        """Evict the least recently used answers down to three quarters of each limit, so that trimming is rare."""
        self._matches = sum(len(answer.agent_ids) for answer in self.answers.values())
        for query, answer in sorted(self.answers.items(), key=lambda item: item[1].used_at):
            if len(self.answers) <= 0.75 * MOST_ANSWERS and self._matches <= 0.75 * MOST_MATCHES:
                break
            del self.answers[query]
            self._matches -= len(answer.agent_ids)
