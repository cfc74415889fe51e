"""The servers that the registry is measured against, each on loopback and in its best mode."""

import gc
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import uvicorn
from yarl import URL

from benchmarks.fleet import card, skill_id, skills_of
from benchmarks.rig import Burst, send_all
from registry.server.http import HttpProtocol
from tests.support.environments import environment
from tests.support.processes import HttpProcess, free_port
from tests.support.programs import program


class Consul(HttpProcess):
    """One durable server, with no ACLs. It is told that each service passes, so it runs no checks of its own."""

    def __init__(self, folder: Path) -> None:
        port = free_port()
        config = {
            "server": True,
            "bootstrap_expect": 1,
            "data_dir": str(folder / f"consul-{port}"),
            "bind_addr": "127.0.0.1",
            "log_level": "err",
            "disable_update_check": True,
            "performance": {"raft_multiplier": 1},
            "ports": {"http": port, "dns": -1, "serf_wan": -1, "serf_lan": free_port(), "server": free_port()},
        }
        (folder / "consul.json").write_text(json.dumps(config))
        command = [program("consul"), "agent", "-config-file", folder / "consul.json"]
        super().__init__(command, port=port, ready_path="/v1/catalog/nodes")

    @staticmethod
    def version() -> str:
        return subprocess.run([program("consul"), "version"], capture_output=True, text=True).stdout.split()[1][1:]

    def register(self, urls: Sequence[str], start: int = 0) -> Burst:
        def service(number: int, url: URL) -> dict[str, Any]:
            name = skill_id(skills_of("usual", number)[0])
            return {
                "Node": f"host-{url.port}",
                "Address": url.host,
                "Service": {"ID": str(number), "Service": name, "Port": url.port, "Meta": {"url": f"{url}/rpc"}},
                "Check": {"CheckID": str(number), "Name": "probe", "Status": "passing", "ServiceID": str(number)},
            }

        services = (service(number, URL(url)) for number, url in enumerate(urls, start))
        return send_all("PUT", [f"{self.url}/v1/catalog/register"], services, {})[1]


class PythonA2A(HttpProcess):
    """It keeps agents in memory only, checks none, and can only list them all."""

    def __init__(self) -> None:
        port = free_port()
        code = f"from python_a2a.discovery import AgentRegistry; AgentRegistry().run('127.0.0.1', {port})"
        super().__init__([environment("python-a2a"), "-c", code], port=port, ready_path="/registry/agents")

    def register(self, urls: Sequence[str]) -> Burst:
        cards = (card(url, "usual", number) | {"url": url} for number, url in enumerate(urls))
        return send_all("POST", [f"{self.url}/registry/register"], cards, {})[1]


class Ceiling(HttpProcess):
    """A bare ASGI app, on the registry's own protocol class, that returns the same bytes to every request."""

    def __init__(self, body: str) -> None:
        port = free_port()
        super().__init__([sys.executable, "-m", "benchmarks.rivals", str(port), body], port=port, ready_path="/")


def serve_bytes(port: int, body: bytes) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]

    async def app(scope: Any, receive: Any, send: Any) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    gc.set_threshold(10_000)  # as the registry has it
    options = {"lifespan": "off", "access_log": False, "proxy_headers": False, "server_header": False}
    uvicorn.run(app, port=port, http=HttpProtocol, **options)


if __name__ == "__main__":
    serve_bytes(int(sys.argv[1]), sys.argv[2].encode())
