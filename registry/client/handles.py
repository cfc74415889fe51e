"""A handle is a plain string with which another process can find a task again.

It names its agent by id, and holds no URL or owner. Those come from the registry, so a forged handle can lead only to a
registered agent, and that agent gets only the credentials that are meant for it.
"""

import base64
from contextlib import suppress

import msgspec

from registry.calling.a2a.model import Task, TaskStatus
from registry.client.cache import Match
from registry.client.exchange import ApiRequest, decode, path_of
from registry.client.gateway import is_through_gateway, through_gateway
from registry.client.state import ClientState
from registry.protocol import schemas
from registry.protocol.errors import CallFailed, InvalidRequest, NotFound, RegistryError
from registry.protocol.schemas import Agent, SkillName

_PREFIX = "task1."


class _Handle(msgspec.Struct, array_like=True, omit_defaults=True):
    agent_id: str
    namespace: str
    skill: str
    binding: str
    task_id: str
    context_id: str
    is_through_gateway: bool = False


def handle_of(match: schemas.Match, task_id: str, context_id: str) -> str:
    fields = _Handle(match.agent_id, match.namespace, match.skill.id, match.endpoint.binding, task_id, context_id)
    fields.is_through_gateway = is_through_gateway(match)
    return _PREFIX + base64.urlsafe_b64encode(msgspec.json.encode(fields)).decode().rstrip("=")


async def find_task(state: ClientState, text: str) -> tuple[Match, Task]:
    """Return the agent that has a handle's task, by the same route as the original call, and the task's ids."""
    handle = _parse(text)
    match = await _find_agent(state, handle, text)
    task = Task(handle.task_id, handle.context_id, TaskStatus("submitted"))
    return through_gateway(match) if handle.is_through_gateway else match, task


async def _find_agent(state: ClientState, handle: _Handle, text: str) -> Match:
    query = (("skill", handle.skill), ("namespace", (handle.namespace,)), ("binding", handle.binding))
    with suppress(RegistryError):
        for match in (await state.resolver.replicas(query)).pool.items:
            if match.agent_id == handle.agent_id:
                return match
    # A draining agent is not handed out, but it still finishes its tasks.
    try:
        agent = decode(await state.link.send(ApiRequest("GET", path_of("agents", handle.agent_id))), Agent)
    except NotFound:
        cause = "its agent is no longer registered, or this token cannot see it"
    else:
        endpoint = next((offered for offered in agent.endpoints if offered.binding == handle.binding), agent.endpoint)
        # Do not contact an agent that is down, since another agent may have taken its URL.
        if endpoint and (agent.status in ("live", "draining") or agent.held_by_samples):
            return Match(
                agent_id=agent.id,
                namespace=agent.namespace,
                owner=agent.owner or "",
                name=agent.name or "",
                version=agent.version or "",
                skill=SkillName(handle.skill, handle.skill),
                endpoint=endpoint,
                weight=agent.weight,
            )
        cause = f"its agent {agent.name!r} is {agent.status}. {agent.reason or ''}".rstrip(". ")
    error = CallFailed(f"Task {handle.task_id} cannot be reached: {cause}.")
    error.task_id, error.context_id, error.handle = handle.task_id, handle.context_id or None, text
    raise error


def _parse(text: str) -> _Handle:
    if isinstance(text, str) and text.strip().startswith(_PREFIX):
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(base64.urlsafe_b64decode(text.strip()[len(_PREFIX) :] + "=="), type=_Handle)
    raise InvalidRequest(
        f"That is not a task's handle. Give the whole of a reply's `handle`, which starts {_PREFIX!r}."
    )
