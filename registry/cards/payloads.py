"""The bytes that a card's signature may cover. The specification and each SDK make them differently."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from registry.calling.a2a.reading import JsonObject


class Payload(NamedTuple):
    signed: bytes
    # The card as this signer sees it, without the fields that the signer does not know and so does not sign.
    seen: JsonObject
    drops_empty: bool = False


def payloads(document: JsonObject) -> Iterator[Payload]:
    """Yield the payload that each known signer would make of a card. Pass the card without its signatures."""
    from google.protobuf.json_format import Error as ProtobufError

    forms: tuple[Callable[[JsonObject], Iterator[Payload]], ...] = (_as_published, _as_a2a_1_0, _as_python_sdk_0_3)
    for form in forms:
        try:
            yield from form(document)
        except (ProtobufError, ValueError, TypeError, OverflowError, RecursionError, SystemError):
            continue  # the card does not fit that signer's schema, so that signer did not sign it


def without_empty(value: Any) -> Any:
    """Return the value with no nulls and no empty strings, lists or objects, as the official SDKs sign it."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := without_empty(item)) is not None} or None
    if isinstance(value, list):
        return [kept for item in value if (kept := without_empty(item)) is not None] or None
    return None if value == "" else value


def _as_published(document: JsonObject) -> Iterator[Payload]:
    import rfc8785

    yield Payload(rfc8785.dumps(document), document)
    yield Payload(rfc8785.dumps(without_empty(document)), document, drops_empty=True)


def _as_a2a_1_0(document: JsonObject) -> Iterator[Payload]:
    import rfc8785
    from a2a.types import AgentCard
    from google.protobuf.json_format import MessageToDict, ParseDict

    message = ParseDict(document, AgentCard(), ignore_unknown_fields=True)
    seen = MessageToDict(message)
    yield Payload(rfc8785.dumps(without_empty(seen)), seen, drops_empty=True)  # the official Python SDK
    yield Payload(rfc8785.dumps(_with_required(seen, message.DESCRIPTOR)), seen)  # the specification, 8.4.1


def _with_required(values: JsonObject, descriptor: Any) -> JsonObject:
    """Put back the required fields that protobuf leaves out when they are empty."""
    from google.api import field_behavior_pb2 as behavior  # type: ignore[import-untyped]

    full = dict(values)
    for field in descriptor.fields:
        name, kind = field.json_name, field.message_type
        is_map = kind is not None and kind.GetOptions().map_entry
        if name not in values:
            if behavior.REQUIRED in field.GetOptions().Extensions[behavior.field_behavior]:
                is_list = field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED
                full[name] = {} if is_map else [] if is_list else {} if kind else ""
        elif is_map:
            if inner := kind.fields_by_name["value"].message_type:
                full[name] = {key: _with_required(item, inner) for key, item in values[name].items()}
        elif kind is not None and kind.full_name != "google.protobuf.Struct":
            value = values[name]
            full[name] = (
                [_with_required(v, kind) for v in value] if isinstance(value, list) else _with_required(value, kind)
            )
    return full


def _as_python_sdk_0_3(document: JsonObject) -> Iterator[Payload]:
    """Yield the Python SDK 0.3's payload, which omits defaults such as `preferredTransport` and escapes non-ASCII."""
    from a2a.compat.v0_3.types import AgentCard

    model = AgentCard.model_validate(document)
    signed = without_empty(model.model_dump(mode="json", by_alias=True, exclude_defaults=True))
    seen = model.model_dump(mode="json", by_alias=True, exclude_unset=True)
    yield Payload(json.dumps(signed, separators=(",", ":"), sort_keys=True).encode(), seen, drops_empty=True)
