"""Joining a fleet, and its one audit log."""

import json
import shutil

import pytest

from fleets import Client, eventually, fleet_fixture  # noqa: F401
from product import pick

pytestmark = pytest.mark.full


def paths(fleet, *options):
    return pick(fleet.audit("--source", "proxy", *options), "path")


def verify(fleet, status):
    result, = fleet.json("audit", "verify", status=status)
    return {node["node"]: node for node in result["nodes"]}


def edit(path, old, new):
    stored = path.read_bytes()
    assert old in stored
    with path.open("r+b") as file:
        file.write(stored.replace(old, new))


def test_every_nodes_events_are_in_one_log_under_its_invited_name(fleet, origin):
    assert "asks for no identity" in fleet.start_open().said
    one, two = fleet.node("one"), fleet.node("two", linked=False)
    tail = fleet.admin.spawn(fleet.binary, "audit", "tail", "-f", "--fleet", "--json", "--source",
                             "proxy")
    one.serve().get(origin.http("/first"))
    event = json.loads(tail.stdout.readline())
    assert (event["node"], event["path"], event["status"]) == ("one", "/first", 200)

    two.sh(f"curl -s {origin.http('/second')}")
    two.start_link()
    eventually(lambda: pick(fleet.audit("--node", "two", "--method", "GET"), "path", "status")
               == [("/second", 200)])
    assert paths(fleet, "--node", "one") == ["/first"]
    assert origin.name in fleet.admin("audit", "suggest", "--fleet").stdout
    assert origin.name in fleet.admin("audit", "stats", "--fleet", "--node", "two").stdout
    assert "/first" in fleet.admin("audit", "export", "--fleet", "--format", "csv").stdout
    assert all(node["records"] for node in verify(fleet, 0).values())
    version = fleet.admin.json("--version")[0]["version"]
    eventually(lambda: pick(fleet.status().values(), "version", "lag", "connected")
               == [(version, 0, True)] * 2)
    assert fleet.admin.audit() == []


def test_what_nats_loses_or_edits_is_shipped_again(fleet, origin):
    node = fleet.start_open().node("one").serve()
    fleet.admin.stop_link()
    node.get(origin.http("/kept"))
    with Client(fleet.servers[0]) as nats:
        def last_batch():
            found = nats.last_message("POSTERN_AUDIT", "postern.audit.one")
            return found and b"/kept" in found[1] and found[1]
        batch = eventually(last_batch)
        nats.request("$JS.API.STREAM.PURGE.POSTERN_AUDIT")
        nats.publish("postern.audit.one", batch.replace(b"/kept", b"/fake"))
        fleet.admin.start_link()
        eventually(lambda: paths(fleet) == ["/kept"])
        nats.publish("postern.audit.one", batch)
    node.get(origin.http("/later"))
    eventually(lambda: paths(fleet) == ["/kept", "/later"])
    assert "edited or forged" in verify(fleet, 1)["one"]["problem"]


def test_verify_names_the_node_whose_records_were_changed(fleet, origin):
    fleet.start_open()
    nodes = {name: fleet.node(name) for name in ("copied", "edited", "honest", "wiped")}
    for name, node in nodes.items():
        node.serve().get(origin.http(f"/{name}-page"))
        node.stop()
    eventually(lambda: len(paths(fleet)) == 4)
    eventually(lambda: not any(pick(fleet.status().values(), "lag")))
    verify(fleet, 0)

    for member in fleet.admin, nodes["edited"], nodes["wiped"]:
        member.stop_link()
    edit(fleet.admin.state / "fleet/store/data.mdb", b"/copied-page", b"/copied-PAGE")
    edit(nodes["edited"].state / "data.mdb", b"/edited-page", b"/edited-PAGE")
    (nodes["wiped"].state / "data.mdb").unlink()
    nodes["wiped"].serve().get(origin.http("/afterwards"))
    for member in fleet.admin, nodes["edited"], nodes["wiped"]:
        member.start_link()
    eventually(lambda: len(fleet.audit("--reason", "audit_altered")) == 2)
    result = verify(fleet, 1)
    assert "not as it signed them" in result["copied"]["problem"]
    assert "on the node, record 1 was edited" in result["edited"]["problem"]
    assert "rewritten or cut short" in result["wiped"]["problem"]
    assert result["honest"]["ok"]
    eventually(lambda: paths(fleet, "--node", "wiped") == ["/wiped-page", "/afterwards"])


def test_records_that_retention_took_first_show_as_a_gap(fleet, origin):
    node = fleet.start_open().node("one", linked=False)
    node.serve(audit={"retention": "1s"}).get(origin.http("/lost"))
    eventually(lambda: node.serve(audit={"retention": "1s"}).audit("--reason", "audit_pruned"))
    node.serve().get(origin.http("/kept"))
    node.start_link()
    eventually(lambda: paths(fleet) == ["/kept"])
    gap, = fleet.audit("--reason", "audit_gap")
    assert gap["node"] == "one" and gap["detail"].startswith("records 1 to")
    assert verify(fleet, 0)["one"]["gaps"] == [gap["detail"]]


def test_a_server_that_lost_its_data_loses_no_record(fleet, origin):
    node = fleet.start_open().node("one").serve()
    server, = fleet.servers
    node.get(origin.http("/before"))
    eventually(lambda: paths(fleet) == ["/before"])
    server.kill()
    shutil.rmtree(server.folder / "jetstream")
    assert node.get(origin.http("/during")).status == 200
    fleet.restart(server)
    fleet.admin("fleet", "init", f"127.0.0.1:{server.port}")
    eventually(lambda: paths(fleet) == ["/before", "/during"])
    verify(fleet, 0)


def test_mistakes_are_explained(fleet):
    admin, stranger = fleet.admin, fleet.machine("stranger")
    for arguments, words in [
        (("fleet", "invite", "one"), "fleet init"),
        (("fleet", "link"), "in no fleet"),
        (("audit", "list", "--fleet"), "no fleet's log"),
        (("fleet", "init", "nats://nats.example.com"), "needs TLS"),
        (("fleet", "init", "tls://me:secret@nats.example.com"), "no user or password"),
    ]:
        assert words in stranger(*arguments, status=1).stderr
    node = fleet.start_open().node("one")
    assert "cannot name a node" in admin("fleet", "invite", "a.b", status=2).stderr
    assert "invited already" in admin("fleet", "invite", "one", status=1).stderr
    assert "is running" in node("fleet", "link", status=1).stderr

    text = admin("fleet", "invite", "two").stdout
    assert "no invitation" in stranger("fleet", "join", input="hello", status=1).stderr
    assert "cut short" in stranger("fleet", "join", input=text[:200], status=1).stderr
    mailed = "\r\n> ".join(["Here it is:", *(text[at:at + 70] for at in range(0, len(text), 70))])
    stranger("fleet", "join", input=mailed.encode("utf-16"), text=False)


def test_postern_needs_no_nats_library(fleet):
    assert "libnats" not in fleet.admin.execute("ldd", fleet.binary).stdout
    alone = shutil.copy(fleet.binary, fleet.admin.home)
    assert "libnats-dev" in fleet.admin.execute(alone, "fleet", "link", status=1).stderr
