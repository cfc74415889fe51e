"""Measures `resolve?q=` through HTTP on real users' questions, each with a few tools of its own.

python -m benchmarks.real_questions FOLDER [--half tuning] [FLAG ...]

FOLDER is berkeley-function-call-leaderboard/bfcl_eval/data in ShishirPatil/gorilla (Apache-2.0), whose questions and
labels these are. Resolve was tuned on the even-numbered ones, counting from 0. Many that are labelled irrelevant ask
for just what a tool does and only lack an argument, so a registry is right to answer some of them.
"""

import argparse
import asyncio
import json
from pathlib import Path
from statistics import median, quantiles

from benchmarks.searching import HALVES, Registry, Tally, one_skill_card, read_lines, searchable_registry
from registry.settings import Settings

IRRELEVANT, ANSWERABLE = "BFCL_v4_live_irrelevance.json", "BFCL_v4_live_multiple.json"


async def measure(registry: Registry, folder: Path, half: str, namespaces: dict[str, str]) -> None:
    answers = {it["id"]: it["ground_truth"] for it in read_lines(folder / "possible_answer" / ANSWERABLE)}
    cases = []
    for row in (it for file in (IRRELEVANT, ANSWERABLE) for it in read_lines(folder / file)[HALVES.index(half) :: 2]):
        asked = [message["content"] for message in row["question"][0] if message["role"] == "user"]
        cards = [one_skill_card(it["name"], it["name"], it["description"]) for it in row["function"]]
        if not (cards and asked and asked[-1].strip()):
            continue
        if (key := json.dumps(cards)) not in namespaces:
            namespaces[key] = f"tools-{len(namespaces)}"
            await registry.register(cards, namespaces[key])
        right = [name for call in answers.get(row["id"], []) for name in call]
        cases.append((asked[-1][: Settings.max_query_length], namespaces[key], right))
    await registry.indexed()

    tally, spent = Tally(), []
    for question, namespace, right in cases:
        start = registry.cpu_seconds()
        tally.add(await registry.resolved(question, namespace), right)
        spent.append(1000 * (registry.cpu_seconds() - start))
    print(f"{half:10}{tally}; {median(spent):.0f} ms of CPU each, p99 {quantiles(spent, n=100)[-1]:.0f}", flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=HALVES)
    options, flags = parser.parse_known_args()
    namespaces: dict[str, str] = {}
    async with searchable_registry(*flags) as registry:
        for half in [options.half] if options.half else HALVES:
            await measure(registry, options.folder, half, namespaces)


if __name__ == "__main__":
    asyncio.run(main())
