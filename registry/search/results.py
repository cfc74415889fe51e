"""A ranking as the API's hits and matches."""

from collections.abc import Iterator

from registry.domain.filters import Selection
from registry.protocol.schemas import Hit, SkillName
from registry.search.documents import Offer, profile
from registry.search.ranking import Candidate, Ranking

Found = tuple[Candidate, list[Offer], list[Offer]]


def one_per_agent(ranking: Ranking) -> Iterator[Found]:
    """Each candidate with its replicas, and those of them that no better candidate has shown."""
    shown: set[str] = set()
    for candidate in ranking.best_first:
        offers = list(ranking.offers(candidate.document))
        if new := [offer for offer in offers if offer.entry.record.id not in shown]:
            shown.update(offer.entry.record.id for offer in new)
            yield candidate, offers, new


def to_hit(ranking: Ranking, selection: Selection, found: Found) -> Hit:
    candidate, offers, new = found
    asked = {term for term in ranking.question.terms if term in candidate.document.agent_terms}

    def preference(offer: Offer) -> tuple[int, bool, str]:
        named = len(asked.intersection(profile(offer.entry).terms)) if asked else 0
        return -named, offer.entry.status != "live", offer.entry.order

    entry, skill = min(new, key=preference)
    record, card = entry.record, entry.card
    return Hit(
        agent_id=record.id,
        namespace=record.namespace,
        owner=record.owner,
        name=card.name if card else record.url,
        version=card.version if card else "",
        skill=SkillName(skill.id, skill.name) if skill else None,
        endpoint=selection.endpoint(entry),
        weight=record.weight,
        description=candidate.document.wording.description,
        score=round(candidate.score, 4),
        status=entry.status,
        replicas=len(offers),
        why=_why(ranking, candidate),
    )


def _why(ranking: Ranking, candidate: Candidate) -> str:
    phrase, document = ranking.question.phrase, candidate.document
    reasons = []
    if candidate.named:
        reasons.append("the question names it")
    if words := phrase.shared_with(document.terms):
        reasons.append(f"the skill has the words: {', '.join(words[:8])}")
    if words := phrase.without(document.terms).shared_with(document.agent_terms):
        reasons.append(f"the agent has the words: {', '.join(words[:8])}")
    if candidate.follows:
        reasons.append("it converts in that direction")
    if candidate.meaning is not None and (candidate.meaning >= 0.2 or not reasons):
        reasons.append(f"similar in meaning ({candidate.meaning:.2f})")
    why = "; ".join(reasons) or "it shares part of a word"
    return f"{why}; but {candidate.objection.reason}" if candidate.objection else why
