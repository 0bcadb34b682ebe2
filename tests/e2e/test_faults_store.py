"""Crashes, a full disk and a wrong clock lose no record of a request that went out."""

import concurrent.futures
import contextlib
import itertools
import random
import subprocess
import time

import pytest

from product import pick
from saboteur import MIB, assert_nothing_lost, crash, serve_sabotaged
from wire import eventually

YEAR_S = 365 * 86400
# Opens the store as postern does, and holds what argv[2] says until it is killed.
HOLDER = """
import ctypes, fcntl, sys
lmdb, env, txn = ctypes.CDLL("liblmdb.so.0"), ctypes.c_void_p(), ctypes.c_void_p()
NOTLS, READ = 0x200000, 0x20000
assert lmdb.mdb_env_create(ctypes.byref(env)) == 0
assert lmdb.mdb_env_open(env, sys.argv[1].encode(), NOTLS, 0o600) == 0
if sys.argv[2] == "the writer's lock":
    lock = open(sys.argv[1] + "/write.lock", "w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert lmdb.mdb_txn_begin(env, None, 0, ctypes.byref(txn)) == 0
else:
    assert lmdb.mdb_txn_begin(env, None, READ, ctypes.byref(txn)) == 0
while sys.argv[2] == "every slot" and not lmdb.mdb_txn_begin(env, None, READ, ctypes.byref(txn)):
    pass
print(flush=True)
sys.stdin.read()
"""


def hold(postern, what):
    holder = postern.spawn("/usr/bin/python3", "-c", HOLDER, postern.state, what,
                           stdin=subprocess.PIPE)
    assert holder.stdout.readline(), holder.stderr.read()
    return holder


def fill_the_log(wire, origin):
    """Returns the first refusal."""
    filler = f"GET http://127.0.0.1/{'x' * 1000} HTTP/1.1\r\n\r\n"
    for number in range(600):
        wire.send(filler * 50)
        assert {wire.reply().status for _ in range(50)} == {403}
        reply = wire.ask("GET", origin.http(f"/{number}"))
        if reply.status != 200:
            assert len(origin.seen) == number
            return reply.refusal


def test_kill_9_at_random_moments(postern, origin):
    chance, numbers = random.Random(1), itertools.count()

    def load(_):
        with contextlib.suppress(OSError, EOFError):
            wire = postern.wire()
            for _ in range(100_000):
                wire.ask("GET", origin.http(f"/{next(numbers)}"))
    for _ in range(8):
        postern.serve(workers=2)
        before = len(origin.seen)
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            pool.map(load, range(3))
            eventually(lambda: len(origin.seen) > before)
            time.sleep(chance.uniform(0, 0.25))  # The first fold comes after 0.1 s.
            crash(postern)
        folding = postern.spawn(postern.binary, "audit", "verify")
        time.sleep(chance.uniform(0, 0.05))
        folding.kill()
    assert_nothing_lost(postern, origin)


def test_a_full_disk_refuses_until_there_is_room(postern, origin):
    disk = postern.folder(postern.state)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m,mode=700", "disk", disk], check=True)
    try:
        wire = postern.serve().wire()
        with pytest.raises(OSError, match="No space"):
            (disk / "ballast").write_bytes(bytes(48 * MIB))
        assert fill_the_log(wire, origin) == (503, "audit_unavailable")
        assert "No space left" in postern.broker.stderr.readline()
        assert "No space left" in postern.run("true", status=125).stderr
        (disk / "ballast").unlink()
        eventually(lambda: wire.ask("GET", origin.http("/after")).status == 200)
        postern.stop()
        assert set(pick(postern.audit("--decision", "allow"), "path")) == set(origin.targets)
        postern("audit", "verify")
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_map_refuses_and_keeps_its_journal(postern, origin):
    serve_sabotaged(postern, map_size=MIB)
    assert fill_the_log(postern.wire(), origin) == (503, "audit_unavailable")
    assert "MDB_MAP_FULL" in postern.broker.stderr.readline()
    assert postern.serve().get(origin.http("/after")).status == 200
    assert_nothing_lost(postern, origin)


@pytest.mark.parametrize("what", ["the writer's lock", "every slot"])
def test_a_process_that_dies_holding(postern, origin, what):
    postern.serve().get(origin.http("/before"))
    tail = postern.spawn(postern.binary, "audit", "tail", "-f", "--json")
    assert "/before" in tail.stdout.readline()
    holder = hold(postern, what)
    if what == "the writer's lock":
        assert postern.get(origin.http("/during")).status == 200
    holder.kill()
    holder.wait()
    assert postern.get(origin.http("/after")).status == 200
    assert any("/after" in line for line in tail.stdout)  # No new process has tidied up.
    assert_nothing_lost(postern, origin)


def test_a_dead_reader_does_not_make_the_store_grow(postern, origin):
    wire = postern.serve().wire()
    tail = postern.spawn(postern.binary, "audit", "tail", "-f", "--json")

    def growth(folds):
        before = (postern.state / "data.mdb").stat().st_size
        for _ in range(folds):
            wire.ask("GET", origin.http())
            assert tail.stdout.readline()
        return (postern.state / "data.mdb").stat().st_size - before
    growth(6)
    holder = hold(postern, "one slot")
    holder.kill()
    holder.wait()
    assert growth(15) < 30 * 4096  # Under a reader, each fold takes five new pages or more.


def test_a_clock_that_jumps_ends_no_connection_and_prunes_nothing(postern, origin):
    orders = serve_sabotaged(postern, credentials=[postern.credential(origin)])
    wire, secure = postern.wire(), postern.inspected(origin.name)
    tail = postern.spawn(postern.binary, "audit", "tail", "-f", "--json")
    for number, shift_s in enumerate([0, YEAR_S, YEAR_S, -YEAR_S, 0]):
        orders.clock_shift_s = shift_s
        assert wire.ask("GET", origin.http(f"/{number}")).status == 200
        assert secure.ask("GET", f"/secure/{number}", f"Host: {origin.name}").status == 200
        assert any(f"/secure/{number}" in line for line in tail.stdout)
    assert postern.inspected(origin.name).ask("GET", "/new", f"Host: {origin.name}").status == 200
    postern.stop()
    assert_nothing_lost(postern, origin)
    assert pick(postern.audit("--since", "1h"), "path") == [
        path for path in origin.targets if not path.endswith("/3")]
    assert pick(postern.audit("--until", "1h"), "path") == ["/3", "/secure/3"]
