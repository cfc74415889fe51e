"""The official SDK's strict parsers judge what is written. What is read is right, or an error names the field."""

import json
import random
import re
import tracemalloc
from uuid import UUID

import pytest
from a2a.compat.v0_3 import a2a_v0_3_pb2, proto_utils
from a2a.compat.v0_3 import types as legacy
from a2a.types import a2a_pb2
from google.protobuf.json_format import MessageToDict, ParseDict
from msgspec.structs import replace

from registry.calling.a2a.decoding import MOST_ITEMS, TooManyItems, decode_json, decoded
from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.fold import Fold
from registry.calling.a2a.grpc import build_grpc_request
from registry.calling.a2a.http import ResponseReader, build_request
from registry.calling.a2a.model import (
    STATES,
    Artifact,
    ArtifactUpdate,
    CancelTask,
    GetTask,
    Message,
    Part,
    SendMessage,
    StatusUpdate,
    SubscribeToTask,
    Task,
    TaskStatus,
    may_be_reused,
)
from registry.calling.a2a.serving import RpcExchange, server_sent
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Endpoint


def endpoint(binding="JSONRPC", version="1.0", url="http://127.0.0.1:1/a"):
    return Endpoint(url, binding, version)


def read(body, status=200, content_type="application/json", size=None, **where):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    reader, size = ResponseReader(endpoint(**where), status, content_type), size or len(body) or 1
    return [it for at in range(0, len(body), size) for it in reader.feed(body[at : at + size])] + [*reader.finish()]


def parts(chance):
    metadata = chance.choice([None, {"snake_key": [1, None]}])
    options = [
        Part(chance.choice(["", "a\r\n\u2028你好"]), metadata=metadata),
        Part(data=chance.choice([{"data": {"n": 3}}, {}, [1], "x", 0]), metadata=metadata),
        Part(raw=chance.randbytes(chance.randint(1, 9)), filename="表.bin", media_type="a/b"),
        Part(url="https://files.example/a"),
    ]
    return chance.choices(options, k=chance.randint(1, 3))


def message(chance, role="agent"):
    extras = chance.choice([(), ("t", "c", {"a_b": 1}, ("urn:x",), ("other",))])
    return Message("m", role, parts(chance), *extras)


def event(chance):
    status = TaskStatus(chance.choice(STATES), chance.choice([None, message(chance)]), "2030-01-02T03:04:05Z")
    artifact = Artifact("a", parts(chance), "name", "", {"k": True}, ("urn:x",))
    whole = Task("t", "c", status, (artifact,), (message(chance, "user"),), {"k": 1})
    grown = ArtifactUpdate("t", "c", artifact, chance.random() < 0.5, chance.random() < 0.5)
    return chance.choice([message(chance), StatusUpdate("t", "c", status, {"k": 1}), grown, whole])


def operation(chance):
    flags = chance.random() < 0.5, chance.random() < 0.5
    send = SendMessage(message(chance, "user"), *flags, *chance.choice([(), (("text/plain",), 0, {"k": 1})]))
    return chance.choice([send, send, send, GetTask("t", "", 2), CancelTask("t"), SubscribeToTask("t")])


def test_the_sdk_parses_every_request_strictly_and_it_reads_back_the_same():
    for chance in map(random.Random, range(150)):
        sent = operation(chance)
        new, old = (build_request(endpoint(version=version), sent).body for version in ("1.0", "0.3"))

        ParseDict(json.loads(new)["params"], getattr(a2a_pb2, f"{type(sent).__name__}Request")())
        legacy.A2ARequest.model_validate_json(old, strict=True)
        assert RpcExchange().read(new) == RpcExchange().read(old) == sent
        assert all(build_grpc_request(endpoint("GRPC", version), sent).body for version in ("1.0", "0.3"))


def test_the_protojson_of_0_3_goes_through_the_sdk_and_back():
    for chance in map(random.Random, range(100)):
        sent = message(chance, "user")
        body = build_request(endpoint("HTTP+JSON", "0.3"), SendMessage(sent)).body

        as_the_agent_sees_it = proto_utils.FromProto.message(
            ParseDict(json.loads(body), a2a_v0_3_pb2.SendMessageRequest()).request
        )
        echo = {"message": MessageToDict(proto_utils.ToProto.message(as_the_agent_sees_it))}

        assert read(echo, binding="HTTP+JSON", version="0.3")[0].parts == sent.parts


@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_the_sdk_parses_every_event_strictly_and_a_stream_reads_the_same_however_it_is_cut(version):
    for chance in map(random.Random, range(60)):
        exchange, events = RpcExchange(), [event(chance) for _ in range(3)]
        exchange.read(build_request(endpoint(version=version), SubscribeToTask("t")).body)
        replies = list(map(exchange.result, events))

        for reply in replies:
            if version == "1.0":
                ParseDict(json.loads(reply)["result"], a2a_pb2.StreamResponse())
            else:
                legacy.SendStreamingMessageSuccessResponse.model_validate_json(reply, strict=True)
        body = b"\xef\xbb\xbf: ping\n\n" + b"event: x\n".join(map(server_sent, replies))
        body = body.replace(b',"id"', b'\ndata:,"id"').replace(b"\n", chance.choice([b"\n", b"\r\n", b"\r"]))
        assert read(body, content_type="text/event-stream; charset=utf-8", size=chance.choice([1, 7, 999])) == events


def test_a_damaged_reply_or_request_is_read_or_refused_and_never_crashes():
    def damage(value, chance):
        if chance.random() < 0.04:
            return chance.choice([None, 7, "x", [], {}, [None], True, {"kind": []}])
        if isinstance(value, dict):
            return {key: damage(item, chance) for key, item in value.items() if chance.random() > 0.03}
        return [damage(item, chance) for item in value] if isinstance(value, list) else value

    refused = 0
    for chance in map(random.Random, range(1500)):
        exchange, version = RpcExchange(), chance.choice(["1.0", "0.3"])
        request = build_request(endpoint(version=version), operation(chance)).body
        exchange.read(request)
        try:
            reply = damage(json.loads(exchange.result(event(chance))), chance)
            (found,) = read(reply, binding=chance.choice(["JSONRPC", "HTTP+JSON", "PYTHON-A2A"]), version=version)
            Fold().add(found)
            exchange.result(found)
            exchange.read(json.dumps(damage(json.loads(request), chance)).encode())
        except A2aError as error:
            refused += bool(exchange.error(error))
    assert 300 < refused < 1400


@pytest.mark.parametrize(
    ("result", "field"),
    [
        ({}, "result"),
        ({"task": {"id": "t", "status": {"state": "done"}}}, "result.task.status.state"),
        ({"id": "t", "status": "completed", "artifacts": {"parts": []}}, "result.artifacts"),
        ({"id": "t", "status": "completed", "artifacts": [{"text": "Hi"}]}, "result.artifacts[0].parts"),
        ({"message": {"parts": [{"text": 5}]}}, "result.message.parts[0].text"),
        ({"role": "agent", "parts": [{"kind": "video"}]}, "result.parts[0]"),
        ({"role": "agent", "parts": [{"kind": "text", "content": "Hi"}]}, "result.parts[0]"),
        ({"role": "agent", "parts": [{"raw": "!"}]}, "result.parts[0].raw"),
        ({"role": "agent", "parts": [{"data": {"mean": float("nan")}}]}, "result.parts[0].data.mean"),
        ({"role": "agent", "parts": None, "text": "Hi"}, "result.parts"),
        ({"role": "agent", "message": "Hi"}, "result.parts"),
        ({"status": "completed", "parts": [{"text": "Hi"}]}, "result.parts"),
        ({"status": "completed", "artifact": {"parts": [{"text": "Hi"}]}}, "result.artifact"),
    ],
)
def test_an_unreadable_reply_names_the_field(result, field):
    with pytest.raises(A2aError, match=re.escape(f"`{field}`")) as raised:
        read({"jsonrpc": "2.0", "id": "1", "result": result})

    assert raised.value.outcome is Outcome.BROKEN


@pytest.mark.parametrize(
    ("result", "binding"),
    [
        ({"role": "agent", "parts": None, "content": [{"text": "Hi"}]}, "JSONRPC"),
        ({"taskId": "t", "status": None, "artifact": {"parts": [{"text": "Hi"}]}}, "JSONRPC"),
        ({"id": "t", "status": {"state": "completed", "message": None, "update": "Hi"}}, "JSONRPC"),
        ({"status": {"state": "completed", "message": {"text": "Hi", "data": None, "content": None}}}, "PYTHON-A2A"),
    ],
)
def test_a_null_field_does_not_hide_the_answer(result, binding):
    fold = Fold()
    fold.add(*read(result, binding=binding))

    assert fold.whole().text == "Hi"


def test_mixed_versions_snake_case_and_a_time_with_no_zone_are_read_and_written_strictly():
    status = {"state": "TASK_STATE_CANCELLED", "timestamp": "2030-01-02T03:04:05.123456"}
    artifacts = [{"artifact_id": "a", "parts": [{"type": "data", "data": {"my_count": 4}, "text": None}]}]
    (task,) = read({"result": {"id": 7, "context_id": "c", "status": status, "artifacts": artifacts, "new": 1}})

    assert replace(task, status=None) == Task("7", "c", None, (Artifact("a", [Part(data={"my_count": 4})]),))
    assert b'{"state":"TASK_STATE_CANCELED","timestamp":"2030-01-02T03:04:05.123456Z"}' in RpcExchange().result(task)


@pytest.mark.parametrize(
    ("status", "body", "code", "outcome"),
    [
        (200, {"error": {"code": -32602, "message": "Bad"}}, ErrorCode.INVALID_PARAMS, Outcome.BAD_MESSAGE),
        (500, {"error": {"code": -32603, "message": "Oops"}}, ErrorCode.INTERNAL_ERROR, Outcome.FAILED),
        (404, {"error": {"code": 404, "details": [{"reason": "TASK_NOT_FOUND"}]}}, -32001, Outcome.BAD_MESSAGE),
        (503, {"error": {"code": -32603, "message": "Full"}}, ErrorCode.INTERNAL_ERROR, Outcome.UNAVAILABLE),
        (401, b"", ErrorCode.INTERNAL_ERROR, Outcome.DECLINED),
        (504, b"<html>", ErrorCode.INTERNAL_ERROR, Outcome.BROKEN),
        (200, b"[" * 100_000, ErrorCode.INVALID_AGENT_RESPONSE, Outcome.BROKEN),
    ],
    ids=range(7),
)
def test_an_error_has_its_code_and_outcome(status, body, code, outcome):
    with pytest.raises(A2aError) as raised:
        read(body, status)

    assert (raised.value.code, raised.value.outcome) == (code, outcome)


def test_a_refusal_keeps_the_requests_id_and_has_error_info():
    exchange = RpcExchange()
    with pytest.raises(A2aError) as raised:
        exchange.read(b'{"jsonrpc": "2.0", "id": 4, "method": "SendMessage", "params": {}}')

    reply = json.loads(exchange.error(raised.value))

    assert (reply["id"], reply["error"]["message"]) == (4, "`params.message` is missing.")
    assert reply["error"]["data"][0]["reason"] == "INVALID_PARAMS"


def test_a_tasks_id_cannot_name_another_path():
    rest = endpoint("HTTP+JSON", url="http://127.0.0.1:1/a/?key=1")

    assert build_request(rest, GetTask("../b?#")).url == "http://127.0.0.1:1/a/tasks/..%2Fb%3F%23?key=1"
    with pytest.raises(A2aError, match="not the id"):
        build_request(rest, GetTask(".."))


@pytest.mark.parametrize(
    ("status", "found", "state", "text"),
    [
        ({"state": "input-required", "message": {"content": {"text": "City?"}}}, [], "input-required", "City?"),
        ({"state": "failed", "message": {"error": "Broke"}}, [], "failed", "Broke"),
        ({"state": "completed"}, [{"type": "error", "message": "In handler"}], "failed", "In handler"),
        ({"state": "completed"}, [{"type": "data", "data": {"error": "Broke"}}], "failed", "Broke"),
        ({"state": "completed"}, [{"text": "Hi"}, {"type": "data", "data": {"a": 1}}], "completed", "Hi"),
        ({"state": "submitted"}, [{"text": "Hi"}], "completed", "Hi"),
        ({"state": "waiting"}, [], "working", ""),
    ],
)
def test_python_a2a_tasks_are_read_in_each_of_their_forms(status, found, state, text):
    fold = Fold()
    fold.add(*read({"id": "1", "status": status, "artifacts": [{"parts": found}]}, binding="PYTHON-A2A"))

    assert (fold.state, fold.whole().text) == (state, text)


def test_a_relay_splits_a_large_body_into_the_same_values():
    body = {"parts": [{"text": "a" * 30}] * (MOST_ITEMS - 1) + [{"data": [[]] * 100_000, "metadata": {"a": None}}]}

    assert decoded(decode_json(json.dumps(body).encode(), is_relaying=True)) == body


@pytest.mark.parametrize("shape", ["array", "object"])
def test_a_relay_refuses_countless_items_before_it_has_built_them(shape):
    decode_json(json.dumps(["a" * 2**10] * 2**10).encode(), is_relaying=True)  # the first long array builds a type
    members = (b'"%d":0' % number for number in range(1_000_000))
    body = b"[%b0]" % (b"0," * 5_000_000) if shape == "array" else b"{%b}" % b",".join(members)
    tracemalloc.start()
    try:
        with pytest.raises(TooManyItems):
            decode_json(body, is_relaying=True)
        assert tracemalloc.get_traced_memory()[1] < 2 * len(body)
    finally:
        tracemalloc.stop()


def test_an_id_with_a_counter_may_be_reused_whatever_stands_beside_it():
    uuid = "1c48c9dd-0f51-4429-97d3-8441f1e1ed9e"
    counted = ["7", "translation_task12", "worker3-task-000001", "agent-7f9c8d6b5-x2x9z-12", str(UUID(int=7))]
    unique = [uuid, f"task-{uuid}-1", UUID(uuid).hex, "V1StGXR8_Z5jdHi6B-myT", "task-1767405628113-k3j9x2m1q"]

    assert [id for id in counted + unique if may_be_reused(id)] == counted
