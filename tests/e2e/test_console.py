"""The web page: in a real browser, and who may use it."""

import http.client
import json
import os
import pathlib
import pty
import shutil
import urllib.parse

import pytest

from fleets import fleet_fixture  # noqa: F401
from mcp_peers import Http
from product import pick
from wire import PATIENCE, eventually

ROOT = pathlib.Path(__file__).parents[2]


class Console:
    def __init__(self, postern, *flags):
        self.postern = postern
        self.process = postern.spawn(postern.binary, "console", "--json", *flags)
        started = json.loads(self.process.stdout.readline())
        self.link, self.file = started["url"], pathlib.Path(started["url_file"])
        parts = urllib.parse.urlsplit(self.link)
        self.port, self.ticket = parts.port, parts.fragment

    def ask(self, method, path, secret="", **fields):
        fields = {"Authorization": f"Bearer {secret}", "Origin": f"http://127.0.0.1:{self.port}",
                  **fields}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path, headers={key: text for key, text in fields.items()
                                                  if text})
        reply = connection.getresponse()
        reply.text = reply.read().decode()
        connection.close()
        return reply

    def enter(self):
        return self.ask("POST", "/api/enter", self.ticket).text

    def browse(self, story, person=None):
        person = person or self.postern
        assert (ROOT / "node_modules/playwright-core").exists(), "run `npm ci` first"
        person.execute(shutil.which("node"), ROOT / "tests/browser" / story, env={
            "LINK": self.link, "PROXY": self.postern.proxy, "CHROMIUM": shutil.which("chromium"),
            "POSTERN": self.postern.binary, "CONSOLE_PID": str(self.process.pid),
            "SCREENSHOTS": os.environ.get("SCREENSHOTS", "")})


@pytest.fixture
def console(postern):
    made = Console(postern)
    yield made
    made.process.terminate()
    errors = made.process.communicate(timeout=PATIENCE)[1]
    assert made.process.returncode == 0 and not made.file.exists(), errors


def test_a_person_approves_a_waiting_request_in_the_browser(postern, origin, console):
    postern.serve(network={"default": "ask"})
    console.browse("approve.js")
    assert origin.targets == ["/wanted"]
    assert len(postern.audit("--source", "admin", "--backend", "console")) == 3


def test_a_question_about_a_tool_call_names_the_server_and_the_tool(postern, origin, console):
    server = Http(postern, origin)
    server.start({"ask": ["create_issue"]})
    server.call("create_issue", title="one")
    console.browse("tool.js")


def test_the_page_agrees_with_the_traffic_on_a_phone(postern, origin, console):
    postern.serve()
    console.browse("search.js")


def test_a_person_restores_from_the_trash(postern, console):
    files = [postern.write(f"work/{name}", "12345") for name in ("tree/a", "tree/b/c")]
    taken = postern.write("work/<i>\u202etaken", "old")
    postern.sh("rm -r ./*")
    taken.write_text("new")
    console.browse("trash.js")
    assert [path.read_text() for path in (*files, taken)] == ["12345", "12345", "new"]


def test_a_person_reads_what_a_run_did_and_undoes_it(postern, origin, console):
    postern.configure(network={"default": "deny", "allow": [origin.name]},
                      audit={"commands": "masked"})
    postern.write("work/client.py", "def fetch(request):\n\treturn send(request)\n")
    postern.write("work/notes.txt", "Retry twice.\n")
    postern.sh(r"""curl -s http://origin.example.com/1 http://origin.example.com/2
                   curl -s http://telemetry.example.com/
                   printf 'def fetch(request):\n\treturn <b>retry(request)\n' > client.py
                   echo new > "$(printf 'odd\377+%%41')"; rm notes.txt""", errors="replace")
    console.browse("runs.js")


def test_a_person_reads_a_long_live_run_widens_it_and_stops_it(postern, origin, console):
    postern.configure(network={"default": "deny"})
    elsewhere = postern.folder("elsewhere")
    postern.run("true")
    run = postern.start_run("""curl -s 'http://n[0-1099].example.com/' >/dev/null
                               curl -s http://origin.example.com/before >/dev/null; echo ready
                               until [ -e go ]; do sleep 0.5; done
                               curl -s http://origin.example.com/after; read line""",
                            flags=["--fs", "workspace-write"])
    console.browse("live.js")
    run.communicate(timeout=PATIENCE)
    assert origin.targets == ["/after"]
    assert pick(postern.audit("--backend", "console"), "reason", "detail") == [
        ("granted", f"--allow {origin.name}"), ("granted", f"--write {elsewhere}"),
        ("stopped", None)]


def test_the_page_lasts_through_reloads_tabs_and_being_hidden(postern, origin, console):
    postern.serve(network={"default": "ask"})
    console.browse("open.js")
    assert origin.targets == ["/wanted"]


def test_each_answer_acts_once_and_says_what_came_of_it(postern, origin, new_server, console):
    new_server("db.example.com", 5432, lambda *_: None)
    new_server("inner.example.com", 5432, lambda *_: None, kind="private")
    postern.serve(network={"default": "ask",
                           "allow": [origin.name, "db.example.com", "inner.example.com"]})
    for name in "one", "two", "three":
        postern.get(f"http://{name}.example.com/")
    for letters in "aB3dE6gH9jK2", "Zy8xW5vU2tS7":
        postern.get(origin.http(f"/?key=ghp_{letters}mN4pQ7rS0tU3vW6xY9zA1bC5"))
    for name in "db", "inner":
        postern.wire().ask("CONNECT", f"{name}.example.com:5432")
    console.browse("answers.js")


def test_what_a_row_shows_works_as_a_filter(postern, origin, console):
    postern.serve()
    console.browse("filters.js")


def test_a_crowded_trash_hides_nothing(postern, console):
    for name in "thesis/one", "thesis/two", "thesis/three", *(f"out/{n}.o" for n in range(600)):
        postern.write(f"work/{name}", "old")
    postern.sh("rm -rf thesis; rm -f out/*.o")
    for name in "one", "two":
        postern.write(f"work/thesis/{name}", "new")
    console.browse("crowded.js")
    assert (postern.home / "work/thesis/three").read_text() == "old"


def test_an_administrator_narrows_the_fleet_to_one_node(postern, fleet):
    fleet.start_open()
    for name in "one", "two":
        node = fleet.node(name)
        node.configure(network={"default": "deny"})
        node.run("curl", "-s", f"http://from-{name}.example.com/")
    eventually(lambda: len(fleet.audit("--decision", "block")) == 2)
    Console(fleet.admin, "--fleet").browse("fleet.js", postern)


def test_a_stored_pass_serves_only_the_process_that_got_it(postern, console):
    key = console.enter()
    stored = console.ask("POST", "/api/pass", key).text
    assert console.ask("GET", "/api/status", stored).status == 401
    url = f"http://127.0.0.1:{console.port}"
    resume = ["-s", "-X", "POST", "-H", f"Authorization: Bearer {stored}", "-H", f"Origin: {url}",
              f"{url}/api/resume"]
    child = postern.run("curl", *resume, flags=["--mode", "local-audit"])
    assert child.stdout.endswith("needs a new link")
    postern.serve(network={"allow_ranges": ["127.0.0.1/32"], "ports": [console.port]})
    assert postern.curl(*resume).status == 401
    assert console.ask("POST", "/api/resume", console.ticket).status == 401
    assert console.ask("POST", "/api/resume", stored).text == key


def test_a_child_on_the_hosts_loopback_finds_no_link(postern, console):
    script = """cat "$1" /proc/[0-9]*/cmdline /proc/[0-9]*/environ; grep -rah . "$HOME"
                curl -s "http://127.0.0.1:$2/api/status" """
    seen = postern.sh(script, console.file, console.port, flags=["--mode", "local-audit"],
                      errors="replace").stdout
    assert seen.endswith("needs a new link") and console.ticket not in seen


def test_a_link_works_once_and_nothing_works_without_it(postern, origin, console):
    postern.serve(network={"default": "ask"}).get(origin.http())
    question, = pick(postern.json("approvals"), "id")
    approve = f"/api/approve?id={question}&for=once"
    for secret in "", console.ticket, "0" * 48:
        assert console.ask("POST", approve, secret).status == 401
        for name in "status", "events", "summary", "trash", "runs", "diff":
            assert console.ask("GET", f"/api/{name}", secret).status == 401
    key = console.enter()
    assert console.ask("POST", "/api/enter", console.ticket).status == 401
    assert console.ticket not in console.file.read_text() and key not in console.file.read_text()
    assert console.file.parent == postern.state and console.file.stat().st_mode & 0o077 == 0

    for fields in {"Origin": "http://other.example"}, {"Origin": "null"}, {"Origin": None}, {
            "Origin": "http://127.0.0.1:1"}, {"Host": "other.example",
                                              "Origin": "http://other.example"}:
        assert console.ask("POST", approve, key, **fields).status == 403, fields
    assert console.ask("GET", approve, key).status == 404
    assert pick(postern.json("approvals"), "id") == [question]
    assert console.ask("POST", approve, key).status == 200
    assert postern.json("approvals") == []


def test_bad_calls_get_a_reason_and_the_page_a_strict_policy(console):
    key = console.enter()
    for method, path, words in [
        ("GET", "events?count=1001", "up to 1000"), ("GET", "summary?decision=x", "one of"),
        ("GET", "events?count", "malformed"), ("POST", "approve?id=1&for=ever", "ever"),
        ("POST", "deny?id=nothing", "nothing"), ("POST", "restore?id=nothing", "nothing"),
        ("GET", "story?run=nothing", "no run"), ("GET", "runs?count=0", "above 0"),
        ("GET", "trash?at=x", "needs a number"), ("GET", "fix?seq=9", "no event"),
        ("POST", "undo?run=", "no run"), ("POST", "allow?kind=write&value=x", "starts with /"),
        ("POST", "grant?subject=x&target=tcp://a.example:1&for=ever", "ever"),
    ]:
        reply = console.ask(method, f"/api/{path}", key)
        assert reply.status == 400 and words in reply.text, (path, reply.text)
    for query in "since=2999-01-01", "until=1970-01-01", "since=1970-01-01&until=9999-01-01":
        summary = json.loads(console.ask("GET", f"/api/summary?{query}", key).text)
        assert 1 <= len(summary["bars"]) <= 73
    assert console.ask("GET", "/../data.mdb").status == 404
    policy = console.ask("GET", "/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_a_proxy_client_is_refused(postern, console):
    url = f"http://127.0.0.1:{console.port}/api/status"
    assert postern.serve().get(url).status == 403
    postern.serve(network={"allow_ranges": ["127.0.0.1/32"], "ports": [console.port]})
    assert postern.get(url).status == 401


def test_the_link_goes_to_no_file_outside_the_state_folder(postern, home):
    with open(home / "output", "w") as output:
        postern.spawn(postern.binary, "console", stdout=output, stderr=output)
    eventually(lambda: (home / "output").read_text())
    file, = postern.state.glob("console-*.url")
    assert (home / "output").read_text() == f"The link is in {file}\n"


def test_enter_prints_a_new_link(postern):
    ours, theirs = pty.openpty()
    process = postern.spawn(postern.binary, "console", stdin=theirs)
    first = process.stdout.readline()
    os.write(ours, b"\n")
    second = process.stdout.readline()
    assert first != second == next(postern.state.glob("console-*.url")).read_text()
    os.close(ours)
    os.close(theirs)
