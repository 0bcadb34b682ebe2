"""HTTP/2 on a TLS socket, as a client or as an origin, for tests that care about each frame."""

import collections
import contextlib
import dataclasses
import ssl

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from origin import Origin
from wire import PATIENCE, Message


@dataclasses.dataclass
class Stream(Message):
    id: int = 0
    ended: bool = False
    reset: int = None
    interim: list = dataclasses.field(default_factory=list)
    reads: bool = True  # Whether its window is opened again.

    @property
    def method(self):
        return self[":method"]

    @property
    def target(self):
        return self[":path"]

    @property
    def status(self):
        return int(self[":status"])


class Wire2:
    """It checks nothing that it sends. h2 is the state machine, for what has no method here."""

    def __init__(self, connection, is_client):
        connection.settimeout(PATIENCE)
        self.socket, self.goaway = connection, None
        self.streams = collections.defaultdict(lambda: Stream("", []))
        self.arrivals = collections.deque()
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            is_client, "latin-1", validate_outbound_headers=False,
            normalize_outbound_headers=False, normalize_inbound_headers=False))
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.flush()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def note(self, event):
        if isinstance(event, h2.events.ConnectionTerminated):
            self.goaway = event.error_code
        if not getattr(event, "stream_id", 0):
            return
        stream = self.streams[event.stream_id]
        stream.id = event.stream_id
        if isinstance(event, (h2.events.RequestReceived, h2.events.ResponseReceived)):
            stream.fields = event.headers
            self.arrivals.append(stream)
        elif isinstance(event, h2.events.InformationalResponseReceived):
            stream.interim.append(dict(event.headers)[":status"])
        elif isinstance(event, h2.events.TrailersReceived):
            stream.trailers = event.headers
        elif isinstance(event, h2.events.DataReceived):
            stream.body += event.data
            if stream.reads:
                self.h2.acknowledge_received_data(event.flow_controlled_length, stream.id)
        elif isinstance(event, h2.events.StreamEnded):
            stream.ended = True
        elif isinstance(event, h2.events.StreamReset):
            stream.reset = event.error_code

    def until(self, probe):
        while not probe():
            self.flush()
            if not (data := self.socket.recv(1 << 20)):
                raise EOFError
            for event in self.h2.receive_data(data):
                self.note(event)
        with contextlib.suppress(OSError):
            self.flush()

    def whole(self, stream):
        self.until(lambda: stream.ended or stream.reset is not None)
        return stream

    def window(self, stream):
        return self.h2.local_flow_control_window(stream.id)

    def head(self, stream, *fields, end=False):
        self.h2.send_headers(stream.id, [(name, str(value)) for name, value in fields], end)
        self.flush()

    def send(self, stream, body=b"", end=False):
        while body:
            self.until(lambda: self.window(stream))
            size = min(self.window(stream), 16384)
            self.h2.send_data(stream.id, body[:size])
            body = body[size:]
        if end:
            self.h2.end_stream(stream.id)
        self.flush()

    def answer(self, stream, body=b"ok", *fields, status=200):
        self.head(stream, (":status", status), ("content-length", len(body)), *fields)
        self.send(stream, b"" if stream.method == "HEAD" else body, end=True)


class Client2(Wire2):
    def __init__(self, postern, name):
        context = ssl.create_default_context(cafile=postern.ca)
        context.set_alpn_protocols(["h2", "http/1.1"])
        secure = postern.tunnel(f"{name}:443").start_tls(context, name).socket
        assert secure.selected_alpn_protocol() == "h2"
        super().__init__(secure, True)
        self.name = name

    def start(self, method, path, *fields, end=True, authority=None):
        number = self.h2.get_next_available_stream_id()
        stream = self.streams[number]
        stream.id = number
        self.head(stream, (":method", method), (":scheme", "https"),
                  (":authority", authority or self.name), (":path", path), *fields, end=end)
        return stream

    def ask(self, method, path, *fields, body=b"", **options):
        stream = self.start(method, path, *fields, end=not body, **options)
        if body:
            self.send(stream, body, end=True)
        return self.whole(stream)


class Origin2(Origin):
    """An origin that prefers HTTP/2, and serves one stream of a connection at a time.

    routes2[path] is a function of the wire and the stream. An unknown path gets "ok".
    """

    def __init__(self, *args):
        super().__init__(*args)
        self.routes2 = {}
        self.context.set_alpn_protocols(["h2", "http/1.1"])

    def talk(self, connection):
        if getattr(connection, "selected_alpn_protocol", str)() != "h2":
            return super().talk(connection)
        wire = Wire2(connection, False)
        while True:
            wire.until(lambda: wire.arrivals)
            stream = wire.arrivals.popleft()
            self.seen.append(stream)
            route = self.routes2.get(stream.target.split("?")[0])
            with contextlib.suppress(h2.exceptions.StreamClosedError):
                route(wire, stream) if route else wire.answer(wire.whole(stream))


def new_origin2(internet, authority, name):
    address = internet.new_address()
    internet.dns.add(name, address)
    return contextlib.closing(Origin2(internet, name, address, authority.issue(name, address)))
