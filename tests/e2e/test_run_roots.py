"""The root certificates that a broker trusts are out of a run's reach."""

import subprocess

import pytest

from live import Shell


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "upstream_ca"])
def test_a_file_of_roots_cannot_be_changed_or_replaced(anyone, public_ca, name):
    roots = anyone.write("work/certs/roots.pem", public_ca.path.read_bytes())
    if name == "upstream_ca":
        anyone.configure(tls={name: str(roots)})
    else:
        anyone.env[name] = "certs/roots.pem"
    shell = Shell(anyone)
    for line in "echo >> certs/roots.pem", "rm certs/roots.pem", "mv certs other":
        assert not shell.can(line), line
    assert shell.can("cat certs/roots.pem && touch certs/beside")
    shell.end()


def test_a_folder_of_roots_is_protected_with_what_its_links_lead_to(anyone, public_ca, origin):
    target = anyone.write("work/root.pem", public_ca.path.read_bytes())
    (anyone.folder("linked") / "root.pem").symlink_to(target)
    subprocess.run(["openssl", "rehash", anyone.home / "linked"], check=True)
    anyone.env["SSL_CERT_DIR"] = f"{anyone.folder('work/certs')}::{anyone.home}/linked"
    shell = Shell(anyone)
    for line in "touch certs/0.0", "mv certs other", "echo >> root.pem", "touch ~/linked/0.0":
        assert not shell.can(line), line
    assert shell.can("touch beside") and shell.get(origin.https()) == "200"
    shell.end()


def test_roots_get_no_mount_until_their_folder_is_opened(anyone, public_ca):
    anyone.env["SSL_CERT_FILE"] = str(anyone.write("other/mine.pem", public_ca.path.read_bytes()))
    anyone.configure(filesystem={"mode": "workspace-write"})
    shell = Shell(anyone)
    assert not shell.can("grep mine.pem /proc/self/mountinfo")
    anyone("allow", "--run", shell.id, "--write", anyone.home / "other")
    assert shell.can("touch ~/other/beside") and not shell.can("echo >> ~/other/mine.pem")
    shell.end()


def test_roots_that_the_run_creates_are_reported(postern):
    done = postern.sh("echo > roots.pem", env={"SSL_CERT_FILE": "roots.pem"})
    assert "work/roots.pem" in done.stderr


def test_a_state_folder_that_the_broker_can_read_is_warned_of(postern, origin):
    warning = f"the state folder lies in {postern.home}/.local,"
    assert "state folder" not in postern.run("curl", "-sS", origin.https()).stderr
    postern.env["SSL_CERT_DIR"] = f"/etc/ssl/certs:{postern.home}/.local"
    assert postern.run("curl", "-sS", origin.http()).stderr.count(warning) == 1
    postern.serve().broker.terminate()
    assert postern.broker.stderr.read().count(warning) == 1
