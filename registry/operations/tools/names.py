"""A tool's name. It depends on its skill alone, so it is the same on every node, whatever else is registered."""

import re
from hashlib import blake2b

from registry.protocol.schemas import Skill, skill_identity, skill_key, spelled_identity

GET_TASK, CANCEL_TASK, REPLY = OWN_TOOLS = ("get_agent_task", "cancel_agent_task", "reply_to_agent")

_ACCEPTED = re.compile(r"[A-Za-z0-9_-]{1,64}")  # by the common hosts and models. MCP itself allows more
_SEPARATORS = re.compile(r"[\s./:]+")
_OTHER_CHARACTERS = re.compile(r"[^A-Za-z0-9]+")
_DIGEST = re.compile(r"--[0-9a-f]{16}\Z")
_LONGEST_STEM = 46


def tool_name(skill: Skill) -> str:
    """Return the skill's id as a tool name, with `_` in place of the separators that hosts refuse.

    That causes no collision, since skill ids are compared without separators. An id that hosts would still refuse gets
    a digest of itself as a suffix. So does an id that already ends like a digest, or it could take another tool's name.
    """
    spelled = spelled_identity(skill)
    name = _SEPARATORS.sub("_", spelled)
    is_same_skill = name == spelled or skill_key(name) == skill_key(spelled)
    if is_same_skill and _ACCEPTED.fullmatch(name) and not _DIGEST.search(name) and name not in OWN_TOOLS:
        return name
    stem = _OTHER_CHARACTERS.sub("_", spelled).strip("_")[:_LONGEST_STEM] or "skill"
    return stem + digest_of(skill_identity(skill))


def tool_key(name: str) -> str:
    """Return the form in which tool names are compared."""
    return digest[0] if (digest := _DIGEST.search(name)) else skill_key(name)


def digest_of(identity: str) -> str:
    return "--" + blake2b(identity.encode(errors="replace"), digest_size=8).hexdigest()
