"""What an operator does to a running broker."""

import json
import os
import select
import signal
import socket
import threading

from wire import PATIENCE, Wire, ok


def next_log_line(process):
    """Reads byte by byte, so that no later line is left in a buffer."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([process.stderr], [], [], PATIENCE)[0], line
        byte = os.read(process.stderr.fileno(), 1)
        assert byte, line
        line += byte
    return line.decode()


def hang_up(postern):
    """Sends SIGHUP, and returns what the broker said, up to its verdict."""
    postern.broker.send_signal(signal.SIGHUP)
    said = ""
    while "reloaded" not in said:
        said += next_log_line(postern.broker)
    return said


def reload(postern, **keys):
    postern.configure(**{"listen": "127.0.0.1:0", "workers": 1, **keys})
    return hang_up(postern)


def serve_with_admin(postern, **keys):
    """Returns the admin listener's port."""
    postern.serve(admin="127.0.0.1:0", **keys)
    return int(json.loads(postern.broker.stdout.readline())["admin"].rsplit(":", 1)[1])


def connect(postern, port=None, source="127.0.0.1"):
    address = ("127.0.0.1", port or postern.port)
    postern.wires.append(Wire(socket.create_connection(address, source_address=(source, 0))))
    return postern.wires[-1]


def admin_get(postern, port, path):
    return connect(postern, port).ask("GET", path, "Host: localhost")


def metrics(postern, port):
    lines = admin_get(postern, port, "/metrics").text.splitlines()
    return {name: float(value)
            for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}


def token_of(subject):
    return f"token-of-{subject}-0123456789"


def client(postern, subject, **keys):
    path = postern.write(f".secrets/{subject}.token", token_of(subject))
    return {"subject": subject, "token": {"file": str(path)}, **keys}


def bearer(subject):
    return f"Proxy-Authorization: Bearer {token_of(subject)}"


def helper_of(process):
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
        return int(children.read())


def stall(origin, path="/slow"):
    """Makes the path wait. Returns the events `reached` and `released`."""
    reached, released = threading.Event(), threading.Event()

    def answer(wire, _):
        reached.set()
        released.wait(PATIENCE)
        wire.send(ok(b"late"))
    origin.routes[path] = answer
    return reached, released
