"""A fleet's one policy."""

import pytest

from fleets import Client, eventually, fleet_fixture  # noqa: F401

pytestmark = pytest.mark.full

LISTED = "lists: {bad: {file: lists/bad.txt}}\nnetwork: {deny: [{list: bad}]}\n"
OPEN = "network: {deny: [other.example.com]}\n"


def test_a_policy_holds_live_and_offline_and_can_be_rolled_back(fleet, origin):
    node = fleet.start_open().node("one").serve()
    curl = f"curl -so /dev/null -w '%{{http_code}}\\n' {origin.http()}"
    run = node.start_run(f"echo up; while read _; do {curl}; done")

    def statuses():
        print(file=run.stdin, flush=True)
        return node.get(origin.http()).status, int(run.stdout.readline())

    assert statuses() == (200, 200)
    fleet.admin.write("policy/lists/bad.txt", f"{origin.name}\n".encode("utf-16"))
    for version, (text, status) in enumerate([(LISTED, 403), (OPEN, 200), (LISTED, 403)], 1):
        assert fleet.publish(text) == version
        eventually(lambda: statuses() == (status, status))  # noqa: B023
    eventually(lambda: fleet.status()["one"]["policy"] == 3)
    assert len(fleet.audit("--reason", "fleet_changed")) == 4

    fleet.servers[0].kill()
    node.stop_link()
    assert node.serve().get(origin.http()).status == 403
    node("fleet", "leave")
    assert list((node.state / "fleet/policy").iterdir()) == []
    eventually(lambda: node.get(origin.http()).status == 200)


def test_a_node_refuses_an_older_or_an_unsigned_policy(fleet):
    node = fleet.start_open().node("one")
    with Client(fleet.servers[0]) as nats:
        fleet.publish(OPEN)
        _, old_head = nats.last_message("POSTERN_POLICY", "postern.policy.head")
        fleet.publish("network: {deny: [new.example.com]}\n")
        node.link_says("policy 2 is in force")
        unsigned = old_head[:-1] + bytes([old_head[-1] ^ 1])
        for head, words in (old_head, "older"), (unsigned, "signed"):
            nats.publish("postern.policy.head", head)
            eventually(lambda: nats.publish("postern.wake.policy")
                       or words in (fleet.status()["one"]["problem"] or ""))  # noqa: B023
    assert fleet.status()["one"]["policy"] == 2
    assert "policy_locked" in node("explain", "new.example.com", status=126).stdout


def test_what_cannot_travel_is_not_published(fleet):
    admin = fleet.start_open().admin
    whole_path = admin.write("policy/bad.txt", "bad.example.com\n")
    parent = "parent: {url: 'http://proxy.example.com:3128', user: me, password: {%s}}"
    for text, words in [
        ("network: {alow: []}", "managed.yaml:1"),
        (parent % "command: [cat, /etc/hostname]", "no command"),
        (parent % "env: PASSWORD", "no secret"),
        ("lists: {bad: {file: missing.txt}}", "missing.txt"),
        ("lists: {bad: {file: %s}}" % whole_path, "whole path"),
    ]:
        path = admin.write("policy/managed.yaml", text)
        assert words in admin("fleet", "publish", path, status=1).stderr
    assert fleet.publish(OPEN) == 1
