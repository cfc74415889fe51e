"""The policy as a pure function. Nothing here opens a socket."""

from ipaddress import IPv4Address, IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from registry.domain.address_policy import AddressPolicy, Reach, literal_address
from registry.domain.urls import is_same_origin

DEFAULT, ALLOWING_ALL = AddressPolicy(), AddressPolicy(allow=["0.0.0.0/0", "::/0"])


def reaches(policy, address):
    return [reach for reach in Reach if policy.refusal(ip_address(address), reach) is None]


@pytest.mark.parametrize(
    ("addresses", "by_default", "if_allowed"),
    [
        ("8.8.8.8 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808", list(Reach), list(Reach)),
        ("127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1", [Reach.LOOPBACK, Reach.OPERATOR], list(Reach)[1:]),
        ("10.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1", [Reach.OPERATOR], list(Reach)[1:]),
        ("169.254.169.254 fe80::1 ::ffff:169.254.0.1 100.100.100.200 168.63.129.16 fd00:ec2::254", [], []),
        ("0.0.0.0 0.1.2.3 :: 224.0.0.1 255.255.255.255 ff02::1 ::127.0.0.1 2001::1", [], []),
        ("64:ff9b::7f00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:a00:1::1 2002:a9fe:a9fe::1", [], []),
    ],
    ids=["public", "loopback", "private", "link-local and metadata", "reserved", "translated"],
)
def test_each_kind_of_address_is_open_to_those_it_should_be(addresses, by_default, if_allowed):
    for address in addresses.split():
        assert (reaches(DEFAULT, address), reaches(ALLOWING_ALL, address)) == (by_default, if_allowed), address


def test_an_allowed_range_opens_no_other_and_deny_wins():
    policy = AddressPolicy(allow=["10.20.0.0/16"], deny=["10.20.9.0/24", "8.8.8.0/24"])

    assert policy.refusal(ip_address("10.20.0.5"), Reach.ALLOWED) is None
    assert "--allow-network" in policy.refusal(ip_address("10.21.0.5"), Reach.LOOPBACK)
    for denied in ("10.20.9.1", "::ffff:10.20.9.1", "8.8.8.8", "64:ff9b::808:808", "2002:808:808::1"):
        assert reaches(policy, denied) == []


@given(st.ip_addresses(v=4))
def test_every_spelling_of_an_address_is_judged_as_that_address(address):
    number, (a, b, c, d) = int(address), address.packed
    for spelling in (f"{number}", f"{number:#x}", f"0{a:o}.{b:#x}.{c}.{d}", f"{a}.{number & 0xFFFFFF}", f"{address}."):
        assert literal_address(spelling) == address
    assert reaches(DEFAULT, f"::ffff:{address}") == reaches(DEFAULT, address)


@given(st.ip_addresses())
def test_nothing_counts_as_public_that_python_knows_to_be_special(address):
    translated = isinstance(address, IPv6Address) and (address.ipv4_mapped or address.sixtofour)
    if DEFAULT.kind(address) == "public" and not translated:
        assert address.is_global
        assert not address.is_multicast


def test_a_name_is_no_literal_address():
    assert [literal_address(host) for host in ("agent.test", "1.2.3.4.test", "localhost", "")] == [None] * 4
    assert literal_address("127.1") == IPv4Address("127.0.0.1")


def test_an_origin_is_the_same_with_its_default_port_spelt_out():
    assert is_same_origin(URL("https://Keys.test:443/a"), URL("https://keys.test/b"))
    assert not is_same_origin(URL("http://keys.test:443/"), URL("https://keys.test/"))
