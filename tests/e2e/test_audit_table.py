"""How `audit list` words an event."""

import pytest

pytestmark = pytest.mark.core


@pytest.mark.parametrize("commands, shown", [("hashed", "echo"), ("masked", "echo hello")])
def test_a_runs_workspace_does_not_read_as_an_argument(user, commands, shown):
    user.configure(audit={"commands": commands})
    user.run("echo", "hello")
    assert f" {shown} in {user.home}/work (exit status 0)\n" in user("audit", "list").stdout
