"""Settings come from `TRACEWATCH_*` variables. Each feature declares its own beside its code."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from tracewatch_common.errors import SetupError

ENV_PREFIX = "TRACEWATCH_"

ServiceName = Literal["monitors", "analytics", "learning"]
# In the order of their ports.
SERVICES: tuple[ServiceName, ...] = get_args(ServiceName)


class EnvironmentSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True)

    @classmethod
    def load(cls, **options: Any) -> Self:
        """Reads the environment. Command-line `options` win, unless they are None."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = f"{ENV_PREFIX}{problem['loc'][0]}".upper() if problem["loc"] else "A setting"
            reason = problem["msg"].removeprefix("Value error, ")
            raise SetupError(f"{name} is not valid: {reason}") from None
        except SettingsError as error:
            raise SetupError(f"A setting is not valid: {error}") from None


def _fits_in_a_header(key: SecretStr) -> SecretStr:
    if not all("!" <= character <= "~" for character in key.get_secret_value()):
        raise ValueError("a key may hold only ASCII letters, digits and punctuation")
    return key


def _names_postgres(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(
        ("postgresql://", "postgres://", "postgresql+asyncpg:")
    ):
        raise ValueError("it must start with postgresql:// (leave it unset for SQLite)")
    return url


def _names_replicas(address: str) -> str:
    """gRPC takes one name, which may stand for many addresses, or a list of IP addresses."""
    if "," not in address:
        return address
    members = [member.strip() for member in address.split(",")]
    with suppress(ValueError):
        parsed = [urlsplit(f"//{member}") for member in members]
        versions = {ip_address(each.hostname or "").version for each in parsed}
        if len(versions) == 1 and all(each.port for each in parsed):
            return ",".join(members)
    raise ValueError(
        "a list must hold IP addresses of one version, each with its port, like "
        "10.0.0.1:50051,10.0.0.2:50051; otherwise give the replicas one DNS name"
    )


Address = Annotated[str, AfterValidator(_names_replicas)]
Key = Annotated[SecretStr, AfterValidator(_fits_in_a_header)]


class Settings(EnvironmentSettings):
    """What every part needs: where to listen, where the others are, and where data lives."""

    data_dir: Path = Path(".tracewatch")
    database_url: Annotated[SecretStr, AfterValidator(_names_postgres)] | None = None

    host: str = "127.0.0.1"
    port: int = Field(8080, ge=1, le=65535)
    grpc_port: int = Field(50051, ge=1, le=65536 - len(SERVICES))
    monitors_address: Address | None = None
    analytics_address: Address | None = None
    learning_address: Address | None = None

    service_key: Key | None = None
    admin_key: Key | None = None
    first_project: str = "Default"

    log_level: Literal["debug", "info", "warning", "error"] = "warning"
    log_format: Literal["text", "json"] = "text"
    metrics_port: int | None = Field(None, ge=1, le=65535 - len(SERVICES))

    tls_cert_file: FilePath | None = None
    tls_key_file: FilePath | None = None
    tls_ca_file: FilePath | None = None
    tls_server_name: str | None = None

    @model_validator(mode="after")
    def _tls_files_come_together(self) -> Self:
        if bool(self.tls_cert_file) != bool(self.tls_key_file):
            raise ValueError(f"set both {ENV_PREFIX}TLS_CERT_FILE and {ENV_PREFIX}TLS_KEY_FILE")
        return self

    def port_of(self, service: ServiceName) -> int:
        """The port that `service` listens on when it runs with these settings."""
        return self.grpc_port + SERVICES.index(service)

    def address_of(self, service: ServiceName) -> str:
        """Where the other parts reach `service`, or its replicas."""
        named: str | None = getattr(self, f"{service}_address")
        return named or join_host_port(self.local_host, self.port_of(service))

    def replica_name(self, service: ServiceName) -> str:
        """The same after a restart, so that a replica never waits for its own lease to run out."""
        return f"{socket.gethostname()}/{join_host_port(self.host, self.port_of(service))}"

    @property
    def local_host(self) -> str:
        """The address at which this machine reaches a part that listens on `host`."""
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)

    @property
    def local_url(self) -> str:
        scheme = "https" if self.tls_cert_file else "http"
        return f"{scheme}://{join_host_port(self.local_host, self.port)}"

    def require_service_key(self) -> str:
        if self.service_key is None:
            raise SetupError(
                f"{ENV_PREFIX}SERVICE_KEY is not set: give all three services the same long secret"
            )
        return self.service_key.get_secret_value()

    def make_data_dir(self) -> Path:
        try:
            self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"Cannot use {self.data_dir} as the data directory: {error.strerror}"
            ) from None
        return self.data_dir


def join_host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
