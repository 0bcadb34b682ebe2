"""What one node can do to a fleet's queue, and what happens when it is removed."""

import time

import pytest

from fleets import Client, connect, eventually, fleet_fixture  # noqa: F401
from origin import echo
from product import pick
from saboteur import sabotaged
from test_fleet_approvals import grant
from test_fleet_audit import edit, paths, verify
from test_grants import DB

pytestmark = pytest.mark.full


def test_a_question_under_a_grants_id_does_not_stop_its_revocation(fleet, new_server):
    new_server(DB, 5433, echo)
    node = fleet.start_open().node("one", linked=False).serve()
    name = grant(fleet)
    assert connect(node, 5433).status == 403
    node.stop()
    edit(node.state / "data.mdb", node.json("approvals")[0]["id"].encode(), name.encode())
    assert pick(node.json("approvals"), "id") == [name]
    node.start_link().link_says("in step")
    fleet.admin("revoke", "--fleet", name)
    assert fleet.json("grants") == []


def test_a_removed_nodes_questions_are_withdrawn(fleet, new_server):
    new_server(DB, 5432, echo)
    node = fleet.start_open().node("one").serve()
    assert connect(node).status == 403
    fleet.questions()
    node.stop_link()
    fleet.admin("fleet", "remove", "one")
    assert fleet.json("approvals") == []


def test_a_question_stays_until_the_last_node_that_asks_it_has_an_answer(fleet, new_server):
    for port in 5432, 5433:
        new_server(DB, port, echo)
    one, two = fleet.start_open().node("one").serve(), fleet.node("two").serve()
    for node, port in (one, 5432), (two, 5432), (two, 5433):
        assert connect(node, port).status == 403
    eventually(lambda: pick(fleet.json("approvals"), "port") == [5432, 5433])
    one("deny", one.json("approvals")[0]["id"])
    assert connect(one, 5434).status == 403  # Once this shows, the denial was reported too.
    eventually(lambda: pick(fleet.json("approvals"), "port") == [5432, 5433, 5434])
    two("deny", two.json("approvals")[0]["id"])
    eventually(lambda: pick(fleet.json("approvals"), "port") == [5433, 5434])


def test_the_table_says_who_was_invited(fleet):
    fleet.start_open().node("one", linked=False)
    assert "invite one" in fleet.admin("audit", "list", "--fleet").stdout


def test_a_clock_that_jumps_prunes_nothing_of_the_fleets_log(fleet, origin):
    node = fleet.start_open().node("one").serve()
    fleet.admin.stop_link()
    with sabotaged(fleet.admin) as orders:
        fleet.admin.start_link().link_says("serving the fleet")
    node.get(origin.http("/before"))
    eventually(lambda: fleet.audit("--host", origin.name))
    orders.clock_shift_s = 365 * 86400
    until = time.monotonic() + 3  # It looks for old records every two seconds.
    while time.monotonic() < until:
        assert fleet.audit("--host", origin.name)
    fleet.admin.kill_link()  # The kernel's clock has not moved, so its timed waits last a year.


def test_a_link_prunes_nothing_by_a_config_that_did_not_load(fleet):
    fleet.start_open().admin.stop_link()
    fleet.admin.configure(audit={"retention": "1ms"})
    fleet.admin.write(fleet.admin.state / "fleet/policy/managed.yaml", "audit: {retention: [")
    fleet.admin.start_link().link_says("serving the fleet")
    assert "nothing is pruned" in fleet.admin.link_log.read_text()


def test_a_node_that_is_invited_again_doubles_no_record(fleet, origin):
    node = fleet.start_open().node("one").serve()
    fleet.admin.stop_link()
    node.get(origin.http("/before"))
    with Client(fleet.servers[0]) as nats:
        eventually(lambda: b"/before" in (
            nats.last_message("POSTERN_AUDIT", "postern.audit.one") or (0, b""))[1])
    node.stop_link()
    fleet.admin("fleet", "remove", "one")
    assert "may still hold records" in fleet.admin("fleet", "invite", "one", status=1).stderr
    fleet.admin.start_link().link_says("serving the fleet")
    node("fleet", "join", input=fleet.admin("fleet", "invite", "one").stdout)
    node.start_link().get(origin.http("/after"))
    eventually(lambda: "/after" in paths(fleet))
    assert paths(fleet) == ["/before", "/after"]
    verify(fleet, 0)


def test_a_failed_init_on_a_node_does_not_stop_its_link(fleet):
    node = fleet.start_open().node("one", linked=False)
    node("fleet", "init", "--ca", "missing.crt", f"127.0.0.1:{fleet.servers[0].port}", status=1)
    assert node.start_link().link_says("in step")
