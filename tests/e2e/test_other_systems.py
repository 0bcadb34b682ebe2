"""Older kernels, and systems that keep their root certificates elsewhere."""

import contextlib
import shutil
import subprocess

import pytest

from test_run_lacking import UNDER_FILTER

NO_KILLABLE_WAIT = "0x50016 seccomp 1 0x20 0x20"  # Before Linux 5.19.
NO_MOUNT_SETATTR = "0x50026 mount_setattr"  # Before Linux 5.12.
LINUX_5_4 = [NO_KILLABLE_WAIT, NO_MOUNT_SETATTR, *(f"0x50026 {call}" for call in (
    "landlock_create_ruleset", "close_range", "openat2", "pidfd_getfd", "faccessat2"))]


def lacking(postern, *rules):
    """From now on, the product's kernel refuses those calls."""
    launcher = "".join(f"/usr/bin/python3 {postern.write('filter.py', UNDER_FILTER)} '{rule}' "
                       for rule in rules)
    script = f'#!/bin/sh\nexec {launcher}{postern.binary} "$@"\n'
    postern.binary = str(postern.write("old-postern", script, 0o755))
    return postern


@pytest.mark.parametrize("rule, words", [
    (NO_KILLABLE_WAIT, "SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV"),
    (NO_MOUNT_SETATTR, "mount_setattr"),
], ids=["5.15", "5.10"])
def test_a_run_names_what_an_older_kernel_lacks(user, rule, words):
    errors = lacking(user, rule).run("touch", "ran", status=125).stderr
    assert words in errors and "Linux 6.1" in errors and not (user.home / "work/ran").exists()


def test_serve_works_on_an_older_kernel(user, origin):
    lacking(user, *LINUX_5_4).serve(credentials=[user.credential(origin)])
    assert user.get(origin.https()).text == "ok" and len(user.audit()) == 1


@contextlib.contextmanager
def roots_in_a_folder(postern, *certificates):
    """As on Fedora 44: no bundle at the usual paths, and OpenSSL's folder of hashed names."""
    folder = postern.folder("roots")
    for certificate in certificates:
        shutil.copy(certificate, folder)
    subprocess.run(["openssl", "rehash", folder], check=True)
    with postern.mounted(folder, "/etc/ssl/certs"):
        yield


def test_roots_are_found_where_openssl_looks(user, origin, public_ca):
    user.configure(network={"no_inspect": [origin.name]})
    with roots_in_a_folder(user, public_ca.path):
        done = user.sh('cat "$SSL_CERT_FILE"; curl -sS "$1"', origin.https())
    assert done.stdout.endswith("ok")
    assert public_ca.path.read_text() in done.stdout and done.stderr == ""


def test_a_run_says_so_when_there_are_no_roots(user):
    with roots_in_a_folder(user):
        assert "no root certificates" in user.run("true").stderr


def test_a_name_that_failed_is_asked_for_again(postern, new_origin):
    url = "http://late.example.com/"
    assert postern.serve().get(url).refusal == (502, "unresolvable")
    new_origin("late.example.com")
    assert postern.get(url).text == "ok"


@pytest.mark.parametrize("variable", ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"])
def test_a_run_gets_only_the_certificates_of_a_file_of_roots(user, public_ca, variable):
    key = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n"
    root = public_ca.path.read_text()
    hidden = user.write(".ssh/id_rsa", f"passphrase\n-----BEGIN CERTIFICATE-----\n{key}{root}{key}")
    link = user.folder("work") / "roots.pem"
    user.sh('ln -s "$1" roots.pem; mkfifo pipe.pem', hidden)
    given = user.sh(f'cat "${variable}"', env={variable: str(link)}).stdout
    assert root in given
    assert [word for word in ("passphrase", "PRIVATE", "c2VjcmV0") if word in given] == []
    user.run("true", env={variable: str(link.with_name("pipe.pem"))})
