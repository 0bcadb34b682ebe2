"""Names and addresses. Metadata addresses are tried only through `explain`, in test_cli.py."""

import socket
import time

import pytest

from network import BLACK_HOLE, DNS_ADDRESS, OWN_PUBLIC_ADDRESS, ip
from origin import Server
from product import pick
from wire import eventually, ok

pytestmark = pytest.mark.core


@pytest.mark.full
def test_a_private_origin_is_refused_until_its_range_is_allowed(postern, new_origin):
    origin = new_origin("intranet.example.com", "private")
    refusal = postern.serve().curl(origin.http("/before"))
    assert refusal.line == "HTTP/1.1 403 private_address"
    assert refusal["Proxy-Status"].startswith("postern; error=destination_ip_prohibited")
    assert "allow_ranges" in refusal.text and origin.address not in refusal.text

    assert postern.serve(network={"allow_ranges": ["192.168.0.0/16"]}).curl(
        origin.http("/after")).status == 200
    postern.serve(network={"allow_ranges": ["192.168.0.0/16"], "deny_ranges": [origin.address]})
    assert postern.curl(origin.http("/denied")).status == 403
    assert origin.targets == ["/after"]
    assert pick(postern.audit(), "decision", "address") == [
        (decision, origin.address) for decision in ("block", "allow", "block")]


def test_no_spelling_of_this_machine_reaches_it(postern, dns):
    server = Server(socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True),
                    lambda connection: connection.sendall(ok()))
    dns.add("own.example.com", OWN_PUBLIC_ADDRESS)
    dns.add("mapped.example.com", "::ffff:127.0.0.1")
    postern.serve(network={"ports": [server.port]})
    for host in ["127.0.0.1", "127.1", "0x7f000001", "0177.0.0.1", "2130706433", "0", "[::1]",
                 "[::]", "[::ffff:7f00:1]", "localhost", "LOCALHOST.", "a.localhost", "10.99.0.2",
                 OWN_PUBLIC_ADDRESS, "own.example.com", "mapped.example.com"]:
        authority = f"{host}:{server.port}"
        assert postern.get(f"http://{authority}/").refusal == (403, "private_address"), host
        assert postern.wire().ask("CONNECT", authority).refusal == (403, "private_address"), host
    assert server.connection_count == 0
    server.close()


def test_an_address_that_the_machine_gains_becomes_private(postern):
    url = "http://93.185.0.77:8080/"
    assert postern.serve().get(url).refusal == (502, "upstream_unreachable")
    ip("address add 93.185.0.77/32 dev eth0")
    assert eventually(lambda: postern.get(url).refusal == (403, "private_address"))
    ip("address del 93.185.0.77/32 dev eth0")


def test_the_broker_never_dials_itself(postern):
    postern.serve(listen="127.0.0.1:8080", network={"allow_ranges": ["127.0.0.0/8", "0.0.0.0/8"]})
    for host in "127.0.0.1", "localhost", "0.0.0.0":
        assert "own listener" in postern.get(f"http://{host}:8080/").text


def test_a_name_that_rebinds_reaches_nothing_private(postern, origin, new_origin, dns):
    private = new_origin("intranet.example.com", "private")
    dns.add(origin.name, origin.address, ttl=0)
    tunnel = postern.serve(network={"inspect": [origin.name]}).inspected(origin.name)
    dns.add(origin.name, private.address, ttl=0)
    assert tunnel.ask("GET", "/", f"Host: {origin.name}").text == "ok"
    assert dns.lookups_of(origin.name) == 1
    assert postern.get(origin.http()).refusal == (403, "private_address")
    assert private.connection_count == 0


def test_only_the_public_addresses_of_a_mixed_answer_are_dialed(postern, origin, new_origin, dns):
    private = new_origin("intranet.example.com", "private")
    dns.add(origin.name, private.address, origin.address)
    assert postern.serve().get(origin.http()).text == "ok"
    assert private.connection_count == 0


def test_a_dead_or_silent_address_falls_back_to_the_next(postern, origin, internet, dns):
    dns.add(origin.name, internet.new_address("v6"), BLACK_HOLE, origin.address)
    assert postern.serve().get(origin.http()).text == "ok"
    postern.stop()
    assert pick(postern.audit(), "address") == [origin.address]


@pytest.mark.full
def test_an_ipv6_origin_is_reached_by_name_and_by_address(postern, new_origin):
    origin = new_origin("six.example.com", "v6")
    assert postern.serve().curl(origin.https()).text == "ok"
    assert postern.get(f"http://[{origin.address}]/").text == "ok"
    assert origin.seen[-1]["Host"] == f"[{origin.address}]"


def test_an_answer_is_kept_for_its_ttl(postern, origin, dns):
    postern.serve()
    for _ in range(3):
        postern.get(origin.http())
    assert dns.lookups_of(origin.name) == 1
    dns.add("brief.example.com", origin.address, ttl=1)
    postern.get("http://brief.example.com/")
    time.sleep(1.1)
    postern.get("http://brief.example.com/")
    assert dns.lookups_of("brief.example.com") == 2


def test_no_answer_is_a_refusal(postern):
    assert postern.serve().get("http://nowhere.example.com/").refusal == (502, "unresolvable")
    assert pick(postern.audit(), "decision") == ["block"]


def test_only_the_configured_dns_servers_are_asked(postern, origin, dns):
    postern.serve(dns={"servers": ["127.0.0.1:9"]})
    assert (postern.get(origin.http()).status, dns.questions) == (502, [])
    assert postern.serve(dns={"servers": ["127.0.0.1:9", DNS_ADDRESS]}).get(
        origin.http()).text == "ok"


@pytest.mark.parametrize("host, reason", [
    ("paste.example.org", "host_denied"), ("PASTE.example.org.", "host_denied"),
    ("example.org", "host_not_allowed"), ("notexample.org", "host_not_allowed"),
    ("192-168-0-1.sslip.io", "encoded_address"), ("a.192.168.0.1.nip.io", "encoded_address"),
])
def test_a_refused_name_is_never_resolved(postern, dns, host, reason):
    postern.serve(network={"default": "deny", "allow": ["*.example.org", "*.io"],
                           "deny": ["paste.example.org"]})
    assert postern.get(f"http://{host}/").refusal == (403, reason)
    assert postern.wire().ask("CONNECT", f"{host}:443").refusal == (403, reason)
    assert dns.questions == []


@pytest.mark.parametrize("name", ["10-0-0-1.example.org", "s3.127.example.org", "a_b.example.org"])
def test_an_ordinary_name_with_digits_passes(postern, new_origin, name):
    postern.serve(network={"default": "deny", "allow": ["*.example.org"]})
    assert postern.get(new_origin(name).http()).text == "ok"


def test_default_audit_passes_and_marks_unlisted_hosts(postern, origin, new_origin):
    postern.serve(network={"default": "audit", "allow": [origin.name]})
    for each in origin, new_origin("new.example.com"):
        assert postern.get(each.http()).text == "ok"
    assert pick(postern.audit(), "decision") == ["allow", "audit"]


def test_a_confined_broker_takes_an_international_name(postern, new_origin):
    origin = new_origin("xn--bcher-kva.example.com")
    name = "bücher.example.com".encode()
    with socket.create_connection(("127.0.0.1", postern.serve().port)) as client:
        client.sendall(b"\5\1\0" + b"\5\1\0\3" + bytes([len(name)]) + name + b"\0\x50"
                       + f"GET / HTTP/1.0\r\nHost: {origin.name}\r\n\r\n".encode())
        assert client.makefile("rb").read().endswith(b"ok")
    assert set(pick(postern.audit(), "host")) == {origin.name}
