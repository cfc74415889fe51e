"""Times search through HTTP: indexing, new questions against embedding them alone, and the server's memory.

python -m benchmarks.search [--skills 10000 100000] [--embed-up-to 10000]

The skills are made-up English ones, ten to an agent, so both encoders run. A catalog larger than --embed-up-to is
given random stored vectors, as after a restart, since embedding takes time in proportion to the count.
"""

import argparse
import asyncio
import random
import re
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import numpy as np
import psutil

from benchmarks.searching import searchable_registry
from registry.search.bert import Bert
from registry.search.documents import Document, Wording
from registry.search.download import model_folder
from registry.search.indexer import ENGLISH_COMPANION
from registry.search.matrix import Vector
from registry.search.model import Model
from registry.settings import DEFAULT_MODEL, Settings
from registry.store.database import Database
from registry.store.vectors import save_vectors

WORDS = {
    "verb": "analyze translate summarize classify validate forecast schedule audit compare extract rank merge archive "
    "estimate review monitor export price route score",
    "kind": "medical legal retail travel energy school farm marine sports music tax cloud factory hotel bank city "
    "airline mining fashion housing",
    "thing": "invoices contracts images orders tickets reports payments emails shipments reviews budgets claims "
    "recipes resumes logs surveys permits meetings prices alerts maps songs loans leases tests",
    "place": "Europe Asia Brazil Canada Kenya India Japan Norway Chile Egypt Spain Texas",
    "aim": "cost risk delay quality fraud growth safety demand waste errors",
}
QUESTIONS = {
    "English": "can you {verb} my {kind} {thing} from {place}?",
    "Chinese": "帮我分析一下{place}第{number}季度的订单",
}


def drawn(chance: random.Random) -> dict[str, str]:
    return {part: chance.choice(words.split()) for part, words in WORDS.items()}


def made_up_skills(count: int) -> list[dict[str, Any]]:
    chance, skills = random.Random(0), {}
    while len(skills) < count:
        words = drawn(chance)
        description = "Use it to {verb} {kind} {thing} in {place} and report on {aim}.".format(**words)
        name = "{verb} {kind} {thing}".format(**words)
        skills[description] = {"id": name.replace(" ", "_"), "name": name, "description": description, "tags": []}
    return list(skills.values())


async def store_random_vectors(data_dir: Path, model: Model, skills: list[dict[str, Any]]) -> None:
    database, chance = Database(Settings(data_dir=data_dir)), np.random.default_rng(0)
    for start in range(0, len(skills), 250):
        rows = {}
        for skill in skills[start : start + 250]:
            parts = (chance.permutation(part) for part in model.embed("any text") if part is not None)
            wording = Wording(skill["id"], skill["name"], skill["description"])
            rows[Document(wording, 0).text_hash] = model.encode(Vector(*parts))
        await save_vectors(database, model.name, rows)
    await database.close()


async def measure(model: Model, count: int, *, cold: bool) -> None:
    skills = made_up_skills(count)
    cards = [
        {"name": f"Agent {at}", "description": "Office work.", "skills": skills[at : at + 10]}
        for at in range(0, count, 10)
    ]
    with tempfile.TemporaryDirectory() as data_dir:
        async with searchable_registry(Path(data_dir), DEFAULT_MODEL) as registry:
            server = psutil.Process(registry.process.pid)
            await registry.indexed()
            if not cold:
                await store_random_vectors(Path(data_dir), model, skills)
            start, spent = time.perf_counter(), sum(server.cpu_times()[:2])
            await registry.register(cards)
            await registry.indexed()
            seconds, spent = time.perf_counter() - start, sum(server.cpu_times()[:2]) - spent
            how = "from cold" if cold else "from stored vectors"
            print(f"{count:,} skills: registered and indexed {how} in {seconds:.0f} s ({spent:.0f} s of CPU)")

            for language, template in QUESTIONS.items():
                chance, alone, whole = random.Random(1), [], []
                for q in {template.format(**drawn(chance), number=number) for number in range(200)}:
                    start = time.perf_counter()
                    model.embed.__wrapped__(q)
                    alone.append(1000 * (time.perf_counter() - start))
                    start = time.perf_counter()
                    await registry.ask("search", q)
                    whole.append(1000 * (time.perf_counter() - start))
                print(
                    f"  a new {language} question: {median(whole):.1f} ms, p95 {quantiles(whole, n=20)[-1]:.1f} ms;"
                    f" {median(whole) / median(alone):.2f} times the {median(alone):.1f} ms of embedding it alone"
                )
            peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
            print(f"  memory: {server.memory_info().rss / 10**6:.0f} MB, peak {int(peak) / 976.6:.0f} MB", flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skills", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--embed-up-to", type=int, default=10_000)
    options = parser.parse_args()
    model = Model(Bert(model_folder(DEFAULT_MODEL)), Bert(model_folder(ENGLISH_COMPANION)))
    for count in options.skills:
        await measure(model, count, cold=count <= options.embed_up_to)


if __name__ == "__main__":
    asyncio.run(main())
