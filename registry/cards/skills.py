"""A card's skills, each with a distinct id and the modes that apply to it."""

from typing import Any

import msgspec

from registry.calling.a2a.reading import JsonObject
from registry.cards.fields import MAX_LABEL, Fields, Vocabulary, clean, fold, free_json, one_line, too_long
from registry.cards.modes import read_modes
from registry.cards.problems import Unusable, quote
from registry.cards.security import read_requirements
from registry.protocol.schemas import Skill

_SKILL = Vocabulary(
    "id name description tags examples inputModes outputModes securityRequirements security",
    skillId="id",
    skillName="name",
    title="name",
)


def read_skills(
    card: Fields, input_modes: tuple[str, ...], output_modes: tuple[str, ...], max_skills: int
) -> tuple[tuple[Skill, ...], tuple[tuple[str, list[JsonObject]], ...]]:
    """Return the skills, and the security requirements of those that have their own."""
    entries = _entries(card)
    if len(entries) > max_skills:
        fault = f"The card has {len(entries):,} skills, over the limit of {max_skills:,}"
        raise Unusable("too_many_skills", "skills", fault, "Split the agent, or raise --max-skills")

    skills: dict[str, Skill] = {}
    security = []
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict):
            card.wrong_type("skills", "a list of objects")
            entry = {"name": entry if isinstance(entry, str) else None}
        fields = Fields(entry, _SKILL, f"skills[{index}]", card.warnings)
        name = fields.label("name")
        skill_id = _distinct_id(fields, name, skills)
        if not skill_id:
            continue
        skill = skills[skill_id] = Skill(
            skill_id,
            name or skill_id,
            fields.text("description"),
            fields.labels("tags"),
            read_modes(fields, "inputModes") or input_modes,
            read_modes(fields, "outputModes") or output_modes,
            _examples(fields),
        )
        if requirements := read_requirements(fields):
            security.append((skill_id, requirements))
        if not name:
            fields.warn("missing_skill_name", "name", "A skill has no name, so its id is shown", "Give it a `name`")
        if not skill.description:
            fault = f"The skill {quote(skill_id)} has no description, so search will seldom find it"
            fields.warn("missing_skill_description", "description", fault, "Say in a sentence what the skill does")
        if not skill.tags:
            fields.warn("missing_skill_tags", "tags", f"The skill {quote(skill_id)} has no tags", "Add a few `tags`")
        fields.warn_of_unknown()
    if not skills:
        card.warn("no_skills", "skills", "The card has no skills, so no caller can resolve it", "List its `skills`")
    return tuple(skills.values()), tuple(security)


def has_name(skill: JsonObject) -> bool:
    """Whether a skill has an id or a name, in any spelling."""
    return any(value and _SKILL.spellings.get(fold(key)) in ("id", "name") for key, value in skill.items())


def _entries(card: Fields) -> list[Any]:
    written = card.values.get("skills")
    if not isinstance(written, dict) or isinstance(written.get("id") or written.get("name"), str):
        return card.items("skills", limit=None)
    card.wrong_type("skills", "a list")
    # An object keyed by id, of skills or of their descriptions.
    return [{"id": key, **(v if isinstance(v, dict) else {"description": v})} for key, v in written.items()]


def _distinct_id(fields: Fields, name: str, taken: dict[str, Skill]) -> str:
    """Return the id by which the skill is resolved, or "" if the skill has to be left out."""
    skill_id = one_line(fields.text("id"))
    if too_long(skill_id):
        fault = f"A skill's id is longer than the limit of {MAX_LABEL} characters"
        raise Unusable("skill_id_too_long", fields.at("id"), fault, "Shorten it")
    if not skill_id:
        outcome = f"its name {quote(name)} is used" if name else "with no name either it is left out"
        fields.warn("missing_skill_id", "id", f"A skill has no id, and {outcome}", "Give every skill an `id`")
        skill_id = name
    if skill_id not in taken:
        return skill_id
    other_id = "" if name in taken or name == taken[skill_id].name else name
    outcome = f"goes by its name {quote(other_id)}" if other_id else "is left out"
    fault = f"The id {quote(skill_id)} is a duplicate, so the later skill {outcome}"
    fields.warn("duplicate_skill_id", "id", fault, "Give each skill its own id")
    return other_id


def _examples(fields: Fields) -> tuple[str, ...]:
    examples = []
    for example in fields.items("examples"):
        if isinstance(example, str):
            examples.append(example if example.isprintable() else clean(example))
        elif example is not None:
            fields.wrong_type("examples", "a list of strings")
            examples.append(msgspec.json.encode(free_json(example)).decode())
    return tuple(examples)
