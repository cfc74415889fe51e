"""Calls that are logged with no agent, and stub agents for those that are really made."""

from uuid import uuid4

from aiohttp import web

from registry.protocol.calls import Result
from registry.protocol.schemas import Endpoint, Match, SkillName
from tests.support.stubs import jsonrpc


def replica(agent_id, owner="admin", skill="echo", version="1.0.0"):
    endpoint = Endpoint("http://127.0.0.1:1/", "JSONRPC", "1.0")
    names = {"agent_id": agent_id, "namespace": "default", "owner": owner, "name": agent_id, "version": version}
    return Match(**names, skill=SkillName(skill, skill), endpoint=endpoint, weight=1)


def log_call(registry, caller, *attempts, namespace="default", skill="echo", task_id=None, **options):
    """Each attempt is a replica, its outcome, and perhaps a reason. With none, the call is refused."""
    call = registry.node.call_log.begin(caller, namespace, skill, **options)
    for match, outcome, *reason in attempts:
        call.begin_attempt(match)
        call.end_attempt(Result(outcome=outcome, **({"error": "task_failed", "reason": reason[0]} if reason else {})))
    call.logged.task_id = task_id
    call.end(None if attempts else Result(outcome="not_delivered"))
    return call.logged.id


async def calls(registry, headers=None, **params):
    return (await registry.get("/v1/calls", headers=headers, **params))["items"]


async def ids(registry, headers=None, **params):
    return [call["id"] for call in await calls(registry, headers, **params)]


def task(state, text=None):
    message = {"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": text}]}} if text else {}
    return {"id": str(uuid4()), "contextId": str(uuid4()), "status": {"state": f"TASK_STATE_{state}", **message}}


async def completed(request):
    return task("COMPLETED", "Done")


def answering(stubs, answer, *, skill="echo", **card):
    """A stub agent whose probe passes. Messages get an HTTP status, or the task that `answer(request)` gives."""
    agent, probe = stubs.agent(skill, path=f"/{uuid4().hex}", **card), jsonrpc("GetTask")
    agent.tasks = {}

    async def endpoint(request):
        rpc = await request.json()
        if rpc["method"] == "GetTask":
            if not (result := agent.tasks.get(rpc["params"]["id"])):
                return await probe(request)
        elif isinstance(answer, int):
            return web.Response(status=answer)
        else:
            result = {"task": await answer(request)}
            agent.tasks[result["task"]["id"]] = result["task"]
        return web.json_response({"jsonrpc": "2.0", "id": rpc["id"], "result": result})

    agent.serve_endpoint(endpoint)
    return agent


async def send(http, target="default/echo", *, query="", headers=None, text="a private matter", **params):
    """The gateway's HTTP reply to a message."""
    message = {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message, **params}}
    return await http.post(f"/call/{target}/{query}", json=body, headers=headers)
