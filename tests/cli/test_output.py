import csv
import io
import json

import pytest

from tracewatch_cli.chart import draw_rates
from tracewatch_cli.output import Format, print_result

TRICKY = "[bold]a[/] :smile: \x1b]0;title\x07\x9b2J\u202e\r\nb"


def printed(capsys, form, rows):
    print_result(form, rows, rows)
    return capsys.readouterr().out


def test_a_table_shows_markup_and_control_characters_as_text(capsys):
    header, row = printed(capsys, Format.TABLE, [{"\x1b[2J": TRICKY}]).splitlines()
    assert header.rstrip() == r"\u001b[2J"
    assert row == r"[bold]a[/] :smile: \u001b]0;title\u0007\u009b2J\u202e b"


def test_a_table_too_wide_for_the_terminal_goes_on_below(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "20")
    rows = [{"tool": "検索", "calls": 1200, "p95": 0.5, "failed": None, "last": True}]
    assert printed(capsys, Format.TABLE, rows).splitlines() == [
        "tool  calls  p95",
        "検索  1,200  0.5",
        "",
        "tool  failed  last",
        "検索  -       yes",
    ]


def test_json_loses_nothing_and_holds_no_control_character(capsys):
    rows = [{"text": TRICKY + "é\ud83d", "count": 2**70}]
    text = printed(capsys, Format.JSON, rows)
    assert json.loads(text) == rows
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+2", "@SUM(A1)", "  =1", "\uff1d1"])
def test_csv_holds_no_formula(capsys, formula):
    text = printed(capsys, Format.CSV, [{formula: formula, "names": [formula], "number": -1.5}])
    assert list(csv.reader(io.StringIO(text))) == [
        [f"'{formula}", "names", "number"],
        [f"'{formula}", f"'{formula}", "-1.5"],
    ]


@pytest.mark.parametrize("separator", [";", "\t"])
def test_csv_holds_no_formula_where_the_separator_is_another(capsys, separator):
    texts = [f"a{separator}=1", f'a{separator}"=1', f"a{separator} @b", "a\n=1", f"{separator}=1"]
    text = printed(capsys, Format.CSV, [{"n": 1, "text": each} for each in texts])
    lines = csv.reader(io.StringIO(text), delimiter=separator)
    assert [cell for line in lines for cell in line if cell.lstrip().startswith(("=", "@"))] == []


def test_nested_values_become_columns(capsys):
    rows = [{"date": "d1", "values": {"a": 1}}, {"date": "d2", "values": {"b": None}}]
    assert printed(capsys, Format.CSV, rows) == "date,values.a,values.b\nd1,1,\nd2,,\n"


def test_the_chart_tells_no_traces_from_no_fits_and_from_few():
    series = [
        {"date": f"01-0{day}", "rate": rate, "traces_seen": int(rate is not None)}
        for day, rate in enumerate([None, 0, 0.0001, 0.25, 0.5], start=1)
    ]
    assert draw_rates(series, width=13) == [
        " 50.0% │    █",
        "       │    █",
        "       │    █",
        "       │   ██",
        "       │   ██",
        "    0% │· ▁██",
        "        01-01 01-05",
    ]
