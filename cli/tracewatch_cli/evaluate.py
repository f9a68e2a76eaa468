"""`tracewatch eval`: how well the judge does on a folder of labelled traces."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from tracewatch_cli.importing.reading import Problem, read_values
from tracewatch_cli.options import As
from tracewatch_cli.output import Format, print_result
from tracewatch_common.errors import InvalidInput


def evaluate(
    folder: Annotated[
        Path,
        typer.Argument(
            exists=True,
            file_okay=False,
            help="Holds *.jsonl or *.jsonl.gz traces, monitors.json, and optionally groups.json.",
        ),
    ],
    reviews: Annotated[int, typer.Option(min=0, help="Traces reviewed for each monitor.")] = 50,
    splits: Annotated[int, typer.Option(min=1, help="Ways of halving the traces.")] = 1,
    form: As = Format.TABLE,
) -> None:
    """Measure the judge on your own labelled traces. Needs no running server."""
    from tracewatch_learning.evaluation import evaluate_folder

    rows = evaluate_folder(folder, _documents(folder), reviews, splits)
    print_result(form, rows, rows)


def _documents(folder: Path) -> Iterator[dict[str, Any]]:
    for path in sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")]):
        with path.open("rb") as file:
            for value in read_values(file):
                if isinstance(value, Problem):
                    raise InvalidInput(f"{path}, line {value.line}: {value.reason}")
                if not _is_trace(value.content):
                    raise InvalidInput(
                        f"{path}, line {value.line}: not a trace with an id and a name"
                    )
                yield value.content


def _is_trace(content: Any) -> bool:
    match content:
        case {"id": str(), "name": str()}:
            spans = content.get("spans") or []
            return isinstance(spans, list) and all(isinstance(span, dict) for span in spans)
    return False
