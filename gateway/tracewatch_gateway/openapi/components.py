"""The named schemas of the OpenAPI document."""

from collections.abc import Callable
from functools import partial

from google.protobuf.descriptor import Descriptor

from tracewatch_gateway.rest.schemas import RequestSchemas, ResponseSchemas, Schema


class Components:
    def __init__(self) -> None:
        self.schemas: dict[str, Schema] = {}
        self._owners: dict[str, Descriptor] = {}
        # A message has two schemas: what a request may leave out, a response always holds.
        self.requests = RequestSchemas(partial(self._refer, "Input"))
        self.responses = ResponseSchemas(partial(self._refer, ""))

    def _refer(self, suffix: str, message: Descriptor, build: Callable[[], Schema]) -> Schema:
        name = message.name + suffix
        if self._owners.setdefault(name, message) != message:
            name = message.file.package.split(".")[1].title() + name
        if name not in self.schemas:
            self.schemas[name] = {}
            self.schemas[name] = build()
        return reference(name)


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
