"""The whole HTTP API as typed, synchronous methods, for the CLI and for admin scripts. Nothing is cached."""

from __future__ import annotations

import ssl
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import httpx

from registry.client.exchange import ApiRequest, decode, exchange, http_client, lookup, path_of
from registry.client.location import Location
from registry.protocol.approvals import Approval, ApprovalPage, Decision
from registry.protocol.calls import CallPage, LoggedCall
from registry.protocol.contests import Contest
from registry.protocol.credentials import CallersChange, Credential, CredentialRequest, Reencrypted
from registry.protocol.schemas import (
    Agent,
    AgentPage,
    AgentPatch,
    AgentRegistration,
    AuditEntry,
    HistoryEntry,
    Identity,
    NewToken,
    Page,
    RegisteredAgent,
    Report,
    Resolution,
    SearchPage,
    SkillSummary,
    TagSummary,
    Token,
    TokenRequest,
)
from registry.protocol.tokens import RemovedOwner, Rotation, TokenPatch
from registry.protocol.usage import CallerUsage, Dependents, UsageRow, VersionUsage
from registry.protocol.webhooks import Delivery, NewWebhook, Webhook, WebhookRequest

T = TypeVar("T")


class Paged(Protocol[T]):
    """A page of any list, whether or not it has a `total`."""

    @property
    def items(self) -> list[T]: ...

    @property
    def next_cursor(self) -> str | None: ...


class RegistryApi:
    """Keyword arguments become the route's parameters, such as filters, `limit` and `cursor`. None omits one."""

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        *,
        token: str | Callable[[], str] | None = None,
        timeout: float = 30.0,
        verify: ssl.SSLContext | None = None,
    ) -> None:
        self.location = Location(url, token)
        self._timeout = timeout
        self._http = http_client(httpx.Client, verify, tls=self.location.uses_tls)

    def __enter__(self) -> RegistryApi:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def whoami(self) -> Identity:
        return decode(self.request("GET", "/v1/whoami"), Identity)

    def register(
        self, registration: AgentRegistration, *, wait: float | None = None, dry_run: bool = False
    ) -> RegisteredAgent:
        """Register a URL, and wait up to `wait` seconds for the first verdict.

        A dry run validates but stores nothing.
        """
        reply = self.request("POST", "/v1/agents", registration, wait=wait, dry_run=dry_run or None)
        return decode(reply, RegisteredAgent)

    def agents(self, **parameters: Any) -> AgentPage:
        return decode(self.request("GET", "/v1/agents", **parameters), AgentPage)

    def agent(self, agent_id: str) -> Agent:
        return decode(self.request("GET", path_of("agents", agent_id)), Agent)

    def update(self, agent_id: str, patch: AgentPatch) -> Agent:
        return decode(self.request("PATCH", path_of("agents", agent_id), patch), Agent)

    def remove(self, agent_id: str) -> None:
        self.request("DELETE", path_of("agents", agent_id))

    def card(self, agent_id: str) -> dict[str, Any]:
        """Return the card in A2A 1.0 form, with repaired URLs."""
        return decode(self.request("GET", path_of("agents", agent_id, "card")), dict[str, Any])

    def published_card(self, agent_id: str) -> bytes:
        return self.request("GET", path_of("agents", agent_id, "card"), **{"as": "published"}).content

    def history(self, agent_id: str, **parameters: Any) -> Page[HistoryEntry]:
        return decode(self.request("GET", path_of("agents", agent_id, "history"), **parameters), Page[HistoryEntry])

    def refresh(self, agent_id: str, *, wait: float | None = None) -> Agent:
        return decode(self.request("POST", path_of("agents", agent_id, "refresh"), wait=wait), Agent)

    def suspect(self, agent_id: str) -> None:
        self.request("POST", path_of("agents", agent_id, "suspect"))

    def skills(self, **parameters: Any) -> Page[SkillSummary]:
        return decode(self.request("GET", "/v1/skills", **parameters), Page[SkillSummary])

    def tags(self, **parameters: Any) -> Page[TagSummary]:
        return decode(self.request("GET", "/v1/tags", **parameters), Page[TagSummary])

    def resolve(self, skill: str | None = None, *, q: str | None = None, **parameters: Any) -> Resolution:
        request = lookup("/v1/resolve", {"skill": skill, "q": q, **parameters}, timeout=self._timeout)
        return decode(self._send(request), Resolution)

    def search(self, q: str, **parameters: Any) -> SearchPage:
        return decode(self._send(lookup("/v1/search", {"q": q, **parameters}, timeout=self._timeout)), SearchPage)

    def check(self, card: bytes) -> Report:
        return decode(self.request("POST", "/v1/check", card), Report)

    def create_token(self, token: TokenRequest) -> NewToken:
        return decode(self._post_once("/v1/tokens", token), NewToken)

    def tokens(self, **parameters: Any) -> Page[Token]:
        return decode(self.request("GET", "/v1/tokens", **parameters), Page[Token])

    def update_token(self, token_id: str, patch: TokenPatch) -> Token:
        return decode(self.request("PATCH", path_of("tokens", token_id), patch), Token)

    def rotate_token(self, token_id: str, *, overlap_seconds: int = Rotation().overlap_seconds) -> NewToken:
        return decode(self._post_once(path_of("tokens", token_id, "rotate"), Rotation(overlap_seconds)), NewToken)

    def revoke_token(self, token_id: str) -> None:
        self.request("DELETE", path_of("tokens", token_id))

    def remove_owner(self, owner: str, *, dry_run: bool = False) -> RemovedOwner:
        """Remove an owner and everything that it owns. For a large owner, this may take minutes."""
        request = ApiRequest("DELETE", "/v1/owners", {"owner": owner, "dry_run": dry_run}, timeout=self._timeout + 600)
        return decode(self._send(request), RemovedOwner)

    def decide(self, decision: Decision) -> Approval:
        """Approve or block an owner's skill."""
        return decode(self.request("POST", "/v1/approvals", decision), Approval)

    def approvals(self, **parameters: Any) -> ApprovalPage:
        return decode(self.request("GET", "/v1/approvals", **parameters), ApprovalPage)

    def withdraw_decision(self, approval_id: str) -> None:
        self.request("DELETE", path_of("approvals", approval_id))

    def stop_requiring_approval(self, namespace: str) -> None:
        self.request("DELETE", path_of("approvals", "required", namespace))

    def contests(self, **parameters: Any) -> Page[Contest]:
        return decode(self.request("GET", "/v1/contests", **parameters), Page[Contest])

    def allow_hold(self, agent_id: str) -> Agent:
        return decode(self.request("PUT", path_of("agents", agent_id, "hold")), Agent)

    def withdraw_hold(self, agent_id: str) -> Agent:
        return decode(self.request("DELETE", path_of("agents", agent_id, "hold")), Agent)

    def create_webhook(self, webhook: WebhookRequest) -> NewWebhook:
        return decode(self._post_once("/v1/webhooks", webhook), NewWebhook)

    def webhooks(self, **parameters: Any) -> Page[Webhook]:
        return decode(self.request("GET", "/v1/webhooks", **parameters), Page[Webhook])

    def test_webhook(self, webhook_id: str) -> Delivery:
        return decode(self.request("POST", path_of("webhooks", webhook_id, "test")), Delivery)

    def resume_webhook(self, webhook_id: str) -> Webhook:
        return decode(self.request("POST", path_of("webhooks", webhook_id, "resume")), Webhook)

    def remove_webhook(self, webhook_id: str) -> None:
        self.request("DELETE", path_of("webhooks", webhook_id))

    def create_credential(self, credential: CredentialRequest) -> Credential:
        return decode(self._post_once("/v1/credentials", credential), Credential)

    def credentials(self, **parameters: Any) -> Page[Credential]:
        return decode(self.request("GET", "/v1/credentials", **parameters), Page[Credential])

    def replace_credential(self, name: str, credential: CredentialRequest) -> Credential:
        return decode(self.request("PUT", path_of("credentials", name), credential), Credential)

    def remove_credential(self, name: str, *, owner: str | None = None, force: bool = False) -> None:
        self.request("DELETE", path_of("credentials", name), owner=owner, force=force or None)

    def reencrypt_credentials(self) -> Reencrypted:
        return decode(self.request("POST", "/v1/reencrypt"), Reencrypted)

    def audit(self, **parameters: Any) -> Page[AuditEntry]:
        return decode(self.request("GET", "/v1/audit", **parameters), Page[AuditEntry])

    def usage(self, **parameters: Any) -> Page[UsageRow]:
        return decode(self.request("GET", "/v1/usage", **parameters), Page[UsageRow])

    def usage_by_version(self, skill: str, **parameters: Any) -> Page[VersionUsage]:
        return decode(self.request("GET", "/v1/usage/versions", skill=skill, **parameters), Page[VersionUsage])

    def calls(self, **parameters: Any) -> CallPage:
        return decode(self.request("GET", "/v1/calls", **parameters), CallPage)

    def call(self, call_id: str) -> LoggedCall:
        return decode(self.request("GET", path_of("calls", call_id)), LoggedCall)

    def dependents(self, agent_id: str) -> Dependents:
        return decode(self.request("GET", path_of("agents", agent_id, "dependents")), Dependents)

    def shut_out_by(self, agent_id: str, change: CallersChange) -> Page[CallerUsage]:
        """Return the last week's callers that the change would shut out, without making the change."""
        return decode(self.request("POST", path_of("agents", agent_id, "shut-out"), change), Page[CallerUsage])

    def request(self, method: str, path: str, body: Any = None, /, **parameters: Any) -> httpx.Response:
        """Send a request to any route. The body is bytes, or a value to send as JSON."""
        return self._send(ApiRequest(method, path, parameters, body, self._timeout + (parameters.get("wait") or 0)))

    def _post_once(self, path: str, body: Any) -> httpx.Response:
        return self._send(ApiRequest("POST", path, body=body, timeout=self._timeout, repeatable=False))

    def _send(self, request: ApiRequest) -> httpx.Response:
        self.location.renew_token()
        flow = exchange(self.location, request)
        attempt = next(flow)
        while True:
            outcome: httpx.Response | httpx.RequestError
            try:
                outcome = self._http.send(attempt)
            except httpx.RequestError as error:
                outcome = error
            try:
                attempt = flow.send(outcome)
            except StopIteration as done:
                response: httpx.Response = done.value
                return response


def every(method: Callable[..., Paged[T]], *arguments: Any, **parameters: Any) -> Iterator[T]:
    """Yield the items of every page of a list, as in `every(api.agents, status="live")`."""
    cursor = None
    while True:
        page = method(*arguments, **{"limit": 500, **parameters, "cursor": cursor})
        yield from page.items
        if not (cursor := page.next_cursor):
            return
