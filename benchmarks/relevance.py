"""Measures search and `resolve?q=` through HTTP, on sets of cards and labelled queries.

python -m benchmarks.relevance FOLDER [--rounds 1] [FLAG ...]

Each subfolder is a set: `cards.jsonl`, and `queries.jsonl` with `query` and the names of the `relevant` cards.
The ranking was tuned on the even-numbered queries, counting from 0. The odd ones are held out.
Flags that are not listed here go to the registry.

To test refusing, the cards are dealt at random into small catalogs, a namespace each. A query meets the catalog that
holds its right card, and one that does not.
"""

import argparse
import asyncio
import random
from math import log2
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.searching import Registry, read_lines, searchable_registry

Row = dict[str, Any]
CATALOG_SIZES = (5, 50)


def ndcg(names: list[str], relevant: list[str]) -> float:
    gain = sum(1 / log2(place + 2) for place, name in enumerate(names[:5]) if name in relevant)
    return gain / sum(1 / log2(place + 2) for place in range(min(len(relevant), 5)))


def halves(values: list[list[float]]) -> str:
    """`values` holds each query's outcomes."""
    parts = (values[::2], values[1::2], values)
    means = (fmean([value for outcomes in part for value in outcomes] or [0]) for part in parts)
    return "".join(f"{mean:10.3f}" for mean in means)


async def ranking(registry: Registry, name: str, cards: list[Row], queries: list[Row]) -> None:
    await registry.register(cards, name)
    await registry.indexed()
    scores = []
    for query in queries:
        page = await registry.ask("search", query["query"], namespace=[name], limit=5)
        scores.append([ndcg([hit["name"] for hit in page["items"]], query["relevant"])])
    print(f"{name:14}{'nDCG@5':32}{halves(scores)}", flush=True)


async def refusing(registry: Registry, name: str, cards: list[Row], queries: list[Row], size: int, rounds: int) -> None:
    chance = random.Random(size)
    refused, answered, right = ([[] for _ in queries] for _ in range(3))
    for turn in range(rounds):
        deck = chance.sample(cards, len(cards))
        hands = [(deck + deck)[start : start + size] for start in range(0, len(deck), size)]
        catalogs = {f"{name}-{size}-{turn}-{number}": hand for number, hand in enumerate(hands)}
        meetings = []
        for query in queries:
            holding = [it for it, hand in catalogs.items() if any(card["name"] in query["relevant"] for card in hand)]
            meetings.append((holding[0], chance.choice([it for it in catalogs if it not in holding])))
        for namespace in {namespace for pair in meetings for namespace in pair}:
            await registry.register(catalogs[namespace], namespace)
        await registry.indexed()
        for number, (query, pair) in enumerate(zip(queries, meetings, strict=True)):
            present, absent = [await registry.ask("resolve", query["query"], namespace=[it]) for it in pair]
            refused[number].append(absent.get("code") == "no_match")
            answered[number].append("matches" in present)
            right[number] += [match["name"] in query["relevant"] for match in present.get("matches", [])[:1]]
    for label, outcomes in (("refuses, absent", refused), ("answers, present", answered), ("of those, right", right)):
        print(f"{name:14}{f'{size} cards: {label}':32}{halves(outcomes)}", flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=1, help="How often the cards are dealt.")
    options, flags = parser.parse_known_args()
    print(f"{'':46}{'tuning':>10}{'held out':>10}{'all':>10}")
    for path in sorted(options.folder.glob("*/queries.jsonl")):
        name, cards, queries = path.parent.name, read_lines(path.with_name("cards.jsonl")), read_lines(path)
        async with searchable_registry(*flags) as registry:
            await ranking(registry, name, cards, queries)
            for size in CATALOG_SIZES if options.rounds else ():
                await refusing(registry, name, cards, queries, size, options.rounds)


if __name__ == "__main__":
    asyncio.run(main())
