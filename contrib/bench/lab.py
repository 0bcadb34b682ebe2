"""Where the benchmark runs: a work folder, and a sealed network with DNS and nginx.

This process moves into a network namespace of its own, linked only to a second one that holds the
origins. The public-looking addresses reach nothing else.
"""

import contextlib
import ctypes
import dataclasses
import functools
import os
import pathlib
import random
import resource
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

CLONE_NEWNS, CLONE_NEWNET = 0x20000, 0x40000000
DNS = "93.184.0.53"
SECRET = "bench-8f14e45fceea167a5a36dedd4bea2543"
PROXY_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))

Words = Sequence[str | int | float | pathlib.Path]
Sample = dict[str, float]  # "cost" is the figure that a row compares.
Samples = dict[str, list[Sample]]  # For each contender, one from each round.


class Failure(Exception):
    """A check failed, so there is no figure."""


@dataclasses.dataclass(frozen=True)
class Host:
    name: str
    address: str
    wants_secret: bool = False


WEB = Host("web.example.com", "93.184.0.10")
API = Host("api.example.com", "93.184.0.11", wants_secret=True)
API_HTTP2 = Host("h2.example.com", "93.184.0.12", wants_secret=True)
EVENTS = Host("events.example.com", "93.184.0.13", wants_secret=True)
PRIVATE = Host("private.example.com", "192.168.0.10")
HOSTS = WEB, API, API_HTTP2, EVENTS, PRIVATE

NGINX = """
daemon off; master_process off; user root; pid nginx.pid; error_log stderr;
events {{ worker_connections 16000; multi_accept on; }}
http {{
    access_log off; sendfile on; tcp_nopush on; open_file_cache max=1000; root www;
    keepalive_requests 1000000000; keepalive_timeout 600s; default_type application/octet-stream;
    ssl_certificate origin.pem; ssl_certificate_key origin.pem; ssl_protocols TLSv1.3;
    client_body_temp_path spool; fastcgi_temp_path spool; proxy_temp_path spool;
    uwsgi_temp_path spool; scgi_temp_path spool;
    server {{
        listen {web}:80 backlog=4096; listen {web}:443 ssl backlog=4096; listen {private}:80;
        location /git/ {{
            include /etc/nginx/fastcgi_params; fastcgi_pass unix:{folder}/git.socket;
            fastcgi_param SCRIPT_FILENAME /usr/lib/git-core/git-http-backend;
            fastcgi_param GIT_PROJECT_ROOT {folder}; fastcgi_param GIT_HTTP_EXPORT_ALL "";
            fastcgi_param PATH_INFO $uri;
        }}
    }}
    server {{
        listen {api}:443 ssl backlog=4096; listen {http2}:443 ssl http2;
        if ($http_authorization != "Bearer {secret}") {{ return 401; }}
        location = /echo {{ return 200 $http_authorization; }}
    }}
}}
"""


def call_libc(name: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) != 0:
        raise Failure(f"{name}: {os.strerror(ctypes.get_errno())}; the benchmark needs root")


def output_of(words: Words, given: bytes = b"", cwd: pathlib.Path | None = None,
              env: Mapping[str, str] | None = None) -> bytes:
    done = subprocess.run([str(word) for word in words], input=given, capture_output=True,
                          cwd=cwd, env=env)
    if done.returncode:
        raise Failure(f"{words[0]} exited with {done.returncode}: {done.stderr.decode()[-2000:]}")
    return done.stdout


@contextlib.contextmanager
def on_cores(*cores: int) -> Iterator[None]:
    """Processes that start in here stay on these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextlib.contextmanager
def running(words: Words, log: pathlib.Path,
            env: Mapping[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as file:
        process = subprocess.Popen([str(word) for word in words], stdin=subprocess.DEVNULL,
                                   stdout=file, stderr=file,
                                   env={"PATH": os.environ["PATH"], **(env or {})})
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()


def await_port(address: str, port: int, process: subprocess.Popen[bytes],
               log: pathlib.Path) -> None:
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError), socket.create_connection((address, port)):
            return
        time.sleep(0.02)
    raise Failure(f"{process.args!r} did not start: {log.read_text()[-2000:]}")


def set_up_network(*commands: str) -> int:
    """Configures the current namespace, and returns a descriptor of it."""
    output_of(["ip", "-batch", "-"], "\n".join(["link set lo up", *commands]).encode())
    # Closed connections of one turn must not use up the ports of the next.
    pathlib.Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("1000")
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@dataclasses.dataclass
class Lab:
    folder: pathlib.Path
    build: pathlib.Path
    unpacked_peers: pathlib.Path
    rounds: int
    seconds: float
    events: int
    only: list[str]  # The contenders to run; empty for all.
    profile: pathlib.Path | None
    stack: contextlib.ExitStack

    def open(self) -> None:
        self.folder.chmod(0o755)
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(files, 20000), files))
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]
        for program in self.build.glob("postern*"):  # It looks for the others beside itself.
            if program.is_file() and os.access(program, os.X_OK):
                shutil.copy(program, self.folder)
        self.postern = self.folder / "postern"
        self.seal()
        self.ca = self.certify("ca", "-addext", "keyUsage=keyCertSign")
        self.certificate = self.certify(
            "origin", "-CA", str(self.ca), "-addext", "basicConstraints=CA:FALSE", "-addext",
            "subjectAltName=" + ",".join(f"DNS:{host.name}" for host in HOSTS))
        self.write("www/small", random.Random(1).randbytes(512).hex())
        self.write("www/large", random.Random(2).randbytes(32 << 20))
        self.start_servers()

    def seal(self) -> None:
        call_libc("unshare", CLONE_NEWNS | CLONE_NEWNET)
        output_of(["mount", "--make-rprivate", "/"])
        output_of(["mount", "--bind", self.write("resolv.conf", f"nameserver {DNS}\n"),
                   "/etc/resolv.conf"])
        self.near = set_up_network()
        call_libc("unshare", CLONE_NEWNET)
        self.far = set_up_network(
            f"link add far type veth peer name near netns /proc/{os.getpid()}/fd/{self.near}",
            "address add 10.99.0.1/24 dev far", "link set far up",
            *(f"address add {address} dev lo" for address in [DNS, *(h.address for h in HOSTS)]))
        call_libc("setns", self.near, CLONE_NEWNET)
        set_up_network("address add 10.99.0.2/24 dev near", "link set near up",
                       "route add default via 10.99.0.1")

    @contextlib.contextmanager
    def far_side(self) -> Iterator[None]:
        """Sockets and processes made in here are with the origins."""
        call_libc("setns", self.far, CLONE_NEWNET)
        try:
            yield
        finally:
            call_libc("setns", self.near, CLONE_NEWNET)

    def start_servers(self) -> None:
        config = self.write("nginx.conf", NGINX.format(
            web=WEB.address, api=API.address, http2=API_HTTP2.address, private=PRIVATE.address,
            folder=self.folder, secret=SECRET))
        servers: list[tuple[Words, str, int]] = [
            (["nginx", "-p", self.folder, "-e", "stderr", "-c", config], WEB.address, 80),
            (["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
              "--local=/#/", "--local-ttl=300", "--bind-interfaces", f"--listen-address={DNS}",
              *(f"--host-record={host.name},{host.address}" for host in HOSTS)], DNS, 53)]
        for words, address, port in servers:
            log = self.folder / f"{words[0]}.log"
            with self.far_side(), on_cores(LOAD_CORE):
                process = self.stack.enter_context(running(words, log))
            await_port(address, port, process, log)

    def write(self, name: str | pathlib.Path, content: str | bytes) -> pathlib.Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def certify(self, name: str, *options: str) -> pathlib.Path:
        """Makes a file with a key and its certificate."""
        return self.write(f"{name}.pem", output_of(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-noenc", "-keyout", "-", "-subj", f"/CN={name}", *options]))

    @functools.cached_property
    def public_ca(self) -> pathlib.Path:
        return self.write("ca.crt", output_of(["openssl", "x509", "-in", self.ca]))

    @functools.cached_property
    def peers(self) -> pathlib.Path:
        """A copy that any user can read."""
        shutil.copytree(self.unpacked_peers, self.folder / "peers", symlinks=True)
        return self.folder / "peers"

    def wants(self, contender: str) -> bool:
        return not self.only or contender.split(",")[0].lower() in self.only

    def take_turns(self, turns: Mapping[str, Callable[[], Sample]], rounds: int = 0) -> Samples:
        """Each round starts with another contender, so that none always follows the same one."""
        names = [name for name in turns if self.wants(name)]
        samples: Samples = {name: [] for name in names}
        for number in range(rounds or self.rounds):
            for place in range(len(names)):
                name = names[(number + place) % len(names)]
                samples[name].append(turns[name]())
        return samples

    @contextlib.contextmanager
    def profiling(self, pid: int) -> Iterator[None]:
        if not self.profile:
            yield
            return
        with running(["perf", "record", "-g", "-p", pid, "-o", self.profile],
                     self.folder / "perf.log"):
            yield
