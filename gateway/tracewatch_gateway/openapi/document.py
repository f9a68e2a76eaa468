"""The OpenAPI document, from the same bindings that serve the routes."""

import re
from collections import defaultdict
from importlib.metadata import version

from google.protobuf.descriptor import Descriptor, FieldDescriptor, ServiceDescriptor

from tracewatch.api.v1.options_pb2 import Scope
from tracewatch_common.protos import enum_words, field_rules, json_key, method_rules
from tracewatch_gateway.openapi.components import Components, reference
from tracewatch_gateway.openapi.unannotated import json_content, other_paths, raw_bodies
from tracewatch_gateway.rest.bindings import Binding, all_bindings
from tracewatch_gateway.rest.comments import comment
from tracewatch_gateway.rest.schemas import Schema

INTRODUCTION = (
    "Send an API key as `Authorization: Bearer KEY`; an admin key also passes where an ingest or "
    "read key would. Times are ISO 8601. What is unset is `null` in a response, and `null` in a "
    "request is the same as leaving the key out. Unknown keys are refused, except in ingest."
)
FIRST_AREAS = ["traces", "monitors", "learning", "issues", "analytics"]
ERRORS = {
    "400": "The request is not valid.",
    "401": "The key is missing, wrong or revoked.",
    "403": "The key lacks the scope.",
    "404": "There is no such project or object, or the key cannot open it.",
    "409": "The same work is already under way.",
    "412": "The object changed after the `If-Match` value was read.",
    "413": "The body is too large.",
    "503": "Overload, or a service is down. Try again after `Retry-After` seconds.",
    "504": "The work ran past its time limit.",
}
ERROR = {
    "type": "object",
    "description": "Why a request failed.",
    "properties": {"detail": {"type": "string", "description": "One sentence naming the cause."}},
    "required": ["detail"],
}


def build_document() -> Schema:
    components = Components()
    raw = raw_bodies(components)
    paths: dict[str, Schema] = defaultdict(dict)
    tags = {}
    for binding in sorted(all_bindings(), key=_reading_order):
        service = binding.method.containing_service
        tags[_tag(service)] = comment(service)
        paths[binding.path][binding.verb.lower()] = _operation(binding, components, raw)
    tags["Health"] = "For load balancers and orchestrators. They need no key."
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Tracewatch API",
            "version": version("tracewatch"),
            "description": INTRODUCTION,
        },
        "tags": [{"name": name, "description": text} for name, text in tags.items()],
        "paths": paths | other_paths(),
        "components": {
            "schemas": dict(sorted({**components.schemas, "Error": ERROR}.items())),
            "responses": {
                status: {"description": text, "content": json_content(reference("Error"))}
                for status, text in ERRORS.items()
            },
            "securitySchemes": {"apiKey": {"type": "http", "scheme": "bearer"}},
        },
    }


def as_title(name: str) -> str:
    """ListApiKeys is "List API keys"."""
    words = re.sub(r"(?<=.)(?=[A-Z])", " ", name).capitalize()
    return re.sub(r"(?i)\b(api|otlp)\b", lambda acronym: acronym[0].upper(), words)


def _reading_order(binding: Binding) -> tuple[int, str, int, bool]:
    service = binding.method.containing_service
    area = service.file.package.split(".")[1]
    rank = FIRST_AREAS.index(area) if area in FIRST_AREAS else len(FIRST_AREAS)
    return rank, service.name, binding.method.index, binding.deprecated


def _tag(service: ServiceDescriptor) -> str:
    return as_title(service.name.removesuffix("Service"))


def _operation(binding: Binding, components: Components, raw: dict[str, Schema]) -> Schema:
    method = binding.method
    scope_words = enum_words(Scope.DESCRIPTOR)
    preset_words = "".join(binding.presets.values()).title().replace("_", "")
    operation: Schema = {
        "operationId": method.name + preset_words,
        "tags": [_tag(method.containing_service)],
        "description": comment(method),
        "security": [{"apiKey": [scope_words[scope]]} for scope in method_rules(method).scopes],
        "parameters": _parameters(binding, components),
        "responses": {
            str(binding.success_status): _success(binding, components),
            **{status: {"$ref": f"#/components/responses/{status}"} for status in ERRORS},
        },
    }
    if binding.body:
        body = raw.get(method.name) or _body(binding, components)
        operation["requestBody"] = {
            "required": binding.body != "*" or "required" in body,
            "content": json_content(body),
        }
    if binding.deprecated:
        query = "&".join(f"{key}={value}" for key, value in binding.presets.items())
        operation["description"] = f"An older path for `{method.name}` with `{query}`."
        operation["deprecated"] = True
    return operation


def _parameters(binding: Binding, components: Components) -> list[Schema]:
    def parameter(name: str, place: str, field: FieldDescriptor) -> Schema:
        schema = components.requests.field(field)
        description = schema.pop("description")
        if alias := field_rules(field).query_alias:
            description += f" It may also be spelled `{alias}`."
        return {
            "name": name,
            "in": place,
            "required": binding.requires(field),
            "description": description,
            "schema": schema,
        }

    in_query = {json_key(field): field for field in binding.query_fields.values()}
    places = {"path": binding.path_fields, "query": in_query, "header": binding.header_fields}
    return [
        parameter(name, place, field)
        for place, fields in places.items()
        for name, field in fields.items()
        if name not in binding.presets
    ]


def _body(binding: Binding, components: Components) -> Schema:
    request = binding.method.input_type
    if binding.body != "*":
        return components.requests.field(request.fields_by_name[binding.body])
    elsewhere = [*binding.path_fields.values(), *binding.header_fields.values()]
    fields = {json_key(field): field for field in request.fields if field not in elsewhere}
    required = [key for key, field in fields.items() if binding.requires(field)]
    return components.requests.arguments(fields, required)


def _success(binding: Binding, components: Components) -> Schema:
    if binding.success_status == 204:
        return {"description": "Done. There is no body."}
    content: Descriptor = binding.method.output_type
    described: Descriptor | FieldDescriptor = content
    if binding.response_body:
        described = content.fields_by_name[binding.response_body]
        assert described.message_type is not None
        content = described.message_type
    headers = {
        field_rules(field).header: {"description": comment(field), "schema": {"type": "string"}}
        for field in content.fields
        if field_rules(field).header
    }
    return {
        "description": comment(described),
        "content": json_content(components.responses.message(content)),
        **({"headers": headers} if headers else {}),
    }
