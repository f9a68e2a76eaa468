import logging
import socket
import ssl
from ipaddress import ip_address, ip_network

import pytest

from tests.monitors.alerts.receiver import Receiver, answer, hang
from tests.support.certificates import make_certificate
from tracewatch_monitors.alerts.addresses import AddressGuard
from tracewatch_monitors.alerts.posting import Outcome, Poster


def poster(*lookups, allowed=("127.0.0.0/8",), **options):
    """Each lookup, of whatever name, gives the next list of addresses."""
    remaining = list(lookups)

    async def resolve(name):
        if not remaining:
            raise OSError("unknown name")
        return [ip_address(address) for address in remaining.pop(0)]

    return Poster(AddressGuard([ip_network(network) for network in allowed], resolve), **options)


async def test_the_request_goes_to_the_address_that_was_checked(caplog):
    caplog.set_level(logging.DEBUG)
    with Receiver() as receiver:
        url = f"http://localhost.test:{receiver.port}/hush?token=a%20b"
        outcome = await poster(["127.0.0.1"]).post(url, b"{}", {"webhook-id": "one"})

    (request,) = receiver.received
    assert outcome == Outcome(200)
    assert (request.path, request.body) == ("/hush?token=a%20b", b"{}")
    assert request.headers["host"] == f"localhost.test:{receiver.port}"
    assert request.headers["webhook-id"] == "one"
    assert "hush" not in caplog.text


async def test_a_name_that_has_come_to_mean_loopback_is_refused_at_connect_time():
    with Receiver() as receiver:
        url = f"http://localhost.test:{receiver.port}"
        outcome = await poster(["127.0.0.1"], allowed=()).post(url, b"{}", {})
    assert "private, loopback or link-local" in outcome.error
    assert receiver.received == []


async def test_the_next_address_is_tried_when_one_refuses_the_connection():
    with Receiver() as receiver, socket.socket() as not_listening:
        not_listening.bind(("127.0.0.2", receiver.port))
        url = f"http://localhost.test:{receiver.port}"
        assert await poster(["127.0.0.2", "127.0.0.1"]).post(url, b"{}", {}) == Outcome(200)


async def test_a_name_that_does_not_resolve_is_a_failed_attempt():
    outcome = await poster().post("http://localhost.test", b"{}", {})
    assert outcome == Outcome(error="The host's name does not resolve")


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_a_redirect_is_not_followed(status):
    with Receiver() as elsewhere, Receiver(answer(status, location=elsewhere.url)) as receiver:
        outcome = await poster().post(receiver.url, b"{}", {})
    assert outcome == Outcome(status, f"Answered {status}, and redirects are not followed")
    assert elsewhere.received == []


async def test_a_proxy_in_the_environment_is_not_used(monkeypatch):
    with Receiver() as proxy, Receiver() as receiver:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "")
        await poster().post(receiver.url, b"{}", {})
    assert (len(receiver.received), len(proxy.received)) == (1, 0)


def drip_headers(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\n")
    while not handler.server.released.wait(0.02):
        handler.wfile.write(b"x: y\r\n")


@pytest.mark.parametrize("slowly", [hang, drip_headers])
async def test_an_attempt_has_one_deadline(slowly):
    with Receiver(slowly) as receiver:
        outcome = await poster(attempt_seconds=0.3).post(receiver.url, b"{}", {})
    assert outcome == Outcome(error="No answer within 0.3 s")


async def test_an_endless_body_is_not_read():
    def flood(handler):
        answer(200)(handler)
        while not handler.server.released.is_set():
            handler.wfile.write(b"x" * 65536)

    with Receiver(flood) as receiver:
        assert await poster().post(receiver.url, b"{}", {}) == Outcome(200)


@pytest.mark.parametrize(
    "reply",
    [b"", b"/hook/secret-path\r\n\r\n", b"HTTP/1.1 " + b"x" * 10**6],
    ids=["nothing", "an echo", "an endless head"],
)
async def test_an_answer_that_is_not_http_is_not_repeated(reply):
    with Receiver(lambda handler: handler.wfile.write(reply)) as receiver:
        outcome = await poster().post(receiver.url, b"{}", {})
    assert outcome == Outcome(error="The connection ended without an HTTP answer")


@pytest.mark.parametrize(("header", "seconds"), [("120", 120), ("9" * 30, 3600), ("soon", 0)])
async def test_retry_after_is_read_within_bounds(header, seconds):
    with Receiver(answer(429, retry_after=header)) as receiver:
        outcome = await poster().post(receiver.url, b"{}", {})
    assert outcome == Outcome(429, "Answered 429", seconds)


async def test_the_certificate_must_be_that_of_the_name(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make_certificate(certificate, key, "localhost.test")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    sender = poster(["127.0.0.1"], ["127.0.0.1"])

    with Receiver(tls=tls) as receiver:
        right = await sender.post(f"https://localhost.test:{receiver.port}", b"{}", {})
        wrong = await sender.post(f"https://other.test:{receiver.port}", b"{}", {})

    assert right == Outcome(200)
    assert "certificate verify failed" in wrong.error
    assert len(receiver.received) == 1
