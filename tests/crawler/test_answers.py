"""What replies to a probe prove. They are written as the servers named beside them write theirs."""

import json

import pytest
from yarl import URL

from registry.calling.a2a.http import REQUEST_ID
from registry.crawler.answers import NO_TASK, judge_grpc, judge_jsonrpc, judge_rest
from registry.outbound.client import HttpReply


def answer(status, body, path="/"):
    return HttpReply(URL(f"http://a.example{path}"), status, {}, json.dumps(body).encode(), False)


@pytest.mark.parametrize(
    ("status", "code", "message", "kind"),
    [
        (200, -32001, "Task not found", "agent"),
        (404, -32001, "Unbekannte Aufgabe", "agent"),
        (200, -32004, "This operation is not supported", "agent"),
        (200, -32008, "extension support required", "agent"),
        (200, -32602, "Invalid params", "agent"),
        (200, 404, "Not found", "agent"),
        (200, -32603, "failed to get task: task not found", "agent"),
        (500, -32603, f"Task with id '{NO_TASK}' does not exist", "agent"),
        (200, -32000, f"任务 {NO_TASK} 不存在", "agent"),
        (200, -32603, "internal error", "broken"),
        (200, -32603, "failed to get task: dial tcp: lookup vat: host not found", "broken"),
        (200, -32603, 'failed to get task: relation "tasks" does not exist', "broken"),
        (200, -32603, 'relation "task" does not exist', "broken"),
        (200, -32603, f"database is locked [SQL: SELECT FROM tasks] [parameters: ('{NO_TASK}',)]", "broken"),
        (200, -32000, "upstream connect error", "broken"),
        (200, 502, "Bad Gateway", "no_agent"),
        (200, -32603, "Not implemented", "no_method"),
        (200, -32603, "A2A version '1.0' is not supported", "no_method"),
        (404, -32000, "Agent 'vat' not found", "no_agent"),
        (200, -32001, "Agent not found", "no_agent"),
    ],
)
def test_a_jsonrpc_error(status, code, message, kind):
    body = {"jsonrpc": "2.0", "id": REQUEST_ID, "error": {"code": code, "message": message}}

    assert judge_jsonrpc(answer(status, body)).kind == kind


def test_a_refusal_proves_an_agent_only_at_a_url_that_takes_nothing_but_streams():
    refusal = {"detail": "Invalid A2A request: Input should be 'message/stream'"}  # Agno

    assert judge_jsonrpc(answer(400, refusal, "/v1/message:stream")).kind == "agent"
    assert judge_jsonrpc(answer(400, refusal)).kind == "no_method"
    assert judge_jsonrpc(answer(404, {"detail": "Agent not found"}, "/v1/message:stream")).kind == "no_agent"


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (404, f"Task '{NO_TASK}' not found.", "agent"),  # .NET
        (404, {"message": f"The task {NO_TASK} could not be found"}, "agent"),
        (500, {"error": {"code": 500, "message": "Task not found"}}, "agent"),
        (400, {"error": {"code": 400, "details": [{"reason": "EXTENSION_SUPPORT_REQUIRED"}]}}, "agent"),  # Go
        (400, {"message": "Required extension 'urn:a' was not requested by the client"}, "agent"),  # Java
        (404, {"message": f"Route GET:/tasks/{NO_TASK} not found"}, "no_method"),  # Fastify
        (404, {"status": 404, "error": "Not Found", "path": f"/tasks/{NO_TASK}"}, "no_method"),  # Spring
        (404, "Not Found", "no_method"),
        (200, "OK", "no_agent"),
        (500, {"error": {"code": 500, "message": "failed to get task: connection refused"}}, "broken"),
    ],
)
def test_an_http_json_reply(status, body, kind):
    assert judge_rest(answer(status, body)).kind == kind


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        ("NOT_FOUND", "", "agent"),
        ("FAILED_PRECONDITION", "extension support required", "agent"),
        ("FAILED_PRECONDITION", "Protocol version '1.0' is not supported", "no_method"),
        ("UNKNOWN", "Task not found", "agent"),
        ("INTERNAL", "failed to get task: connection refused", "broken"),
        ("UNAUTHENTICATED", "", "guarded"),
    ],
)
def test_a_grpc_status(status, message, kind):
    assert judge_grpc(status, message).kind == kind
