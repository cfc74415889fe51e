"""Times a warm `agent-registry run` of Hello World against `python -c "import httpx"`. The goal is at most 3 times.

python -m benchmarks.scripts [--rounds 20]
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).parent.parent / "examples" / "scripts"
RUN = [sys.executable, "-m", "registry", "run"]
BASELINE = "import httpx"
GOAL = 3.0


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds

    with tempfile.TemporaryDirectory() as scratch:
        card = shutil.copytree(PROJECT, Path(scratch, "project")) / "cards" / "hello.card.yaml"
        card.write_text(card.read_text().replace("requires: [", 'requires: ["packaging", '))
        commands = {
            BASELINE: [sys.executable, "-c", BASELINE],
            "run, Hello World": [*RUN, str(PROJECT / "tasks" / "hello.task.json")],
            "run, in a cached environment": [*RUN, str(card), "--cache-dir", scratch],
        }
        # The commands take turns, so that a busy moment slows them alike. The first round warms the caches.
        times = [{name: seconds(command) for name, command in commands.items()} for _ in range(rounds + 1)][1:]

    medians = {name: statistics.median(turn[name] for turn in times) for name in commands}
    for name, median in medians.items():
        print(f"{name:30} {median * 1000:6.0f} ms  {median / medians[BASELINE]:.2f}x")
    sys.exit(max(medians.values()) > GOAL * medians[BASELINE])


if __name__ == "__main__":
    main()
