"""Long MCP messages, which are read off the event loop, and clients that are slow to take them."""

import json
import os
import signal
import subprocess

import pytest

from mcp_peers import call, define
from test_mcp import DENIED, RULE, http, lister, peer, stdio
from wire import PATIENCE, eventually

__all__ = ["http", "lister", "peer", "stdio"]
PADDING = [{"a": 1}] * 30_000


def test_a_long_call_is_judged_as_a_short_one_is(peer):
    peer.start(RULE)
    assert peer.call("search", rows=PADDING) == "done"
    assert peer.call("delete_repo", rows=PADDING) == DENIED
    twice = json.dumps(call("search", rows=PADDING, a=1)).replace('"a": 1}}', '"a": 1, "a": 2}}')
    assert "a key is repeated" in json.dumps(peer.ask(twice))
    assert [each["params"]["arguments"] for each in peer.seen] == [{"rows": PADDING}]


def test_a_long_reply_passes_as_it_is_or_is_filtered(lister):
    lister.start(RULE)
    lister.offer_text(json.dumps({"id": "ID", "result": {"rows": PADDING}}))
    assert lister.ask({"id": 1, "method": "tools/list"}) == {"id": 1, "result": {"rows": PADDING}}
    lister.offer(define(*(f"delete_{number}" for number in range(3000)), "search"), rows=PADDING)
    assert lister.tools() == ["search"]


def test_on_stdio_a_short_message_does_not_pass_a_long_one(stdio):
    stdio.start(RULE)
    stdio.send(json.dumps(call("search", 1, rows=PADDING)) + "\n" + json.dumps(call("search", 2)))
    assert [stdio.receive()["id"] for _ in range(2)] == [1, 2]


def test_a_client_may_leave_while_its_long_call_is_read(http):
    http.start(RULE)
    body = json.dumps(call("delete_repo", rows=PADDING * 10)).encode()
    for _ in range(3):
        wire = http.postern.inspected(http.name)
        wire.send(f"POST /mcp HTTP/1.1\r\nHost: {http.name}\r\nContent-Length: {len(body)}\r\n\r\n")
        wire.send(body).close()
    assert http.call("search", rows=PADDING) == "done"
    http.stop()


def test_a_refused_batch_says_how_many_questions_it_raised(peer):
    peer.start(RULE)
    replies = peer.ask([call("create_issue", number, title=title)
                        for number, title in enumerate("aba")])
    assert "It raised 2 questions" in replies[0]["result"]["content"][0]["text"]


def start_and_stall(postern):
    """The server has written more than a pipe holds, and has ended."""
    child = postern.spawn(postern.binary, "run", "--mcp", "slow", "--", "sh", "-c",
                          "seq 20000; touch done", cwd=postern.folder("work"))
    eventually((postern.home / "work/done").exists)
    return child


def test_a_client_that_stalls_for_long_loses_nothing(postern):
    child = start_and_stall(postern)
    with pytest.raises(subprocess.TimeoutExpired):
        child.wait(timeout=14)
    output, errors = child.communicate(timeout=PATIENCE)
    assert (output.split(), errors) == ([*map(str, range(1, 20001))], "")


def test_a_signal_ends_the_wait_for_a_stalled_client_and_the_loss_is_told(postern):
    child = start_and_stall(postern)

    def has_ended_on_signal():
        child.terminate()
        return child.poll() is not None
    with pytest.raises(subprocess.TimeoutExpired):
        child.wait(timeout=1)
    eventually(has_ended_on_signal)
    assert "the end of the server's output is lost" in child.stderr.read()


def test_a_long_call_is_held_to_its_headers_and_to_rules_on_its_arguments(http):
    http.start({"allow": [{"tool": "search", "arguments": {"where": "here"}}]})
    assert http.call("search", rows=PADDING, where="there") == DENIED
    message = call("search", rows=PADDING, where="here")
    assert http.ask(message, "Mcp-Param-Where: there")["error"]["code"] == -32020
    assert "isError" not in http.ask(message, "Mcp-Param-Where: here")["result"]


def test_the_refusal_of_a_long_batch_answers_each_request(peer):
    peer.start(RULE)
    replies = peer.ask([call("search", "a\"b", rows=PADDING), {"method": "notifications/x"},
                        {"id": 2, "method": "tools/list"}, call("delete_repo", 3)])
    assert [(each["id"], "result" in each) for each in replies] == [
        ("a\"b", True), (2, False), (3, True)]


def test_pins_hold_in_a_long_list(lister):
    lister.start({**RULE, "pin": True})
    lister.offer(define("get_a", "delete_a", "get_b", "get_c"), rows=PADDING)
    assert lister.tools() == ["get_a", "get_b", "get_c"]
    lister.offer([7, *define("get_a", "delete_a", "get_b", "get_c", get_b="Other.")], rows=PADDING)
    assert lister.tools() == ["get_a", "get_c"]
    lister.offer(define(*(f"get_{number}" for number in range(2049))))
    assert "over 2048 tools" in lister.ask({"id": 1, "method": "tools/list"})["error"]["message"]


def test_rules_outlast_a_reload_while_the_call_of_a_client_that_left_is_matched(http):
    def reload():
        http.postern.broker.send_signal(signal.SIGHUP)
        assert "reloaded" in http.postern.broker.stderr.readline()
    rule = {"deny": [{"tool": "search", "arguments": {"rows": f"x{each}"}} for each in range(4)]}
    http.start(rule)
    reload()  # The first config is never freed.
    threads = f"/proc/{http.postern.broker.pid}/task"
    count = len(os.listdir(threads))
    body = json.dumps(call("search", rows=[1] * 100_000)).encode()
    http.wire.send(f"POST /mcp HTTP/1.1\r\nHost: {http.name}\r\n")
    http.wire.send(f"Content-Length: {len(body)}\r\n\r\n").send(body)
    eventually(lambda: len(os.listdir(threads)) > count)
    http.wire.reset()
    assert http.postern.get(f"http://{http.name}/").text == "ok"
    reload()
    http.stop()
