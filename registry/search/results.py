"""Turns a ranking into the API's hits, and explains why each skill was found."""

from collections.abc import Iterator
from typing import NamedTuple

from registry.domain.filters import Selection
from registry.protocol.schemas import Hit, SkillName
from registry.search.question import Question
from registry.search.ranking import Ranked, Ranking
from registry.search.skills import SkillOffering


class Shown(NamedTuple):
    ranked: Ranked
    replicas: int
    offerings: list[SkillOffering]  # only the replicas that no better hit has shown


def one_per_agent(ranking: Ranking) -> Iterator[Shown]:
    shown: set[str] = set()
    for ranked in ranking.best_first:
        offerings = list(ranking.offerings(ranked.skill))
        if new := [offering for offering in offerings if offering.entry.record.id not in shown]:
            shown.update(offering.entry.record.id for offering in new)
            yield Shown(ranked, len(offerings), new)


def to_hit(question: Question, selection: Selection, shown: Shown) -> Hit:
    ranked = shown.ranked
    asked = [term for term in question.terms if term in ranked.skill.agent_terms]

    def preference(offering: SkillOffering) -> tuple[int, bool, str]:
        named = sum([term in offering.profile.terms for term in asked]) if asked else 0
        return -named, not offering.entry.is_routable, offering.entry.order

    entry, skill, _ = min(shown.offerings, key=preference)
    record, card = entry.record, entry.card
    return Hit(
        agent_id=record.id,
        namespace=record.namespace,
        owner=record.owner,
        name=card.name if card else record.url,
        version=card.version if card else "",
        skill=SkillName(skill.id, skill.name) if skill else None,
        endpoint=selection.endpoint(entry),
        weight=entry.weight,
        description=ranked.skill.wording.description,
        score=round(ranked.score, 4),
        status=entry.status,
        replicas=shown.replicas,
        why=why(question, ranked),
        stale=record.stale,
        card_url=record.verdict.card_url,
        input_schema=skill.input_schema if skill else None,
        output_schema=skill.output_schema if skill else None,
    )


def why(question: Question, ranked: Ranked) -> str:
    phrase, skill = question.phrase, ranked.skill
    reasons = []
    if ranked.named:
        reasons.append("the question names it")
    if words := phrase.shared_with(skill.terms):
        reasons.append(f"the skill has the words: {', '.join(words[:8])}")
    if words := phrase.without(skill.terms).shared_with(skill.agent_terms):
        reasons.append(f"the agent has the words: {', '.join(words[:8])}")
    if ranked.way and ranked.way.fits:
        reasons.append(ranked.way.value)
    if ranked.meaning is not None and (ranked.meaning >= 0.2 or not reasons):
        reasons.append(f"similar in meaning ({ranked.meaning:.2f})")
    found = "; ".join(reasons) or "it shares part of a word"
    return f"{found}; but {ranked.objection}" if ranked.objection else found
