"""Converts an operation to a gRPC request, and responses to events, with a2a-sdk's lazily loaded messages."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any, NamedTuple

import msgspec

from registry.calling.a2a.decoding import decoded
from registry.calling.a2a.errors import A2aError, ErrorCode, not_a2a
from registry.calling.a2a.model import A2aOperation, TaskEvent, is_streaming
from registry.calling.a2a.reading import decode_reply, read_event, unwrap_legacy_data
from registry.calling.a2a.writing import WireFormat, method_of, write_params
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Endpoint

MESSAGE_MODULES = {WireFormat.V1: "a2a.types.a2a_pb2", WireFormat.V03_PROTO: "a2a.compat.v0_3.a2a_v0_3_pb2"}

_CODES = {
    "NOT_FOUND": ErrorCode.TASK_NOT_FOUND,
    "UNIMPLEMENTED": ErrorCode.METHOD_NOT_FOUND,
    "INVALID_ARGUMENT": ErrorCode.INVALID_PARAMS,
    "FAILED_PRECONDITION": ErrorCode.UNSUPPORTED_OPERATION,
    "INTERNAL": ErrorCode.INTERNAL_ERROR,
    "UNKNOWN": ErrorCode.INTERNAL_ERROR,
}


class GrpcRequest(NamedTuple):
    path: str
    body: bytes
    is_streaming: bool
    response_type: Any
    form: WireFormat

    def read(
        self, response: bytes, redact: Callable[[bytes], bytes] = bytes, *, is_relaying: bool = False
    ) -> TaskEvent:
        from google.protobuf import json_format, message

        try:
            value = json_format.MessageToDict(self.response_type.FromString(response))
            if is_relaying:
                value = decode_reply(redact(msgspec.json.encode(value)), is_relaying=True)
            return read_event(value if self.form is WireFormat.V1 else unwrap_legacy_data(value))
        except (ValueError, message.DecodeError, json_format.Error) as error:
            raise not_a2a(error) from error


def build_grpc_request(endpoint: Endpoint, operation: A2aOperation) -> GrpcRequest:
    """Build the request. Send `http.protocol_headers` with it, as metadata with lower-case names."""
    from google.protobuf import json_format, message

    form, name = WireFormat.of(endpoint), method_of(operation)
    messages = import_module(MESSAGE_MODULES[form])
    service = messages.DESCRIPTOR.services_by_name["A2AService"]
    method = service.methods_by_name.get(name) or service.methods_by_name["TaskSubscription"]  # its name in 0.3
    try:
        params = decoded(write_params(operation, form, endpoint.tenant))
        body = json_format.ParseDict(params, getattr(messages, method.input_type.name)()).SerializeToString()
    except (json_format.Error, message.Error, OverflowError, ValueError) as error:
        raise A2aError(f"gRPC cannot carry this message: {error}", ErrorCode.INVALID_PARAMS) from error
    response_type = getattr(messages, method.output_type.name)
    return GrpcRequest(f"/{service.full_name}/{method.name}", body, is_streaming(operation), response_type, form)


def read_grpc_error(status: str, details: str, trailers: Iterable[tuple[str, str | bytes]] = ()) -> A2aError:
    """Return the error for a status such as NOT_FOUND. The channel must have connected before the request was sent."""
    cause = f"gRPC {status}: {details}" if details else f"gRPC {status}"
    if status in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
        return A2aError(cause, outcome=Outcome.DECLINED, http_status=401 if status == "UNAUTHENTICATED" else 403)
    # An `ErrorInfo` holds its reason as plain text, so it can be found without decoding the protobuf.
    info = b"".join(value for name, value in trailers if name == "grpc-status-details-bin" and isinstance(value, bytes))
    code = next((code for code in ErrorCode if code.name.encode() in info), _CODES.get(status))
    return A2aError(cause, code) if code else A2aError(cause, outcome=Outcome.BROKEN)
