"""Makes the registry match a list of registrations. It keeps no state: `managed_by` marks the agents that it made."""

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import msgspec
from msgspec.structs import replace
from yarl import URL

from registry.client.api import RegistryApi, every
from registry.domain import call_settings
from registry.domain.filters import PLACE_SEPARATOR
from registry.domain.records import digest
from registry.domain.urls import url_key
from registry.protocol.errors import Forbidden, NotFound, RateLimited, RegistryError, Unauthorized
from registry.protocol.schemas import Agent, AgentRegistration, Identity
from registry.sync.pruning import skills_at_stake
from registry.sync.settings import DEFAULTS, call_settings_of

_WRITERS = 16  # requests at once, which the registry commits in groups


@dataclass(frozen=True)
class SyncStep:
    """What to do about one URL. `changes` holds each setting's old value and its new one."""

    action: Literal["add", "update", "replace", "remove", "keep"]
    wanted: AgentRegistration | None
    agent: Agent | None
    changes: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    @property
    def subject(self) -> AgentRegistration | Agent:
        subject = self.wanted or self.agent
        assert subject is not None
        return subject


def key_of(agent: AgentRegistration | Agent) -> str:
    """Return a key that is the same for every spelling of a URL within a namespace, as in the registry."""
    assert agent.namespace
    return url_key(agent.namespace, URL(agent.url))


def plan(wanted: Iterable[AgentRegistration], agents: Iterable[Agent]) -> list[SyncStep]:
    """Return a step for each registration, in order, and then one to remove each agent that is left."""
    left = {key_of(agent): agent for agent in agents}
    steps = []
    for registration in wanted:
        agent = left.pop(key_of(registration), None)
        changes = _changes(agent, registration)
        steps.append(SyncStep("add" if not agent else "update" if changes else "keep", registration, agent, changes))
    return steps + [SyncStep("remove", None, agent) for agent in left.values()]


def _changes(agent: Agent | None, registration: AgentRegistration) -> dict[str, tuple[Any, Any]]:
    old = {name: getattr(agent, name) for name in DEFAULTS} if agent else dict(DEFAULTS)
    old["card"] = agent and agent.sent_card_digest
    new = _settings(registration)
    new["card"] = digest(msgspec.json.encode(registration.card)) if registration.card else None
    old |= _comparable(call_settings_of(agent))
    new |= _comparable(_call_settings(registration))
    if agent and not agent.leases:  # an agent with a lease reports its own readiness
        old["not_ready"], new["not_ready"] = agent.not_ready, registration.not_ready
    return {name: (old[name], value) for name, value in new.items() if value != old[name]}


def _settings(registration: AgentRegistration) -> dict[str, Any]:
    """Return every setting, defaults included, since the registry would keep the old value of one left out."""
    given = {name: value for name in DEFAULTS if (value := getattr(registration, name)) is not None}
    return DEFAULTS | {"card": registration.card or {}} | given


def _call_settings(registration: AgentRegistration) -> dict[str, Any]:
    """Return every call setting, defaults included. `callers` is the exception: omitting it must not open the agent."""
    given = {name: value for name in call_settings.NAMES if (value := getattr(registration, name)) is not None}
    return {name: default for name, default in call_settings.DEFAULTS.items() if name != "callers"} | given


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings in plain JSON types, with `callers` sorted."""
    plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(settings))
    return plain | {"callers": sorted(set(plain["callers"]))} if "callers" in plain else plain


def token_identity(api: RegistryApi) -> Identity:
    """Return the token's identity, or raise if the token cannot register agents."""
    identity = api.whoami()
    if identity.role == "reader":
        raise Forbidden("This needs a publisher's token. Give it as --token, or in AGENT_REGISTRY_TOKEN.")
    return identity


class Reconciler:
    """Acts on the agents of one owner that are `managed_by` one name. The registry refuses to let it take others."""

    def __init__(self, api: RegistryApi, owner: str, name: str, place: str | None = None) -> None:
        """Pass a `place` if the name may not be unique. New agents are then marked with both."""
        self._api, self._owner, self.name = api, owner, name
        self._mark = f"{name}{PLACE_SEPARATOR}{place}" if place else name

    def may_remove(self, agent: Agent) -> bool:
        return self._mark in (self.name, agent.managed_by)

    def agents(self, namespace: str | None = None) -> list[Agent]:
        return list(every(self._api.agents, owner=self._owner, managed_by=self.name, namespace=namespace))

    def skills_at_stake(self, removals: Sequence[SyncStep]) -> dict[str, set[str]]:
        """Return, by agent id, the skills that these removals would leave with no live agent of any owner."""
        leaving = {step.agent.id: step.agent.namespace for step in removals if step.agent}
        agents = [agent for name in set(leaving.values()) for agent in every(self._api.agents, namespace=name)]
        return skills_at_stake(leaving, agents)

    def take(self, steps: Sequence[SyncStep], *, dry_run: bool = False) -> list[Agent | RegistryError | None]:
        """Take the steps.

        Each gives its agent, a refusal, or None for a removal. Raise if the registry cannot be used.
        """
        with ThreadPoolExecutor(_WRITERS) as pool:
            return list(pool.map(partial(self._try, dry_run=dry_run), steps))

    def verdicts(self, written: Mapping[str, Agent], seconds: float) -> tuple[list[Agent], set[str]]:
        """Wait until each written agent has been checked again. Return all agents, and the ids still unchecked."""
        deadline, unchecked = time.monotonic() + seconds, set(written)
        while True:
            started = time.monotonic()
            agents = self.agents()
            # A list reads statuses before check times, so only the list after the last check is sure to be current.
            if not unchecked:
                return agents, unchecked
            unchecked &= {
                agent.id
                for agent in agents
                if agent.id in written
                and (agent.condition == "pending" or agent.checked_at in (None, written[agent.id].checked_at))
            }
            if unchecked:
                if started >= deadline:
                    return agents, unchecked
                time.sleep(max(0.05, time.monotonic() - started))  # a long list is read less often

    def _try(self, step: SyncStep, *, dry_run: bool) -> Agent | RegistryError | None:
        while True:
            try:
                return self._take(step, dry_run)
            except RateLimited as error:
                time.sleep(max(error.retry_after or 0, 1))
            except RegistryError as error:
                if error.status >= 500 or isinstance(error, Unauthorized):
                    raise
                return error

    def _take(self, step: SyncStep, dry_run: bool) -> Agent | None:
        if step.agent and step.action in ("remove", "replace") and not dry_run:
            with suppress(NotFound):
                self._api.remove(step.agent.id)
        if not step.wanted:
            return None
        mark = step.agent.managed_by if step.agent else self._mark
        # Send only the call settings that change, since a node of release 0.2.0 refuses a request that names any.
        changed = {name: value for name, value in _call_settings(step.wanted).items() if name in step.changes}
        registration = replace(step.wanted, managed_by=mark, **_settings(step.wanted), **changed)
        return self._api.register(registration, dry_run=dry_run)
