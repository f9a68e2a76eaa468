"""A model on loopback, with OpenAI's chat and Responses APIs and Anthropic's Messages API.

A script decides what it says. The default one calls a tool once if it is offered one, and then
answers.
"""

import json
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

ANSWER = "Order 7 has shipped."
MODEL = "gpt-4o-2024-08-06"


@dataclass
class Prompt:
    """A request to any of the APIs."""

    system: str
    # As they were sent, without the system's.
    messages: list
    # The names of each tool's parameters.
    tools: dict


@dataclass
class Usage:
    """The input includes the cache reads, and the output the reasoning."""

    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int
    reasoning_output_tokens: int = 0


@dataclass
class Reply:
    """Either text or a call of a tool."""

    usage: Usage
    text: str | None = None
    tool: str | None = None
    arguments: dict | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:24])

    def pieces(self):
        whole = self.text or json.dumps(self.arguments)
        return [whole[start : start + 16] for start in range(0, len(whole), 16)]


def look_up_order(prompt):
    usage = Usage(1000, 50, cache_read_input_tokens=800, reasoning_output_tokens=10)
    if prompt.tools and prompt.messages[-1]["role"] != "tool":
        return Reply(usage, tool="find_order", arguments={"number": 7})
    return Reply(usage, text=ANSWER)


def _parameters(tool):
    schema = tool.get("parameters") or tool.get("input_schema") or {}
    return list(schema.get("properties", {}))


def _prompt(request):
    messages = request.get("messages") or request["input"]
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    system = [message for message in messages if message.get("role") in ("system", "developer")]
    tools = [tool.get("function", tool) for tool in request.get("tools") or []]
    return Prompt(
        system=json.dumps([request.get("system"), request.get("instructions"), system]),
        messages=[message for message in messages if message not in system],
        tools={tool["name"]: _parameters(tool) for tool in tools},
    )


def _chat(request, reply):
    """Like the two below, gives the whole response and the events that stream it."""
    usage = {
        "prompt_tokens": reply.usage.input_tokens,
        "completion_tokens": reply.usage.output_tokens,
        "total_tokens": reply.usage.input_tokens + reply.usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.usage.cache_read_input_tokens},
        "completion_tokens_details": {"reasoning_tokens": reply.usage.reasoning_output_tokens},
    }
    message, reason = {"role": "assistant", "content": reply.text}, "stop"
    deltas = [{"role": "assistant", "content": ""}, *({"content": p} for p in reply.pieces())]
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"id": f"call_{reply.id}", "type": "function", "function": function}
        message, reason = {**message, "tool_calls": [call]}, "tool_calls"
        deltas = [{**message, "tool_calls": [{"index": 0, **call}]}]
    head = {"id": f"chatcmpl-{reply.id}", "created": int(time.time()), "model": MODEL}
    chunk = {**head, "object": "chat.completion.chunk"}
    events = [
        {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        for delta in deltas
    ]
    events.append({**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    if (request.get("stream_options") or {}).get("include_usage"):
        events.append({**chunk, "choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, events


def _responses(request, reply):
    if reply.tool:
        arguments = json.dumps(reply.arguments)
        item = {"type": "function_call", "id": f"fc_{reply.id}", "call_id": f"call_{reply.id}"}
        item |= {"name": reply.tool, "arguments": arguments}
        empty = {"arguments": ""}
        steps = [("function_call_arguments.delta", {"delta": piece}) for piece in reply.pieces()]
        steps.append(("function_call_arguments.done", {"arguments": arguments}))
    else:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        item = {"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": [part]}
        empty = {"content": []}
        steps = [
            ("content_part.added", {"part": {**part, "text": ""}}),
            *(("output_text.delta", {"delta": piece, "logprobs": []}) for piece in reply.pieces()),
            ("output_text.done", {"text": reply.text, "logprobs": []}),
            ("content_part.done", {"part": part}),
        ]
    item["status"] = "completed"
    whole = {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": MODEL,
        "status": "completed",
        # OpenAI repeats these from the request, and instrumentors read them here.
        "instructions": request.get("instructions"),
        "tools": request.get("tools", []),
        "tool_choice": request.get("tool_choice", "auto"),
        "parallel_tool_calls": True,
        "output": [item],
        "usage": {
            "input_tokens": reply.usage.input_tokens,
            "output_tokens": reply.usage.output_tokens,
            "total_tokens": reply.usage.input_tokens + reply.usage.output_tokens,
            "input_tokens_details": {
                "cached_tokens": reply.usage.cache_read_input_tokens,
                "cache_write_tokens": 0,
            },
            "output_tokens_details": {"reasoning_tokens": reply.usage.reasoning_output_tokens},
        },
    }
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    begun = {"status": "in_progress"}
    steps = [
        ("created", {"response": {**whole, **begun, "output": [], "usage": None}}),
        ("output_item.added", {"output_index": 0, "item": {**item, **empty, **begun}}),
        *((kind, {**place, **fields}) for kind, fields in steps),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": whole}),
    ]
    return whole, [
        {"type": f"response.{kind}", "sequence_number": number, **fields}
        for number, (kind, fields) in enumerate(steps)
    ]


def _messages(request, reply):
    if reply.tool:
        block = {"type": "tool_use", "id": f"toolu_{reply.id}", "name": reply.tool}
        block, empty = {**block, "input": reply.arguments}, {**block, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in reply.pieces()]
    else:
        block, empty = {"type": "text", "text": reply.text}, {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in reply.pieces()]
    usage = {
        # Anthropic's input leaves out the cache.
        "input_tokens": reply.usage.input_tokens - reply.usage.cache_read_input_tokens,
        "cache_read_input_tokens": reply.usage.cache_read_input_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": reply.usage.output_tokens,
    }
    head = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant"}
    head["model"] = request["model"]
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    begun = {**head, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    return {**head, **stop, "content": [block], "usage": usage}, [
        {"type": "message_start", "message": begun},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


APIS = {"/v1/chat/completions": _chat, "/v1/responses": _responses, "/v1/messages": _messages}


def _event_stream(events):
    if "type" in events[0]:
        return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = APIS.get(urlsplit(self.path).path)
        if not api:
            self.send_error(404)
            return
        reply = self.server.script(_prompt(request))
        whole, events = api(request, reply)
        streamed = bool(request.get("stream"))
        body = _event_stream(events) if streamed else json.dumps(whole)
        self.server.on_call(
            reply,
            response_id=whole["id"],
            model=whole["model"],
            streamed=streamed,
            usage_sent='"usage": {' in body,
        )
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_fake_model(script=look_up_order, on_call=lambda reply, **facts: None):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.on_call = script, on_call
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
