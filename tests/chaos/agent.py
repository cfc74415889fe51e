"""A stub agent: `agent.py PORT NAME SKILL [REGISTRY_URL ...]`. It needs only the standard library, to start quickly.

Given registries, it holds a lease as docs/api.md describes, and prints whether a heartbeat is open.
The names `sign-in` and `cardless` stand for servers that take over an agent's URL and say nothing of themselves.
"""

import itertools
import json
import os
import signal
import sys
import threading
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/.well-known/agent-card.json" and name != "cardless":
            interface = {"url": f"{url}/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
            skills = [{"id": skill, "name": skill, "description": skill, "tags": ["stub"]}]
            card = {"name": name, "description": name, "version": "1.0.0", "capabilities": {}, "skills": skills}
            self.reply(200, card | {"supportedInterfaces": [interface]})
        else:
            self.reply(404, {})

    def do_POST(self):
        probe = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(200, {"jsonrpc": "2.0", "id": probe["id"], "error": {"code": -32001, "message": "Task not found"}})

    def reply(self, status, body):
        status, body = (401, {"error": "Sign in"}) if name == "sign-in" else (status, body)
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


class Lease:
    def __init__(self, registries):
        self._registries = itertools.cycle(registries)
        self._registry, self._path = next(self._registries), None

    def hold(self):
        while True:
            try:
                if not self._path:
                    lease = self._send("POST", "/v1/agents", json.dumps({"url": url, "lease_seconds": 15}))["lease"]
                    self._path = f"/v1/leases/{lease['id']}"
                self._send("PUT", f"{self._path}?hold=10", timeout=12.5)
            except (OSError, HTTPException):
                print("closed", flush=True)
                self._registry = next(self._registries)
                time.sleep(0.2)

    def release_on_sigterm(self):
        signal.sigwait([signal.SIGTERM])
        try:
            if self._path:
                self._send("DELETE", self._path, timeout=2)
        finally:
            os._exit(0)

    def _send(self, method, path, body=None, timeout=10):
        headers = {"Authorization": f"Bearer {os.environ['AGENT_REGISTRY_TOKEN']}", "Content-Type": "application/json"}
        with closing(HTTPConnection(self._registry.removeprefix("http://"), timeout=timeout)) as connection:
            connection.request(method, path, body, headers)
            if method == "PUT":
                print("open", flush=True)
            reply = connection.getresponse()
            if reply.status == 404:
                self._path = None
            if reply.status >= 400:
                raise HTTPException(reply.status)
            return json.loads(reply.read() or "null")


if __name__ == "__main__":
    port, name, skill, *registries = sys.argv[1:]
    url = f"http://127.0.0.1:{port}"
    # A handler would not do: a signal that lands on another thread does not wake the main one.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM] if registries else [])
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
    threading.Thread(target=server.serve_forever, args=[3600], daemon=True).start()
    if registries:
        lease = Lease(registries)
        for job in (lease.hold, lease.release_on_sigterm):
            threading.Thread(target=job, daemon=True).start()
    sys.stdin.read()  # so that it ends with the run, however that ends
