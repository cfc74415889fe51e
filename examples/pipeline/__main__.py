"""A pipeline that names skills and no address, and goes on when a translator dies."""

import time
from pathlib import Path

from examples.stage import AGENT_REGISTRY, stage
from registry import DiscoveryClient

CARDS = Path(__file__).with_name("cards")


def pipeline(discovery, english):
    # Translating twice does no harm, so another replica may take over even halfway through a call.
    chinese = discovery.call("translate_en2zh", english, idempotent=True).text
    keywords = discovery.call("extract_keywords", chinese, wait=60).data
    print(chinese, keywords, flush=True)


with stage() as start, DiscoveryClient() as discovery:
    translators = [start(*AGENT_REGISTRY, "host", CARDS / "translate_en2zh.card.yaml") for _ in range(2)]
    start(*AGENT_REGISTRY, "host", CARDS / "extract_keywords.card.yaml")
    while len(discovery.resolve_all("translate_en2zh", wait=60)) < len(translators):
        if any(translator.poll() is not None for translator in translators):
            raise SystemExit("A translator did not start.")
        time.sleep(0.1)

    pipeline(discovery, "The registry checks each agent. The orchestrator calls the registry, then calls an agent.")

    translators[0].kill()
    print("One of the two translators was killed.")

    pipeline(discovery, "An agent stops. The lease expires. Another agent renews a lease.")
