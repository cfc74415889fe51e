"""What the fault tests observe: resolves, and a caller in a loop."""

import threading
import time

from registry import RegistryError
from tests.support.processes import wait_until


def resolved(node, skill="echo"):
    """The names of the agents that a node hands out."""
    return sorted(
        match["name"] for match in node.http.get("/v1/resolve", params={"skill": skill}).json().get("matches", ())
    )


def until_resolved(node, *names):
    wait_until(lambda: resolved(node) == sorted(names))


class SteadyCaller(threading.Thread):
    def __init__(self, discovery):
        super().__init__(daemon=True)
        self.discovery, self.answered_by, self.failures = discovery, [], []
        self._stopping = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()

    def run(self):
        while not self._stopping.is_set():
            try:
                self.answered_by.append(self.discovery.call("echo", "hi").text.partition(":")[0])
            except RegistryError as error:
                self.failures.append(error)
            time.sleep(0.01)

    def until_answered_by(self, *names):
        """Wait until the latest calls have gone to each of these, and to no other."""
        start = len(self.answered_by)
        wait_until(lambda: len(self.answered_by) > start + 30 and set(self.answered_by[-30:]) == set(names))
