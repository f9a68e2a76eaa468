"""The REST routes, as the `google.api.http` annotations declare them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from google.api import annotations_pb2
from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor
from google.protobuf.message import Message

from tracewatch_common.protos import all_methods, field_rules, json_key, method_rules, option

PATH_VARIABLE = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Binding:
    """One route of one RPC, and where in an HTTP request each field of its message is found."""

    method: MethodDescriptor
    verb: str
    path: str
    path_fields: Mapping[str, FieldDescriptor]
    header_fields: Mapping[str, FieldDescriptor]
    query_fields: Mapping[str, FieldDescriptor]
    # "*" for the fields not found elsewhere, one field's name, or empty for no body.
    body: str
    # The field of the response that is the HTTP body; empty for all of it.
    response_body: str
    success_status: int
    deprecated: bool
    presets: Mapping[str, str]

    @property
    def takes_raw_body(self) -> bool:
        field = self.method.input_type.fields_by_name.get(self.body)
        return field is not None and field_rules(field).raw_json

    def requires(self, field: FieldDescriptor) -> bool:
        names_project = field.name == "project_id" and not field.has_presence
        return names_project or field.name in self.path_fields or field_rules(field).required

    def content_of(self, response: Message) -> Any:
        return getattr(response, self.response_body) if self.response_body else response


def all_bindings() -> list[Binding]:
    """In matching order: `/traces/dashboard` comes before `/traces/{trace_id}`."""
    bindings = []
    for method in all_methods():
        rule = option(method, annotations_pb2.http)
        if rule.WhichOneof("pattern"):
            bindings += [_bind(method, each) for each in (rule, *rule.additional_bindings)]
    return sorted(bindings, key=lambda binding: PATH_VARIABLE.sub("~", binding.path))


def _bind(method: MethodDescriptor, rule: Any) -> Binding:
    verb = rule.WhichOneof("pattern")
    path = getattr(rule, verb)
    fields = method.input_type.fields_by_name
    in_path = {name: fields[name] for name in PATH_VARIABLE.findall(path)}
    in_headers = {field_rules(f).header: f for f in fields.values() if field_rules(f).header}
    in_query = {
        key: field
        for field in fields.values()
        if rule.body not in ("*", field.name)
        and field not in (*in_path.values(), *in_headers.values())
        for key in filter(None, (json_key(field), field_rules(field).query_alias))
    }
    rules = method_rules(method)
    presets = {route.path: dict(route.presets) for route in rules.deprecated_routes}
    return Binding(
        method=method,
        verb=verb.upper(),
        path=path,
        path_fields=in_path,
        header_fields=in_headers,
        query_fields=in_query,
        body=rule.body,
        response_body=rule.response_body,
        success_status=rules.success_status or 200,
        deprecated=path in presets,
        presets=presets.get(path, {}),
    )
