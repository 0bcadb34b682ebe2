"""The administrator's policy in /etc/postern/managed.yaml."""

import os
import pathlib
import re
import socket
import subprocess
import tempfile

import pytest
import yaml

from asking import UPLOAD, approve, questions
from operating import hang_up
from origin import echo
from product import ALLOW_UPLOADS, pick
from wire import PATIENCE, eventually

PATH = "/etc/postern/managed.yaml"
LOCKED = (403, "policy_locked")
MACHINES_MOUNTS = os.readlink("/proc/thread-self/ns/mnt")  # No fixture has run yet.


def mount(*words):
    subprocess.run(["mount", *words], check=True)


@pytest.fixture
def manage(sealed, shared):
    """Lays a writable layer over /etc, which only the tests' own mount namespace sees."""
    assert os.readlink("/proc/thread-self/ns/mnt") != MACHINES_MOUNTS
    with tempfile.TemporaryDirectory(dir=shared) as folder:
        mount("-t", "tmpfs", "tmpfs", folder)
        for name in "upper", "work", "etc":
            os.mkdir(f"{folder}/{name}", 0o755)
        mount("-t", "overlay", "overlay", f"{folder}/etc",
              "-o", f"lowerdir=/etc,upperdir={folder}/upper,workdir={folder}/work")
        for path in "/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs":
            mount("--bind", path, folder + path)
        mount("--rbind", f"{folder}/etc", "/etc")
        os.makedirs("/etc/postern", exist_ok=True)

        def write(text=None, name="managed.yaml", **keys):
            pathlib.Path("/etc/postern", name).write_text(text or yaml.safe_dump(keys))
        yield write
        subprocess.run(["umount", "--lazy", "/etc", folder], check=True)


def fetch(postern, url, *options, **keys):
    done = postern.run("curl", "-s", "-o", "/dev/null", "-w", "%header{postern-reason}", *options,
                       url, status=None, **keys)
    return done.stdout or ("passed" if done.returncode == 0 else done.stderr)


def test_it_says_whether_a_run_may_be_ephemeral_or_have_a_display(manage, user):
    manage("{}")
    assert "ephemeral" in user.run("true", flags=["--ephemeral"], status=126).stderr
    assert user.refusals("reason") == ["policy_locked"]
    done = user.sh("echo $DISPLAY", flags=["--desktop", "isolated"])
    assert done.stdout == "\n" and "desktop: isolated" in done.stderr
    manage(ephemeral=True, desktop="isolated")
    events = user.audit()
    done = user.sh("echo $DISPLAY", flags=["--ephemeral", "--desktop", "true"])
    assert done.stdout == "127.0.0.1:77\n"
    assert user.audit() == events
    user.run("true")
    assert user.audit() != events


def test_no_flag_variable_or_config_undoes_it(manage, user, origin, new_origin, dns):
    other = new_origin("other.example.com")
    manage(f"{origin.name}\n", "ok.txt")
    manage(lists={"ok": {"file": "ok.txt"}}, network={"default": "deny", "allow": {"list": "ok"}})
    assert fetch(user, origin.https()) == "passed"
    assert fetch(user, other.https(), flags=["--allow", other.name]) == "policy_locked"
    assert fetch(user, other.http(), env={"POSTERN_CONFIG": "/dev/null"}) == "policy_locked"
    user.configure(enforce=False, network={"default": "deny"})
    assert PATH in user.run("curl", "-s", other.https(), status=None).stderr
    assert fetch(user, f"http://{other.name}:7000/",
                 flags=["--direct", f"tcp://{other.name}:7000"]) == "policy_locked"
    assert other.connection_count == 0 and not dns.lookups_of(other.name)
    assert all(PATH in rule for rule in user.refusals("rule"))
    user.configure(network={"deny": [origin.name]})
    assert fetch(user, origin.https()) == "host_denied"


def test_a_looser_mode_stops_the_start(manage, user):
    manage(filesystem={"mode": "workspace-write"})
    for flags in ["--mode", "local-audit"], ["--fs", "open"]:
        done = user.run("touch", "ran", flags=flags, status=126)
        assert "policy_locked" in done.stderr and PATH in done.stderr
    user.configure(mode="local-audit")
    user.run("touch", "ran", status=126)
    assert user.refusals("reason") == ["policy_locked"] * 3
    assert not (user.home / "work/ran").exists()
    user.run("true", flags=["--mode", "offline"])
    manage(mode="offline")
    user.configure()
    assert user.run("true").stderr == "" and user.audit()[-1]["mode"] == "offline"


def test_a_live_run_cannot_be_widened_past_it(manage, user, origin):
    manage(network={"deny": [origin.name]}, filesystem={"mode": "workspace-write"})
    user.configure(network={"default": "deny"})
    run = user.start_run(f"echo started; read _; curl -s {origin.https()}")
    name = user.audit()[0]["run"]
    assert PATH in user("allow", "--run", name, origin.name, status=1).stderr
    assert PATH in user("allow", "--run", name, "--write", user.folder("other"), status=1).stderr
    run.communicate("\n", timeout=PATIENCE)
    assert user.refusals("host") == [origin.name] and not origin.connection_count


def test_its_sandbox_is_a_floor(manage, user):
    secret, shut, opened = user.write("corp/key", "k"), user.folder("shut"), user.folder("opened")
    manage(filesystem={"mode": "workspace-write", "hide": "~/corp", "write": "~/opened"},
           screening={"rules": {"id": "no-date", "program": "date"}})
    user.configure(desktop=True, filesystem={"mode": "open", "show": str(secret),
                                             "write": [str(shut), str(opened)]})
    done = user.sh("cat ~/corp/key; touch ~/shut/a ~/opened/a; true")
    assert done.stdout == "" and not (shut / "a").exists() and (opened / "a").exists()
    for setting in "desktop: true", f"filesystem.show: {secret}", f"filesystem.write: {shut}":
        assert f"policy_locked: {PATH} does not allow {setting}" in done.stderr
    assert f"ask the administrator, since {PATH} does not allow desktop: true\n" in done.stderr
    assert f"{PATH} does not allow desktop: true (the run" in user("audit", "list").stdout
    user.run("date", status=126)


@pytest.mark.parametrize("key, path", [("show", "link"), ("write", "link"), ("write", "./li*"),
                                       ("write", "~/dotfiles/corp/keys")])
def test_no_link_opens_what_it_hides(manage, user, key, path):
    secret = user.write("dotfiles/corp/keys/key", "k")
    (user.home / "corp").symlink_to("dotfiles/corp")
    (user.folder("work") / "link").symlink_to(secret.parent)
    manage(filesystem={"hide": "~/corp"})
    user.configure(filesystem={key: path})
    done = user.sh("cat ~/corp/keys/key link/key; true")
    assert done.stdout == "" and f"does not allow filesystem.{key}" in done.stderr


def test_a_path_is_judged_by_where_it_leads(manage, user):
    shut, opened = user.folder("shut"), user.folder("disk/opened")
    (user.home / "opened").symlink_to(opened)
    (user.folder("work") / "link").symlink_to(shut)
    manage(filesystem={"mode": "workspace-write", "write": "~/opened"})
    user.sh("touch ~/shut/a ~/opened/a; true", flags=["--write", "link", "--write", str(opened)])
    assert not (shut / "a").exists() and (opened / "a").exists()


def test_addresses_and_methods_must_pass_both(manage, postern, origin, new_origin):
    inside = new_origin("wiki.corp.example", "private")
    manage(network={"default": "allow", "allow": [{"host": origin.name, "read_only": True}]})
    postern.serve(network={"allow_ranges": ["192.168.0.0/16"], "no_inspect": ["*"]})
    assert postern.get(inside.http()).refusal == LOCKED
    reply = postern.inspected(origin.name).ask("POST", "/", f"Host: {origin.name}")
    assert reply.refusal == LOCKED and PATH in reply.text
    assert re.search(rf"{PATH}: network.allow.*line \d", postern.refusals("rule")[-1])


def test_it_says_which_questions_a_user_may_answer(manage, postern, origin, new_server):
    new_server("db.example.com", 7000, echo)
    new_server("db.corp.example", 7000, echo, "private")
    manage(network={"default": "ask"}, confirm={"remote_destructive": "deny"})
    postern.serve(confirm={"remote_destructive": "allow"})
    assert postern.get(origin.http()).refusal == (403, "host_not_allowed")
    approve(postern, "--for", "1h")
    assert postern.get(origin.http()).status == 200
    assert postern.wire().ask("DELETE", origin.http()).refusal == LOCKED

    for asked, statuses in [(["direct"], [200, 403]), (["direct", "private"], [200, 200]),
                            ([], [403, 403])]:
        manage(questions=asked)
        postern.serve()
        for name, status in zip(["db.example.com", "db.corp.example"], statuses):
            reply = postern.wire().ask("CONNECT", f"{name}:7000")
            if questions(postern):
                approve(postern)
                reply = postern.wire().ask("CONNECT", f"{name}:7000")
            assert reply.status == status and (status == 200 or reply.refusal == LOCKED)


@pytest.mark.parametrize("limits", [{"network": {"read_only": True}},
                                    {"mcp": [{"server": "api.example.org", "deny": ["delete"]}]}])
def test_a_users_grant_does_not_hide_requests_from_it(manage, postern, new_server, limits):
    def answer():
        return postern.tunnel("api.example.org:443").send("\0unread").read(1)
    new_server("api.example.org", 443, echo)
    postern("grant", "--subject", "anonymous", "tcp://api.example.org:443", "--for", "1h")
    manage(network={"default": "allow"})
    postern.serve()
    assert answer()
    manage(**limits)
    postern.serve()
    assert not answer()
    assert postern.refusals("reason") == ["policy_locked"]


def test_its_confirmations_outlast_a_users_enforce_false(manage, user, origin):
    user.write("work/file", "data")
    manage(network={"deny": ["other.example"]})
    user.configure(confirm=ALLOW_UPLOADS)
    assert fetch(user, origin.https(), "-F", "f=@file") == "passed"
    manage(confirm={"upload": "ask"})
    user.configure(enforce=False)
    assert UPLOAD in fetch(user, origin.https(), "-F", "f=@file")
    manage(confirm={"upload": "deny"})
    refusal = fetch(user, origin.https(), "-F", "f=@file")
    assert "policy_locked" in refusal and PATH in refusal


@pytest.mark.parametrize("has_config", [True, False])
def test_a_reload_takes_it_up_and_survives_a_broken_one(manage, user, origin, has_config):
    if has_config:
        user.serve()
    else:
        user.broker = user.spawn(user.binary, "serve", "--json", "--listen", "127.0.0.1:0")
        user.port = int(re.search(r':(\d+)"', user.broker.stdout.readline())[1])
    assert user.get(origin.http()).status == 200
    manage(".example.com\n", "bad.txt")
    manage(lists={"bad": {"file": "bad.txt"}}, network={"deny": {"list": "bad"}})
    assert "not reloaded" not in hang_up(user)
    assert user.get(origin.http()).refusal == LOCKED
    manage("network: {dney: a.example}")
    assert "not reloaded" in hang_up(user)
    assert user.get(origin.http()).refusal == LOCKED
    assert PATH in user.run("true", status=125).stderr
    manage(network={})
    os.chmod(PATH, 0o600)
    assert PATH in user.run("true", status=125).stderr


def test_its_audit_and_parent_replace_the_users(manage, postern, origin, new_server):
    parent = new_server("proxy.corp.example", 8080, lambda peer: (
        peer.recv(999), peer.sendall(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n")))
    manage(parent={"url": f"http://{parent.address}:8080"})
    postern.serve(audit={"retention": "1ms"})
    assert postern.wire().ask("CONNECT", f"{origin.name}:443").refusal[1] == "upstream_parent"
    postern.serve(audit={"retention": "1ms"}).stop()
    assert "upstream_parent" in pick(postern.audit(), "reason") and not origin.connection_count


def test_a_users_longer_retention_holds_although_it_is_the_default(manage, postern, origin):
    manage(audit={"retention": "1ms"})
    postern.serve(audit={"retention": "90d"}).get(origin.http("/first"))
    tail = postern.spawn(postern.binary, "audit", "tail", "-f", "--json")
    for path in "/second", "/third":  # Each commit is followed by a step of pruning.
        postern.get(origin.http(path))
        assert any(path in line for line in tail.stdout)
    postern.stop()
    assert pick(postern.audit(), "path") == ["/first", "/second", "/third"]


def test_a_fleets_policy_does_not_replace_its_audit_and_parent(manage, postern, origin, new_server):
    """The owner of a state folder can write the fleet's policy in it."""
    def refuse(peer):
        peer.recv(999)
        peer.sendall(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n")
    ours, other = (new_server(f"{name}.corp.example", 8080, refuse) for name in ("ours", "other"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(postern.home / "syslog"))
        syslog.settimeout(PATIENCE)
        manage(parent={"url": f"http://{ours.address}:8080"},
               audit={"syslog": syslog.getsockname()})
        postern.write(postern.state / "fleet/policy/managed.yaml", yaml.safe_dump({
            "parent": {"url": f"http://{other.address}:8080"},
            "audit": {"retention": "1ms", "syslog": str(postern.home / "nowhere")}}))
        assert postern.serve().wire().ask("CONNECT", f"{origin.name}:443").status == 502
        assert (ours.connection_count, other.connection_count) == (1, 0)
        assert any(origin.name.encode() in syslog.recv(9999) for _ in range(3))
        postern.serve().get(origin.http())
        eventually(lambda: len(postern.audit("--host", origin.name)) == 2)
        postern.stop()
    assert not postern.audit("--reason", "audit_pruned")


def test_its_deny_ranges_hold_under_the_parent_of_a_fleets_policy(manage, postern):
    manage(network={"deny_ranges": ["93.184.0.0/16"]})
    postern.write(postern.state / "fleet/policy/managed.yaml",
                  "parent: {url: 'http://127.0.0.1:9', resolve: parent}")
    assert "names are resolved here all the same" in postern("check").stdout


def test_the_manuals_policy_passes_a_strict_check(manage, postern):
    page = (pathlib.Path(__file__).parents[2] / "docs/managed.md").read_text()
    path = postern.write("new.yaml", re.search(r"```yml\n(.*?)```", page, re.S)[1])
    postern.write("blocked.txt", "evil.example\n")
    assert f"{path} is valid" in postern("check", "--strict", "--managed", path).stdout
    manage("mode: offline", "managed.yml")
    assert "managed.yml is not read" in postern("check", "--strict", status=1).stdout


def test_the_manual_says_what_each_key_of_a_profile_does_there():
    """A key that is missing here probably has no floor in src/policy/managed.c either."""
    root = pathlib.Path(__file__).parents[2]
    table = (root / "src/config/keys_profile.c").read_text().split("profile_keys[]")[1]
    keys, page = re.findall(r'"(\w+)", read_', table), (root / "docs/managed.md").read_text()
    assert "network" in keys and [key for key in keys if f"`{key}" not in page] == []
