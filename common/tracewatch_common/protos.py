"""Reads the API's own description: its services, and the rules annotated on them."""

import importlib
import pkgutil
import re
from functools import cache
from typing import Any, cast

from google.protobuf.descriptor import (
    Descriptor,
    EnumDescriptor,
    FieldDescriptor,
    MethodDescriptor,
    ServiceDescriptor,
)

import tracewatch
from tracewatch.api.v1 import options_pb2
from tracewatch_common.settings import ServiceName

TIMESTAMP = "google.protobuf.Timestamp"


@cache
def all_services() -> tuple[ServiceDescriptor, ...]:
    modules = pkgutil.walk_packages(tracewatch.__path__, prefix="tracewatch.")
    files = [importlib.import_module(m.name).DESCRIPTOR for m in modules if m.name.endswith("_pb2")]
    return tuple(service for file in files for service in file.services_by_name.values())


def all_methods() -> list[MethodDescriptor]:
    return [method for service in all_services() for method in service.methods]


def rpc_path(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


def served_by(service: ServiceDescriptor) -> ServiceName:
    return cast("ServiceName", option(service, options_pb2.served_by))


def method_rules(method: MethodDescriptor) -> options_pb2.MethodRules:
    return cast("options_pb2.MethodRules", option(method, options_pb2.method))


@cache
def field_rules(field: FieldDescriptor) -> options_pb2.FieldRules:
    return cast("options_pb2.FieldRules", option(field, options_pb2.field))


@cache
def is_unwrapped(message: Descriptor) -> bool:
    return bool(option(message, options_pb2.unwrapped))


def is_map(field: FieldDescriptor) -> bool:
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def json_key(field: FieldDescriptor) -> str:
    return field_rules(field).name or field.name


@cache
def enum_words(enum: EnumDescriptor) -> dict[int, str]:
    """The word for each value but the unspecified one: RUN_STATUS_FAILED is "failed"."""
    prefix = re.sub(r"(?<=.)(?=[A-Z])", "_", enum.name).upper() + "_"
    return {
        value.number: option(value, options_pb2.word) or value.name.removeprefix(prefix).lower()
        for value in enum.values
        if value.number
    }


def option(descriptor: Any, extension: Any) -> Any:
    return descriptor.GetOptions().Extensions[extension]
