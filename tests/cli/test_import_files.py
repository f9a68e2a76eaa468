import gzip
import io
import json
import tracemalloc
from contextlib import closing, redirect_stderr

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracewatch_cli.client import Client
from tracewatch_cli.importing import reading
from tracewatch_cli.importing.reading import read_values
from tracewatch_cli.importing.records import Collector
from tracewatch_cli.importing.report import Report
from tracewatch_cli.importing.sending import RETRY_PAUSES_SECONDS, Sender
from tracewatch_common.errors import Unavailable

TRACES = [{"id": name, "name": "agent", "spans": [{"name": "é ]} \u2028"}]} for name in "abc"]
LINES = [json.dumps(trace, ensure_ascii=False) for trace in TRACES]
LAYOUTS = {
    "lines": "\n".join(LINES),
    "lines with blanks and CRLF": "\r\n\r\n".join(["", *LINES, ""]),
    "lines after a byte order mark": "\ufeff" + "\n".join(LINES),
    "an array on one line": json.dumps(TRACES),
    "an indented array": json.dumps(TRACES, indent=2),
    "an array with an item a line": "[\n" + ",\n".join(LINES) + "\n]",
    "indented objects": "\n".join(json.dumps(trace, indent=2) for trace in TRACES),
    "a batch's body": json.dumps({"project_id": "other", "traces": TRACES}, indent=1),
    "ingest bodies": "\n".join(json.dumps({"project_id": "other", "trace": t}) for t in TRACES),
}


def read(file):
    with closing(Collector(Report(), "agent")) as collector:
        yield from collector.read("file", read_values(io.BufferedReader(file)))


def records(content):
    return list(read(io.BytesIO(content.encode() if isinstance(content, str) else content)))


def outcome(content):
    """The ids that would be sent, and the reasons for the rest by line."""
    with redirect_stderr(io.StringIO()) as said:
        ids = [json.loads(each.native.json)["id"] for each in records(content)]
    problems = [line.split(":", 2) for line in said.getvalue().splitlines()]
    return ids, {int(number): reason.strip() for _, number, reason in problems}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_traces(layout, pack):
    assert [
        json.loads(each.native.json) for each in records(pack(LAYOUTS[layout].encode()))
    ] == TRACES


@given(
    st.lists(st.text(max_size=40), max_size=8), st.sampled_from([None, 0, 2]), st.integers(8, 50)
)
def test_where_the_chunks_end_does_not_matter(inputs, indent, chunk):
    traces = [{"id": "x", "name": "agent", "input": text} for text in inputs]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "CHUNK_CHARACTERS", chunk)
        for text in [json.dumps(traces, indent=indent), "\n".join(map(json.dumps, traces))]:
            assert [json.loads(each.native.json) for each in records(text)] == traces


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"name": "cut off",', "it is not valid JSON"),
        (b'{"name": "cut', "it is not valid JSON"),
        (b"[INFO] exporting", "it is not valid JSON"),
        (b'{"name": "caf\xe9"}', "it is not UTF-8 text"),
        (b"42", "a trace must be a JSON object"),
        (b'{"input": ' + b"[" * 100_000 + b"}", "nested too deeply"),
        (b'{"input": ' + b"9" * 5000 + b"}", "too many digits"),
    ],
    ids=len,
)
def test_a_bad_line_costs_only_itself(bad, reason, place):
    lines = [line.encode() for line in LINES]
    lines.insert(place, bad)
    ids, problems = outcome(b"\n".join(lines) + b"\n")
    assert (ids, list(problems)) == (["a", "b", "c"], [place + 1])
    assert reason in problems[place + 1]


def test_a_broken_document_keeps_what_came_before_and_says_where_it_broke():
    text = json.dumps(TRACES, indent=2).replace('"id": "b",', '"id": b,')
    ids, problems = outcome(text)
    assert (ids, list(problems)) == (["a"], [12])
    assert problems[12].endswith("the rest of the file was not read")


def test_a_comment_above_a_document_does_not_turn_its_spans_into_traces():
    text = '// exported today\n{\n "id": "a",\n "spans": [\n  {"id": "span"}\n ]\n}'
    ids, problems = outcome(text)
    assert (ids, list(problems)) == (["a"], [1])


def test_an_array_that_never_closes_is_reported():
    ids, problems = outcome("[" + ",\n".join(LINES))
    assert (ids, list(problems)) == (["a", "b", "c"], [3])


def test_a_cut_off_gzip_file_keeps_what_came_before():
    ids, problems = outcome(gzip.compress("\n".join([*LINES, ""]).encode())[:-8])
    assert (ids, list(problems)) == (["a", "b", "c"], [4])
    assert "cannot be read past here" in problems[4]


def test_a_line_over_the_limit_is_skipped(monkeypatch):
    monkeypatch.setattr(reading, "MAX_VALUE_CHARACTERS", 500)
    monkeypatch.setattr(reading, "CHUNK_CHARACTERS", 100)
    text = "\n".join([LINES[0], json.dumps({"input": "x" * 5000}), LINES[1]])
    assert outcome(text) == (["a", "b"], {2: reading.TOO_LARGE})


def test_odd_values_pass_unchanged():
    line = '{"id":"a","name":"agent","input":[NaN,123456789012345678901234567890,"\\ud83d\\u0000"]}'
    assert records(line)[0].native.json == line.encode()


def test_a_trace_without_an_id_gets_the_same_one_however_the_file_changes():
    hello, bye = {"name": "a", "input": "hello"}, {"name": "a", "input": "bye"}
    ids, _ = outcome("\n".join(map(json.dumps, [hello, hello])))
    later, _ = outcome(json.dumps([bye, hello, dict(reversed(hello.items()))], indent=2))
    assert len(set(later)) == 3
    assert later[1:] == ids


@pytest.mark.parametrize("layout", ["{0}\n{0}", "[{0},{0}]"])
def test_memory_does_not_grow_with_the_file(layout):
    trace = json.dumps({"name": "agent", "input": "x" * 10_000})
    half = layout.strip("[]").replace("{0}", "").join([trace] * 2000)
    file = io.BytesIO(layout.format(half).encode())
    tracemalloc.start()
    count = sum(1 for _ in read(file))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4000
    assert peak < 10_000_000


def sender_with(answer, pauses, report):
    http = httpx.Client(transport=httpx.MockTransport(answer), base_url="http://tracewatch.test")
    return Sender(Client(http), "project", report, sleep=pauses.append)


def test_a_batch_is_sent_again_after_503():
    bodies, pauses = [], []

    def answer(request):
        bodies.append(request.content)
        if len(bodies) < 3:
            return httpx.Response(503, json={"detail": "Busy"})
        counts = {"accepted": 3, "duplicates": 0, "rejected": [], "warnings": []}
        return httpx.Response(201, json=counts)

    report = Report()
    sender_with(answer, pauses, report).send(records(LAYOUTS["lines"]))
    assert (report, len(set(bodies)), pauses) == (Report(new=3), 1, [0.25, 0.5])


def test_a_server_that_stays_busy_ends_the_import():
    pauses = []
    sender = sender_with(
        lambda request: httpx.Response(503, json={"detail": "Busy"}), pauses, Report()
    )
    with pytest.raises(Unavailable, match="Busy"):
        sender.send(records(LAYOUTS["lines"]))
    assert tuple(pauses) == RETRY_PAUSES_SECONDS
