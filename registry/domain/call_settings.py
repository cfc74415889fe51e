"""The rules of the settings that say how an agent is called: their limits, and who may give and see them. Pure."""

from typing import Any

import msgspec
from msgspec.structs import fields, replace

from registry.domain.headers import AUTHORIZING, is_reserved
from registry.domain.permissions import Caller
from registry.domain.records import AgentRecord
from registry.protocol.errors import Forbidden, InvalidRequest
from registry.protocol.schemas import CallSettings

NAMES = CallSettings.__struct_fields__
DEFAULTS = {field.name: field.default for field in fields(AgentRecord) if field.name in NAMES}
PRIVATE = ("samples", "credential", "callers")  # for the agent's owner and admins
PUBLIC = tuple(name for name in NAMES if name not in PRIVATE)
# The settings that go back to their defaults when a different agent takes the URL. `callers` stays, because its default
# lets everyone in.
RESET_ON_RENAME = tuple(name for name in NAMES if name != "callers")

_MOST_SAMPLE_BYTES = 16 * 1024  # each change to an agent logs its whole record twice
_MOST_NESTING = 20


def require_valid(request: CallSettings) -> None:
    """Check what the settings' types cannot say."""
    for number, sample in enumerate(request.samples or ()):
        if _is_too_deep([sample.data, sample.expect.data], _MOST_NESTING + 1):
            raise InvalidRequest(f"The data of `samples[{number}]` is nested more than {_MOST_NESTING} levels deep.")
    if request.samples and (size := len(msgspec.json.encode(request.samples))) > _MOST_SAMPLE_BYTES:
        raise InvalidRequest(f"`samples` takes {size:,} bytes as JSON, and the limit is {_MOST_SAMPLE_BYTES:,}.")
    if request.context_header and is_reserved(request.context_header, also=AUTHORIZING):
        raise InvalidRequest(
            f"`context_header` cannot be {request.context_header!r}, which already has a meaning in a call. "
            "Name the header by which the agent's platform keeps a session."
        )


def declare(agent: AgentRecord, request: CallSettings, caller: Caller) -> AgentRecord:
    """Check the caller's right to the request's call settings, and set the agent's fields that depend on them."""
    if request.samples:
        try:
            caller.require_call(agent.namespace)
        except Forbidden as refusal:
            raise Forbidden(f"Declaring `samples` needs the right to call. {refusal.detail}") from None
    if request.samples is not None:
        agent = replace(agent, samples_token_id=caller.origin_id if request.samples else "")
    if request.callers is not None:
        return replace(agent, callers=tuple(dict.fromkeys(request.callers)), has_own_callers=True)
    if request.credential and not agent.has_own_callers:
        # An agent with a credential is closed to other owners by default. That is stored, and not derived from the
        # credential, so that removing the credential does not open the agent to everyone.
        return replace(agent, callers=(), has_own_callers=True)
    return agent


def with_callers_of_catalog(agent: AgentRecord, catalog: AgentRecord) -> AgentRecord:
    return agent if agent.has_own_callers else replace(agent, callers=catalog.callers)


def shown(agent: AgentRecord, names: tuple[str, ...]) -> dict[str, Any]:
    """Return the named settings of an agent, in the form that API responses have."""
    values = {name: value for name in names if (value := getattr(agent, name)) != ""}
    if values.get("samples"):
        values["samples"] = msgspec.to_builtins(agent.samples)
    return values


def _is_too_deep(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_too_deep(child, levels - 1) for child in children)
