"""An origin whose every byte a test can script, and which notes what reached it."""

import contextlib
import socket
import ssl
import threading

from wire import Wire, ok

CLOSE = object()


class Server:
    """Calls handle(socket) in a thread for each connection."""

    def __init__(self, listener, handle):
        self.listener, self.handle, self.connection_count = listener, handle, 0
        self.port = listener.getsockname()[1]
        listener.listen(512)
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                self.connection_count += 1
                threading.Thread(target=self.serve, args=[connection], daemon=True).start()

    def serve(self, connection):
        with connection, contextlib.suppress(OSError, EOFError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.handle(connection)

    def close(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


class Origin:
    """Serves HTTP on port 80 and HTTPS on 443. An unknown path gets "ok".

    routes[path] is the reply's bytes, or a function of the wire and the request's head, which
    reads the body itself and returns CLOSE to end the connection.
    """

    def __init__(self, internet, name, address, certificate):
        self.name, self.address = name, address
        self.routes, self.seen = {}, []
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate)
        self.servers = [Server(internet.socket(address, 80), self.talk),
                        Server(internet.socket(address, 443), self.talk_tls)]

    def http(self, path="/"):
        return f"http://{self.name}{path}"

    def https(self, path="/"):
        return f"https://{self.name}{path}"

    @property
    def targets(self):
        return [request.target for request in self.seen]

    @property
    def connection_count(self):
        return sum(server.connection_count for server in self.servers)

    def talk_tls(self, connection):
        with self.context.wrap_socket(connection, server_side=True) as secure:
            self.talk(secure)

    def talk(self, connection):
        with contextlib.closing(Wire(connection)) as wire:
            while True:
                request = wire.head()
                self.seen.append(request)
                route = self.routes.get(request.target.split("?")[0], ok())
                if not callable(route):
                    wire.body(request)
                    wire.send(route[:route.index(b"\r\n\r\n") + 4] if request.method == "HEAD"
                              else route)
                elif route(wire, request) is CLOSE:
                    return

    def close(self):
        for server in self.servers:
            server.close()
