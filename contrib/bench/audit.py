"""Makes a large audit log, and times queries on it."""

import pathlib
import shutil
import time

from lab import Failure, Lab, Sample, Samples, output_of

BYTES_AN_EVENT = 400  # With room to spare.
RARE_EVERY, EVENTS_A_RUN = 10007, 2000  # As in audit_fill.c.


def large_log(lab: Lab) -> pathlib.Path:
    """A state folder with a log of 80 days, made on first use."""
    state, needed = lab.folder / "large-log", lab.events * BYTES_AN_EVENT
    if not state.exists():
        if shutil.disk_usage(lab.folder).free < needed:
            raise Failure(f"{lab.folder} needs {needed >> 20} MiB free; set TMPDIR or --events")
        output_of([lab.build / "contrib/bench/audit_fill", state, lab.events])
    return state


def exactly(count: int) -> range:
    return range(count, count + 1)


def measure_queries(lab: Lab) -> Samples:
    """Times whole commands with the log in the page cache, and checks how much each printed."""
    state = large_log(lab)

    def turn(words: str, lines: range) -> Sample:
        start = time.perf_counter()
        count = output_of([lab.postern, "--config", "/dev/null", "--state-dir", state, "--json",
                           "audit", *words.split()]).count(b"\n")
        if count not in lines:
            raise Failure(f"{words}: got {count} lines, not {lines[0]} to {lines[-1]}")
        return {"cost": 1000 * (time.perf_counter() - start)}
    hour, rare = lab.events // (80 * 24), exactly(-(-lab.events // RARE_EVERY))
    return {f"postern, {name}": [turn(words, lines) for _ in range(repeats)]
            for name, words, lines, repeats in [
                ("the last hour", "list --since 1h", range(hour * 3 // 4, hour + 2), 9),
                ("one host", "list --host rare.example.net", rare, 9),
                ("one run", f"list --run run{lab.events // EVENTS_A_RUN // 2}",
                 exactly(EVENTS_A_RUN), 9),
                ("hosts by wildcard", "list --host *.example.net", rare, 9),
                ("the last ten", "tail", exactly(10), 9),
                ("stats of all", "stats", exactly(1), 1),
                ("verify", "verify", exactly(1), 1)]}
