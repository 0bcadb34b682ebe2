"""What the filters of an exchange hold is bounded, and lasts no longer than what it points to."""

import gzip
import threading

from origin import CLOSE
from saboteur import MIB
from wire import ok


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
