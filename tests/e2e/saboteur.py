"""Faults for a running broker, and the count of what they lost."""

import contextlib
import ctypes
import mmap
import pathlib
import re
import subprocess

from product import pick

MIB = 1 << 20
# What ASan keeps for its reports would be counted as the broker's memory.
LEAN = "quarantine_size_mb=0:thread_local_quarantine_size_kb=0:malloc_context_size=0"


class Orders(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in
                ("clock_shift_s", "map_size", "fail_one_in", "allocations", "failures")]


@contextlib.contextmanager
def variables(postern, **values):
    """Only the processes that start in here get them."""
    before, postern.env = postern.env, {**postern.env, **values}
    try:
        yield
    finally:
        postern.env = before


@contextlib.contextmanager
def sabotaged(postern, map_size=0, asan=""):
    """What starts in here has saboteur.c inside. A change to the orders takes effect at once."""
    library = postern.home.parent / "saboteur.so"
    if not library.exists():
        subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                        pathlib.Path(__file__).with_suffix(".c")], check=True)
    path = postern.write("orders", bytes(Orders(map_size=map_size)))
    with open(path, "r+b") as file:
        orders = Orders.from_buffer(mmap.mmap(file.fileno(), 0))
    with variables(postern, LD_PRELOAD=str(library), SABOTEUR=str(path),
                   ASAN_OPTIONS=f"verify_asan_link_order=0:{asan}"):
        yield orders


def serve_sabotaged(postern, map_size=0, asan="", **keys):
    with sabotaged(postern, map_size, asan) as orders:
        postern.serve(**keys)
    return orders


def serve_lean(postern, **keys):
    """Starts a broker whose memory can be measured."""
    with variables(postern, ASAN_OPTIONS=LEAN):
        return postern.serve(**keys)


def peak_memory(postern):
    status = pathlib.Path(f"/proc/{postern.broker.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def crash(postern):
    postern.broker.kill()
    postern.broker.wait()
    postern.broker = None


def assert_nothing_lost(postern, origin):
    """Each request that the origin saw is in the log once, and the chain verifies."""
    logged = pick(postern.audit(), "path")
    unique = set(logged)
    assert origin.targets and [path for path in origin.targets if path not in unique] == []
    seen = set(origin.targets)
    assert len([path for path in logged if path in seen]) == len(seen)
    postern("audit", "verify")
