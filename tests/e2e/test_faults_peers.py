"""DNS servers and origins that misbehave cost their own request, and no other."""

import concurrent.futures
import contextlib
import socket
import struct
import threading

import pytest

from origin import CLOSE, Server
from product import pick
from saboteur import assert_nothing_lost
from wire import ok

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def bad_dns(internet, dns):
    """A server whose fault is the first label of the name that it is asked for."""
    address = internet.new_address()
    datagrams = internet.socket(address, 53, socket.SOCK_DGRAM)
    asked = set()

    def replies(query):
        good, fault = dns.answer(query), query[13:13 + query[12]].decode()
        is_first, for_ipv6 = query not in asked, b"\0\0\x1c\0\1" in query[12:]
        asked.add(query)
        forged = good[:-4] + socket.inet_aton("192.168.9.9") if good[7] else good
        return {
            "silent": [],
            "lossy": [] if is_first else [good],
            "noipv6": [] if for_ipv6 else [good],
            "truncated": [good[:2] + b"\x83\x80\0\1" + bytes(6) + query[12:]],
            "wrongid": [bytes([good[0] ^ 1]) + forged[1:], good],
            "wrongname": [forged[:13] + b"x" + forged[14:], good],
            "servfail": [good[:2] + b"\x81\x82\0\1" + bytes(6) + query[12:]],
            "cut": [good[:-2] if good[7] else good],
            "loop": [good[:6] + b"\0\1" + bytes(4) + query[12:] +
                     struct.pack("!HHHIH4x", 0xC000 + len(query), 1, 1, 60, 4)],
            "private": [forged],
        }.get(fault, [good])

    def serve():
        with contextlib.suppress(OSError, IndexError):
            while True:
                query, peer = datagrams.recvfrom(512)
                for reply in replies(query):
                    datagrams.sendto(reply, peer)

    def serve_stream(connection):
        while size := connection.recv(2, socket.MSG_WAITALL):
            reply = dns.answer(connection.recv(int.from_bytes(size, "big"), socket.MSG_WAITALL))
            connection.sendall(len(reply).to_bytes(2, "big") + reply)
    threading.Thread(target=serve, daemon=True).start()
    with datagrams, contextlib.closing(Server(internet.socket(address, 53), serve_stream)):
        yield address
        with contextlib.suppress(OSError):
            datagrams.shutdown(socket.SHUT_RD)  # It fails, but wakes the thread.


def test_dns_that_is_slow_truncated_silent_or_wrong(postern, origin, dns, bad_dns):
    served, unresolvable = (200, None), (502, "unresolvable")
    wanted = {"silent": unresolvable, "lossy": served, "noipv6": served, "truncated": served,
              "wrongid": served, "wrongname": served, "servfail": unresolvable,
              "cut": unresolvable, "loop": unresolvable, "private": (403, "private_address")}
    for fault in wanted:
        dns.add(f"{fault}.example.com", origin.address)
    postern.serve(dns={"servers": [bad_dns]})
    with concurrent.futures.ThreadPoolExecutor(len(wanted)) as pool:
        replies = {fault: pool.submit(postern.get, f"http://{fault}.example.com/{fault}")
                   for fault in wanted}
        assert postern.get(origin.http("/meanwhile")).status == 200
        assert not replies["silent"].done()
    assert {fault: reply.result().refusal for fault, reply in replies.items()} == wanted
    assert len(postern.audit()) == len(wanted) + 1
    assert_nothing_lost(postern, origin)


# What the origin sends, how it ends, what the client gets, and the reason in the log.
LIES = [
    (b"", "stall", 504, "upstream_timeout"),
    (b"HTTP/1.1 200 OK\r\nConte", "stall", 504, "upstream_timeout"),
    (ok(b"0123456789")[:-5], "stall", "cut", "upstream_timeout"),
    (b"", "reset", 502, "upstream_closed"),
    (b"HTTP/1.1 200 OK\r\nConte", "close", 502, "upstream_closed"),
    (ok(b"0123456789")[:-5], "close", "cut", "upstream_closed"),
    (ok(b"0123456789")[:-5], "reset", "cut", "upstream_closed"),
    (b"HTTP/1.1 200 OK\r\n\r\nto the end", "reset", "cut", "upstream_closed"),
    (CHUNKED + b"5\r\nhello\r\n", "close", "cut", "upstream_closed"),
    (CHUNKED + b"2\r\nhello\r\n0\r\n\r\n", "stall", "cut", "upstream_bad_reply"),
    (ok(b"ok", "Content-Length: 3"), "stall", 502, "upstream_bad_reply"),
    (ok() + ok(b"for the next client"), "stall", 200, "allowed"),
    (ok(b"stray", status="204 No Content"), "stall", 204, "allowed"),
]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_origins_that_stall_reset_or_lie_about_lengths(postern, origin, scheme):
    def route(sent, ending):
        def answer(wire, request):
            wire.send(sent)
            if ending == "reset":
                wire.reset()
            elif ending == "stall":
                wire.read()
            return CLOSE
        return answer

    def outcome(number):
        try:
            return postern.wire().ask("POST", f"{scheme}://{origin.name}/{number}").status
        except (EOFError, ConnectionResetError):
            return "cut"
    for number, (sent, ending, *_) in enumerate(LIES):
        origin.routes[f"/{number}"] = route(sent, ending)
    postern.serve(limits={"idle_timeout": "2s", "stream_timeout": "2s"})
    with concurrent.futures.ThreadPoolExecutor(len(LIES)) as pool:
        outcomes = list(pool.map(outcome, range(len(LIES))))
    # A fault that arrives together with the head is still in time for a 502.
    assert [lie for lie, got in zip(LIES, outcomes)
            if got != lie[2] and (got, lie[2]) != (502, "cut")] == []
    assert postern.get(f"{scheme}://{origin.name}/after").text == "ok"
    postern.stop()
    reasons = dict(pick(postern.audit(), "path", "reason"))
    assert [reasons[f"/{number}"] for number in range(len(LIES))] == [lie[3] for lie in LIES]
    assert_nothing_lost(postern, origin)
