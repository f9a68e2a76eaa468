"""A caller for each interface. Given an RPC and its fields, each prepares the same call."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack
from functools import partial

from google.protobuf.message_factory import GetMessageClass

from tests.support.stack import ADMIN_KEY, TRACEWATCH, bearer, environment
from tracewatch_common.protos import rpc_path, served_by
from tracewatch_common.settings import SERVICES
from tracewatch_gateway.mcp.tools import READS, SPELLINGS, VIEWS
from tracewatch_gateway.rest.bindings import all_bindings
from tracewatch_gateway.rest.decoding import merge_json

BINDINGS = {each.method.name: each for each in all_bindings() if not each.deprecated}
TOOL_OF_RPC = {rpc: tool for tool, (rpc, _) in READS.items()}
TOOL_OF_VIEW = {view: tool for tool, (view, *_) in VIEWS.items()}


class Clients(ExitStack):
    def __init__(self, stack, project_id):
        super().__init__()
        self._api, self._project_id = stack.api, project_id
        self._variables = environment(url=stack.url, api_key=ADMIN_KEY, project=project_id)
        self._channels = {name: self.enter_context(stack.channel(name)) for name in SERVICES}
        self._browser = self.enter_context(stack.client(None))
        self._read_csrf_token()
        self._browser.post("/ui/sign-in", headers=bearer(ADMIN_KEY)).raise_for_status()
        self._read_csrf_token()

    def grpc(self, rpc, fields):
        binding, fields = self._complete(rpc, fields)
        request = GetMessageClass(binding.method.input_type)()
        if binding.takes_raw_body:
            setattr(request, binding.body, json.dumps(fields[binding.body]).encode())
        else:
            merge_json(request, fields)
        call = self._channels[served_by(binding.method.containing_service)].unary_unary(
            rpc_path(binding.method),
            type(request).SerializeToString,
            GetMessageClass(binding.method.output_type).FromString,
        )
        return partial(call, request, metadata=bearer(ADMIN_KEY))

    def rest(self, rpc, fields):
        binding, fields = self._complete(rpc, fields)
        path = binding.path.format(**fields)
        rest = {key: fields[key] for key in fields if key not in binding.path_fields}
        sent = {"json": rest.get(binding.body, rest)} if binding.body else {"params": rest}
        request = self._api.build_request(binding.verb, path, **sent)
        return lambda: self._api.send(request).raise_for_status()

    def otlp(self, export):
        headers = {"content-type": "application/x-protobuf", "x-project-id": self._project_id}
        return lambda: self._api.post(
            "/v1/traces", content=export, headers=headers
        ).raise_for_status()

    def mcp(self, rpc, fields):
        _, fields = self._complete(rpc, fields)
        arguments = {SPELLINGS.get(key, key): value for key, value in fields.items()}
        tool = TOOL_OF_VIEW[arguments.pop("view")] if rpc == "GetView" else TOOL_OF_RPC.get(rpc)
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}

        def call():
            result = self._api.post("/mcp", json=message).json()["result"]
            assert not result["isError"], result

        return tool and call

    def command(self, line):
        command = [*TRACEWATCH, *shlex.split(line)]
        return partial(
            subprocess.run, command, env=self._variables, check=True, capture_output=True
        )

    def page(self, path):
        path = f"/ui/projects/{self._project_id}{path}"
        return lambda: self._browser.get(path).raise_for_status()

    def button(self, rpc, fields):
        _, fields = self._complete(rpc, fields)
        return lambda: self._browser.post(f"/ui/calls/{rpc}", json=fields).raise_for_status()

    def _complete(self, rpc, fields):
        binding = BINDINGS[rpc]
        if "project_id" in binding.method.input_type.fields_by_name:
            fields = {"project_id": self._project_id, **fields}
        return binding, fields

    def _read_csrf_token(self):
        page = self._browser.get("/ui/sign-in").text
        self._browser.headers["X-CSRF-Token"] = re.search(r'csrf-token" content="(\w+)"', page)[1]
