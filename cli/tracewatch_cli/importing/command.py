"""The command itself: its progress bar and its report."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from tracewatch_cli.client import Client
from tracewatch_cli.importing.reading import Problem, read_values
from tracewatch_cli.importing.records import to_records
from tracewatch_cli.importing.sending import Sender, Tally
from tracewatch_cli.output import one_line, warn


def import_files(client: Client, project_id: str, paths: Sequence[Path]) -> Tally:
    sender = Sender(client, project_id)
    try:
        for path in paths:
            with _open_with_progress(path) as file:
                records = to_records(read_values(file))
                first = next(records, Problem(1, "the file holds no traces"))
                for problem in sender.send(chain([first], records)):
                    warn(f"{path}:{problem.line}: {problem.reason}")
    finally:
        print(_describe(sender.tally))
    return sender.tally


@contextmanager
def _open_with_progress(path: Path) -> Iterator[io.BufferedReader]:
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    with progress, path.open("rb") as file:
        watched = progress.wrap_file(file, path.stat().st_size, description=one_line(path.name))
        yield io.BufferedReader(watched)  # type: ignore[arg-type]


def _describe(tally: Tally) -> str:
    counts = {
        "New traces": tally.traces,
        "Already there": tally.duplicates,
        "OpenTelemetry spans": tally.otlp_spans,
        "Rejected": tally.problems,
    }
    said = [f"{label}: {count:,}." for label, count in counts.items() if count]
    return " ".join(said) or "Nothing was imported."
