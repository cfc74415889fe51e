import socket
import stat
import subprocess
import sys

import httpx
import psutil
import pytest
from httpx_sse import connect_sse

from registry.local import find_local
from tests.support.nginx import Nginx
from tests.support.processes import clean_environ, free_port, wait_until


def failed_start(tmp_path, *flags):
    command = [sys.executable, "-m", "registry", "serve", "--data-dir", tmp_path, "--port", str(free_port()), *flags]
    result = subprocess.run(command, capture_output=True, text=True, env=clean_environ(), timeout=60)
    assert result.returncode
    assert len(result.stderr.strip().splitlines()) == 1, result.stderr
    return result.stderr


def test_a_busy_port_gives_one_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in failed_start(tmp_path, "--port", str(taken.getsockname()[1]))


def test_a_wrong_database_url_gives_one_message_with_no_password(tmp_path, postgres, threads):
    (tmp_path / "notes.txt").write_text("These are notes, and no database. " * 20)
    causes = {
        "mysql://root:hunter2@127.0.0.1/registry": "must read postgresql://",
        f"postgresql://me:hunter2@127.0.0.1:{free_port()}/registry": "refused",
        f"postgresql://postgres:hunter2@127.0.0.1:{postgres.port}/postgres": "password authentication failed",
        "postgresql://me:hunter2@127.0.0.1:port/registry": "malformed",
        postgres.url("missing"): "does not exist",
        f"sqlite:///{tmp_path}/notes.txt": "not a database",
    }
    messages = threads.map(lambda url: failed_start(tmp_path, "--database-url", url), causes)

    for cause, message in zip(causes.values(), messages, strict=True):
        assert cause in message
        assert "hunter2" not in message


def test_the_first_start_makes_a_private_admin_token_that_outlives_a_kill(start_node, tmp_path):
    node = start_node(None, env={"AGENT_REGISTRY_ADMIN_TOKEN": ""})
    local = find_local(tmp_path)
    headers = {"Authorization": f"Bearer {local.token}"}
    agent = node.http.post("/v1/agents", json={"url": f"http://127.0.0.1:{free_port()}"}, headers=headers).json()

    node.kill()
    node.start()

    assert (local.url, find_local(tmp_path)) == (node.url, local)
    assert node.http.get(f"/v1/agents/{agent['id']}", headers=headers).status_code == 200
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("admin-token", "local.json")} == {0o600}
    assert local.token not in node.log


@pytest.mark.on_postgres
def test_workers_share_the_port_are_replaced_and_stop_together_with_requests_open(start_node, database_url, threads):
    node = start_node(database_url, "--workers", 2)
    lease = node.http.post("/v1/agents", json={"url": f"http://127.0.0.1:{free_port()}", "lease_seconds": 600}).json()

    def workers():
        return [child for child in psutil.Process(node.pid).children() if "spawn_main" in " ".join(child.cmdline())]

    workers()[0].kill()
    wait_until(lambda: node.log.count('"ready"') == 3 or ("replacing" in node.log and node.log.count('"ready"') == 2))
    remaining = workers()
    with httpx.Client(base_url=node.url, headers=node.http.headers, timeout=60) as http:
        held = threads.submit(http.put, f"/v1/leases/{lease['lease']['id']}?hold=400")
        with connect_sse(http, "GET", "/v1/watch") as source:
            events = source.iter_sse()
            next(events)
            assert node.terminate() == 0
            list(events)
        assert held.result().status_code == 200
    assert not any(worker.is_running() for worker in remaining)
    assert "Traceback" not in node.log


def test_the_watch_stream_passes_a_buffering_proxy(registry_process):
    with (
        Nginx(f"location / {{ proxy_pass {registry_process.url}; }}") as proxy,
        httpx.Client(base_url=proxy.url, headers=registry_process.http.headers, timeout=30) as http,
        connect_sse(http, "GET", "/v1/watch") as source,
    ):
        events = source.iter_sse()
        assert next(events).event == "keepalive"
        http.post("/v1/agents", json={"url": f"http://127.0.0.1:{free_port()}"})
        assert next(event for event in events if event.event != "keepalive").json()["type"] == "added"


def test_headers_without_end_are_refused(registry_process):
    with socket.create_connection(("127.0.0.1", registry_process.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Filler: " + b"x" * (128 * 1024))

        assert b"larger than the limit" in connection.recv(1000)
