"""`tracewatch prices`. Only one process can open the embedded store, so these ask the service."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from tracewatch_common.errors import TracewatchError

app = typer.Typer(no_args_is_help=True, help="Show and change the prices behind cost estimates.")

DataDir = Annotated[Path | None, typer.Option(help="Where a local `up` keeps its data.")]
Model = Annotated[str, typer.Argument(help="The model's name.")]
RATES = ("input", "output", "cache_read", "cache_write")
DOWNLOAD_TIMEOUT_SECONDS = 30


@app.command()
def show(
    model: Annotated[str | None, typer.Argument(help="A name as your traces report it.")] = None,
    provider: Annotated[str, typer.Option(help="Its provider, as your traces report it.")] = "",
    data_dir: DataDir = None,
) -> None:
    """Show what a model is charged, or else the public list's age and your own prices."""
    if model is None:
        listed = _call(data_dir, "GET", "/prices")
        _print_public_list(listed["public_list"])
        _print_prices(listed["own_prices"])
        return
    found = _call(data_dir, "GET", "/prices/find", params={"model": model, "provider": provider})
    if not found["tiers"]:
        raise TracewatchError(f"{model} has no price; give it one with `tracewatch prices set`")
    _print_prices(found["tiers"])


@app.command("set")
def set_price(
    model: Model,
    input_usd: Annotated[float, typer.Option("--input", help="Input that is not cached.")],
    output_usd: Annotated[float, typer.Option("--output", help="Output.")],
    cache_read: Annotated[float | None, typer.Option(show_default="as --input")] = None,
    cache_write: Annotated[float | None, typer.Option(show_default="as --input")] = None,
    data_dir: DataDir = None,
) -> None:
    """Set your own price for a model, in US dollars per million tokens."""
    rates = dict(zip(RATES, (input_usd, output_usd, cache_read, cache_write), strict=True))
    # Unlike httpx's own encoder, this lets NaN through to the service, which refuses it by name.
    body = json.dumps({"model": model, **rates})
    _print_prices([_call(data_dir, "PUT", "/prices/own", content=body)])


@app.command()
def unset(model: Model, data_dir: DataDir = None) -> None:
    """Remove your own price for a model."""
    _call(data_dir, "DELETE", "/prices/own", params={"model": model})


@app.command()
def update(
    url: Annotated[str | None, typer.Option(show_default="the genai-prices project's")] = None,
    file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A copy to use instead.")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Download the newest public price list, and hand it to the service."""
    content = file.read_bytes() if file else _download(url)
    _print_public_list(_call(data_dir, "PUT", "/prices/public", content=content))


@app.command()
def backfill(
    project: Annotated[str | None, typer.Option(help="Its id.", show_default="all")] = None,
    data_dir: DataDir = None,
) -> None:
    """Store a cost for the calls that had no price on arrival and have one now."""
    for project_id in [project] if project else _all_projects(data_dir):
        done = _call(data_dir, "POST", f"/projects/{project_id}/analytics/backfill", timeout=None)
        print(f"{project_id}: priced {done['priced_calls']:,} model calls")
        if done["unpriced_models"]:
            print(f"  still unpriced: {', '.join(map(repr, done['unpriced_models']))}")


def _call(data_dir: Path | None, verb: str, path: str, **options: Any) -> Any:
    from tracewatch_cli.client import connect

    with connect(data_dir) as client:
        return client.call(verb, path, **options)


def _all_projects(data_dir: Path | None) -> Iterator[str]:
    cursor = ""
    while cursor is not None:
        page = _call(data_dir, "GET", "/projects", params={"cursor": cursor})
        yield from (project["id"] for project in page["projects"])
        cursor = page["next_cursor"]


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


def _print_prices(prices: list[dict[str, Any]]) -> None:
    for price in prices:
        tier = price["above_input_tokens"]
        name = f"{price['model']} ({price['provider'] or 'your own price'})"
        rates = ", ".join(f"{rate.replace('_', ' ')} ${price[rate]:g}" for rate in RATES)
        print(f"{name}{f' above {tier:,} input tokens' if tier else ''}: {rates} per million")
