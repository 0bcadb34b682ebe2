#!/usr/bin/python3
"""Times audit queries on a large log. The benchmark calls `fill`, then `time_queries`."""

import argparse
import dataclasses
import json
import pathlib
import shutil
import subprocess
import tempfile
import time

BYTES_AN_EVENT = 400  # With room to spare.
RARE_EVERY, EVENTS_A_RUN = 10007, 2000  # As in audit_fill.c.


@dataclasses.dataclass
class Fill:
    """The fold thread's CPU time for each event, in the first and the last tenth of the log."""
    first_us: float
    last_us: float
    store_bytes: int


@dataclasses.dataclass
class Timing:
    name: str
    lines: int
    times_ms: list[float]


def fill(build: pathlib.Path, state: pathlib.Path, events: int) -> Fill:
    """Makes a log of 80 days in `state`, whose parent must exist."""
    needed = events * BYTES_AN_EVENT
    if shutil.disk_usage(state.parent).free < needed:
        raise SystemExit(f"{state.parent} needs {needed >> 20} MiB free; set TMPDIR or --events")
    tool = "contrib/bench/audit_fill"
    subprocess.run(["make", "-s", "-C", build, "postern", tool], check=True, stdout=2)
    costs = json.loads(subprocess.check_output([build / tool, state, str(events)]))
    return Fill(costs["first_us"], costs["last_us"], (state / "data.mdb").stat().st_size)


def time_command(name: str, argv: list[str], lines: range, repeats: int) -> Timing:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        count = subprocess.check_output(argv).count(b"\n")
        times.append(1000 * (time.perf_counter() - start))
        if count not in lines:
            raise SystemExit(f"{name}: got {count} lines, not {lines[0]} to {lines[-1]}")
    return Timing(name, count, [round(spent, 1) for spent in times])


def time_queries(build: pathlib.Path, state: pathlib.Path, events: int) -> list[Timing]:
    """Times whole commands with the log in the page cache, and checks how much each printed."""
    def exactly(count: int) -> range:
        return range(count, count + 1)
    hour, rare = events // (80 * 24), exactly(-(-events // RARE_EVERY))
    postern = [str(build / "postern"), "--config", "/dev/null", "--state-dir", str(state), "--json"]
    return [time_command(name, [*postern, "audit", *words.split()], lines, repeats)
            for name, words, lines, repeats in [
                ("the last hour", "list --since 1h", range(hour * 3 // 4, hour + 2), 9),
                ("one host", "list --host rare.example.net", rare, 9),
                ("one run", f"list --run run{events // EVENTS_A_RUN // 2}",
                 exactly(EVENTS_A_RUN), 9),
                ("hosts by wildcard", "list --host *.example.net", rare, 9),
                ("the last ten", "tail", exactly(10), 9),
                ("stats of all", "stats", exactly(1), 1),
                ("verify", "verify", exactly(1), 1)]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path, help="a configured build folder")
    parser.add_argument("--events", type=int, default=10_000_000)
    options = parser.parse_args()
    build = options.build.resolve()
    with tempfile.TemporaryDirectory(prefix="postern-bench-") as folder:
        state = pathlib.Path(folder, "state")
        print(json.dumps(dataclasses.asdict(fill(build, state, options.events))), flush=True)
        for timing in time_queries(build, state, options.events):
            print(json.dumps(dataclasses.asdict(timing)))


if __name__ == "__main__":
    main()
