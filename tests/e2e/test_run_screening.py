"""Screening inside a run. The harmful programs are stand-ins that the tests write."""

import pytest

from product import inner, pick


@pytest.fixture
def mkfs(user):
    return user.write("bin/mkfs.ext4", "#!/bin/sh\ntouch ran\n", 0o700)


@pytest.mark.parametrize("mode", ["controlled", "local-audit", "offline"])
def test_a_dangerous_command_never_starts(user, mkfs, mode):
    flags = ["--mode", mode, "--fs", "open"]
    done = user.run(mkfs, "/dev/sdzz", flags=flags, status=126)
    assert "dangerous_command" in done.stderr and "screening.off" in done.stderr
    done = user.run(*inner(mkfs, "/dev/sdzz"), flags=flags, status=1)
    assert "postern refused the command: dangerous_command" in done.stderr
    assert not (user.home / "work/ran").exists()
    assert user.refusals("reason", "mode") == [("dangerous_command", mode)] * 2


def test_a_script_that_the_run_wrote_is_read_before_it_starts(user, mkfs):
    user.write("work/text", f"echo start\n{mkfs} /dev/sdzz\n")
    done = user.sh("cat text >$TMPDIR/setup.sh; sh $TMPDIR/setup.sh", status=None)
    assert done.stdout == "" and "risky_script" in done.stderr and "setup.sh:2" in done.stderr


def test_inside_a_run_a_bypass_and_a_detached_launch_are_only_recorded(user, origin):
    bypass = "curl", "-s", "--noproxy", "*", origin.http()
    assert "proxy_bypass" in user.run(*bypass, status=126).stderr
    done = user.run(*inner("setsid", "-w", *bypass))
    assert (done.stdout, done.stderr) == ("ok", "")
    assert "proxy_bypass" in pick(user.audit("--decision", "audit"), "reason")
