"""The commands. What is slow to import is imported by the command that needs it."""

import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from tracewatch_cli import access, analytics, lookup
from tracewatch_cli.client import connect
from tracewatch_cli.doctor import doctor
from tracewatch_cli.evaluate import evaluate
from tracewatch_cli.monitors import monitors
from tracewatch_cli.options import DataDir, Project
from tracewatch_cli.output import one_line
from tracewatch_cli.part import Part, run_part
from tracewatch_cli.prices import prices
from tracewatch_common.errors import InvalidInput, TracewatchError
from tracewatch_common.settings import Settings

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Port = Annotated[int | None, typer.Option(help="The HTTP port.", show_default="8080")]
GrpcPort = Annotated[
    int | None,
    typer.Option(
        help="The port of monitors; analytics and learning take the next two.", show_default="50051"
    ),
]


def _print_version(asked: bool) -> None:
    if asked:
        print(version("tracewatch"))
        raise typer.Exit


@app.callback()
def tracewatch(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Self-hosted monitoring for AI agents. Settings are TRACEWATCH_* variables."""


@app.command()
def up(
    data_dir: DataDir = None,
    port: Port = None,
    grpc_port: GrpcPort = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Fill a project with made-up traces.")
    ] = False,
) -> None:
    """Run everything on this machine."""
    from tracewatch_cli.up import up

    up(Settings.load(data_dir=data_dir, port=port, grpc_port=grpc_port), demo=demo)


@app.command()
def serve(
    part: Part, data_dir: DataDir = None, port: Port = None, grpc_port: GrpcPort = None
) -> None:
    """Run one part, as a deployment does."""
    uvloop.run(run_part(part, Settings.load(data_dir=data_dir, port=port, grpc_port=grpc_port)))


@app.command("import")
def import_traces(
    files: Annotated[
        list[Path],
        typer.Argument(
            exists=True,
            dir_okay=False,
            help="JSON or JSON Lines, plain or gzipped: Tracewatch's traces, OTLP, spans, chats, "
            "or exports of Langfuse, LangSmith, Phoenix, MLflow, Tempo or Jaeger.",
        ),
    ],
    agent: Annotated[
        str | None, typer.Option(help="Store every trace under this agent, whatever it names.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be stored. Needs no server.")
    ] = False,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace",
            help="Replace stored or deleted traces of the same ids. Needs an admin key.",
        ),
    ] = False,
    project: Project = None,
    data_dir: DataDir = None,
) -> None:
    """Import traces from files. Importing a file again changes nothing."""
    from tracewatch_analytics.traces.trace import MAX_LABEL_CHARACTERS
    from tracewatch_cli.importing.command import import_files, preview_files

    if agent is not None and not 0 < len(agent.strip()) <= MAX_LABEL_CHARACTERS:
        raise InvalidInput(f"--agent must hold from 1 to {MAX_LABEL_CHARACTERS} characters")
    if dry_run:
        report = preview_files(files, agent)
    else:
        with connect(data_dir) as client:
            project_id = lookup.project_id(client, project)
            report = import_files(client, project_id, files, agent, replace=replace)
    if report.rejected:
        raise typer.Exit(1)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The new file, such as monday.tar.gz.")],
    data_dir: DataDir = None,
) -> None:
    """Save the embedded stores to one file, while Tracewatch runs or not."""
    from tracewatch_cli.backup.commands import back_up

    back_up(Settings.load(data_dir=data_dir), file)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="What `backup` wrote.")],
    data_dir: DataDir = None,
) -> None:
    """Fill a data directory that holds no data from a backup."""
    from tracewatch_cli.backup.commands import restore

    restore(Settings.load(data_dir=data_dir), file)


app.command()(access.sign_in)
app.command()(analytics.query)
app.command()(analytics.view)
app.command()(analytics.catalog)
app.command()(doctor)
app.command("eval")(evaluate)
app.add_typer(monitors, name="monitors")
app.add_typer(access.projects, name="projects")
app.add_typer(access.keys, name="keys")
app.add_typer(prices, name="prices")


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except TracewatchError as error:
        sys.exit(one_line(f"tracewatch: {error}"))
