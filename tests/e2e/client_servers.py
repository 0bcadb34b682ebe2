"""What the real clients fetch: one small package for each registry, LFS, WebSocket and gRPC."""

import base64
import concurrent.futures
import contextlib
import hashlib
import io
import json
import subprocess
import tarfile
import types
import zipfile

from origin import CLOSE
from product import SECRET
from wire import ok


def put(site, path, content):
    path = site.files / path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return hashlib.sha256(path.read_bytes()).hexdigest()


def tar(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def stock(site):
    """Each package is called "greet", and holds the word "welcome"."""
    wheel, info = "greet-1.0-py3-none-any.whl", "greet-1.0.dist-info"
    put(site, "simple/greet/index.html", f'<!DOCTYPE html><a href="/{wheel}">{wheel}</a>')
    put(site, wheel, zipped({
        "greet.py": "welcome", f"{info}/RECORD": "",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}))

    package = {"name": "@scope/greet", "version": "1.0.0"}
    put(site, "greet.tgz", tar({"package/package.json": json.dumps(package),
                                "package/word": "welcome"}))
    put(site, "npm/@scope/greet", json.dumps({
        **package, "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {**package, "dist": {"tarball": site.https("/greet.tgz")}}}}))
    put(site, "greet.js", 'console.log("welcome")')

    crate = put(site, "crates/greet/1.0.0/download", tar({
        "greet-1.0.0/Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"\n',
        "greet-1.0.0/src/lib.rs": "welcome"}))
    put(site, "cargo/config.json", json.dumps({"dl": site.https("/crates")}))
    put(site, "cargo/gr/ee/greet", json.dumps(
        {"name": "greet", "vers": "1.0.0", "deps": [], "cksum": crate, "features": {}}))

    put(site, "go/example.com/greet/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
    put(site, "go/example.com/greet/@v/v1.0.0.mod", "module example.com/greet\n")
    put(site, "go/example.com/greet/@v/v1.0.0.zip",
        zipped({"example.com/greet@v1.0.0/word": "welcome"}))

    digest = put(site, "apt/greet.deb", "welcome")
    put(site, "apt/Packages", "Package: greet\nVersion: 1\nArchitecture: all\n"
        f"Filename: ./greet.deb\nSize: 7\nSHA256: {digest}\n")


def serve_lfs(origin):
    objects = {}

    def batch(wire, request):
        asked = json.loads(wire.body(request).body)
        for each in asked["objects"]:
            origin.routes[f"/{each['oid']}"] = transfer
            each["actions"] = {asked["operation"]: {"href": origin.https(f"/{each['oid']}")}}
        wire.send(ok(json.dumps({"objects": asked["objects"]}).encode(),
                     "Content-Type: application/vnd.git-lfs+json"))

    def transfer(wire, request):
        content = objects.setdefault(request.target, wire.body(request).body)
        wire.send(ok(content if request.method == "GET" else b""))

    origin.routes["/lfs/objects/batch"] = batch
    origin.routes["/lfs/locks/verify"] = ok(b"", status="404 Not Found")


def serve_websocket(origin):
    """Echoes one short message."""
    def talk(wire, request):
        key = request["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        wire.send("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                  f"Sec-WebSocket-Accept: {accept}\r\n\r\n")
        size, mask = wire.exactly(2)[1] & 127, wire.exactly(4)
        text = bytes(byte ^ mask[at % 4] for at, byte in enumerate(wire.exactly(size)))
        wire.send(bytes([0x81, size]) + text)
        return CLOSE

    origin.routes["/ws"] = talk


@contextlib.contextmanager
def grpc_server(internet, authority):
    """/t/Chat greets a caller that has the token, and echoes."""
    name, address = "rpc.example.com", internet.new_address()
    internet.dns.add(name, address)
    with internet.inside():
        server = subprocess.Popen(
            ["/usr/bin/python3", "-c", f"import client_servers as s; s.run_grpc('{address}:443')"],
            cwd=__file__.rsplit("/", 1)[0], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with server:
        server.stdin.write(authority.issue(name).read_bytes())
        server.stdin.close()
        try:
            assert server.stdout.readline()
            yield types.SimpleNamespace(name=name)
        finally:
            server.kill()


def run_grpc(address):
    import grpc  # Only in a process of its own, since its threads do not bear a fork.

    def chat(messages, context):
        is_known = dict(context.invocation_metadata()).get("authorization") == f"Bearer {SECRET}"
        yield b"welcome" if is_known else b"who?"
        yield from messages
        context.set_trailing_metadata([("sum", "7")])

    pem = open(0, "rb").read()
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(2), [
        grpc.method_handlers_generic_handler("t", {
            "Chat": grpc.stream_stream_rpc_method_handler(chat)})])
    server.add_secure_port(address, grpc.ssl_server_credentials([(pem, pem)]))
    server.start()
    print("ready", flush=True)
    server.wait_for_termination()
