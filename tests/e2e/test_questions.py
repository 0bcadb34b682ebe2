"""How a run's questions reach the person, and what they say."""

import os
import socket
import subprocess

import pytest

from asking import TOKEN, answers, questions, watch
from product import pick
from stand_in import Pty, agent, install, start_agent
from terminal import Terminal
from wire import PATIENCE, eventually

NOTIFICATION_SERVER = """
from jeepney import HeaderFields, message_bus, new_method_return
from jeepney.io.blocking import open_dbus_connection
bus = open_dbus_connection()
bus.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
print("ready")
replies = {"GetServerInformation": ("ssss", ("test", "test", "1", "1.2")),
           "GetCapabilities": ("as", (["body"],))}
while (member := (call := bus.receive()).header.fields[HeaderFields.member]) != "Notify":
    if member in replies:
        bus.send(new_method_return(call, *replies[member]))
print(call.body[4])
"""


@pytest.fixture
def person(user):
    user.configure(network={"default": "ask"})
    return install(user)


def fetch(origin, path="/"):
    return f"curl -so /dev/null -w 'got %{{http_code}}\\n' {origin.https(path)}"


def in_tmux(person, script):
    return Terminal(person, person.binary, "agent", "claude", script)


def test_the_terminal_rings_and_the_request_does_not_wait_for_nobody(person, origin):
    with Pty(person, "agent", "claude", fetch(origin) + "; read line") as pty:
        pty.wait_for("got 403")
        assert f"\033]9;postern: claude needs an answer about {origin.name}" in pty.wait_for("\a\a")


def test_a_popup_takes_only_an_answer_that_starts_with_its_code(person, origin):
    with in_tmux(person, fetch(origin)) as terminal:
        code = terminal.code()
        assert origin.name in terminal.screen and "from curl" in terminal.screen
        question, = questions(person)
        for typed in "y", "a", f"{(int(code) + 1) % 10000:04}":
            terminal.enter(typed)
        eventually(lambda: terminal.screen.count("nothing was answered") == 3)
        assert (question["client"], answers(person)) == ("waiting", [])
        terminal.enter(code)
        terminal.wait_for(r"got 200\s+ended with 0")
    assert answers(person) == [("approved", question["id"])]


def test_a_popup_answers_an_ephemeral_agent_too(person, origin):
    person.configure(network={"default": "ask"}, ephemeral=True)
    with in_tmux(person, fetch(origin)) as terminal:
        terminal.enter(terminal.code())
        terminal.wait_for(r"got 200\s+ended with 0")
    assert person.audit() == [] and origin.name.encode() not in person.stored_bytes()


def test_popups_come_one_at_a_time_and_can_deny_or_be_closed(person, origin, new_origin):
    other = new_origin("other.example.com")
    with in_tmux(person, f"{fetch(origin)} & {fetch(other)}; wait; read line") as terminal:
        terminal.enter(terminal.code() + " n")
        eventually(lambda: answers(person))
        left, = eventually(lambda: questions(person))
        terminal.wait_for(left["id"])
        terminal.press("Escape")
        terminal.wait_for(r"got 403\s+got 403")
        assert pick(questions(person), "id", "client") == [(left["id"], "refused")]


def test_the_wait_ends_when_the_config_says_and_the_popup_then_serves_the_retry(person, origin):
    person.configure(network={"default": "ask"}, approvals={"wait": "200ms"})
    with in_tmux(person, f"{fetch(origin)}; read line; {fetch(origin)}") as terminal:
        terminal.wait_for("got 403")
        terminal.enter(terminal.code())
        eventually(lambda: "allow once" not in terminal.screen)
        terminal.enter("")
        terminal.wait_for("got 200")


def test_under_plain_run_a_popup_holds_nothing_and_ends_with_the_run(person, origin):
    script = fetch(origin) + "; until [ -e done ]; do sleep 0.1; done"
    with Terminal(person, person.binary, "run", "--", "sh", "-c", script) as terminal:
        terminal.wait_for("got 403")
        terminal.code()
        person.write("work/done", "")
        eventually(lambda: "allow once" not in terminal.screen)
        terminal.wait_for("ended with 0")


def test_a_run_cannot_reach_tmux_and_the_config_can_turn_popups_off(person, origin, home):
    person.configure(network={"default": "ask"}, approvals={"channels": ["terminal"]})
    script = f"{fetch(origin)}; tmux -S {home}/sockets/tmux list-panes || echo tmux is shut"
    with in_tmux(person, script) as terminal:
        terminal.wait_for(r"(?s)got 403.*tmux is shut.*ended with 0")


def test_tmux_is_not_started_against_a_socket_that_is_not_its_servers(person, origin, home):
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(home / "socket"))
        os.chmod(home / "socket", 0o777)
        other.listen()
        done = agent(person, "claude", fetch(origin), env={"TMUX": f"{home}/socket,1,0"})
        with other.accept()[0] as probe:
            assert (done.stdout, probe.recv(1)) == ("got 403\n", b"")


def test_the_desktop_is_notified_but_not_by_a_program_that_a_run_could_write(person, origin, home):
    person.write("bin/notify-send", "#!/bin/sh\n: > ~/planted\n", 0o755)
    bus = person.spawn("dbus-daemon", "--session", "--print-address",
                       f"--address=unix:path={home}/bus")
    person.env["DBUS_SESSION_BUS_ADDRESS"] = bus.stdout.readline().strip()
    server = person.spawn("timeout", PATIENCE, "/usr/bin/python3", "-uc", NOTIFICATION_SERVER)
    assert server.stdout.readline() == "ready\n"
    start_agent(person, "claude", fetch(origin) + "; read line", stdin=subprocess.PIPE)
    assert f"claude needs an answer about {origin.name}" in server.stdout.readline()
    assert not (home / "planted").exists()


def test_a_watcher_sees_live_questions_first_and_gone_clients_marked(person, new_origin):
    old, recent, held = (new_origin(f"{name}.example.com") for name in ("old", "recent", "held"))
    agent(person, "claude", fetch(old))
    live = start_agent(person, "claude", f"{fetch(recent)}; read line; {fetch(held)}",
                       stdin=subprocess.PIPE, bufsize=1)
    live.stdout.readline()
    assert pick(questions(person), "host", "client") == [
        (old.name, "gone"), (recent.name, "refused")]
    with Pty(person, "approvals", "--watch") as pty:
        assert old.name not in pty.wait_for("serves the retry")
        live.stdin.write("\n")
        assert "put off" in pty.wait_for("The request is waiting")
        assert pick(questions(person), "host", "client")[-1] == (held.name, "waiting")
        live.kill()
        pty.wait_for("Its client has gone")


@pytest.mark.parametrize("flags, name", [
    ("-F a=@report.pdf -F 'b=@report.pdf;filename=two.txt'", "report.pdf, two.txt"),
    ("-T report.pdf -H 'Content-Disposition: attachment; filename=\"q\u202efdp\"'",
     "q%E2%80%AEfdp"),
    ("-T report.pdf -H 'Content-Disposition: attachment; filename=plan.pdf'", "plan.pdf"),
])
def test_an_uploads_question_names_the_program_the_file_and_its_size(user, origin, flags, name):
    user.configure(screening={"off": ["upload-file"]})
    user.write("work/report.pdf", "%PDF-" + "x" * 3067)
    user.sh(f"curl -s {flags} {origin.https('/in')}")
    question, = questions(user)
    assert (question["program"], question["operation"]) == ("curl", "upload")
    assert question["object"] == name
    assert 3072 <= question["size"] < 8192
    assert "KiB, from curl" in user("approvals").stdout


def test_a_secret_in_a_files_name_is_masked(user, origin):
    user.configure(screening={"off": ["upload-file"]})
    user.write("work/file", "text")
    user.sh(f'curl -s -F "a=@file;filename=$NAME" {origin.https()}', env={"NAME": TOKEN})
    assert "upload" in pick(questions(user), "operation")
    assert TOKEN.encode() not in user.stored_bytes()


def test_a_question_about_a_command_names_its_host_as_it_is_known(user):
    user.write("work/plan.txt", "secret plan")
    user.run("curl", "-T", "plan.txt", "https://files.example.com/", status=126)
    assert "  curl  files.example.com:443: curl -T " in user("approvals").stdout


def test_a_watcher_shows_more_questions_than_one_store_holds(user):
    user.configure(network={"default": "ask"})
    for subject in "abcd":
        user.run("curl", "-s", "http://n[1-64].example.com/", flags=["--subject", subject])
    user.start_run("curl -s http://last.example.com/ >/dev/null; echo up; read _",
                   flags=["--ephemeral"])
    next_question = watch(user)
    shown = [next_question()["id"] for _ in range(256)]
    next_question.process.terminate()
    assert len(set(shown)) + len(next_question.process.stdout.readlines()) == 257
