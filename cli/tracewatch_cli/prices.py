"""`tracewatch prices`. Only one process can open the embedded store, so these ask the service."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from tracewatch_cli import lookup
from tracewatch_cli.client import connect
from tracewatch_cli.options import As, DataDir
from tracewatch_cli.output import Format, one_line, print_result, print_table
from tracewatch_common.errors import TracewatchError

prices = typer.Typer(
    no_args_is_help=True, help="Show and change prices, in US dollars per million tokens."
)

Model = Annotated[str, typer.Argument(help="The model's name.")]
DOWNLOAD_TIMEOUT_SECONDS = 30


@prices.command()
def show(
    model: Annotated[str | None, typer.Argument(help="A name as your traces report it.")] = None,
    provider: Annotated[str, typer.Option(help="Its provider, as your traces report it.")] = "",
    form: As = Format.TABLE,
    data_dir: DataDir = None,
) -> None:
    """Show what a model is charged, or else the public list's age and your own prices."""
    with connect(data_dir) as client:
        if model is None:
            listed = client.call("GET", "/prices")
            if form is Format.TABLE:
                _print_public_list(listed["public_list"])
            if listed["own_prices"] or form is not Format.TABLE:
                print_result(form, listed, listed["own_prices"])
            return
        found = client.call("GET", "/prices/find", params={"model": model, "provider": provider})
    if not found["tiers"]:
        raise TracewatchError(f"{model} has no price; give it one with `tracewatch prices set`")
    print_result(form, found, found["tiers"])


@prices.command("set")
def set_price(
    model: Model,
    input_usd: Annotated[float, typer.Option("--input", help="Input that is not cached.")],
    output_usd: Annotated[float, typer.Option("--output", help="Output.")],
    cache_read: Annotated[float | None, typer.Option(show_default="as --input")] = None,
    cache_write: Annotated[float | None, typer.Option(show_default="as --input")] = None,
    data_dir: DataDir = None,
) -> None:
    """Set your own price for a model. It wins over the public list."""
    price = {"model": model, "input": input_usd, "output": output_usd}
    # Unlike httpx's own encoder, this lets NaN through to the service, which refuses it by name.
    body = json.dumps(price | {"cache_read": cache_read, "cache_write": cache_write})
    with connect(data_dir) as client:
        print_table([client.call("PUT", "/prices/own", content=body)])


@prices.command()
def unset(model: Model, data_dir: DataDir = None) -> None:
    """Remove your own price for a model."""
    with connect(data_dir) as client:
        client.call("DELETE", "/prices/own", params={"model": model})


@prices.command()
def update(
    url: Annotated[str | None, typer.Option(show_default="the genai-prices project's")] = None,
    file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A copy to use instead.")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Download the newest public price list, and hand it to the service."""
    with connect(data_dir) as client:
        content = file.read_bytes() if file else _download(url)
        _print_public_list(client.call("PUT", "/prices/public", content=content))


@prices.command()
def backfill(
    project: Annotated[str | None, typer.Option(help="Its name or id.", show_default="all")] = None,
    data_dir: DataDir = None,
) -> None:
    """Store a cost for the calls that had no price on arrival and have one now."""
    with connect(data_dir) as client:
        if project:
            project_ids = [lookup.project_id(client, project)]
        else:
            project_ids = [each["id"] for each in client.list_all("/projects", "projects")]
        for project_id in project_ids:
            done = client.call("POST", f"/projects/{project_id}/analytics/backfill", timeout=None)
            print(f"{project_id}: priced {done['priced_calls']:,} model calls")
            if done["unpriced_models"]:
                print(one_line(f"  still unpriced: {', '.join(done['unpriced_models'])}"))


def _download(url: str | None) -> bytes:
    import httpx
    from genai_prices.update_prices import DEFAULT_UPDATE_URL

    url = url or DEFAULT_UPDATE_URL
    try:
        response = httpx.get(url, follow_redirects=True, timeout=DOWNLOAD_TIMEOUT_SECONDS)
        return response.raise_for_status().content
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        reason = str(error).partition("\n")[0]
        raise TracewatchError(f"Cannot download {url}: {reason}") from None


def _print_public_list(listed: dict[str, Any]) -> None:
    how = "downloaded" if listed["downloaded"] else "installed with Tracewatch"
    print(f"Public prices: {listed['models']:,} models, {how} on {listed['fetched_at'][:10]}")
