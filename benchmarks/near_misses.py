"""Measures `resolve?q=` through HTTP on near misses: requests for what is close to a skill, but is not what it does.

python -m benchmarks.near_misses [--half tuning] [--show] [FLAG ...]

The catalogs in near_miss_catalogs/ are model-labelled. Resolve was tuned on those in tuning/, and not on those in
held_out/. Flags that are not listed here go to the registry.
"""

import asyncio
from collections import defaultdict
from pathlib import Path

import yaml

from benchmarks.searching import Registry, Tally, measure_halves, one_skill_card

CATALOGS = Path(__file__).with_name("near_miss_catalogs")


async def measure(registry: Registry, half: str, *, show: bool) -> None:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    whole = Tally()
    for path in sorted((CATALOGS / half).glob("*.yaml")):
        forms = yaml.safe_load(path.read_bytes())
        await registry.register([one_skill_card(id, *words) for id, words in forms.pop("skills").items()], path.stem)
        await registry.indexed()
        for form, requests in forms.items():
            for request, right in requests.items():
                answer = await registry.resolved(request, path.stem)
                for tally in (tallies[form], whole):
                    tally.add(answer, [right] if right else [])
                if show and answer != right:
                    print(f"  {request!r}: {answer}, not {right}")
    for form, tally in (tallies | {"all": whole}).items():
        print(f"{half:10}{form:9}{tally}", flush=True)


if __name__ == "__main__":
    asyncio.run(measure_halves(__doc__, measure))
