"""The REST client of the commands. Beside a local `up` it needs no settings."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic import HttpUrl

from tracewatch_cli.data_dir import ADMIN_KEY_FILE, LOCK_FILE
from tracewatch_common.errors import (
    Forbidden,
    InvalidInput,
    SetupError,
    TooLarge,
    TracewatchError,
    Unavailable,
)
from tracewatch_common.paging import MAX_PAGE_SIZE
from tracewatch_common.settings import ENV_PREFIX, EnvironmentSettings, Key, Settings

# Slow to import, and `--help` and `serve` make no request.
if TYPE_CHECKING:
    import httpx

TIMEOUT_SECONDS = 120
REFUSALS = {400: InvalidInput, 403: Forbidden, 413: TooLarge, 502: Unavailable, 503: Unavailable}


class ClientSettings(EnvironmentSettings):
    url: HttpUrl | None = None
    api_key: Key | None = None


class Client:
    def __init__(self, http: "httpx.Client") -> None:
        self._http = http
        self.url = str(http.base_url).rstrip("/")

    def call(self, verb: str, path: str, **options: Any) -> Any:
        """The answer's JSON, or None without a body. `options` are those of `httpx.request`."""
        import httpx

        try:
            response = self._http.request(verb, path, **options)
        except UnicodeError:
            raise InvalidInput("An argument is not UTF-8 text") from None
        except httpx.TransportError as error:
            raise Unavailable(f"Cannot reach Tracewatch at {self.url}: {error}") from None
        if not response.is_success:
            raise REFUSALS.get(response.status_code, TracewatchError)(_reason(response))
        try:
            return response.json() if response.content else None
        except ValueError:
            raise SetupError(f"{self.url} does not answer like Tracewatch") from None

    def list_all(self, path: str, key: str) -> list[Any]:
        """The items under `key` on every page."""
        items = []
        cursor = ""
        while cursor is not None:
            page = self.call("GET", path, params={"limit": MAX_PAGE_SIZE, "cursor": cursor})
            items += page[key]
            cursor = page["next_cursor"]
        return items


def path_segment(text: str) -> str:
    # An id of ".." would otherwise be resolved as a step up the path.
    return quote(text, safe="").replace(".", "%2E")


@contextmanager
def open_client(url: str, key: str) -> Iterator[Client]:
    import httpx

    headers = {"Authorization": f"Bearer {key}"}
    # Proxy variables are for the outside world; honouring them would hand a proxy the key.
    is_local = httpx.URL(url).host in ("localhost", "127.0.0.1", "::1")
    with httpx.Client(
        base_url=url,
        headers=headers,
        timeout=TIMEOUT_SECONDS,
        trust_env=not is_local,
        **_tls_options(Settings.load()),
    ) as http:
        yield Client(http)


def _tls_options(settings: Settings) -> dict[str, Any]:
    def name_server(request: "httpx.Request") -> None:
        request.extensions["sni_hostname"] = settings.tls_server_name

    options: dict[str, Any] = {}
    if settings.tls_ca_file:
        try:
            options["verify"] = ssl.create_default_context(cafile=settings.tls_ca_file)
        except OSError:
            raise SetupError(f"{ENV_PREFIX}TLS_CA_FILE must hold PEM certificates") from None
    if settings.tls_server_name:
        options["event_hooks"] = {"request": [name_server]}
    return options


@contextmanager
def connect(data_dir: Path | None = None) -> Iterator[Client]:
    """Reaches TRACEWATCH_URL, or else the `up` that runs on the data directory."""
    settings = Settings.load(data_dir=data_dir)
    given = ClientSettings.load()
    url = str(given.url or _read_local(settings.data_dir / LOCK_FILE))
    if key := given.api_key or settings.admin_key:
        secret = key.get_secret_value()
    elif given.url:
        # The local key is for the local server only.
        raise SetupError(f"{ENV_PREFIX}URL is set, so {ENV_PREFIX}API_KEY must be too")
    else:
        secret = _read_local(settings.data_dir / ADMIN_KEY_FILE)
    with open_client(url, secret) as client:
        yield client


def _read_local(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError as error:
        raise SetupError(
            f"Cannot read {path} ({error.strerror}): run this where `tracewatch up` runs, "
            f"or set {ENV_PREFIX}URL and {ENV_PREFIX}API_KEY"
        ) from None


def _reason(response: "httpx.Response") -> str:
    try:
        body = response.json()
        # OTLP has its own form of error.
        return str(body["detail"] if "detail" in body else body["message"])
    except (ValueError, KeyError, TypeError):
        return f"{response.url} answered {response.status_code} {response.reason_phrase}"
