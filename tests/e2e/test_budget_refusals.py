"""Each share of the memory budget is filled. The excess is refused, other clients are served, and
all of it comes back."""

import contextlib
import gzip
import json
import select
import struct

import pytest
from h2.errors import ErrorCodes

from mcp_peers import Http, call
from operating import metrics, serve_with_admin
from product import ALLOW_UPLOADS
from saboteur import LEAN, MIB, variables
from test_credential_types import AWS, PLACEHOLDER
from test_postgres import GRANT, HOST, db, login, server  # noqa: F401
from test_reload_cuts import is_cut
from test_scanning import brotli, deflated, frame, open_websocket, zstd
from wire import eventually, ok
from wire2 import Client2, new_origin2

KIB = 1024
SPENT = "too many bytes wait in buffers"
LONG = "x" * 30000
REFS = b"fff0shallow ".ljust(0xfff0, b"0")
STARTUP = b"\0\3\0\0user\0app\0database\0postgres\0\0"


def has_answer(wire):
    return bool(select.select([wire.socket], [], [], 0)[0])


def read_message(wire):
    kind, size = struct.unpack("!cI", wire.exactly(5))
    return kind, wire.exactly(size - 4)


def assert_refused(reply):
    assert reply.status == 503 and SPENT in reply.text, reply


class Broker:
    """Its requests never end, and so keep what they hold."""

    def __init__(self, postern, origin, **keys):
        self.postern, self.origin = postern, origin
        origin.routes["/wait"] = lambda wire, _: wire.socket.settimeout(None) or wire.read()
        with variables(postern, ASAN_OPTIONS=LEAN):
            self.admin = serve_with_admin(postern, confirm=ALLOW_UPLOADS, **{
                "limits": {"handshake_timeout": "5m"}, **keys})

    def held(self, *uses):
        gauges = metrics(self.postern, self.admin)
        self.postern.wires.pop().close()
        return sum(gauges[f'postern_held_bytes{{use="{use}"}}'] for use in uses)

    def start(self, path, *fields, body=b""):
        head = [f"POST {self.origin.http(path)} HTTP/1.1", f"Content-Length: {64 * MIB}", *fields]
        return self.postern.wire().send("\r\n".join([*head, "", ""]).encode() + body)

    def fill(self, uses, until, size, start):
        """Each call of start takes at least size bytes beside buffers, whose gauge lags."""
        exact = set(uses) - {"buffers"}
        while self.held(*uses) < until:
            before, wire = self.held(*exact), start()
            eventually(lambda: self.held(*exact) >= before + size or has_answer(wire))
            assert not has_answer(wire), wire.reply()

    def fill_state(self):
        def decoder(exponent):
            start = b"\x28\xb5\x2f\xfd\0" + bytes([exponent - 10 << 3]) + b"\x08\0\0a"
            return lambda: self.start("/wait", "Content-Encoding: zstd", body=start)
        for room, size, start in [
                (9 * MIB, 8 * MIB, decoder(23)), (1100 * KIB, 512 * KIB, decoder(19)),
                (64 * KIB, 60000, lambda: self.start("/wait", f"A: {LONG}{LONG}")),
                (6 * KIB, 5000, lambda: self.start("/wait", f"A: {LONG[:5000]}"))]:
            self.fill(["state"], 256 * MIB - room, size, start)

    def push(self, count):
        body = gzip.compress(REFS * count)[:-8]
        return lambda: self.start("/a.git/git-receive-pack", "Content-Encoding: gzip", body=body)

    def fill_all(self):
        """Leaves about a MiB of the 512."""
        self.fill(["bodies"], 140 * MIB, 63 * len(REFS), self.push(63))
        self.fill_state()
        for room, count in (10 * MIB, 63), (1400 * KIB, 4):
            self.fill(["state", "bodies", "buffers"], 512 * MIB - room, count * len(REFS),
                      lambda: self.start("/a.git/git-receive-pack", body=REFS * count))

    def first_answered(self, start):
        """Starts one after another until one is answered, and ends the others."""
        wires = []
        while not (answered := [wire for wire in wires if has_answer(wire)]):
            assert len(wires) < 200
            wires.append(start())
            self.held()
        for wire in wires:
            if wire is not answered[0]:
                wire.reset()
        return answered[0]

    def assert_serves_others(self):
        content = b"ordinary text " * 20000
        self.origin.routes["/other"] = ok(content)
        assert self.postern.get(self.origin.http("/other")).body == content
        tunnel = self.postern.tunnel(f"{self.origin.name}:80")
        assert tunnel.ask("GET", "/other", f"Host: {self.origin.name}").body == content
        websocket = open_websocket(self.postern, self.origin).send(message := frame(content[:9000]))
        assert websocket.exactly(len(message)) == message

    def assert_gives_all_back(self):
        while self.postern.wires:
            wire = self.postern.wires.pop()
            if wire.socket.fileno() >= 0:
                wire.reset()
        eventually(lambda: self.held("state", "bodies", "windows") == 0)
        eventually(lambda: self.held("buffers") < MIB)


def test_heads_and_decoders_past_their_share_are_refused(postern, origin, new_origin):
    api = new_origin("api.example.com")
    broker = Broker(postern, origin, credentials=[postern.credential(api)],
                    network={"inspect": ["*"]})
    origin.routes["/long"] = ok(b"", f"A: {LONG}")
    origin.routes["/trailer"] = (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                                 b"0\r\nA: %s\r\n\r\n" % LONG.encode())
    api.routes["/"] = ok(gzip.compress(b"text"), "Content-Encoding: gzip")
    packed = {"gzip": gzip.compress(LONG.encode()), "zstd": zstd(b"text"), "br": brotli(b"text")}

    def send(coding):
        return postern.wire().ask("POST", origin.http("/packed"), f"Content-Encoding: {coding}",
                                  body=packed[coding])
    broker.fill_state()
    assert_refused(postern.get(origin.http("/short"), f"A: {LONG}"))
    assert_refused(postern.get(origin.http("/long")))
    with contextlib.suppress(EOFError, OSError):  # The reply is cut if its head has left already.
        assert_refused(postern.get(origin.http("/trailer")))
    eventually(lambda: ("/trailer", SPENT) in postern.refusals("path", "detail"))
    client = Client2(postern, origin.name)
    assert_refused(client.ask("GET", "/", ("a", LONG)))
    client.head(upload := client.start("POST", "/wait", end=False), ("a", LONG), end=True)
    assert_refused(client.whole(upload))
    assert client.ask("GET", "/short").status == 200
    for coding in packed:
        assert "no memory to search" in send(coding).text
    assert is_cut(open_websocket(postern, origin).send(*deflated(b"text")))
    assert "no memory to decode" in postern.get(api.https(), "Accept-Encoding: gzip").text
    broker.assert_serves_others()
    broker.assert_gives_all_back()
    assert [send(coding).text for coding in packed] == ["ok"] * 3
    assert postern.get(origin.http("/long"), f"A: {LONG}").status == 200


def test_bodies_past_their_share_are_refused(postern, origin, new_origin):
    aws, tools = new_origin("sts.amazonaws.com"), new_origin("mcp.example.com")
    signing = postern.credential(aws, json.dumps(AWS), prefix=None, sigv4={})
    mcp = Http(postern, tools)
    mcp.offer([{"name": "long", "description": "x" * 6 * MIB}])
    broker = Broker(postern, origin, credentials=[signing],
                    mcp=[{"server": tools.name, "deny": ["delete"]}])

    def sign(size):
        return postern.wire().ask(
            "POST", aws.https(), "X-Amz-Date: 20260101T000000Z", "Authorization: AWS4-HMAC-SHA256 "
            f"Credential={PLACEHOLDER}/20260101/eu-west-1/sts/aws4_request, "
            "SignedHeaders=host;x-amz-date, Signature=0", body=b"." * size)

    def post(message):
        mcp.wire = postern.inspected(tools.name)
        return mcp.post(message)
    broker.fill(["bodies"], 204 * MIB, 63 * len(REFS), broker.push(63))
    assert_refused(broker.push(63)().reply())
    assert_refused(sign(5 * MIB))
    assert_refused(post(call("search", text="." * 5 * MIB)))
    with pytest.raises((EOFError, OSError)):
        post({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    assert eventually(lambda: postern.refusals("detail").count(SPENT) == 4)
    assert sign(100000).status == post(call("search")).status == 200
    assert postern.wire().ask("POST", origin.http(), "Content-Encoding: zstd",
                              body=zstd(b"text")).status == 200
    broker.assert_gives_all_back()
    assert sign(5 * MIB).status == 200


def test_once_all_is_spent_whoever_holds_much_and_sends_more_loses(postern, origin):
    broker = Broker(postern, origin)
    origin.routes["/endless"] = lambda wire, _: wire.send(
        "HTTP/1.1 200 OK\r\nA: " + LONG * 8).read()
    broker.fill_all()
    broker.assert_serves_others()
    assert_refused(postern.wire().send(f"GET {origin.http()} HTTP/1.1\r\nA: {LONG}").reply())
    hello = postern.tunnel(f"{origin.name}:443").send(
        b"\x16\x03\x01\x3e\x80\x01\x00\x3e\x7c\x03\x03" + bytes(9000))
    assert is_cut(hello)
    for start in [
            lambda: broker.start("/a.git/git-receive-pack", body=REFS * 4),
            lambda: postern.wire().send(f"GET {origin.http('/endless')} HTTP/1.1\r\n\r\n"),
            lambda: postern.wire().send(f"POST {origin.http('/wait')} HTTP/1.1\r\n"
                                        f"Transfer-Encoding: chunked\r\n\r\n0\r\nA: {LONG}{LONG}")]:
        assert_refused(broker.first_answered(start).reply())
    assert set(postern.refusals("reason", "detail")) == {("limit_exceeded", SPENT)}
    broker.assert_gives_all_back()


def test_stalled_http2_uploads_are_reset_once_all_is_spent(postern, origin, internet, public_ca):
    def ignore(wire, _):
        while wire.socket.recv(MIB):
            pass
    with new_origin2(internet, public_ca, "api.example.com") as deaf:
        deaf.routes2["/"] = ignore
        broker = Broker(postern, origin, network={"inspect": [deaf.name]})
        broker.fill_all()
        client = Client2(postern, deaf.name)
        uploads = [client.start("POST", "/", end=False) for _ in range(40)]

        def is_one_reset():
            for upload in uploads:
                if upload.reset is None:
                    client.send(upload, b"." * min(client.window(upload), 16000))
            return any(upload.reset == ErrorCodes.ENHANCE_YOUR_CALM for upload in uploads)
        client.until(is_one_reset)
        broker.assert_serves_others()
        broker.assert_gives_all_back()
    assert set(postern.refusals("reason", "detail")) == {("limit_exceeded", SPENT)}


def test_an_unfinished_statement_is_cut_once_all_is_spent(postern, origin, db):  # noqa: F811
    def query(size):
        wire = postern.tunnel(f"{HOST}:5432")
        wire.send(struct.pack("!I", len(STARTUP) + 4) + STARTUP)
        while read_message(wire)[0] != b"Z":
            pass
        text = b"select 1".ljust(size) + b"\0"
        with contextlib.suppress(OSError):
            wire.send(b"Q" + struct.pack("!I", len(text) + 4) + text)
        return read_message(wire)
    broker = Broker(postern, origin, credentials=[login(postern)], network=GRANT)
    broker.fill_all()
    with contextlib.suppress(OSError):  # A reset may overtake the error.
        assert SPENT.encode() in query(7 * MIB)[1]
    eventually(lambda: (HOST, SPENT) in postern.refusals("host", "detail"))
    assert query(1000)[0] == b"T"
    broker.assert_gives_all_back()
    assert query(900 * KIB)[0] == b"T"
