"""The summary at a run's end names a refused operation, and the key that would allow it."""

import pytest

from mcp_peers import Stdio, define
from test_git_refs import remote
from test_postgres import HOST, configure, db, psql, server

__all__ = ["db", "remote", "server"]


def summary(errors):
    start = "postern: refused "
    return [line.removeprefix(start) for line in errors.splitlines() if line.startswith(start)]


def test_a_tool(user):
    peer = Stdio(user).start({"allow": ["get_*"], "deny": ["delete_*"], "pin": True})
    peer.tools()
    peer.offer(define("get_new"))
    peer.tools()
    peer.call("delete_repo")
    peer.call("search")
    changed, denied, unlisted = summary(peer.child.communicate(timeout=20)[1])
    assert changed.startswith("tracker tools/list get_new: tool_changed")
    assert "`postern approve " in changed and "`postern pins`" in changed
    assert denied.startswith("tracker tools/call delete_repo: tool_denied")
    assert "to allow: change mcp.deny: delete_* (line " in denied
    assert "to allow: add search to mcp.allow (line " in unlisted


def test_a_statement(postern, db):
    configure(postern, sql={"read_only": True})
    assert summary(psql(postern, "insert into orders values (3)").stderr) == [
        f"{HOST}:5432 INSERT orders: statement_denied (it changes rows); "
        "to allow: change sql.read_only"]


def test_a_ref(postern, remote):
    postern.configure(git={"allow": ["agent/*"]})
    line, = summary(postern.sh("git push origin HEAD:other", status=1).stderr)
    assert line.endswith(":443 create refs/heads/other: ref_denied (the ref is not in git.allow); "
                         "to allow: add refs/heads/other to git.allow")


@pytest.mark.parametrize("host", ["127.0.0.2", "app.localhost"])
def test_any_loopback_host(postern, host):
    line, = summary(postern.sh(f'curl -s --noproxy "" http://{host}/').stderr)
    assert line.endswith("to allow: --host-port 80, or network.host_ports")
