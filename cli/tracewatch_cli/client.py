"""The REST client of the commands. Beside a local `up` it needs no settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from tracewatch_cli.data_dir import ADMIN_KEY_FILE, LOCK_FILE
from tracewatch_common.errors import SetupError, TracewatchError, Unavailable
from tracewatch_common.settings import ENV_PREFIX, EnvironmentSettings, Key, Settings

TIMEOUT_SECONDS = 120


class ClientSettings(EnvironmentSettings):
    url: str | None = None
    api_key: Key | None = None


class Client:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def call(self, verb: str, path: str, **options: Any) -> Any:
        """The answer's JSON, or None without a body. `options` are those of `httpx.request`."""
        try:
            response = self._http.request(verb, path, **options)
        except httpx.TransportError as error:
            raise Unavailable(
                f"Cannot reach Tracewatch at {self._http.base_url}: {error}"
            ) from None
        if not response.is_success:
            refusal = Unavailable if response.status_code == 503 else TracewatchError
            raise refusal(_reason(response))
        return response.json() if response.content else None


@contextmanager
def open_client(url: str, key: str) -> Iterator[Client]:
    headers = {"Authorization": f"Bearer {key}"}
    # Proxy variables are for the outside world; honouring them would hand a proxy the key.
    is_local = httpx.URL(url).host in ("localhost", "127.0.0.1", "::1")
    with httpx.Client(
        base_url=url, headers=headers, timeout=TIMEOUT_SECONDS, trust_env=not is_local
    ) as http:
        yield Client(http)


@contextmanager
def connect(data_dir: Path | None = None) -> Iterator[Client]:
    """Reaches TRACEWATCH_URL, or else the `up` that runs on the data directory."""
    settings = Settings.load(data_dir=data_dir)
    given = ClientSettings.load()
    url = given.url or _read_local(settings.data_dir / LOCK_FILE)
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


def _reason(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return f"{response.url} answered {response.status_code} {response.reason_phrase}"
