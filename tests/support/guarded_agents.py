"""Real a2a-sdk agents in the test's own event loop, served over TLS behind a check of each request's credential."""

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager, nullcontext

import grpc
import trustme
import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, a2a_pb2_grpc
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from tests.support.harness import eventually


class Authority:
    """A private certificate authority, whose file a registry takes as `ca_file`."""

    def __init__(self, folder):
        self.issue = (ca := trustme.CA()).issue_cert
        self.pem, self.file = ca.cert_pem.bytes(), folder / "ca.pem"
        self.server = ca.issue_cert("127.0.0.1", "agent.test")
        self.file.write_bytes(self.pem)

    def server_tls(self, *, needs_certificate=False):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.configure_cert(tls)
        tls.load_verify_locations(self.file)
        tls.verify_mode = ssl.CERT_REQUIRED if needs_certificate else ssl.CERT_NONE
        return tls


class _Echo(AgentExecutor):
    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_text_message(f"echo: {context.get_user_input()}"))

    async def cancel(self, context, event_queue):
        raise NotImplementedError


class _Guard(grpc.aio.ServerInterceptor):
    def __init__(self, admits):
        self._admits = admits

    async def intercept_service(self, continuation, details):
        async def refuse(request, context):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, repr(details.invocation_metadata))

        is_admitted = self._admits(dict(details.invocation_metadata), {})
        return await continuation(details) if is_admitted else grpc.unary_unary_rpc_method_handler(refuse)


class _Server(uvicorn.Server):
    capture_signals = nullcontext


@asynccontextmanager
async def guarded_agent(authority, skill, admits, *, binding="JSONRPC", guards_card=False, needs_certificate=False):
    """Yields its URL and its endpoint's. `admits` takes a request's headers, in lower case, and its query."""
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"https://127.0.0.1:{listener.getsockname()[1]}"
    endpoint, grpc_server = f"{url}/a2a", None
    if binding == "GRPC":
        grpc_server = grpc.aio.server(interceptors=[_Guard(admits)])
        pair = (authority.server.private_key_pem.bytes(), authority.server.cert_chain_pems[0].bytes())
        tls = grpc.ssl_server_credentials([pair], authority.pem, require_client_auth=needs_certificate)
        endpoint = f"127.0.0.1:{grpc_server.add_secure_port('127.0.0.1:0', tls)}"
    card = AgentCard(
        name=skill,
        description="Repeats the text it is sent.",
        version="1.0.0",
        supported_interfaces=[AgentInterface(url=endpoint, protocol_binding=binding, protocol_version="1.0")],
        capabilities=AgentCapabilities(),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id=skill, name=skill, description="Repeats a text.", tags=["echo"])],
    )
    handler = DefaultRequestHandler(_Echo(), InMemoryTaskStore(), card)
    routes = create_jsonrpc_routes(handler, "/a2a") + create_rest_routes(handler, path_prefix="/a2a")
    app = Starlette(routes=create_agent_card_routes(card) + routes)

    async def guarded(scope, receive, send):
        request = Request(scope)
        is_open = request.url.path.startswith("/.well-known/") and not guards_card
        is_admitted = is_open or admits(request.headers, request.query_params)
        await (app if is_admitted else PlainTextResponse(repr(scope), 401))(scope, receive, send)

    config = uvicorn.Config(guarded, lifespan="off", ws="none", log_config=None, access_log=False)
    config.load()
    config.ssl = authority.server_tls(needs_certificate=needs_certificate and binding != "GRPC")
    server = _Server(config)
    server.force_exit = True
    serving = asyncio.create_task(server.serve([listener]))
    if grpc_server:
        a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), grpc_server)
        await grpc_server.start()
    await eventually(lambda: server.started)
    try:
        yield url, f"grpcs://{endpoint}" if grpc_server else endpoint
    finally:
        server.should_exit = True
        await serving
        if grpc_server:
            await grpc_server.stop(None)
