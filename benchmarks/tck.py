"""Runs the official A2A conformance tests against the registry's own agent and against `host`, on loopback.

python -m benchmarks.tck FOLDER [--python PYTHON]

FOLDER is a checkout of a2aproject/a2a-tck for A2A 1.0, and PYTHON has its requirements. It exits 1 if a test fails
that is not listed here with its reason.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from tests.support.processes import HttpProcess, RegistryProcess, free_port

CARD = Path(__file__).parent.parent / "examples" / "scripts" / "cards" / "hello.card.yaml"
# Neither agent sends push notifications, and the receiver of these tests would listen on every address.
NO_WEBHOOK = "not TestPushNotificationDelivery"

_BOTH = {
    "Artifact::": "A scripted scenario: it expects the TCK's own sample output.",
    "TestMessageResponse": "A scripted scenario: it expects the TCK's own sample output.",
    "test_agent_card_validates_against_schema": "On purpose: the card also has the fields that 0.3 clients need.",
}
EXPECTED_FAILURES = {
    "registry": _BOTH
    | {
        "test_no_snake_case_keys": "The TCK also reads the keys inside a data part, which are the agent's own.",
        "CORE-SEND-003": "It asks for ContentTypeNotSupportedError, gets it, and counts any error as a failure.",
    },
    "host": _BOTH | {"CORE-LIST-": "On purpose: callers cannot be told apart, so a list would show others' tasks."},
}


def run_tck(folder: Path, python: str, url: str, report: Path, chosen: str = NO_WEBHOOK) -> dict[str, tuple[str, str]]:
    """Each test's outcome, with the message of one that did not pass."""
    options = [f"--sut-host={url}", "--transport=jsonrpc", f"--junitxml={report}", "-k", chosen]
    subprocess.run([python, "-m", "pytest", "tests/compatibility", *options], cwd=folder, capture_output=True)
    outcomes = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname', '').rpartition('.')[2]}::{case.get('name')}"
        outcomes[name] = "passed", ""
        for result in case:
            # The TCK marks a SHOULD that is not met as an expected failure.
            failed = result.tag in ("failure", "error") or result.get("type") == "pytest.xfail"
            outcomes[name] = "failed" if failed else "skipped", result.get("message", "")
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()

    port, unexpected = free_port(), 0
    host = [sys.executable, "-m", "registry", "host", str(CARD), "--port", str(port)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        RegistryProcess(Path(scratch, "data"), "--public-reads") as registry,
        HttpProcess(host, port=port, ready_path="/.well-known/agent-card.json", env=registry.client_env) as hosted,
    ):
        for agent, url in (("registry", registry.url), ("host", hosted.url)):
            outcomes = run_tck(options.folder, options.python, url, Path(scratch, f"{agent}.xml"))
            print(agent, dict(Counter(outcome for outcome, _ in outcomes.values())))
            for name, (outcome, message) in outcomes.items():
                if outcome == "failed":
                    reason = next((why for part, why in EXPECTED_FAILURES[agent].items() if part in name), None)
                    unexpected += reason is None
                    print(f"  {name}: {reason or 'UNEXPECTED. ' + ' '.join(message.split())[:400]}")
    sys.exit(unexpected > 0)


if __name__ == "__main__":
    main()
