"""Measures `resolve?q=` through HTTP on generated conversions, by relations that need no labels.

python -m benchmarks.conversions [--half tuning] [--show] [FLAG ...]

A conversion that a card offers must be found, and never its reverse. The reverse of a one-way card must be refused, as
must a third language or format. A change of form, such as case or "who can", must change nothing.

The templates in conversion_templates/ were dealt at random into two halves, and resolve was tuned on tuning.yaml alone.
In them, {A} is the source's English name, {甲} its Chinese name and {a} its code. {B}, {乙} and {b} are the target's.
Flags that are not listed here go to the registry.
"""

import asyncio
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.searching import Registry, measure_halves, one_skill_card

TEMPLATES = Path(__file__).with_name("conversion_templates")
LANGUAGES = (
    "en English 英文, zh Chinese 中文, de German 德语, fr French 法语, ja Japanese 日语, es Spanish 西班牙语, "
    "ko Korean 韩文, ru Russian 俄语, pt Portuguese 葡萄牙语, it Italian 意大利语"
)
FORMATS = "pdf PDF PDF, docx Word Word, csv CSV CSV, json JSON JSON, png PNG PNG, md Markdown Markdown, xml XML XML"
THINGS = {
    kind: [thing.split() for thing in things.split(", ")]
    for kind, things in (("language", LANGUAGES), ("format", FORMATS))
}
FORMS = {
    "english": ["Who can {}?", "{}.", "please {}", "{}, please!", "Can you {}?"],
    "chinese": ["谁能{}？", "{}。", "请{}", "请帮我{}，谢谢！"],
}
BYSTANDERS = [
    ("extract_keywords", "extract_keywords", "从中文文本中提取关键词。"),
    ("summarize", "Summarize", "Summarizes an English document."),
    ("csv_analyzer", "CSV analyzer", "Gives the mean and range of a column in a CSV file."),
]


class Case(NamedTuple):
    relation: str
    question: str
    reworded: str  # the same question in another form
    right: str | None
    reverse: str | None = None


class Catalog(NamedTuple):
    skills: list[tuple[str, ...]]
    cases: list[Case]


def fill(template: str, source: list[str], target: list[str]) -> str:
    return template.format_map(dict(zip("aA甲bB乙", source + target, strict=True)))


def catalogs(half: str) -> Iterator[Catalog]:
    """For each template of a card, a catalog that converts one way, and a catalog that converts both ways."""
    chance = random.Random(half)
    for kind, templates in yaml.safe_load((TEMPLATES / f"{half}.yaml").read_bytes()).items():
        for card in templates.pop("cards"):
            source, target, third = chance.sample(THINGS[kind], 3)
            forth, back = (tuple(fill(part, *ends) for part in card) for ends in ((source, target), (target, source)))
            one_way, both_ways = Catalog([forth, *BYSTANDERS], []), Catalog([forth, back, *BYSTANDERS], [])
            for language, phrasings in templates.items():
                for phrasing in phrasings:
                    for catalog, relation, ends, *answers in (
                        (one_way, "offered", (source, target), forth[0]),
                        (both_ways, "offered", (target, source), back[0], forth[0]),
                        (one_way, "swapped", (target, source), None),
                        (both_ways, "third", chance.choice([(source, third), (third, target)]), None),
                    ):
                        question = fill(phrasing, *ends)
                        recased = chance.choice([str, str.lower, str.upper])(question)
                        reworded = chance.choice(FORMS[language]).format(recased)
                        catalog.cases.append(Case(relation, question, reworded, *answers))
            yield from (one_way, both_ways)


async def measure(registry: Registry, half: str, *, show: bool) -> None:
    counts: Counter[str] = Counter()
    for number, catalog in enumerate(catalogs(half)):
        await registry.register([one_skill_card(*skill) for skill in catalog.skills], namespace := f"{half[0]}{number}")
        await registry.indexed()
        for case in catalog.cases:
            answer, again = [await registry.resolved(text, namespace) for text in (case.question, case.reworded)]
            outcome = {case.reverse: "reversed", case.right: "right", None: "refused"}.get(answer, "wrong")
            counts.update([case.relation, f"{case.relation} {outcome}", "forms", f"changed {answer != again}"])
            if show and not answer == again == case.right:
                print(f"  {catalog.skills[0][0]}: {case.question!r} got {answer}, {case.reworded!r} got {again}")
    found, reverses, others = (counts[f"offered {outcome}"] for outcome in ("right", "reversed", "wrong"))
    print(f"{half:10}of {counts['offered']} offered, {found} found, {reverses} reversed and {others} otherwise wrong")
    for relation in ("swapped", "third"):
        print(f"{half:10}of {counts[relation]} {relation}, {counts[f'{relation} wrong']} got an agent")
    print(f"{half:10}of {counts['forms']} changes of form, {counts['changed True']} changed the answer", flush=True)


if __name__ == "__main__":
    asyncio.run(measure_halves(__doc__, measure))
