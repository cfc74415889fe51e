"""What the agent scripts share. They run in other environments, so this needs only Python 3.10 and uvicorn."""

import argparse
import asyncio
from contextlib import ExitStack, contextmanager

import uvicorn
from starlette.responses import JSONResponse
from starlette.routing import Route

HOST = "127.0.0.1"


class Agent:
    """The command line's options, and the agent's own work: it answers "NAME: TEXT" and counts its runs."""

    def __init__(self, *bindings):
        parser = argparse.ArgumentParser()
        parser.add_argument("--port", type=int, required=True)
        parser.add_argument("--grpc-port", type=int)
        parser.add_argument("--public-url", help="the URL to advertise and register, as behind a load balancer")
        parser.add_argument("--name", default="Echo")
        parser.add_argument("--version", default="1.0.0")
        parser.add_argument("--skills", nargs="+", default=["echo"])
        parser.add_argument("--bindings", nargs="+", choices=bindings, default=["JSONRPC"], help="preferred first")
        parser.add_argument("--compat", action="store_true", help="on SDK 1.x, also speak A2A 0.3")
        parser.add_argument("--delay", type=float, default=0, help="seconds that an answer takes")
        parser.add_argument("--tasks", choices=["streamed", "polled"], help="on SDK 1.x, answer with a task")
        parser.add_argument("--register", action="store_true", help="hold a lease at AGENT_REGISTRY_URL")
        parser.parse_args(namespace=self)
        self.url = self.public_url or f"http://{HOST}:{self.port}"
        self.runs = 0

    def address(self, binding):
        return {"JSONRPC": f"{self.url}/", "HTTP+JSON": f"{self.url}/rest", "GRPC": f"{HOST}:{self.grpc_port}"}[binding]

    def card_fields(self, skill_type):
        """The fields that every SDK's card has."""
        return {
            "name": self.name,
            "description": "Repeats the text it is sent.",
            "version": self.version,
            "default_input_modes": ["text/plain"],
            "default_output_modes": ["text/plain"],
            "skills": [
                skill_type(id=skill, name=skill, description=f"Handles {skill} requests.", tags=["echo"])
                for skill in self.skills
            ],
        }

    async def answer(self, text):
        self.runs += 1
        await asyncio.sleep(self.delay)
        return f"{self.name}: {text}"

    @contextmanager
    def registration(self):
        with ExitStack() as stack:
            if self.register:
                from registry import DiscoveryClient

                stack.enter_context(stack.enter_context(DiscoveryClient()).register(self.url))
            yield

    def serve(self, app, add_grpc_services=None):
        """Run a Starlette app, and a gRPC server beside it if that binding was asked for."""
        app.router.routes.insert(0, Route("/runs", lambda request: JSONResponse(self.runs)))
        with self.registration():
            asyncio.run(self._serve(app, add_grpc_services))

    async def _serve(self, app, add_grpc_services):
        if "GRPC" in self.bindings:
            import grpc

            server = grpc.aio.server()
            add_grpc_services(server)
            server.add_insecure_port(self.address("GRPC"))
            await server.start()
        await uvicorn.Server(uvicorn.Config(app, host=HOST, port=self.port, log_level="warning")).serve()
