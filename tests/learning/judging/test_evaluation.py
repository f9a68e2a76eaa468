import json

import pytest

from tests.learning.judging.traces import call, trace
from tests.support.stack import MODEL_CACHE
from tracewatch_cli.evaluate import evaluate
from tracewatch_cli.output import Format
from tracewatch_common.errors import InvalidInput

ASKS = ["I want a refund", "When do you open?", "Can you gift wrap it?", "Is it waterproof?"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Forty traces, in which every fourth asks the same."""
    monkeypatch.setenv("TRACEWATCH_MODEL_CACHE_DIR", str(MODEL_CACHE))
    traces = [{"id": str(n), "name": "shop", **trace(ASKS[n % 4], call("go"))} for n in range(40)]
    (tmp_path / "shop.jsonl").write_text("\n".join(map(json.dumps, traces)))
    fits = [str(n) for n in range(40) if n % 4 in (0, 2)]
    label(tmp_path, fits=fits)
    return tmp_path


def label(folder, **fields):
    monitor = {"agent_name": "shop", "name": "User asks for a refund", **fields}
    (folder / "monitors.json").write_text(json.dumps([monitor]))


def figures(folder, capsys):
    evaluate(folder, reviews=10, form=Format.JSON)
    rows = json.loads(capsys.readouterr().out)
    return {
        row["stage"]: (row["precision"], row["recall"]) for row in rows if row["monitor"] == "Mean"
    }


def test_reviews_teach_what_the_words_left_out(folder, capsys):
    assert figures(folder, capsys) == {"words": (1.0, 0.5), "reviewed": (1.0, 1.0)}


def test_a_group_is_never_tested_on_what_it_taught(folder, capsys):
    (folder / "groups.json").write_text(json.dumps({str(n): ASKS[n % 4] for n in range(40)}))
    assert figures(folder, capsys)["reviewed"] == (1.0, 0.5)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "missing required field `fits`"),
        ({"fits": ["99"]}, "labels '99', not a trace of its agent"),
        ({"fits": [], "agent_name": "other"}, "No trace is of the agent 'other'"),
        ({"fits": ["0"], "occurrences": ["0"]}, 'only a monitor of the kind "tool"'),
        ({"fits": [], "kind": "tool", "occurrences": ["0"]}, "'0' is not among the fits"),
        ({"fits": [], "template": "joy"}, "there is no template 'joy'"),
    ],
)
def test_bad_labels_are_named(folder, fields, message):
    label(folder, **fields)
    with pytest.raises(InvalidInput, match=message):
        evaluate(folder)


def test_labels_may_be_saved_with_a_byte_order_mark(folder, capsys):
    path = folder / "monitors.json"
    path.write_text(path.read_text(), encoding="utf-8-sig")
    assert figures(folder, capsys)["words"] == (1.0, 0.5)


def test_a_repeated_trace_is_named(folder):
    (folder / "more.jsonl").write_text('{"id": "7", "name": "shop"}\n')
    with pytest.raises(InvalidInput, match="Two traces have the id '7'"):
        evaluate(folder)


def test_a_bad_trace_is_named_by_its_line(folder):
    (folder / "more.jsonl").write_text('{"id": "a", "name": "shop"}\n{"name": "shop"}\n')
    with pytest.raises(InvalidInput, match=r"more\.jsonl, line 2: not a trace"):
        evaluate(folder)
