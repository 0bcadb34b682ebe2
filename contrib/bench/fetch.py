#!/usr/bin/python3
"""Times what a call of the fetch helper adds to a request. The benchmark calls `measure`."""

import argparse
import dataclasses
import http.client
import http.server
import json
import pathlib
import statistics
import subprocess
import tempfile
import threading
import time

MANIFEST = """---
name: timer
execution: {runtime: python, entry: timer.py, permissions: {networkMode: brokerOnly}}
---
"""
TIMER = """
import json, os, subprocess, sys, time
request, calls, starts = json.dumps({"url": sys.argv[1]}).encode(), [], []
def timed(program, times):
    start = time.perf_counter()
    output = subprocess.run(program, input=request, stdout=subprocess.PIPE, check=True).stdout
    times.append(1000 * (time.perf_counter() - start))
    return output
for _ in range(int(sys.argv[2])):
    assert json.loads(timed(os.environ["POSTERN_FETCH"], calls))["bytesIn"] == 1024
    timed("/bin/cat", starts)
print(json.dumps([calls, starts]))
"""


@dataclasses.dataclass
class Cost:
    """Medians, in milliseconds."""
    call_ms: float
    direct_ms: float  # The same request with no postern, on a connection that stays open.
    added_ms: float
    start_ms: float  # Starting `cat` in the same way, which no helper can beat.


class Origin(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1024\r\n\r\n" + bytes(1024))


def time_direct(port: int, count: int) -> list[float]:
    connection, times = http.client.HTTPConnection("127.0.0.1", port), []
    for _ in range(count):
        start = time.perf_counter()
        connection.request("GET", "/")
        connection.getresponse().read()
        times.append(1000 * (time.perf_counter() - start))
    connection.close()
    return times


def time_helper(postern: pathlib.Path, port: int, count: int) -> list[list[float]]:
    with tempfile.TemporaryDirectory() as name:
        home = pathlib.Path(name)
        (home / "skill").mkdir()
        (home / "skill/SKILL.md").write_text(MANIFEST)
        (home / "skill/timer.py").write_text(TIMER)
        times: list[list[float]] = json.loads(subprocess.check_output(
            [postern, "skill", "run", "--config", "/dev/null", "--host-port", str(port), "skill",
             "--", f"http://127.0.0.1:{port}/", str(count)],
            cwd=home, env={"HOME": name, "PATH": "/usr/bin:/bin"}))
        return times


def measure(postern: pathlib.Path, count: int = 300) -> Cost:
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Origin) as origin:
        threading.Thread(target=origin.serve_forever, daemon=True).start()
        direct = statistics.median(time_direct(origin.server_port, count))
        calls, starts = time_helper(postern, origin.server_port, count)
        origin.shutdown()
    call, start = statistics.median(calls), statistics.median(starts)
    return Cost(*(round(each, 2) for each in (call, direct, call - direct, start)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("postern", type=pathlib.Path, help="an optimized build's binary")
    print(json.dumps(dataclasses.asdict(measure(parser.parse_args().postern.resolve()))))
