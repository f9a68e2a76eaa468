"""The command itself: its files, its progress bar and where the traces go."""

import io
import sqlite3
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from tracewatch_cli.client import Client
from tracewatch_cli.importing.reading import read_values
from tracewatch_cli.importing.records import Collector, Record
from tracewatch_cli.importing.report import Place, Report
from tracewatch_cli.importing.sending import Sender
from tracewatch_cli.output import one_line
from tracewatch_common.errors import SetupError

# Products offer these beside JSON. Read as JSON, each would give a complaint for every line.
OTHER_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".zip", ".csv.gz")


def import_files(
    client: Client, project_id: str, paths: Sequence[Path], agent: str | None, *, replace: bool
) -> Report:
    report = Report()
    sender = Sender(client, project_id, report)
    try:
        with _reading(paths, report, agent, find_strays=replace) as records:
            if replace:
                from tracewatch_cli.importing import replacing

                replacing.replace(records, sender, report)
            else:
                sender.send(records)
    finally:
        print(report.summary())
    return report


def preview_files(paths: Sequence[Path], agent: str | None) -> Report:
    from tracewatch_cli.importing import dry_run

    report = Report()
    with _reading(paths, report, agent) as records:
        dry_run.show(records, report)
    return report


@contextmanager
def _reading(
    paths: Sequence[Path], report: Report, agent: str | None, *, find_strays: bool = False
) -> Iterator[Iterator[Record]]:
    def read_all() -> Generator[Record, None, None]:
        for path in paths:
            if path.name.lower().endswith(OTHER_SUFFIXES):
                reason = "import reads only JSON: export the traces as JSON or JSON Lines"
                report.reject(Place(str(path), 1), reason)
                continue
            with _open_with_progress(path) as file:
                yield from collector.read(str(path), read_values(file))
        yield from collector.finish()

    collector = Collector(report, agent, find_strays=find_strays)
    try:
        with closing(collector), closing(read_all()) as records:
            yield records
    except sqlite3.OperationalError as error:
        raise SetupError(f"Cannot write a temporary file ({error}): set TMPDIR") from None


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
