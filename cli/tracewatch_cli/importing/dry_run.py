"""`--dry-run`: shows what the server would store, without one."""

from collections.abc import Iterable
from contextlib import closing
from functools import cache
from typing import Any

from tracewatch_analytics.loading.rows import Origin, Rows
from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.public_list import PublicList
from tracewatch_analytics.traces.trace import Trace
from tracewatch_cli.importing.checking import check
from tracewatch_cli.importing.records import Record
from tracewatch_cli.importing.report import Report
from tracewatch_cli.importing.scratch import Occurrences
from tracewatch_cli.output import one_line, print_table

MAX_TRACES_SHOWN = 50
PREVIEW_CHARACTERS = 40


def show(records: Iterable[Record], report: Report) -> None:
    shown: list[dict[str, Any]] = []
    with closing(Occurrences()) as seen:
        for record in records:
            report.logs += sum(piece.items for piece in record.logs)
            if not (checked := (record.native or record.spans) and check(record, report)):
                continue
            if seen.count(checked.trace.id) > 1:
                report.warn(record.place, "an earlier trace has its id, so it would be left out")
                continue
            row = _describe(checked.trace)
            warnings = checked.warnings + _gaps(row)
            for warning in warnings:
                report.warn(record.place, warning)
            report.new += 1
            report.spans += len(checked.trace.spans) if record.spans else 0
            if len(shown) < MAX_TRACES_SHOWN:
                shown.append(row | {"warnings": len(warnings)})
    for path, formats in report.formats.items():
        print(one_line(f"{path}: {', '.join(formats) or 'no known format'}"))
    if shown:
        print_table(shown)
    if report.new > len(shown):
        print(f"... and {report.new - len(shown):,} more.")
    print(f"Dry run: nothing was stored. {report.summary('Traces')}")


def _describe(trace: Trace) -> dict[str, Any]:
    rows = Rows()
    totals = rows.add(trace, b"", Origin("", 0, 0, "", ""), _prices())
    [document] = rows.documents
    tokens = [count for count in (totals.input_tokens, totals.output_tokens) if count is not None]
    return {
        "id": trace.id,
        "agent": totals.agent_name or None,
        "start": f"{trace.started_at:%Y-%m-%dT%H:%M:%SZ}",
        "status": trace.status,
        "spans": len(trace.spans),
        "tools": totals.tool_count,
        "tokens": sum(tokens) if tokens else None,
        "input": _shorten(document.input_preview),
        "output": _shorten(document.output_preview),
    }


@cache
def _prices() -> PriceBook:
    return PriceBook(PublicList.bundled(), {})


def _gaps(row: dict[str, Any]) -> list[str]:
    gaps = [] if row["agent"] else ["it names no agent, so no monitor would judge it; pass --agent"]
    if not (row["input"] or row["output"]):
        gaps.append("it has no text from the user or the agent")
    return gaps


def _shorten(text: str) -> str | None:
    return f"{text[: PREVIEW_CHARACTERS - 1]}…" if len(text) > PREVIEW_CHARACTERS else text or None
