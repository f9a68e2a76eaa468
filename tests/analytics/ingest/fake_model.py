"""OpenAI's chat API on loopback. It calls a tool once if it is offered one, and then answers."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = "Order 7 has shipped."
MODEL = "gpt-4o-2024-08-06"
USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 50,
    "total_tokens": 1050,
    "prompt_tokens_details": {"cached_tokens": 800},
    "completion_tokens_details": {"reasoning_tokens": 10},
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message, reason = {"role": "assistant", "content": ANSWER}, "stop"
        if request.get("tools") and request["messages"][-1]["role"] != "tool":
            function = {"name": "find_order", "arguments": '{"number": 7}'}
            calls = [{"id": "call_1", "type": "function", "function": function}]
            message, reason = {**message, "content": None, "tool_calls": calls}, "tool_calls"
        reply = {"id": "chat_1", "object": "chat.completion", "created": 1, "model": MODEL}
        choice = {"index": 0, "message": message, "finish_reason": reason}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**reply, "choices": [choice], "usage": USAGE}).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_fake_model():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
