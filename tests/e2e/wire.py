"""HTTP/1 on a bare socket, for tests that care about each byte."""

import dataclasses
import socket
import time

PATIENCE = 20  # Seconds. Only a failing test waits this long.


def eventually(probe):
    """Returns the probe's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


@dataclasses.dataclass
class Message:
    line: str
    fields: list
    body: bytes = b""
    trailers: list = dataclasses.field(default_factory=list)

    def __getitem__(self, name):
        values = [value for key, value in self.fields if key.lower() == name.lower()]
        return ", ".join(values) if values else None

    @property
    def method(self):
        return self.line.split(" ")[0]

    @property
    def target(self):
        return self.line.split(" ")[1]

    @property
    def status(self):
        return int(self.target)

    @property
    def refusal(self):
        return self.status, self["Postern-Reason"]

    @property
    def text(self):
        return self.body.decode()


class Wire:
    def __init__(self, connection):
        connection.settimeout(PATIENCE)
        self.socket, self.reader = connection, connection.makefile("rb")

    def close(self):
        self.reader.close()
        self.socket.close()

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
        self.close()

    def send(self, data):
        self.socket.sendall(data.encode("latin-1") if isinstance(data, str) else data)
        return self

    def read(self, size=-1):
        return self.reader.read(size)

    def exactly(self, size):
        data = self.read(size)
        if len(data) != size:
            raise EOFError(f"got {len(data)} of {size} bytes")
        return data

    def line(self):
        line = self.reader.readline().decode("latin-1")
        if not line.endswith("\r\n"):
            raise EOFError(f"got {line!r} for a line")
        return line[:-2]

    def fields(self):
        return [tuple(part.strip() for part in line.split(":", 1)) for line in iter(self.line, "")]

    def head(self):
        return Message(self.line(), self.fields())

    def chunk(self):
        size = int(self.line().split(";")[0], 16)
        return self.exactly(size + 2)[:-2] if size else b""

    def body(self, message, to_the_end=False):
        if message["Transfer-Encoding"]:
            message.body = b"".join(iter(self.chunk, b""))
            message.trailers = self.fields()
        elif message["Content-Length"]:
            message.body = self.exactly(int(message["Content-Length"]))
        elif to_the_end:
            message.body = self.read()
        return message

    def reply(self):
        head = self.head()
        return head if head.status < 200 or head.status in (204, 304) else self.body(head, True)

    def ask(self, method, target, *fields, body=b""):
        if body:
            fields += (f"Content-Length: {len(body)}",)
        head = "\r\n".join([f"{method} {target} HTTP/1.1", *fields, "", ""])
        self.send(head.encode("latin-1") + body)
        return self.head() if method in ("HEAD", "CONNECT") else self.reply()

    def start_tls(self, context, name):
        self.reader.close()
        self.__init__(context.wrap_socket(self.socket, server_hostname=name,
                                          suppress_ragged_eofs=False))
        return self


def ok(body=b"ok", *fields, status="200 OK"):
    head = [f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", *fields, "", ""]
    return "\r\n".join(head).encode() + body
