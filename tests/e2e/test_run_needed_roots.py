"""git and npm get the system's roots only when they can need them, as those are slow to parse."""

import json

import pytest

from asking import approve, watch
from live import Shell
from wire import eventually, ok

COUNT = 'grep -c "BEGIN CERT" "$npm_config_cafile"'


@pytest.fixture
def ping(postern, origin):
    origin.routes["/-/ping"] = origin.routes["/-/ping?write=true"] = ok(json.dumps({}).encode())
    postern.env.update(postern.with_node())
    return f"npm ping --no-update-notifier --fetch-retries=0 --registry {origin.https()}"


@pytest.mark.full
def test_npm_trusts_the_run_over_its_own_setting_and_a_host_that_is_exempted_later(
        postern, origin, public_ca, ping):
    postern.write(".npmrc", f"cafile={public_ca.path}\n")
    postern.configure(network={})
    shell = Shell(postern)
    assert (shell.can(ping), shell(COUNT)) == (True, "1")
    postern.configure(network={"no_inspect": origin.name})
    eventually(lambda: shell.can(f"curl -sv {origin.https()} 2>&1 | grep CN=public"))
    assert (shell(COUNT), shell.can(ping)) == ("2", True)
    shell.end()


@pytest.mark.full
def test_npm_trusts_a_host_that_is_reached_directly(postern, origin, ping):
    assert postern.sh(f"{ping} && {COUNT}", flags=["--direct", f"tcp://{origin.name}:443"]
                      ).stdout == "2\n"


@pytest.mark.full
@pytest.mark.parametrize("network, count", [
    ({}, 1), ({"no_inspect": "*"}, 2), ({"host_ports": [8443]}, 2)])
def test_git_has_the_roots_that_the_rules_call_for(postern, site, network, count):
    postern.configure(network=network)
    script = f'git ls-remote {site.https("/open.git")} >&2 && grep -c "BEGIN C" $GIT_SSL_CAINFO'
    assert postern.sh(script).stdout == f"{count}\n"


@pytest.mark.full
def test_npm_trusts_a_host_for_which_a_grant_is_stored(postern, origin, ping):
    postern.configure(network={"ports": [80]})
    postern("grant", "--subject", "sh", f"tcp://{origin.name}:443")
    postern.sh(ping)


@pytest.mark.full
def test_git_trusts_a_host_that_is_approved_while_it_waits(postern, site):
    postern.configure(network={"ports": [80]})
    watcher = watch(postern)
    child = postern.start_run(f'echo; git ls-remote {site.https("/open.git")}')
    postern("approve", watcher()["id"], "--for", "run")
    assert "refs/heads/main" in child.communicate()[0]


@pytest.mark.full
def test_npm_trusts_a_host_that_was_approved_after_a_refusal(postern, origin, ping):
    postern.configure(network={"ports": [80]}, approvals={"wait": "1s"})
    shell = Shell(postern)
    assert not shell.can(ping)
    approve(postern, "--for", "run")
    assert shell.can(ping)
    shell.end()
