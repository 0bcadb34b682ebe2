"""A state folder that an earlier version wrote opens whole.

To keep this version's: KEEP_STATE=tests/e2e/states/VERSION.tar.gz, and run this file as root.
Its names and keys are made up, and nothing else trusts its CA or its fleet.
"""

import contextlib
import json
import os
import pathlib
import socket
import ssl
import tarfile
import time

import pytest

from fleets import Fleet, eventually
from mcp_peers import Http, define
from network import call, libc
from product import pick
from saboteur import crash, sabotaged

pytestmark = pytest.mark.core

KEPT = sorted(pathlib.Path(__file__).with_name("states").glob("*.tar.gz"))
KEEP_ALL = {"audit": {"retention": "36500d"}, "trash": {"retention": "36500d"}}
LISTS = ("audit list", "grants", "trash list", "approvals", "pins", "runs", "audit list --fleet",
         "grants --fleet", "approvals --fleet", "fleet status")
CLONE_NEWUTS = 0x04000000
NO_CHECK_TIME = 0x200000  # OpenSSL's flag, for which Python has no name.
PLACE = pathlib.Path("/mnt")  # So that no path of the test's own is stored.
WRITTEN = PLACE / "admin/work/plan.txt", PLACE / "admin/work/made.txt"


@contextlib.contextmanager
def host_name(name):
    """Only the tests' own namespace gets it."""
    before = socket.gethostname()
    call(libc.unshare, CLONE_NEWUTS)
    socket.sethostname(name)
    try:
        yield
    finally:
        socket.sethostname(before)


def join_own_fleet(fleet):
    admin = fleet.start_open().admin
    admin.stop_link()
    admin("fleet", "join", input=admin("fleet", "invite", "build-1").stdout)
    admin.write("policy/bad.txt", "bad.example.com\n")
    fleet.publish("lists: {bad: {file: bad.txt}}\nnetwork: {deny: [{list: bad}]}\n")
    admin.start_link().link_says("policy 1 is in force")
    admin("grant", "--fleet", "--subject", "ci", "postgres://db.example.com", "--for", "always")
    eventually(lambda: admin.json("grants"))


def do_some_of_everything(postern, origin):
    postern.serve(credentials=[postern.credential(origin)]).get(origin.https("/with-a-token"))
    postern.get("http://127.0.0.1/refused")
    server = Http(postern, origin).start({"pin": True})
    for description in "Searches.", "Searches, and more.":
        server.offer(define("get_issue", "search", search=description))
        server.tools()
    server.call("get_issue")
    postern.stop()
    postern("grant", "--subject", "ci", "ssh://git.example.com:22", "--for", "always")
    for name, text in ("notes.txt", "keep me"), ("plan.txt", "old\n"), ("draft.txt", "moved\n"):
        postern.write(f"work/{name}", text, 0o640)
    postern.configure(audit={"commands": "masked"})
    postern.run("rm", "notes.txt")
    postern.sh("echo new >plan.txt; mv draft.txt final.txt; echo made >made.txt")


def as_anyones(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if entry.name == "state/cache" else entry


def write_state(fleet, origin, archive):
    """The last request is still in the journal of a killed broker."""
    postern = fleet.admin
    join_own_fleet(fleet)
    do_some_of_everything(postern, origin)
    eventually(lambda: fleet.json("approvals") and len(fleet.audit("--backend", "sandbox")) == 2
               and postern.json("audit", "verify")[0]["head"]
               == fleet.json("audit", "verify")[0]["nodes"][0]["head"])
    postern.stop_link()
    listed = {command: postern.json(*command.split()) for command in LISTS}
    del listed["fleet status"][0]["connected"]
    work = postern.folder("work")
    listed.update(head=postern.json("audit", "verify")[0]["head"], ca=postern("ca").stdout,
                  changes=postern.json("diff", cwd=work), time=int(time.time()),
                  diff=postern("diff", *WRITTEN, cwd=work).stdout)
    with postern.spawn("flock", postern.state / "write.lock", "sh", "-c", "echo; read _",
                       stdin=-1) as holder:
        holder.stdout.readline()
        postern.serve().get(origin.http("/in-the-journal"))
        crash(postern)
    with tarfile.open(archive, "w:gz") as packed:
        for path, name in [(postern.write("listed.json", json.dumps(listed)), "listed.json"),
                           (postern.state, "state"), (work, "place/admin/work")]:
            packed.add(path, name, filter=as_anyones)


def use_what_came_with_0_2(postern, origin, listed, old):
    assert postern("ca").stdout == listed["ca"]
    assert postern("explain", "bad.example.com", status=126).stdout.startswith("block: policy_lock")
    assert postern.json("audit", "verify", "--fleet")[0]["nodes"][0]["records"]
    assert "postern-invitation:" in postern("fleet", "invite", "build-2").stdout
    postern("approve", listed["approvals"][0]["id"])
    assert pick(postern.json("pins"), "state") == ["pinned", "pinned"]
    run, work = listed["runs"][-1]["run"], old / "place/admin/work"
    with postern.mounted(old / "place", PLACE):
        assert postern.json("diff", "--run", run) == listed["changes"]
        assert postern("diff", "--run", run, *WRITTEN).stdout == listed["diff"]
        # Unpacking gave each file a new inode and time, so only kept content can come back.
        postern("undo", "--run", run, "--force", *WRITTEN)
    assert sorted(pick(listed["changes"], "change")) == ["created", "modified", "renamed"]
    assert {path.name: path.read_text() for path in work.glob("*.txt")} == {
        "plan.txt": "old\n", "final.txt": "moved\n"}
    postern.serve(state_dir=str(postern.state), network={"inspect": [origin.name]}, **KEEP_ALL)
    context = ssl.create_default_context(cadata=listed["ca"])
    context.verify_flags |= NO_CHECK_TIME
    postern.tunnel(f"{origin.name}:443").start_tls(context, origin.name)
    postern.stop()


@pytest.mark.parametrize("archive", [pytest.param(None, marks=pytest.mark.full), *KEPT],
                         ids=lambda path: path.name if path else "new")
def test_a_state_folder_opens_whole(postern, origin, binary, internet, archive):
    assert KEPT or "KEEP_STATE" in os.environ
    if not archive:
        archive = os.environ.get("KEEP_STATE", postern.home / "new.tar.gz")
        with postern.mounted(postern.folder("place"), PLACE), host_name("build-1"):
            with contextlib.closing(Fleet(binary, PLACE, internet)) as fleet:
                write_state(fleet, origin, archive)
    old = postern.home / "old"
    with tarfile.open(archive) as packed:
        packed.extractall(old)
    listed = json.loads((old / "listed.json").read_text())
    postern.state = old / "state"
    assert (b"PRIVATE KEY" in postern.stored_bytes()) == ("ca" in listed)
    assert b"postern-test-" not in postern.stored_bytes()
    assert any((postern.state / "journal").iterdir())
    keys = {"state_dir": str(postern.state), **KEEP_ALL}
    postern.configure(**keys)

    with sabotaged(postern) as orders:  # By now its questions have expired.
        orders.clock_shift_s = listed["time"] + 60 - int(time.time()) if "time" in listed else 0
        for command in filter(listed.__contains__, LISTS):  # A later version may add fields.
            now = postern.json(*command.split())
            assert listed[command] == [{key: new[key] for key in then}
                                       for then, new in zip(listed[command], now)] != []
        assert postern.audit()[-1]["path"] == "/in-the-journal"
        assert pick(postern.audit("--host", "127.0.0.1"), "path") == ["/refused"]
        if "ca" in listed:
            use_what_came_with_0_2(postern, origin, listed, old)
    postern("trash", "restore", listed["trash list"][0]["id"], "--to", "back")
    restored, = (postern.home / "back").rglob("notes.txt")
    assert (restored.read_text(), restored.stat().st_mode & 0o777) == ("keep me", 0o640)
    postern("revoke", listed["grants"][-1]["id"])
    assert postern.serve(**keys).get(origin.http("/new")).status == 200
    postern("audit", "verify", "--head", listed["head"])
