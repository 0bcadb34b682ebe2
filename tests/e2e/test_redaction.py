"""An origin that echoes a credential does not hand it to the client."""

import base64
import gzip
import json
import random
import urllib.parse
import zlib

import pytest

from origin import CLOSE
from product import pick
from wire import ok
from wire2 import Client2, new_origin2

SECRET = b"s3cret/0123456789+abc???>>>XYZ~~~"
STARS = b"*" * len(SECRET)
NOISE = random.Random(4).randbytes(400_000)


@pytest.fixture
def ask(postern, origin):
    """Starts a request that carries the credential, and returns its wire."""
    postern.serve(credentials=[postern.credential(origin, SECRET.decode())])

    def start(route, *fields):
        origin.routes["/"] = route
        return postern.wire().send("\r\n".join([f"GET {origin.https()} HTTP/1.1", *fields, "", ""]))
    return start


def chunked(*fields):
    return "\r\n".join(["HTTP/1.1 200 OK", "Transfer-Encoding: chunked", *fields, "", ""]).encode()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def test_heads_bodies_and_trailers_are_redacted(ask, postern):
    text = SECRET.decode()
    reply = ask(ok(b"<%s>" % SECRET, f"X-Echo: Bearer {text}", status=f"401 {text}")).reply()
    assert (reply.line, reply["X-Echo"]) == (f"HTTP/1.1 401 {STARS.decode()}",
                                             f"Bearer {STARS.decode()}")
    assert (reply.body, reply["Content-Length"]) == (b"<%s>" % STARS, str(len(SECRET) + 2))
    wire = ask(b"HTTP/1.1 103 Hints\r\nLink: %s\r\n\r\n%s0\r\nX: %s\r\n\r\n" % (
        SECRET, chunked(), SECRET))
    assert wire.reply()["Link"] == wire.reply().trailers[0][1] == STARS.decode()
    postern.stop()
    assert pick(postern.audit(), "detail") == ["a credential was redacted from the reply"] * 2


def test_escaped_and_base64_echoes_are_redacted(ask):
    echoes = [urllib.parse.quote(SECRET, safe="").encode(),
              json.dumps(SECRET.decode()).replace("/", "\\/").encode()]
    echoes += [encode(b"user:"[:shift] + SECRET + b"!") for shift in range(3)
               for encode in (base64.b64encode, base64.urlsafe_b64encode)]
    lines = ask(ok(b"\n".join(echoes))).reply().body.split(b"\n")
    assert [len(line) for line in lines] == [len(echo) for echo in echoes]
    assert all(len(line.replace(b"*", b"")) <= 8 for line in lines), lines


def test_an_echo_is_found_at_every_border_and_no_event_waits(ask):
    origins = []

    def route(wire, request):
        origins.append(wire.send(chunked()))

    wire = ask(route)
    wire.head()
    for cut in range(1, len(SECRET)):
        origins[0].send(chunk(b"data: " + SECRET[:cut]))
        early = wire.chunk()
        assert early == b"data: " + (SECRET[:cut] if cut <= 8 else b"")
        origins[0].send(chunk(SECRET[cut:] + b"\n\n"))
        assert wire.chunk() == STARS[len(early) - 6:] + b"\n\n"
    origins[0].send(chunk(SECRET[:20]) + chunk(b""))
    assert (wire.chunk(), wire.chunk()) == (SECRET[:20], b"")


@pytest.mark.parametrize("offered, arrives", [
    (["Accept-Encoding: br, gzip;q=0.5, zstd"], "gzip"), (["Accept-Encoding: br"], "identity"),
    (["Accept-Encoding: gzip;q=0"], "identity"), ([], None),
    (["Accept-Encoding: gzip", "Range: bytes=5-"], "identity"),
])
def test_only_what_can_be_decoded_is_offered(ask, origin, offered, arrives):
    ask(ok(), *offered).reply()
    assert origin.seen[0]["Accept-Encoding"] == arrives


@pytest.mark.parametrize("coding, pack", [
    ("gzip", gzip.compress), ("deflate", zlib.compress),
    ("gzip", lambda text: gzip.compress(text[:-9]) + gzip.compress(text[-9:])),
])
def test_a_compressed_reply_is_decoded_and_redacted(ask, coding, pack):
    text = NOISE + SECRET + bytes(3_000_000) + SECRET
    reply = ask(ok(pack(text), f"Content-Encoding: {coding}"), "Accept-Encoding: gzip").reply()
    assert reply["Content-Encoding"] is None and reply.body == text.replace(SECRET, STARS)


def test_a_compressed_stream_is_not_held_up(ask):
    packer = zlib.compressobj(wbits=31)
    event = packer.compress(b"data: 1\n\n") + packer.flush(zlib.Z_SYNC_FLUSH)
    wire = ask(chunked("Content-Encoding: gzip") + chunk(event), "Accept-Encoding: gzip")
    assert (wire.head().status, wire.chunk()) == (200, b"data: 1\n\n")


@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: data[:-8] + bytes(8)])
def test_a_damaged_compressed_reply_is_shown_as_cut(ask, damage):
    wire = ask(ok(damage(gzip.compress(NOISE)), "Content-Encoding: gzip"), "Accept-Encoding: gzip")
    with pytest.raises(EOFError):
        wire.reply()


def test_a_stored_compressed_file_keeps_its_bytes_unless_it_holds_the_credential(ask):
    clean, dirty = gzip.compress(NOISE + bytes(999_999)), gzip.compress(NOISE + SECRET + NOISE)
    reply = ask(ok(clean, "Content-Encoding: gzip")).reply()
    assert (reply["Content-Encoding"], reply.body) == ("gzip", clean)
    wire = ask(ok(dirty, "Content-Encoding: gzip"))
    wire.head()
    assert len(zlib.decompressobj(31).decompress(wire.read())) <= len(NOISE)


@pytest.mark.parametrize("field", ["Content-Encoding: br", "Content-Encoding: gzip, gzip",
                                   "grpc-encoding: gzip"])
def test_a_reply_that_cannot_be_searched_is_refused(ask, field):
    assert ask(ok(SECRET, field)).reply().refusal == (502, "credential_unredactable")


def test_a_websocket_is_redacted_and_not_compressed(ask, origin):
    def route(wire, request):
        wire.send("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
        wire.send(wire.exactly(4) + SECRET)
        return CLOSE

    wire = ask(route, "Connection: Upgrade", "Upgrade: websocket",
               "Sec-WebSocket-Extensions: permessage-deflate")
    assert wire.head().status == 101 and origin.seen[0]["Sec-WebSocket-Extensions"] is None
    assert wire.send("ping").read() == b"ping" + STARS


def test_http2_is_redacted_too(postern, internet, public_ca):
    def route(wire, stream):
        wire.head(stream, (":status", 200), ("x", SECRET.decode()))
        wire.send(stream, NOISE + SECRET)
        wire.head(stream, ("y", SECRET.decode()), end=True)

    with new_origin2(internet, public_ca, "two.example.com") as origin:
        origin.routes2["/"] = route
        postern.serve(credentials=[postern.credential(origin, SECRET.decode())])
        reply = Client2(postern, origin.name).ask("GET", "/")
    assert reply.body == NOISE + STARS and reply["x"] == reply.trailers[0][1] == STARS.decode()


def test_a_short_credential_masks_and_stops_nothing(postern, origin):
    origin.routes["/test"] = ok(b"a test", "Content-Encoding: br")
    postern.serve(credentials=[postern.credential(origin, "test")])
    assert postern.get(origin.https("/test")).text == "a test"
    assert "never masked" in postern("check").stdout
