"""One request to the registry, with failover between its nodes. `exchange` does no I/O: its callers do."""

import ssl
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from registry import __version__
from registry.client.filters import to_parameters
from registry.client.location import Location, RegistryNode
from registry.protocol.calls import REQUEST_ID
from registry.protocol.errors import ConfigurationError, InvalidRequest, RegistryError, RegistryUnavailable
from registry.protocol.retry_after import retry_after_seconds
from registry.protocol.schemas import ProblemDetails
from registry.protocol.tls import default_tls

T = TypeVar("T")
C = TypeVar("C", httpx.Client, httpx.AsyncClient)

CONNECT_SECONDS = 3.0
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.UnsupportedProtocol)
PRIVATE_CA = "If a private CA made its certificate, name that CA's file in SSL_CERT_FILE."
_LONGEST_QUERY_IN_URL = 200  # characters; a Chinese one takes nine when percent-encoded
_LONGEST_RETRY_AFTER = 120.0  # a proxy may ask for an hour, and the agent has no lease while it waits


@dataclass(frozen=True)
class ApiRequest:
    method: str
    path: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    body: Any = None
    timeout: float = 10.0
    repeatable: bool = True

    def to(self, node: RegistryNode) -> httpx.Request:
        headers = {"User-Agent": f"agent-registry-client/{__version__}", "Content-Type": "application/json"}
        if node.token:
            headers["Authorization"] = f"Bearer {node.token}"
        try:
            return httpx.Request(
                self.method,
                node.url + self.path,
                params=to_parameters(self.parameters),
                content=self.body if isinstance(self.body, bytes | None) else msgspec.json.encode(self.body),
                headers=headers,
                extensions={"timeout": httpx.Timeout(self.timeout, connect=CONNECT_SECONDS).as_dict()},
            )
        except (UnicodeError, TypeError, httpx.InvalidURL) as error:
            raise InvalidRequest(f"The request cannot be sent: {error}.") from error


def lookup(path: str, parameters: Mapping[str, Any], *, timeout: float = 10.0) -> ApiRequest:
    """Build a resolve or search request. A long question is sent in the body of a POST."""
    if len(parameters.get("q") or "") > _LONGEST_QUERY_IN_URL:
        return ApiRequest("POST", path, body=to_parameters(parameters), timeout=timeout)
    return ApiRequest("GET", path, parameters, timeout=timeout)


def path_of(collection: str, item_id: str, action: str = "") -> str:
    if not item_id.strip("."):
        raise InvalidRequest(f"{item_id!r} is not an id. List the {collection} to find one.")
    return f"/v1/{collection}/{quote(item_id, safe='')}/{action}".rstrip("/")


def exchange(
    location: Location, request: ApiRequest
) -> Generator[httpx.Request, httpx.Response | httpx.RequestError, httpx.Response]:
    """Yield each request to send, and receive its response or error.

    Return the first successful response, or raise a `RegistryError`.
    """
    unanswered: list[str] = []
    busy: RegistryError | None = None
    waits: list[float] = []  # the `Retry-After` of each node, or of a proxy in front of it
    for node in location.nodes():
        attempt = request.to(node)
        outcome = yield attempt
        if isinstance(outcome, httpx.RequestError):
            unanswered.append(f"{node.url} ({describe(outcome)})")
        elif outcome.is_success:
            return outcome
        elif (error := _problem(outcome)) is None:
            moved = f" to {outcome.headers['Location']}" if outcome.has_redirect_location else ""
            unanswered.append(f"{node.url} (HTTP {outcome.status_code}{moved}, which is not a registry's reply)")
        elif outcome.is_server_error:
            busy = error
        else:
            if outcome.status_code == httpx.codes.UNAUTHORIZED:
                location.forget()
                if node not in location.nodes():  # the local registry has just written its token
                    return (yield from exchange(location, request))
            raise error
        waits.append(_retry_after(outcome) or 0.0)
        location.demote(attempt.url)
        if not request.repeatable and not isinstance(outcome, NEVER_SENT):
            break
    else:
        location.forget()
    where = " or ".join(unanswered)
    advice = "Start one with `agent-registry serve`, or set AGENT_REGISTRY_URL to your registry's URL."
    if "CERTIFICATE_VERIFY_FAILED" in where:
        advice = PRIVATE_CA
    failure = busy or RegistryUnavailable(f"No registry answers at {where}. {advice}")
    failure.retry_after = min(waits) or None  # a node that asked for no wait may be back at any time
    raise failure


def decode(response: httpx.Response, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=kind)
    except msgspec.DecodeError as error:
        raise RegistryUnavailable(
            f"{response.url.copy_with(query=None)} did not answer as a registry does ({error}). Check its URL."
        ) from error


def describe(error: BaseException) -> str:
    """Return the cause of a network error in a few words, since httpx's own message is often empty."""
    if isinstance(error, httpx.TimeoutException):
        return "timed out"
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ConnectionRefusedError):
            return "connection refused"
        cause = cause.__cause__ or cause.__context__
    return str(error).rstrip(".") or "connection lost"


def _problem(response: httpx.Response) -> RegistryError | None:
    try:
        problem = msgspec.json.decode(response.content, type=ProblemDetails)
    except msgspec.DecodeError:
        return None
    error = RegistryError.from_problem(problem, retry_after=_retry_after(response))
    error.request_id = response.headers.get(REQUEST_ID)
    return error


def _retry_after(outcome: httpx.Response | httpx.RequestError) -> float | None:
    seconds = retry_after_seconds(outcome.headers.get("Retry-After")) if isinstance(outcome, httpx.Response) else None
    return seconds and min(seconds, _LONGEST_RETRY_AFTER)


def http_client(kind: type[C], verify: ssl.SSLContext | None, *, tls: bool = True, **options: Any) -> C:
    try:
        return kind(
            # Loading CA certificates takes longer than a request, so use an empty context if no URL needs TLS.
            verify=verify or (default_tls() if tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)),
            # Bypass the environment's proxy for loopback: it cannot reach it, and must not see the local token.
            mounts=dict.fromkeys(["all://localhost", "all://127.0.0.1", "all://[::1]"]),
            # Servers close an idle connection after as little as two seconds, which would race with a request.
            # httpx's work for each request grows with the square of its idle connections, so few are kept.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=16, keepalive_expiry=1.5),
            **options,
        )
    except (ImportError, ValueError, httpx.InvalidURL) as error:
        raise ConfigurationError(
            f"The proxy settings cannot be used: {str(error).rstrip('.')}. "
            "Correct or unset HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY, or their lower-case forms."
        ) from error
