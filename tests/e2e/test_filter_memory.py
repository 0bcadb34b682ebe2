"""What the filters of an exchange hold is bounded, and lasts no longer than what it points to."""

import gzip
import select
import threading

from origin import CLOSE
from saboteur import MIB, serve_lean
from wire import eventually, ok


def test_an_upload_may_go_on_while_an_early_reply_is_decoded(postern, origin):
    text = bytes(32 * MIB)
    is_sent = threading.Event()

    def refuse_early(wire, _):
        wire.exactly(MIB)
        is_sent.wait()
        wire.send(ok(gzip.compress(text), "Content-Encoding: gzip", status="400 No"))
        return CLOSE
    origin.routes["/"] = refuse_early
    postern.serve(credentials=[postern.credential(origin)],
                  confirm=dict.fromkeys(["upload", "sensitive_egress", "remote_destructive"],
                                        "allow"))
    wire = postern.wire().send(f"PUT {origin.https()} HTTP/1.1\r\nAccept-Encoding: gzip\r\n"
                               f"Content-Length: {2 * MIB}\r\n\r\n").send(bytes(MIB))
    is_sent.set()
    assert wire.reply().body == text


def test_unfinished_pushes_and_long_mcp_messages_share_the_budget(postern, origin):
    def push():
        return postern.wire().send(
            f"POST {origin.http('/a.git/git-receive-pack')} HTTP/1.1\r\nContent-Encoding: gzip\r\n"
            f"Content-Length: {MIB}\r\n\r\n").send(start)

    def call(size):
        message = b'{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"a":"%s"}}'
        return postern.wire().ask("POST", origin.http(), "Content-Type: application/json",
                                  "Mcp-Session-Id: 1", body=message % (b"." * size))
    start = gzip.compress(b"fff0shallow ".ljust(0xfff0, b"0") * 63)[:-8]
    serve_lean(postern)
    wires = [push() for _ in range(66)]
    refused = eventually(lambda: [wire for wire in wires
                                  if select.select([wire.socket], [], [], 0)[0]])
    assert "too many bytes" in refused[0].reply().text
    assert "too many bytes" in call(6 * MIB).text
    assert call(1000).status == 200
    for wire in wires:
        wire.close()
    eventually(lambda: call(6 * MIB).status == 200)
