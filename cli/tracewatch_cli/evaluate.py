"""`tracewatch eval`: how well the judge does on a folder of labelled traces."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracewatch_cli.importing.reading import Problem, read_values
from tracewatch_cli.options import As
from tracewatch_cli.output import Format, print_result
from tracewatch_common.errors import InvalidInput

if TYPE_CHECKING:
    from tracewatch.traces.v1.conversation_pb2 import Conversation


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

    rows = evaluate_folder(folder, _conversations(folder), reviews, splits)
    print_result(form, rows, rows)


def _conversations(folder: Path) -> Iterator["Conversation"]:
    from tracewatch_analytics.conversation.protos import conversation_of
    from tracewatch_analytics.ingest.native import read_trace
    from tracewatch_common.clock import utc_now

    for path in sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")]):
        with path.open("rb") as file:
            for value in read_values(file):
                try:
                    if isinstance(value, Problem):
                        raise InvalidInput(value.reason)
                    if not _has_id_and_name(value.content):
                        raise InvalidInput("not a trace with an id and a name")
                    trace = read_trace(value.content, utc_now())
                except InvalidInput as error:
                    raise InvalidInput(f"{path}, line {value.line}: {error}") from None
                yield conversation_of(trace)


def _has_id_and_name(content: object) -> bool:
    match content:
        case {"id": str(), "name": str()}:
            return True
    return False
