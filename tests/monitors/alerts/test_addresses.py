"""The guard is given its resolver here, and opens no connection."""

from ipaddress import ip_address, ip_network

import pytest

from tracewatch_common.errors import InvalidInput, SetupError
from tracewatch_monitors.alerts.addresses import AddressGuard, AddressSettings, origin_of


def guard(*allowed, names=None):
    async def resolve(name):
        if name not in (names or {}):
            raise OSError("unknown name")
        return [ip_address(address) for address in names[name]]

    return AddressGuard([ip_network(network) for network in allowed], resolve)


@pytest.mark.parametrize(
    "host",
    [
        *["127.0.0.1", "127.9.9.9", "0.0.0.0", "localhost", "LOCALHOST.", "app.localhost"],
        *["10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.1.1"],
        *["192.0.0.100", "224.0.0.1", "255.255.255.255"],
        *["2130706433", "0x7f000001", "0x7f.1", "0177.0.0.1", "127.1", "0", "127.0.0.1."],
        *["[::1]", "[::]", "[0:0:0:0:0:0:0:1]", "[fe80::1]", "[fd00::1]"],
        *["[fec0::1]", "[ff02::1]", "[::ffff:127.0.0.1]", "[::ffff:a00:1]", "[::127.0.0.1]"],
        *["[64:ff9b::10.0.0.1]", "[64:ff9b:1::1]", "[2002:7f00:1::]", "[2001:0:1::1]"],
    ],
)
async def test_an_inside_address_is_refused_however_it_is_spelled(host):
    with pytest.raises(InvalidInput, match="TRACEWATCH_ALERT_ALLOWED_NETWORKS"):
        await guard().admit(f"http://{host}:8080/hook")


@pytest.mark.parametrize("address", ["11.1.2.3", "2a00::1", "::ffff:11.1.2.3", "64:ff9b::11.1.2.3"])
async def test_a_public_address_is_passed_on(address):
    found = await guard(names={"hooks.test": [address]}).resolve("hooks.test")
    assert found == [ip_address(address)]


async def test_one_inside_address_among_public_ones_refuses_the_name():
    with pytest.raises(InvalidInput, match="private"):
        await guard(names={"hooks.test": ["11.1.2.3", "10.0.0.1"]}).admit("https://hooks.test")


async def test_a_name_that_does_not_resolve_yet_is_admitted():
    assert (await guard().admit("https://hooks.test/a")).host == "hooks.test"


async def test_the_operator_allows_one_network_and_not_the_others():
    allowing = guard("10.1.0.0/16")
    await allowing.admit("http://10.1.2.3")
    await allowing.admit("http://[::ffff:10.1.2.3]")
    with pytest.raises(InvalidInput, match="private"):
        await allowing.admit("http://10.2.0.1")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("hooks.test/hush", "must start with"),
        ("file:///hush", "must start with"),
        ("https:///hush", "name a host"),
        ("https://hooks.test:99999/hush", "host or port"),
        ("https://[::1/hush", "host or port"),
        ("https://a..test/hush", "as its host"),
        ("https://[fe80::1%25eth0]/hush", "as its host"),
        ("https://\uff11\uff12\uff17.0.0.1/hush", "ASCII"),
        ("https://me:hush@hooks.test", "password"),
        ("https://hooks.test/hush\r\nx: y", "control characters"),
        (" https://hooks.test/hush", "spaces"),
    ],
)
def test_a_bad_url_is_explained_without_being_repeated(url, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        origin_of(url)
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "authority"),
    [
        ("HTTPS://Hooks.test:443/a?b", "hooks.test"),
        ("https://hooks.test:80", "hooks.test:80"),
        ("http://[::1]:8080/", "[::1]:8080"),
        ("http://xn--bcher-kva.test", "xn--bcher-kva.test"),
    ],
)
def test_the_authority_is_what_a_host_header_needs(url, authority):
    assert origin_of(url).authority == authority


def test_allowed_networks_are_a_comma_separated_setting(monkeypatch):
    monkeypatch.setenv("TRACEWATCH_ALERT_ALLOWED_NETWORKS", "10.0.0.0/8, ::1")
    networks = AddressSettings.load().alert_allowed_networks
    assert networks == (ip_network("10.0.0.0/8"), ip_network("::1/128"))

    monkeypatch.setenv("TRACEWATCH_ALERT_ALLOWED_NETWORKS", "intranet")
    with pytest.raises(SetupError, match="TRACEWATCH_ALERT_ALLOWED_NETWORKS is not valid"):
        AddressSettings.load()


def test_no_inside_network_is_allowed_by_default(monkeypatch):
    monkeypatch.delenv("TRACEWATCH_ALERT_ALLOWED_NETWORKS", raising=False)
    assert AddressSettings.load().alert_allowed_networks == ()
