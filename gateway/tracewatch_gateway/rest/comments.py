"""The comments of the protos, which the stubs drop and the API's descriptions are made of."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from google.protobuf.descriptor import EnumValueDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

COMMENTED_LISTS = (
    "service",
    "method",
    "message_type",
    "nested_type",
    "field",
    "enum_type",
    "value",
)


def comment(descriptor: Any) -> str:
    if isinstance(descriptor, EnumValueDescriptor):
        return _comments().get(f"{descriptor.type.full_name}.{descriptor.name}", "")
    return _comments().get(descriptor.full_name, "")


@cache
def _comments() -> dict[str, str]:
    protos = FileDescriptorSet.FromString((files("tracewatch") / "protos.binpb").read_bytes())
    comments = {}
    for file in protos.file:
        by_path = {tuple(at.path): at.leading_comments for at in file.source_code_info.location}
        for name, path in _declarations(file, file.package, ()):
            comments[name] = " ".join(by_path.get(path, "").split())
    return comments


def _declarations(
    parent: Any, prefix: str, path: tuple[int, ...]
) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each full name, with the field numbers and indexes by which protoc locates it."""
    for field, children in parent.ListFields():
        if field.name in COMMENTED_LISTS:
            for index, child in enumerate(children):
                located = f"{prefix}.{child.name}", (*path, field.number, index)
                yield located
                yield from _declarations(child, *located)
