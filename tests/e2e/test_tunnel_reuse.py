"""A tunnel to an origin to which a plain HTTP connection is idle."""

import time

import pytest

from network import ip
from origin import echo
from product import pick
from test_tunnel import client_hello
from wire import Wire, ok

pytestmark = pytest.mark.core


def test_tunnels_in_turn_share_a_connection_but_a_post_gets_a_new_one(postern, origin):
    postern.serve()
    for method, count in ("GET", 1), ("GET", 1), ("POST", 2):
        wire = postern.tunnel(f"{origin.name}:80")
        assert wire.ask(method, "/", f"Host: {origin.name}").text == "ok"
        assert origin.connection_count == count
    postern.stop()
    assert pick(postern.audit(), "method", "status", "address") == [
        (method, 200, origin.address)
        for method in ("CONNECT", "GET", "CONNECT", "GET", "CONNECT", "POST")]


@pytest.fixture
def bilingual(postern, new_server):
    """Answers HTTP on its first connection, and echoes on the others."""
    def handle(connection):
        if server.connection_count > 1:
            return echo(connection)
        wire = Wire(connection)
        wire.head()
        wire.send(ok()).read()
    server = new_server("both.example.com", 443, handle)
    assert postern.serve().get("http://both.example.com:443/").text == "ok"
    return server


def test_tls_gets_a_connection_of_its_own(postern, bilingual):
    hello = client_hello("both.example.com")
    assert postern.tunnel("both.example.com:443").send(hello).exactly(len(hello)) == hello
    assert bilingual.connection_count == 2


def test_the_tunnel_is_reset_if_that_connection_fails(postern, bilingual):
    wire = postern.tunnel("both.example.com:443")
    bilingual.close()
    with pytest.raises(ConnectionResetError):
        wire.send(client_hello("both.example.com")).read()
    postern.stop()
    assert pick(postern.audit(), "reason")[-1] == "upstream_unreachable"


def test_a_tunnel_that_is_refused_while_its_client_is_silent_gets_no_connection(postern, bilingual):
    """It is judged again after half a second, and by then the address is this machine's own."""
    wire = postern.tunnel("both.example.com:443")
    ip(f"address add {bilingual.address}/32 dev lo")
    try:
        time.sleep(1)
        assert wire.send(client_hello("both.example.com")).read().startswith(b"\x15")
    finally:
        ip(f"address delete {bilingual.address}/32 dev lo")
    postern.stop()
    assert bilingual.connection_count == 1
