"""A typed trace as the JSON that the REST routes take, so that both follow the same rules."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from tracewatch.traces.v1.trace_pb2 import Usage
from tracewatch_analytics.ingest.native import parse_json
from tracewatch_common.protos import TIMESTAMP, enum_words, field_rules


def as_native(message: Message) -> dict[str, Any]:
    record: dict[str, Any] = {
        field.name: [_convert(field, item) for item in value]
        if field.is_repeated
        else _convert(field, value)
        for field, value in message.ListFields()
    }
    if isinstance(message, Usage):
        # The message's own rule is that its input includes the cached tokens.
        record.setdefault("total_tokens", message.input_tokens + message.output_tokens)
    return record


def _convert(field: FieldDescriptor, value: Any) -> Any:
    if field.message_type is not None:
        is_time = field.message_type.full_name == TIMESTAMP
        return value.ToJsonString() if is_time else as_native(value)
    if field.enum_type is not None:
        return enum_words(field.enum_type).get(value)
    return parse_json(value, field.name) if field_rules(field).raw_json else value
