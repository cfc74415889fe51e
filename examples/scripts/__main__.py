"""Two scripts, first run from their tasks, then hosted as agents and called by skill."""

from pathlib import Path

from examples.stage import AGENT_REGISTRY, stage
from registry import DiscoveryClient
from registry.host import run

HERE = Path(__file__).parent

print("run: ", run(HERE / "tasks/hello.task.json").output)
print("run: ", run(HERE / "tasks/csv_analyzer.task.json").output)

with stage() as start, DiscoveryClient() as discovery:
    start(*AGENT_REGISTRY, "host", HERE / "cards/hello.card.yaml")
    start(*AGENT_REGISTRY, "host", HERE / "cards/csv_analyzer.card.yaml")

    print("host:", discovery.call("hello_world", "Hi", wait=60).text)
    # A hosted script takes a file as an upload, never as a path on its own machine.
    reply = discovery.call("csv_analyzer", data={"column_name": "amount"}, files=[HERE / "data/sales.csv"], wait=60)
    print("host:", reply.text)
