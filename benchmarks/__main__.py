"""Runs the benchmarks, on Linux, and prints their tables. Everything stays on loopback."""

import argparse
import resource
from pathlib import Path

from benchmarks import (
    alerts,
    apply,
    bad_day,
    bypasses,
    call_log,
    calls,
    capacity,
    churn,
    console,
    fairness,
    gateway,
    interfaces,
    liveness,
    messages,
    nodes,
    peers,
    samples,
    shapes,
    tasks,
    tools,
    usage,
)

MODULES = [peers, gateway, calls, bad_day, capacity, messages, liveness, interfaces, shapes, nodes, churn]
MODULES += [apply, usage, call_log, samples, fairness, bypasses, alerts, console, tasks, tools]
BENCHMARKS = {module.__name__.rpartition(".")[2]: module for module in MODULES}

parser = argparse.ArgumentParser(
    prog="make bench ARGS=",
    description=__doc__,
    epilog="\n".join(f"{name:12}{module.__doc__.splitlines()[0]}" for name, module in BENCHMARKS.items()),
    formatter_class=argparse.RawDescriptionHelpFormatter,
)
parser.add_argument("names", nargs="*", metavar="NAME", help="which to run; the first four if none is named")
parser.add_argument("--chart", type=Path, help="where `peers` writes its chart, as SVG")
options = parser.parse_args()
if unknown := set(options.names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark {unknown.pop()!r}")

resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
for name in options.names or list(BENCHMARKS)[:4]:
    peers.main(options.chart) if name == "peers" else BENCHMARKS[name].main()
