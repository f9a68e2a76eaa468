"""TLS. With a certificate set, a part serves only TLS and expects the same of the others."""

import ssl

import grpc

from tracewatch_common.errors import SetupError
from tracewatch_common.settings import ENV_PREFIX, Settings


def server_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    if not (settings.tls_cert_file and settings.tls_key_file):
        return None
    require_usable_certificate(settings)
    pair = settings.tls_key_file.read_bytes(), settings.tls_cert_file.read_bytes()
    return grpc.ssl_server_credentials([pair])


def channel_credentials(settings: Settings) -> grpc.ChannelCredentials | None:
    if not settings.tls_cert_file:
        return None
    authority = settings.tls_ca_file.read_bytes() if settings.tls_ca_file else None
    return grpc.ssl_channel_credentials(authority)


def require_usable_certificate(settings: Settings) -> None:
    if not settings.tls_cert_file:
        return
    try:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=settings.tls_ca_file)
        context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password="")
    except OSError as error:
        raise SetupError(
            f"The {ENV_PREFIX}TLS_* files must be readable PEM, and the key unencrypted and the "
            f"certificate's own: {error.strerror}"
        ) from None
