"""Logs calls as the gateway does, for tests that need no agent."""

from registry.protocol.schemas import Endpoint, Match, SkillName


def replica(agent_id, owner="admin", skill="echo", version="1.0.0"):
    endpoint = Endpoint("http://127.0.0.1:1/", "JSONRPC", "1.0")
    names = {"agent_id": agent_id, "namespace": "default", "owner": owner, "name": agent_id, "version": version}
    return Match(**names, skill=SkillName(skill, skill), endpoint=endpoint, weight=1)


def log_call(registry, caller, *attempts, namespace="default", skill="echo", task_id=None, **options):
    """Each attempt is a replica, its outcome, and perhaps a reason. With none, the call is refused."""
    call = registry.node.call_log.begin(caller, namespace, skill, **options)
    for match, outcome, *reason in attempts:
        call.begin_attempt(match)
        call.end_attempt(outcome, error="task_failed" if reason else None, reason=reason[0] if reason else None)
    call.logged.task_id = task_id
    call.end(None if attempts else "not_delivered")
    return call.logged.id


async def calls(registry, headers=None, **params):
    return (await registry.get("/v1/calls", headers=headers, **params))["items"]


async def ids(registry, headers=None, **params):
    return [call["id"] for call in await calls(registry, headers, **params)]
