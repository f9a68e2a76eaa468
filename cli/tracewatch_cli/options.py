"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from tracewatch_cli.output import Format

DataDir = Annotated[
    Path | None, typer.Option(help="Where `up` keeps its data.", show_default=".tracewatch")
]
Project = Annotated[
    str | None,
    typer.Option(
        "--project",
        "-p",
        envvar="TRACEWATCH_PROJECT",
        help="The project's name or id.",
        show_default="the only one",
    ),
]
As = Annotated[Format, typer.Option("--format", "-f", help="How to print the result.")]
Days = Annotated[int, typer.Option(min=1, max=36500, help="The window's length, without --start.")]
Start = Annotated[str | None, typer.Option(help="The window's start: a date or time, in UTC.")]
End = Annotated[str | None, typer.Option(help="The first moment after it.", show_default="now")]
Granularity = Annotated[str, typer.Option(help="The step of a series: day, week or month.")]
