"""What an administrator does with the log: sum it up, trust it, ship it, and make policy of it."""

import csv
import io
import json
import pathlib
import re
import socket

import pytest
import yaml

from product import pick
from wire import PATIENCE, eventually

MANUAL = (pathlib.Path(__file__).parents[2] / "docs/audit.md").read_text()
FORMULA = "+SUM"  # A valid method.


@pytest.fixture
def traffic(postern, origin):
    """Two requests, a refusal, a tunnel, and a request with awkward text."""
    postern.serve().get(origin.http("/1"))
    postern.wire().ask("POST", origin.http("/2"), body=b"12345")
    postern.get("http://127.0.0.1/3")
    postern.curl(origin.https("/4"))
    postern.wire().ask(FORMULA, origin.http("/a,b;=1"))
    postern.stop()
    return postern.audit()


def flood(postern, count, start=0):
    wire = postern.wire()
    for number in range(start, start + count):
        wire.ask("GET", f"http://127.0.0.1/{number}/{'x' * 900}")


def test_each_field_filters(postern, traffic):
    for options, count in [
        ("--source proxy", 5), ("--source run", 0), ("--backend connect", 1), ("--run x", 0),
        ("--mode offline", 0), ("--subject ANON*", 5), ("--backend http --decision allow", 3),
    ]:
        assert len(postern.audit(*options.split())) == count, options
        assert len(postern.json("audit", "tail", *options.split())) == count, options
    assert "local-audit" in postern("audit", "list", "--mode", "local", status=2).stderr


def test_stats_agree_with_the_traffic(postern, origin, traffic):
    stats, = postern.json("audit", "stats")
    assert (stats["events"], stats["bytes_in"]) == (5, sum(pick(traffic, "bytes_in")))
    assert pick(stats["decisions"], "name", "events") == [("allow", 4), ("block", 1)]
    assert pick(stats["hosts"], "name", "events") == [(origin.name, 4), ("127.0.0.1", 1)]
    assert pick(stats["reasons"], "name") == ["allowed", "private_address"]
    assert pick(stats["subjects"], "name", "events") == [("anonymous", 5)]
    assert stats["hosts_by_bytes"][0]["bytes_out"] == sum(pick(traffic, "bytes_out"))
    table = postern("audit", "stats", "--top", "1").stdout
    assert re.search(rf"^ +4 .*KiB.* {origin.name}$", table, re.M) and "127.0.0.1" not in table


def test_jsonl_and_csv_hold_every_event_and_no_formula(postern, traffic):
    assert postern.json("audit", "export") == traffic
    text = postern("audit", "export", "--format", "CSV").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    wanted = [{key: "" if value is None else str(value) for key, value in event.items()
               if key != "outcome_of"} for event in traffic]
    wanted[-1].update(method="'" + FORMULA, path="/a,b;'=1")
    assert rows == wanted
    assert "jsonl csv" in postern("audit", "export", "--format", "xml", status=2).stderr


def test_a_real_analyzer_reads_the_squid_format(postern, origin, traffic):
    text = postern("audit", "export", "--format", "squid").stdout
    assert [line.split()[3:4] + line.split()[5:7] for line in text.splitlines()][1:4] == [
        ["TCP_MISS/200", "POST", origin.http("/2")],
        ["TCP_DENIED/403", "GET", "http://127.0.0.1/3"],
        ["TCP_TUNNEL/200", "CONNECT", f"{origin.name}:443"]]
    assert {line.split()[2] for line in text.splitlines()} == {"127.0.0.1"}
    report = postern.execute("calamaris", "-a", input=text).stdout
    assert re.search(r"lines parsed: +lines +5\b", report), report
    assert re.search(r"invalid lines: +lines +0\b", report) and "TCP_DENIED" in report


def test_ocsf_agrees_with_the_traffic(postern, origin, traffic):
    events = postern.json("audit", "export", "--format", "ocsf")
    assert pick(events, "type_uid", "action_id") == [
        (400203, 1), (400206, 1), (400203, 2), (400106, 1), (400299, 1)]
    assert events[1]["http_request"]["url"]["url_string"] == origin.http("/2")
    assert events[1]["traffic"] == {"bytes_in": 2, "bytes_out": 5}
    assert events[3]["dst_endpoint"] == {"hostname": origin.name, "ip": origin.address, "port": 443}
    assert events[0]["src_endpoint"]["ip"] == "127.0.0.1"
    assert pick(pick(events, "unmapped"), "node", "policy") == pick(traffic, "node", "policy")
    assert pick(events, "status_code") == pick(traffic, "reason")
    assert "null" not in json.dumps(events)


def test_verify_finds_an_edit_and_a_store_that_was_rolled_back(postern, origin, traffic):
    data = postern.state / "data.mdb"
    early, early_bytes = postern.json("audit", "verify")[0]["head"], data.read_bytes()
    postern.serve().get("http://127.0.0.1/incriminating")
    postern.stop()
    head = postern("audit", "verify", "--head", early).stdout.split("head: ")[1]
    data.write_bytes(data.read_bytes().replace(b"incriminating", b"uninteresting"))
    seq = postern.audit()[-1]["seq"]
    assert f"record {seq} was edited" in postern("audit", "verify", status=1).stdout
    data.write_bytes(early_bytes)
    postern("audit", "verify")
    assert pick(postern.json("audit", "verify", "--head", head, status=1), "ok", "seq") == [
        (False, seq)]
    assert "SEQ:HASH" in postern("audit", "verify", "--head", "12", status=2).stderr


def test_old_events_are_pruned_on_the_record(postern, traffic):
    postern.serve(audit={"retention": "200ms"})
    eventually(lambda: postern.get("http://127.0.0.1/")
               and "/1" not in pick(postern.audit(), "path"))
    postern.stop()
    assert "audit.retention" in postern.audit("--reason", "audit_pruned")[-1]["detail"]
    postern("audit", "verify")


def test_the_store_keeps_its_size_under_a_reader_stuck_in_a_pager(postern):
    flood(postern.serve(audit={"max_size": "1MiB"}), 800)
    readers = [postern.spawn(postern.binary, "audit", *words, "--json")
               for words in (["list"], ["tail", "-f", "-n", "999"])]
    assert all(reader.stdout.readline() for reader in readers)
    for _ in range(20):
        flood(postern, 500)
        postern("audit", "tail", "-n0")
    assert (postern.state / "data.mdb").stat().st_size < 8 << 20  # 10,000 events take 14 MiB.
    postern("audit", "verify")


def test_a_cursor_file_goes_on_with_no_gap(postern, home):
    tail = "audit", "tail", "--cursor-file", home / "cursor"

    def numbers(events):
        return [int(event["path"].split("/")[1]) for event in events]
    flood(postern.serve(), 20)
    assert numbers(postern.json(*tail)) == list(range(20))
    assert postern.json(*tail) == []
    flood(postern, 2, 20)
    before = (home / "cursor").read_text()
    follower = postern.spawn(postern.binary, *tail, "-f", "--json")
    assert numbers(json.loads(follower.stdout.readline()) for _ in range(2)) == [20, 21]
    assert "another process" in postern(*tail, status=1).stderr
    eventually(lambda: (home / "cursor").read_text() != before)
    follower.kill()
    follower.wait()
    flood(postern, 1, 22)
    assert numbers(postern.json(*tail)) == [22]
    assert "another log" in postern(*tail, "--state-dir", home / "other", status=1).stderr
    notes = postern.write("notes", "mine")
    assert "not a cursor" in postern("audit", "tail", "--cursor-file", notes, status=1).stderr
    assert notes.read_text() == "mine"


def test_serve_feeds_stdout_and_a_syslog_that_restarts(postern, origin, home):
    def listen():
        (home / "log").unlink(missing_ok=True)
        made = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        made.bind(str(home / "log"))
        made.settimeout(PATIENCE)
        return made
    with listen() as syslog:
        postern.serve(audit={"stdout": True, "syslog": str(home / "log")}).get(origin.http("/1"))
        lead, _, event = syslog.recv(9999).decode().partition(": ")
        assert (lead, json.loads(event)["path"]) == (f"<30>postern[{postern.broker.pid}]", "/1")
    postern.get("http://127.0.0.1/2")
    assert [json.loads(postern.broker.stdout.readline()) for _ in range(2)] == postern.audit()
    with listen() as syslog:
        assert re.match(r'<28>.*"/2"', syslog.recv(9999).decode())
        postern.get(origin.http("/3"))
        postern.stop()
        assert b'"/3"' in syslog.recv(9999)
    assert "audit.syslog" in postern("serve", status=1).stderr


def test_a_stdout_that_nobody_reads_stops_nothing(postern):
    flood(postern.serve(audit={"stdout": True}), 300)
    postern.broker.terminate()
    assert postern.broker.wait(PATIENCE) == 0
    assert len(postern.audit()) == 300


def test_the_rsyslog_recipe_ships_every_event(postern, traffic, home):
    command, config = re.search(r"```sh\n(postern audit tail -f --json --cursor.*?)```.*?"
                                r"```rsyslog\n(.*?)```", MANUAL, re.S).groups()
    with socket.create_server(("127.0.0.1", 0)) as collector:
        collector.settimeout(PATIENCE)
        config = config.replace("logs.example.org", "127.0.0.1").replace(
            '"514"', f'"{collector.getsockname()[1]}"').replace("/var/log/postern", str(home))
        path = postern.write("rsyslog.conf", f'global(workDirectory="{home}")\n{config}')
        postern.spawn("rsyslogd", "-n", "-f", path, "-i", home / "pid")
        postern.spawn("sh", "-c", "exec " + command.replace("/var/log/postern", str(home)),
                      env={"PATH": f"{pathlib.Path(postern.binary).parent}:/bin"})
        with collector.accept()[0] as peer, peer.makefile() as lines:
            peer.settimeout(PATIENCE)
            assert [json.loads(lines.readline().split("postern: ", 1)[1])
                    for _ in traffic] == traffic


def test_two_commands_lead_from_watching_to_deny_by_default(postern, origin, dns):
    siblings = [f"{name}.{domain}" for name in ("a", "b", "c")
                for domain in ("example.org", "github.io", "amazonaws.com")]
    names = [origin.name, "x.y.example.org", *siblings]
    postern.serve(network={"deny": ["denied.example.net"]})
    for name in names:
        dns.add(name, origin.address)
        assert postern.get(f"http://{name}/").status == 200
    postern.get("http://denied.example.net/")

    strict = postern.write("strict.yaml", postern("audit", "suggest").stdout)
    network = yaml.safe_load(strict.read_text())["profiles"]["default"]["network"]
    assert sorted(network["allow"]) == sorted(
        ["*.example.org", *(name for name in names if not name.endswith("example.org"))])
    assert "0 of 12 events" in postern("audit", "suggest", "--against", strict).stderr
    assert sorted(postern.json("audit", "suggest", "--exact")[0]["allow"]) == sorted(names)

    other = postern.write("other.yaml", "profiles: {default: {network: {deny: [a.github.io]}}}")
    assert pick(postern.json("audit", "suggest", "--against", other),
                "target", "decision", "reason_before", "events") == [
        ("denied.example.net:80", "allow", "host_denied", 1),
        ("a.github.io:80", "block", "allowed", 1)]

    postern.serve(network=network)
    assert {postern.get(f"http://{name}/").status for name in names} == {200}
    assert postern.get("http://d.github.io/").refusal == (403, "host_not_allowed")
    assert '# - "d.github.io"' in postern("audit", "suggest").stdout
    assert "no event" in postern("audit", "suggest", "--subject", "nobody", status=1).stderr


def test_a_runs_history_gives_direct_targets_and_host_ports(postern, origin, new_server):
    new_server("db.example.com", 5432, lambda peer: peer.send(b"hello"))
    for target in "postgres://db.example.com:5432", "tcp://unused.example.com:7":
        postern("grant", "--subject", "sh", target)
    with socket.create_server(("127.0.0.1", 0)) as local:
        port = local.getsockname()[1]
        postern.sh(f"curl -s {origin.https()}; curl -sm 5 telnet://db.example.com:5432; "
                   f"curl -sm 0.5 localhost:{port}; true",
                   flags=["--host-port", port])
    strict = postern.write("strict.yaml", postern("audit", "suggest", "--subject", "sh").stdout)
    assert yaml.safe_load(strict.read_text())["profiles"]["default"]["network"] == {
        "default": "deny", "allow": [origin.name], "direct": ["postgres://db.example.com:5432"],
        "host_ports": [port]}
    assert "0 of 3 events" in postern("audit", "suggest", "--against", strict).stderr
    assert "unused" not in postern("audit", "export", "--format", "squid").stdout


def test_fifty_brief_runs_at_once_all_reach_a_follower(postern):
    postern.run("true")
    tail = postern.spawn(postern.binary, "audit", "tail", "-f", "-n1", "--json")
    runs = {json.loads(tail.stdout.readline())["run"]}
    children = [postern.spawn(postern.binary, "run", "--", "true", cwd=postern.folder("work"))
                for _ in range(50)]
    assert [(child.communicate()[1], child.returncode) for child in children] == [("", 0)] * 50
    while len(runs) < 51:
        runs.add(json.loads(tail.stdout.readline())["run"])
    postern("audit", "verify")
