"""Sends traffic through proxies that take turns, and measures what it costs them."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import json
import socket
import ssl
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence

from lab import EVENTS, LOAD_CORE, Failure, Lab, Sample, Samples, on_cores
from proxies import Postern, Proxy, Route

SETTLE_SECONDS = 0.2  # For work that follows the last reply, such as postern's commit to its log.


@dataclasses.dataclass(frozen=True)
class Load:
    route: Route
    clients: int = 64
    file: str = "small"
    fresh: bool = False  # A new connection for each request.
    streams: int = 0  # Of HTTP/2, on each connection.
    by_delay: bool = False  # The cost is the median delay, not CPU time.


@contextlib.contextmanager
def all_serving(lab: Lab, route: Route, proxies: Sequence[Proxy]) -> Iterator[list[Proxy]]:
    wanted = [proxy for proxy in proxies if lab.wants(proxy.name)]
    with contextlib.ExitStack() as stack:
        for proxy in wanted:
            stack.enter_context(proxy.serving(lab, route))
        yield wanted


class Clients:
    """Runs load.c against one proxy, and counts what it did."""

    def __init__(self, lab: Lab, load: Load, proxy: Proxy, seconds: float) -> None:
        self.lab, self.load, self.proxy, self.seconds = lab, load, proxy, seconds
        self.exchanges = self.connections = 0

    def command(self) -> list[str]:
        lab, load, proxy, route = self.lab, self.load, self.proxy, self.load.route
        origin = f"http://{route.host.name}" if proxy.is_forward and not route.tunnel else ""
        return [str(word) for word in [
            lab.build / "contrib/bench/load", "-a", proxy.address, "-p", proxy.port,
            "-h", route.host.name, "-u", f"{origin}/{load.file}", "-c", load.clients,
            "-e", lab.folder / "www" / load.file, "-s", self.seconds, "-2", load.streams,
            *["-t"] * (route.tunnel and proxy.is_forward), *["-k", proxy.ca] * route.tls,
            *["-f"] * (load.fresh or not (proxy.keeps_alive or route.tunnel))]]

    def next_line(self, process: subprocess.Popen[bytes]) -> bytes:
        assert process.stdout
        line: bytes = process.stdout.readline()
        if not line:
            raise Failure(f"the clients of {self.proxy.name} failed")
        return line

    @contextlib.contextmanager
    def connected(self) -> Iterator[subprocess.Popen[bytes]]:
        with on_cores(LOAD_CORE):
            process = subprocess.Popen(self.command(), bufsize=0, stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE)
        with process:
            self.next_line(process)
            yield process

    def turn(self) -> Sample:
        proxy = self.proxy
        with contextlib.ExitStack() as stack:
            process = stack.enter_context(self.connected())
            if isinstance(proxy, Postern):
                stack.enter_context(self.lab.profiling(proxy.pid))
            assert process.stdin
            before = proxy.cpu_seconds()
            process.stdin.write(b"\n")
            done = json.loads(self.next_line(process))
            time.sleep(SETTLE_SECONDS)
            spent, memory = proxy.cpu_seconds() - before, proxy.memory_kib()
        self.exchanges += done["exchanges"] + done["warm_up"]
        self.connections += done["connections"]
        units = done["exchanges"]
        if self.load.file == "large":
            units *= (self.lab.folder / "www/large").stat().st_size / 1e6
        return {"cost": done["p50_us"] if self.load.by_delay else spent * 1e6 / units,
                "rate": units / done["seconds"], "p99_ms": done["p99_us"] / 1000,
                "memory_mib": memory / 1024}


def measure_load(load: Load, proxies: Sequence[Proxy], lab: Lab) -> Samples:
    with all_serving(lab, load.route, proxies) as serving:
        everyone = [Clients(lab, load, proxy, lab.seconds) for proxy in serving]
        samples = lab.take_turns({clients.proxy.name: clients.turn for clients in everyone})
        for clients in everyone:
            clients.proxy.check_log(clients.exchanges, clients.connections)
    return samples


def measure_idle(load: Load, proxies: Sequence[Proxy], lab: Lab) -> Samples:
    """One round, since a process that has grown once does not grow again."""
    def turn(proxy: Proxy) -> Sample:
        with proxy.serving(lab, load.route):
            before = proxy.memory_kib()
            with Clients(lab, load, proxy, 0).connected():
                time.sleep(SETTLE_SECONDS)
                after = proxy.memory_kib()
            proxy.check_log(load.clients, load.clients)
        return {"cost": (after - before) / load.clients, "memory_mib": after / 1024}
    return lab.take_turns({proxy.name: functools.partial(turn, proxy) for proxy in proxies}, 1)


def read_until(connection: socket.socket, end: bytes) -> bytes:
    got = b""
    while end not in got:
        piece = connection.recv(4096)
        if not piece:
            raise Failure(f"a stream ended after {got!r}")
        got += piece
    return got


def stream_events(lab: Lab, listener: socket.socket, proxy: Proxy) -> Sample:
    """Plays both the origin and the client, so one clock times each event."""
    with contextlib.ExitStack() as stack, on_cores(LOAD_CORE):
        pool = stack.enter_context(concurrent.futures.ThreadPoolExecutor())
        answering = pool.submit(answer_stream, lab, listener)
        plain = stack.enter_context(socket.create_connection((proxy.address, proxy.port), 10))
        if proxy.is_forward:
            plain.sendall(f"CONNECT {EVENTS.name}:443 HTTP/1.1\r\n\r\n".encode())
            read_until(plain, b"\r\n\r\n")
        client = stack.enter_context(ssl.create_default_context(cafile=proxy.ca).wrap_socket(
            plain, server_hostname=EVENTS.name))
        client.sendall(f"GET / HTTP/1.1\r\nHost: {EVENTS.name}\r\n\r\n".encode())
        origin = stack.enter_context(answering.result())
        read_until(client, b"data: start\n\n")
        delays = []
        for number in range(int(300 * lab.seconds) + 2):
            time.sleep(0.002)
            event = b'data: {"index": %d, "text": "a few words"}\n\n' % number
            start = time.perf_counter()
            origin.sendall(b"%x\r\n%s\r\n" % (len(event), event))
            read_until(client, event)
            delays.append(time.perf_counter() - start)
    return {"cost": statistics.median(delays) * 1e6,
            "p99_ms": statistics.quantiles(delays, n=100, method="inclusive")[98] * 1000}


def answer_stream(lab: Lab, listener: socket.socket) -> socket.socket:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(lab.certificate)
    plain = listener.accept()[0]
    plain.settimeout(10)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    origin = context.wrap_socket(plain, server_side=True)
    read_until(origin, b"\r\n\r\n")
    origin.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                   b"Transfer-Encoding: chunked\r\n\r\nd\r\ndata: start\n\n\r\n")
    return origin


def measure_events(proxies: Sequence[Proxy], lab: Lab) -> Samples:
    with lab.far_side():
        listener = socket.create_server((EVENTS.address, 443))
    listener.settimeout(10)
    with listener, all_serving(lab, Route(EVENTS, tls=True, tunnel=True), proxies) as serving:
        samples = lab.take_turns({proxy.name: functools.partial(stream_events, lab, listener, proxy)
                                  for proxy in serving})
        for proxy in serving:
            proxy.check_log(lab.rounds, lab.rounds)
    return samples
