"""Changing and stopping a run that is under way."""

import json
import os
import pwd
import shlex
import signal
import socket

import pytest

from live import Shell
from origin import Server, echo
from product import pick
from wire import PATIENCE, eventually

DENY = {"default": "deny"}


def name_of(postern):
    return pwd.getpwuid(postern.user or 0).pw_name


def changes(postern, *keys):
    return pick(postern.audit("--source", "admin"), *keys)


def test_a_host_is_allowed_for_one_run_alone(anyone, origin):
    anyone.configure(network=DENY)
    one, other = Shell(anyone), Shell(anyone)
    assert one.get(origin.https()) == "403"
    assert anyone.json("allow", "--run", one.id[:8], origin.name) == [
        {"run": one.id, "change": "host", "value": origin.name}]
    assert (one.get(origin.https()), other.get(origin.https())) == ("200", "403")
    assert changes(anyone, "reason", "run", "host", "actor") == [
        ("granted", one.id, origin.name, name_of(anyone))]
    one.end()
    assert "has ended" in anyone("allow", "--run", one.id, origin.name, status=1).stderr


def test_a_refusal_names_the_command_that_lifts_it(postern, origin):
    postern.configure(network=DENY)
    shell = Shell(postern)
    postern(*shell(f"curl -s {origin.https()}").split("`")[1].split()[1:])
    assert shell.get(origin.https()) == "200"


def test_ports_open_either_way(anyone):
    server = Server(socket.create_server(("127.0.0.1", 0)), lambda peer: peer.sendall(b"host"))
    shell = Shell(anyone)
    read = f"python3 -c 'import socket; print(socket.create_connection((\"localhost\", " \
           f"{server.port})).recv(9))'"
    assert not shell.can(read)
    anyone("allow", "--run", shell.id, "--host-port", server.port, "--publish", 8123)
    assert shell(read) == "b'host'"
    server.close()
    anyone.write("work/page", "inside")
    shell("python3 -m http.server 8123 >/dev/null 2>&1 &")
    eventually(lambda: anyone.execute("curl", "-s", "localhost:8123/page", status=None).stdout
               == "inside")
    assert "cannot be both" in anyone("allow", "--run", shell.id, "--host-port", 8123,
                                      status=1).stderr
    assert changes(anyone, "detail") == ["--publish 8123", f"--host-port {server.port}"]
    shell.end()


def test_a_host_port_opens_just_after_the_runs_own_server_has_left_it(postern):
    shell = Shell(postern)
    assert shell.can("python3 -c 'import socket as s; a = s.create_server((\"\", 8123)); "
                     "b = s.create_connection((\"127.0.0.1\", 8123)); a.accept()[0].close()'")
    postern("allow", "--run", shell.id, "--host-port", 8123)
    shell.end()


@pytest.mark.parametrize("flags, args, status, words", [
    ([], ["denied.example.com"], 1, "host_denied"), ([], ["10.0.0.1"], 1, "private_address"),
    (["--mode", "offline"], ["example.com"], 1, "offline"),
    (["--mode", "local-audit"], ["--publish", "80"], 1, "whole network"),
    ([], ["https://example.com/"], 2, "only its host"), ([], [], 2, "give a host"),
    ([], ["example.com", "--publish", "0"], 2, "65535"),
    ([], ["--write", "missing"], 2, "No such file"),
])
def test_a_change_that_cannot_hold_is_refused(postern, flags, args, status, words):
    postern.configure(network={"default": "deny", "deny": ["denied.example.com"]})
    shell = Shell(postern, *flags)
    assert words in postern("allow", "--run", shell.id, *args, status=status).stderr
    assert changes(postern, "reason") == []


@pytest.mark.parametrize("script", ["echo; sleep 60", "trap '' TERM; echo; sleep 60"])
def test_stop_returns_once_the_run_has_ended(anyone, script):
    child = anyone.start_run(script)
    run = anyone.audit()[0]["run"]
    child.send_signal(signal.SIGSTOP)
    anyone("stop", run[:6])
    assert pick(anyone.audit("--backend", "sandbox"), "status") == [143]
    assert f"{name_of(anyone)} stopped the run" in child.communicate(timeout=PATIENCE)[1]
    assert child.returncode == 143
    assert changes(anyone, "reason", "actor") == [("stopped", name_of(anyone))]
    assert list((anyone.state / "control").iterdir()) == []
    assert "there is no run" in anyone("stop", "zz", status=1).stderr


def test_a_run_cannot_change_itself_or_another(user):
    """Even where it can see the other's state folder and goes around the command's own check."""
    state = user.folder("elsewhere")
    other = Shell(user, "--state-dir", state)
    shell = Shell(user, "--mode", "local-audit")
    for command in f"stop {shell.id}", f"--state-dir {state} allow --run {other.id} example.com":
        assert "a run cannot change" in shell(f"{user.binary} {command}")
    ask = ("import os, socket, struct; peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET);"
           f"peer.connect('{state}/control/{other.id}');"
           "proof = os.open('/proc/self/ns/pid', 0);"
           "socket.send_fds(peer, [struct.pack('II4256x', 1, 4)], [proof]);"
           "print(peer.recv(2000)[4:60])")
    assert "only from outside any sandbox" in shell(f"python3 -c {shlex.quote(ask)}")
    other.end()
    shell.end()


def test_edits_to_the_network_rules_are_picked_up(anyone, origin, new_origin):
    flagged = new_origin("flagged.example.com")
    anyone.configure(network=DENY)
    shell = Shell(anyone, "--allow", flagged.name)
    assert shell.get(origin.https()) == "403"
    anyone.configure(network={**DENY, "allow": [origin.name]})
    eventually(lambda: shell.get(origin.https()) == "200")
    assert shell.get(flagged.https()) == "200"

    anyone.write(anyone.config, "profiles: {default: {network: {alow: []}}}")
    assert "keeps its rules" in shell.process.stderr.readline()
    anyone.write(anyone.config, "")
    assert "is empty" in shell.process.stderr.readline()
    assert (shell.get(origin.https()), shell.get("https://new.example.com")) == ("200", "403")

    anyone.write("saved", json.dumps({"profiles": {"default": {"network": DENY}}})).rename(
        anyone.config)
    eventually(lambda: shell.get(origin.https()) == "403")
    shell.end()
    assert changes(anyone, "reason", "actor") == [
        (reason, name_of(anyone))
        for reason in ["reloaded", "reload_failed", "reload_failed", "reloaded"]]
    policies = pick(anyone.audit("--host", origin.name), "policy")
    assert policies[-1] == changes(anyone, "policy")[-1] != policies[0]


def test_an_edited_list_and_a_first_config_count_too(postern, origin):
    shell = Shell(postern)
    names = postern.write(postern.config.parent / "blocked.txt", origin.name)
    postern.configure(lists={"blocked": {"file": str(names)}},
                      network={"deny": [{"list": "blocked"}]})
    eventually(lambda: shell.get(origin.https()) == "403")
    names.write_text("other.example.com")
    eventually(lambda: shell.get(origin.https()) == "200")
    shell.end()


def test_a_profile_that_is_respelled_keeps_its_lists(postern, origin):
    names = postern.write(postern.config.parent / "blocked.txt", origin.name)
    postern.configure(profiles={"ci": {"gpu": False}})
    shell = Shell(postern, "--profile", "ci")
    postern.configure(lists={"blocked": {"file": str(names)}},
                      profiles={"CI": {"network": {"deny": [{"list": "blocked"}]}}})
    eventually(lambda: shell.get(origin.https()) == "403")
    shell.end()


def test_a_config_that_the_run_could_have_written_is_not_picked_up(postern, origin):
    def text(**network):
        return json.dumps({"profiles": {"default": {"network": network}}})
    config = postern.write("work/postern.yaml", text(default="deny"))
    shell = Shell(postern, "--config", config)
    assert not shell.can("echo >postern.yaml")
    config.write_text(text(default="deny", allow=[origin.name]))
    eventually(lambda: shell.get(origin.https()) == "200")
    os.rename(postern.write("saved", text(default="deny", allow=[origin.name])), config)
    shell(f"echo '{text(default='allow')}' >postern.yaml")
    assert "the run may have written it" in shell.process.stderr.readline()
    assert shell.get("https://new.example.com") == "403"


def test_an_edit_cuts_the_tunnels_that_it_refuses(postern, new_server):
    for name in "cut", "kept":
        new_server(f"{name}.example.com", 7000, echo)
    targets = ["tcp://kept.example.com:7000", "tcp://cut.example.com:7000"]
    postern.configure(network={**DENY, "direct": targets})
    script = postern.write("work/client.py", """if True:
        import contextlib, socket
        cut, kept = (socket.create_connection((f"{name}.example.com", 7000))
                     for name in ("cut", "kept"))
        for peer in cut, kept:
            peer.send(b"x"), peer.recv(1)
        print(flush=True)
        with contextlib.suppress(OSError):
            cut.recv(1)
        kept.send(b"still here")
        print(kept.recv(99).decode())
        """)
    child = postern.start_run(f"python3 {script}")
    postern.configure(network={**DENY, "direct": targets[:1]})
    assert child.communicate(timeout=PATIENCE)[0] == "still here\n"
