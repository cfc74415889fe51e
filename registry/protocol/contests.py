"""The replies of /v1/contests."""

from typing import Annotated

from msgspec import Meta, Struct


class Rival(Struct, frozen=True):
    """Another owner's agent that holds the endpoint. It may have been removed since."""

    agent_id: str
    owner: str


class Contest(Struct, frozen=True):
    """An agent whose private endpoint another owner holds."""

    agent_id: str
    url: str
    namespace: str
    owner: str
    allowed: Annotated[bool, Meta(description="It may be called all the same. If not, it is sent no message.")]
    rivals: Annotated[tuple[Rival, ...], Meta(description="Only admins are shown them.")] = ()
