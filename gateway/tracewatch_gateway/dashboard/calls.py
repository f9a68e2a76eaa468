"""Every change that a page makes: the public RPC of that name, called with the user's session."""

from functools import cache

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from starlette.responses import Response

from tracewatch_common.errors import NotFound
from tracewatch_common.protos import field_rules
from tracewatch_gateway.dashboard.visit import Visit
from tracewatch_gateway.responses import json_response
from tracewatch_gateway.rest.bindings import all_bindings
from tracewatch_gateway.rest.decoding import merge_json
from tracewatch_gateway.rest.encoding import to_json


async def make_call(visit: Visit) -> Response:
    request_type = _public_requests().get(visit.ids["method"])
    if request_type is None:
        raise NotFound("There is no such call")
    request = request_type()
    merge_json(request, await visit.body())
    answer = await visit.call(request)
    # What REST answers in a header, such as the board's ETag, a script needs as well.
    headers = {f.name: value for f, value in answer.ListFields() if field_rules(f).header}
    return json_response(to_json(answer) | headers)


@cache
def _public_requests() -> dict[str, type[Message]]:
    return {
        binding.method.name: GetMessageClass(binding.method.input_type)
        for binding in all_bindings()
        if not binding.takes_raw_body
    }
