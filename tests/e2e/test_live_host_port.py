"""A host port that was opened during the run, in a broker that has no descriptor left."""

import pathlib
import socket
import time
import types

from live import Shell
from test_faults_resources import cpu_seconds, descriptors


def test_the_broker_waits_without_spinning_and_then_serves(postern, origin):
    shell = Shell(postern)
    assert shell.get(origin.http()) == "200"
    pid = shell.process.pid
    children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    run = types.SimpleNamespace(broker=types.SimpleNamespace(pid=next(
        int(child) for child in children
        if pathlib.Path(f"/proc/{child}/comm").read_text() == "postern-broker\n")))
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        postern("allow", "--run", shell.id, "--host-port", port)
        with descriptors(run, spare=0):
            assert shell.can(f"bash -c 'echo hello > /dev/tcp/127.0.0.1/{port}'")
            before = cpu_seconds(run)
            time.sleep(1)
            assert cpu_seconds(run) - before < 0.1
        server.settimeout(10)
        with server.accept()[0] as peer:
            assert peer.recv(9) == b"hello\n"
    shell.end()
