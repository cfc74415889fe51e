"""Times search through HTTP: indexing, new questions, one team's flood against another's question, and memory.

python -m benchmarks.search [--skills 10000 100000] [--skills-each 10] [--embed-up-to 10000]

The skills are made-up English ones, so both encoders run. A catalog larger than --embed-up-to is
given random stored vectors, as after a restart, since embedding takes time in proportion to the count.
"""

import argparse
import asyncio
import random
import re
import time
from collections import Counter
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import aiohttp
import numpy as np

from benchmarks.searching import Registry, searchable_registry
from registry.search import ENGLISH_COMPANION
from registry.search.bert import Bert
from registry.search.download import model_folder
from registry.search.matrix import Vector
from registry.search.model import Model
from registry.search.skills import IndexedSkill, Wording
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
            rows[IndexedSkill(wording, 0).text_hash] = model.encode(Vector(*parts))
        await save_vectors(database, model.name, rows)
    await database.close()


async def time_questions(registry: Registry, model: Model) -> None:
    for language, template in QUESTIONS.items():
        chance, alone, whole = random.Random(1), [], []
        questions = {template.format(**drawn(chance), number=number) for number in range(200)}
        spent = registry.cpu_seconds()
        for q in questions:
            start = time.perf_counter()
            model.embed.__wrapped__(q)
            alone.append(1000 * (time.perf_counter() - start))
            start = time.perf_counter()
            await registry.ask("search", q)
            whole.append(1000 * (time.perf_counter() - start))
        spent = 1000 * (registry.cpu_seconds() - spent) / len(questions)
        print(
            f"  a new {language} search: {median(whole):.1f} ms, p95 {quantiles(whole, n=20)[-1]:.1f} ms,"
            f" {spent:.1f} ms of CPU;"
            f" {median(whole) / median(alone):.2f} times the {median(alone):.1f} ms of embedding it alone"
        )


async def time_a_flood(registry: Registry) -> None:
    """One team's new questions, alone and while another team keeps 64 long ones in flight."""
    chance, statuses = random.Random(2), Counter[int]()
    token = registry.process.http.post("/v1/tokens", json={"name": "flood", "role": "reader", "owner": "flood"}).json()

    async def flood(http: aiohttp.ClientSession, route: str) -> None:
        while True:
            q = " ".join(chance.choices(" ".join(WORDS.values()).split(), k=1500))[: Settings.max_query_length]
            async with http.post(f"/v1/{route}", json={"q": q}) as reply:
                statuses[reply.status] += 1
            await asyncio.sleep(float(reply.headers.get("Retry-After", 0)))

    async def usual(route: str) -> float:
        times = []
        for _ in range(30):
            start = time.perf_counter()
            await registry.ask(route, QUESTIONS["English"].format(**drawn(chance)))
            times.append(1000 * (time.perf_counter() - start))
        return median(times)

    async with aiohttp.ClientSession(
        registry.process.url, headers={"Authorization": f"Bearer {token['token']}"}
    ) as http:
        for flooded, asked in (("search", "search"), ("resolve", "search"), ("resolve", "resolve")):
            statuses.clear()
            alone, tasks = await usual(asked), [asyncio.create_task(flood(http, flooded)) for _ in range(64)]
            await asyncio.sleep(0.5)
            beside = await usual(asked)
            for task in tasks:
                task.cancel()
            print(f"  {asked}: {alone:.0f} ms alone, {beside:.0f} beside a {flooded} flood that got {dict(statuses)}")
            await asyncio.sleep(3)  # what the flood left in the queue


async def measure(model: Model, count: int, each: int, *, cold: bool) -> None:
    skills = made_up_skills(count)
    cards = [
        {"name": f"Agent {at}", "description": "Office work.", "skills": skills[at : at + each]}
        for at in range(0, count, each)
    ]
    async with searchable_registry() as registry:
        await registry.indexed()
        if not cold:
            await store_random_vectors(registry.process.data_dir, model, skills)
        start, spent = time.perf_counter(), registry.cpu_seconds()
        await registry.register(cards)
        await registry.indexed()
        seconds, spent = time.perf_counter() - start, registry.cpu_seconds() - spent
        how = "from cold" if cold else "from stored vectors"
        print(f"{count:,} skills: registered and indexed {how} in {seconds:.0f} s ({spent:.0f} s of CPU)")
        await time_questions(registry, model)
        await time_a_flood(registry)
        server = registry.server
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
        print(f"  memory: {server.memory_info().rss / 10**6:.0f} MB, peak {int(peak) / 976.6:.0f} MB", flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skills", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--skills-each", type=int, default=10, help="Skills of each agent.")
    parser.add_argument("--embed-up-to", type=int, default=10_000)
    options = parser.parse_args()
    model = Model(Bert(model_folder(DEFAULT_MODEL)), Bert(model_folder(ENGLISH_COMPANION)))
    for count in options.skills:
        await measure(model, count, options.skills_each, cold=count <= options.embed_up_to)


if __name__ == "__main__":
    asyncio.run(main())
