"""Each page of the console, with 100 agents and with 10,000. None should take more than twice as long."""

import itertools
from collections.abc import Sequence

from benchmarks import rig
from benchmarks.fleet import skill_id


def main(sizes: Sequence[int] = (100, 10_000)) -> None:
    columns = []
    with rig.Rig() as bench:
        registry = bench.registry()
        for filled, size in itertools.pairwise((0, *sizes)):
            agent = rig.fill(registry, bench.fleet.urls(size - filled, start=filled))[0]
            paths = {
                "Fleet": "/",
                "Fleet, second page": "/?start=50",
                "Fleet, searched": "/?q=127.0",
                "Skills": "/skills",
                "Skill": f"/skills/default/{skill_id(0)}",
                "Agent": f"/agents/{agent['id']}",
                "Agent, before a drain": f"/agents/{agent['id']}?open=drain",
                "Try a query": f"/try?by=skill&q={skill_id(0)}",
                "Approvals": "/approvals",
                "Webhooks": "/webhooks",
                "Tokens": "/tokens",
                "Audit": "/audit",
            }
            get = registry.http.get
            columns.append([rig.median_ms(lambda it=it, get=get: get(it).raise_for_status()) for it in paths.values()])
    rows = [[name, *times, times[-1] / times[0]] for name, *times in zip(paths, *columns, strict=True)]
    rig.table("The console's pages (medians, ms)", ["", *(f"{size:,} agents" for size in sizes), "Ratio"], rows)
