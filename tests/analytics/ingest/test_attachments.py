import base64
import json
import random

import pytest

from tests.analytics.ingest.exports import export, span
from tests.support.conversations import NOW
from tracewatch_analytics.ingest.native import read_trace
from tracewatch_analytics.otlp.export import read_export
from tracewatch_analytics.traces.trace import encode_document

FILE = random.Random(1).randbytes(30_000)
DATA = base64.b64encode(FILE).decode()
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + FILE).decode()
SHAPES = {
    "Anthropic": {"source": {"type": "base64", "media_type": "image/png", "data": DATA}},
    "Gemini": {
        "inline_data": {"data": base64.urlsafe_b64encode(FILE).decode(), "mime_type": "a/b"}
    },
    "Bedrock": {"image": {"format": "png", "source": {"bytes": DATA}}},
    "OpenAI's audio": {"type": "input_audio", "input_audio": {"data": DATA, "format": "wav"}},
    "OpenAI's image": {"data": [{"b64_json": DATA}]},
    "OpenAI's file": {"file": {"filename": "a.pdf", "file_data": DATA}},
    "OpenAI's URL": {"image_url": {"url": f"data:image/png;base64,{DATA}"}},
    "Ollama": {"role": "user", "images": [DATA, DATA]},
    "OpenTelemetry": {"type": "blob", "modality": "image", "content": DATA},
    "MCP": {"content": [{"type": "image", "data": DATA, "mimeType": "image/png"}]},
    "Vercel": {"type": "file", "mediaType": "image/png", "data": DATA},
    "in lines": {"screenshot": base64.encodebytes(FILE).decode()},
    "Python's bytes": {"result": repr({"bytes": b"\x89PNG" + FILE})},
    "a Buffer": {"type": "Buffer", "data": list(FILE)},
    "a Uint8Array": {"image": dict(enumerate(FILE))},
    "a bare file": {"result": f"Here it is: {PNG} Done."},
}


def stored(value):
    """The document of a tool's result, by each way in."""
    attributes = {"gen_ai.operation.name": "execute_tool", "output.value": json.dumps(value)}
    spans = [{"name": "look", "type": "tool", "output": json.loads(json.dumps(value))}]
    return [
        read_export(export(span(1), span(2, 1, attributes)), NOW).arrivals[0].document,
        encode_document(read_trace({"name": "a", "spans": spans}, NOW)),
    ]


@pytest.mark.parametrize("part", SHAPES.values(), ids=SHAPES)
def test_an_attachment_becomes_a_marker_and_the_words_beside_it_stay(part):
    for document in stored([{"type": "text", "text": "Look at this"}, part]):
        assert len(document) < 1500
        [text, _] = json.loads(document)["spans"][-1]["output"]
        assert text == {"type": "text", "text": "Look at this"}
        assert b"bytes, not stored]" in document


def test_a_marker_gives_the_files_type_and_size():
    for document in stored(SHAPES["Anthropic"]):
        assert b'"data":"[image/png of 30,000 bytes, not stored]"' in document


@pytest.mark.parametrize(
    "value",
    [
        "x" * 100_000,
        {"data": "ACGT" * 5000},
        {"image": "A picture of a kettle. " * 500},
        {"embedding": list(range(5000))},
        {"digest": FILE.hex()},
    ],
)
def test_a_long_result_that_is_no_file_is_kept(value):
    for document in stored(value):
        assert json.loads(document)["spans"][-1]["output"] == value
