"""How well and how quickly cards are read. Run it from the repository's root.

python -m benchmarks.cards corpus FOLDER     verdicts and skills, against the folder's EXPECTED.tsv
python -m benchmarks.cards mutate [FOLDER]   damaged cards, under a memory cap
python -m benchmarks.cards speed             time by size, and for the costliest cards within the limits
"""

import argparse
import csv
import json
import resource
import sys
import time
import tracemalloc
from collections import Counter
from pathlib import Path
from random import Random

import msgspec

from registry.cards import Card, parse_card, to_report
from tests.cards.mutations import check_invariants, mutate
from tests.cards.samples import CARDS, SETTINGS, V0_2, V1_0


def corpus(folder: Path) -> bool:
    """EXPECTED.tsv has the columns file, verdict (card, not-a-card or ambiguous) and skill_ids (a JSON list)."""
    right: Counter[str] = Counter()
    with (folder / "EXPECTED.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    for row in rows:
        parsed = check_invariants((folder / row["file"]).read_bytes(), SETTINGS)
        found = [skill.id for skill in parsed.card.skills] if parsed.card else None
        listed = json.loads(row["skill_ids"])
        if found in {"card": [listed], "not-a-card": [None], "ambiguous": [listed, None]}[row["verdict"]]:
            right[row["verdict"]] += 1
        else:
            print(f"{row['file']}: expected {row['verdict']} {listed}, found {found or parsed.problems}")
    for verdict, total in Counter(row["verdict"] for row in rows).items():
        print(f"{verdict}: {right[verdict]} of {total} right")
    return right.total() == len(rows)


def mutations(folder: Path | None, count: int, memory_mib: int) -> bool:
    resource.setrlimit(resource.RLIMIT_AS, (memory_mib << 20, memory_mib << 20))
    published = [path.read_bytes() for path in sorted(folder.glob("*.json"))] if folder else []
    documents = [json.loads(data) for data in published if parse_card(data, SETTINGS).card]
    outcomes: Counter[str] = Counter()
    for seed in range(count):
        random = Random(seed)
        data = mutate(random.choice(random.choice([CARDS, documents or CARDS])), random)
        try:
            outcomes["valid" if check_invariants(data, SETTINGS).card else "refused"] += 1
        except Exception as error:
            outcomes["failed"] += 1
            print(f"seed {seed}: {error!r:.200}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{count:,} mutations: {dict(outcomes)}; peak {peak} MiB under a cap of {memory_mib} MiB")
    return not outcomes["failed"]


def speed() -> bool:
    for skills, count in ((1, 2000), (3, 2000), (100, 40), (1000, 8)):
        cards = [_card(number, skills) for number in range(count)]
        parse = _seconds_each(lambda data: parse_card(data, SETTINGS), cards)
        check = _seconds_each(lambda data: msgspec.json.encode(to_report(parse_card(data, SETTINGS))), cards)
        print(f"{skills:>5} skills: parse {parse * 1e6:,.0f} µs, with the report {check * 1e6:,.0f} µs")

    costly = {
        "brackets": V1_0 | {"x": [[]] * 250_000},
        "unknown fields": V1_0 | {f"k{n}": 0 for n in range(75_000)},
        "extension params": V1_0 | {"capabilities": {"extensions": [{"uri": "u", "params": {"k": [{}] * 250_000}}]}},
        "required schemes": V1_0 | {"security": [{f"k{n}": [] for n in range(70_000)}]},
        "bad examples": V1_0
        | {"skills": [{"id": f"s{n}", "examples": [0] * 64, "tags": [0] * 64} for n in range(999)]},
    }
    for name, document in costly.items():
        data = json.dumps(document).encode()
        print(f"{name}, {len(data):,} bytes: {_seconds_each(lambda d: parse_card(d, SETTINGS), [data]) * 1e3:.0f} ms")

    stored = [msgspec.json.encode(parse_card(_card(number, 3), SETTINGS).card) for number in range(2000)]
    tracemalloc.start()
    held = [msgspec.json.decode(data, type=Card) for data in stored]
    print(f"a stored card with 3 skills holds {tracemalloc.get_traced_memory()[0] // len(held):,} bytes")
    return True


def _card(number: int, skills: int) -> bytes:
    """Each has its own URL and texts, so that no cache flatters the time."""
    listed = [
        {"id": f"s{number}-{n}", "name": f"Skill {n}", "description": f"Does job {n} well.", "tags": ["jobs", f"t{n}"]}
        for n in range(skills)
    ]
    return json.dumps(
        V0_2 | {"name": f"Agent {number}", "url": f"https://a{number}.example/", "skills": listed}
    ).encode()


def _seconds_each(work, inputs: list[bytes]) -> float:
    """The best of five rounds, in processor time."""
    rounds = []
    for _ in range(5):
        start = time.process_time()
        for data in inputs:
            work(data)
        rounds.append(time.process_time() - start)
    return min(rounds) / len(inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("corpus")
    command.add_argument("folder", type=Path)
    command.set_defaults(run=corpus)
    command = commands.add_parser("mutate")
    command.add_argument("folder", type=Path, nargs="?")
    command.add_argument("--count", type=int, default=100_000)
    command.add_argument("--memory-mib", type=int, default=512)
    command.set_defaults(run=mutations)
    commands.add_parser("speed").set_defaults(run=speed)
    options = vars(parser.parse_args())
    sys.exit(0 if options.pop("run")(**options) else 1)


if __name__ == "__main__":
    main()
