"""What a broker that has been taken over can do, tried from inside it by probe.c."""

import mmap
import pathlib
import socket
import struct
import subprocess
import zlib

import pytest

from product import pick
from saboteur import variables
from test_run_lacking import under
from wire import eventually

BRIDGE = """exec /usr/bin/python3 -u -c '
import os, socket, sys
broker = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[-1])))
replies = broker.makefile()
print("ready")
for line in sys.stdin:
    broker.sendall(line.encode())
    print(replies.readline().strip())
'"""
# As in run/broker_message.h.
ASK, RENEW_SECRET, APPLIED, STOPPED, UNKNOWN = 2, 6, 7, 8, 99
TEXT_IDS = {"run": 1, "subject": 2, "source": 3, "backend": 4, "reason": 7, "protocol": 8,
            "host": 10, "program": 14, "detail": 16, "actor": 20, "command": 24}
AWAITS_OUTCOME, OUTCOME_OF_FIRST = bytes([2 * 7, 1]), bytes([2 * 8, 1])


def encode(**texts):
    return b"".join(bytes([2 * TEXT_IDS[name] + 1, len(text)]) + text.encode()
                    for name, text in texts.items())


def append(journal, record, decision=0):
    """Writes to the mapped file as its broker can; see audit/journal.c. Returns the position."""
    record = record if decision else AWAITS_OUTCOME + record
    position, = struct.unpack_from("=Q", journal, 64)
    entry = struct.pack("=HHQQ", len(record), not decision, 1, decision) + record
    entry = struct.pack("=I", zlib.crc32(entry, position >> 3)) + entry + bytes(-len(record) % 8)
    journal[65536 + position:65536 + position + len(entry)] = entry
    struct.pack_into("=Q", journal, 64, position + len(entry))
    return position


@pytest.fixture(scope="session")
def probe(shared):
    library = shared / "probe.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                    pathlib.Path(__file__).with_name("probe.c")], check=True)
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


class Inside:
    def __init__(self, postern, probe, **env):
        self.run = postern.start_run(BRIDGE, env={**probe, **env})

    def __call__(self, verb, word=""):
        print(verb, word, file=self.run.stdin, flush=True)
        return self.run.stdout.readline().strip()

    def send(self, verb, number=0, body=b"", length=None):
        head = struct.pack("=IIQ", verb, len(body) if length is None else length, number)
        return self("send", (head + body).hex())

    def ask(self, number, **texts):
        return self.send(ASK, number, struct.pack("=Q4HB7x", 0, 0, 0, 0, 0, 1) + encode(**texts))

    def end(self):
        errors = self.run.communicate()[1]
        assert "Sanitizer" not in errors
        return self.run.returncode, errors


def private_files(postern):
    """Undo data and the trash from a real run, and a file where each other kind is kept."""
    postern.write("work/old.txt", "old")
    postern.write("work/gone.txt", "gone")
    postern.sh("echo new > old.txt; rm gone.txt")
    kept = [[path for path in (postern.state / name).rglob("*") if path.is_file()]
            for name in ("undo", "trash")]
    assert all(kept)
    return [*kept[0], *kept[1], postern.state / "trash", postern.state,
            postern.write(postern.state / "fleet/keys/node.json", "{}"),
            postern.write(postern.state / "cache/layer/file", "cached"),
            postern.write("notes.txt", "mine"), postern.home / "work/old.txt"]


def test_a_runs_broker_reaches_no_file_program_or_process(anyone, origin, probe):
    anyone.configure(credentials=[anyone.credential(origin)])
    files = [*private_files(anyone), anyone.config, anyone.home / ".secrets/api",
             anyone.state / "data.mdb", anyone.state / "journal"]
    inside = Inside(anyone, probe, UNNAMED_KEY="only-the-user-has-this")
    assert inside("read", "/etc/hosts") == "ok"
    for path in *files, f"/proc/{inside.run.pid}/cmdline", f"/proc/{inside.run.pid}/mem":
        assert inside("read", path) == "EACCES", path
    for path in anyone.state / "data.mdb", anyone.home / "work/new", "/tmp/postern-probe":
        assert {inside(verb, path) for verb in ("write", "remove", "chmod")} == {"ENOSYS"}, path
    assert {inside("exec", "/bin/true"), inside("unix"), inside("signal")} == {"ENOSYS"}
    assert inside("getenv", "UNNAMED_KEY") == "ok"
    assert inside("getenv", "HOME") == f"{anyone.home} ok"

    held = {word for word in inside("holdings").split() if word.startswith(str(anyone.home))}
    assert [pathlib.Path(path).parent for path in held] == [anyone.state / "journal"]
    assert "/" not in inside("holdings").split()  # The sandbox's folder, in which it put the CA.
    assert inside.end()[0] == 0


def test_serve_reaches_no_undo_data_trash_or_fleet_key(anyone, probe):
    files = private_files(anyone)
    with variables(anyone, **probe):
        anyone.serve()
    with socket.create_connection(("127.0.0.1", anyone.port)) as broker:
        broker.sendall("".join(f"read {path}\n" for path in
                               [anyone.state / "ca/ca.crt", *files]).encode())
        broker.shutdown(socket.SHUT_WR)
        assert broker.makefile().read().split() == ["ok"] + ["EACCES"] * len(files)


def test_a_question_is_the_runs_own_and_never_a_commands(postern, probe):
    inside = Inside(postern, probe)
    inside.ask(1, reason="command_denied", host="one.example.com")
    inside.ask(2, reason="host_not_allowed")
    inside.ask(3, reason="host_not_allowed", host="three.example.com", protocol="https",
               subject="someone-else", run="000000000000", program="git", command="git status")
    questions = eventually(lambda: postern.json("approvals"))
    run = postern.json("runs")[0]
    assert pick(questions, "host", "subject", "run") == [
        ("three.example.com", run["subject"], run["run"])]
    assert "git" not in str(questions) and not postern.json("grants")
    assert inside.end()[0] == 0


def test_a_record_is_the_runs_own_and_never_an_administrators(postern, probe):
    inside = Inside(postern, probe)
    run, = postern.json("runs")
    own = {"run": run["run"], "subject": run["subject"], "source": "run", "backend": "proxy"}
    path, = {word for word in inside("holdings").split() if "/journal/" in word}
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as journal:
        forgeries = [encode(**{name: text}) for name, text in [
            ("run", "0" * 12), ("run", ""), ("subject", "another"), ("source", "admin"),
            ("actor", "root"), ("backend", "sandbox"), ("backend", "undo")]]
        forgeries += [OUTCOME_OF_FIRST, b"\xff"]
        for forgery in forgeries:
            append(journal, encode(**own, host="forged.example.com") + forgery)
            honest = append(journal, encode(**own, host="own.example.com"))
            append(journal, encode(detail="forged") + forgery, honest)
        last = append(journal, encode(**own, host="last.example"))
        postern.audit()  # Another process commits those, and the launcher the rest.
        for outcome in encode(detail="forged", subject="another"), encode(detail="done"):
            append(journal, outcome, last)
    assert inside.end()[0] == 0
    events = postern.audit()
    assert "forged" not in str(events) and len(postern.json("runs")) == 1
    assert pick([event for event in events if event["host"]], "host", "run") == [
        *[("own.example.com", run["run"])] * len(forgeries), ("last.example", run["run"])]
    assert "done" in pick(events, "detail")
    assert sum(int(event["detail"].split()[0]) for event in events
               if event["reason"] == "audit_damaged") == 2 * len(forgeries) + 1
    postern("audit", "verify")


def test_a_secrets_command_runs_no_more_often_than_its_ttl(postern, origin, probe):
    script = postern.write("bin/token", f"#!/bin/sh\necho >> {postern.home}/calls\n"
                                        "echo a-token-from-a-command\n", 0o700)
    postern.configure(credentials=[postern.credential(
        origin, **{"from": {"command": [str(script)], "ttl": "1h"}})])
    inside = Inside(postern, probe)
    for _ in range(20):
        assert inside.send(RENEW_SECRET) == "ok"
    assert inside.end()[0] == 0
    assert len((postern.home / "calls").read_text()) <= 2  # After 5 s, an origin's 401 could do it.


@pytest.mark.parametrize("message", [
    {"verb": UNKNOWN}, {"verb": APPLIED}, {"verb": STOPPED}, {"verb": RENEW_SECRET, "number": 5},
    {"verb": ASK, "length": 1 << 30}], ids=str)
def test_a_message_outside_the_table_ends_the_run(postern, probe, message):
    inside = Inside(postern, probe)
    inside.send(**message)
    assert inside.run.wait() == 125
    assert "may have been taken over" in inside.end()[1]


def test_a_broker_that_dies_ends_the_run(postern, probe):
    inside = Inside(postern, probe)
    inside("crash")
    assert inside.run.wait() == 125
    assert "the broker has died" in inside.end()[1]
    assert pick(postern.json("runs"), "status") == [125]


def test_the_command_does_not_start_without_a_ca(postern):
    no_algorithms = postern.write(
        "openssl.cnf", "openssl_conf=a\n[a]\nproviders=b\n[b]\nnull=c\n[c]\nactivate=1\n")
    done = postern.sh("echo ran", env={"OPENSSL_CONF": str(no_algorithms)}, status=125)
    assert done.stdout == "" and "cannot make a CA" in done.stderr


def test_without_landlock_the_broker_says_so_and_serves(postern, origin):
    done = under(postern, "0x50026 landlock_create_ruleset", "run", "curl", "-sS", origin.https())
    assert done.stdout == "ok" and "offers no Landlock" in done.stderr
