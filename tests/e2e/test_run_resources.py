"""--processes and --memory. `contrib/dev vm` tries the cgroups, which a test may not make here."""

import os
import subprocess

import pytest

from test_managed import manage  # noqa: F401

# It stops by itself, so a limit that failed would do no harm.
FORK = """
    import os, resource, signal
    try:
        resource.setrlimit(resource.RLIMIT_NPROC, (1000, 1000))
    except ValueError:
        pass
    count = 1
    try:
        while count < 50:
            os.fork() or signal.pause()
            count += 1
    except BlockingIOError:
        pass
    print(count, flush=True)
    os.killpg(0, signal.SIGKILL)
"""


def most_processes(user, *flags):
    done = user.python(FORK, flags=flags, status=None)
    return int(done.stdout), done.stderr


@pytest.fixture
def no_cgroups(sealed):
    """Only the tests' own mount namespace sees this."""
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/sys/fs/cgroup"], check=True)
    yield
    subprocess.run(["umount", "/sys/fs/cgroup"], check=True)


def test_processes_are_limited_without_privilege_and_those_outside_do_not_count(user):
    for _ in range(12):
        user.spawn("sleep", "60")
    user.configure(processes=10)
    assert most_processes(user)[0] == 10
    assert most_processes(user, "--processes", "20")[0] == 20


@pytest.mark.parametrize("script, status, is_named", [
    ("for i in 1 2 3 4 5 6; do sleep 60 & done; wait", 2, True),
    ("/bin/true; exit 1", 1, False),
    ("for i in 1 2 3 4 5 6; do /bin/true; done", 0, False)])
def test_a_failed_run_names_a_limit_that_it_may_have_reached(user, script, status, is_named):
    errors = user.run("dash", "-c", script, flags=["--processes", "5"], status=status).stderr
    assert ("limited to 5 processes" in errors and "raise --processes" in errors) == is_named


def test_a_managed_limit_can_be_lowered_but_not_raised(user, manage):  # noqa: F811
    manage(processes=10)
    assert most_processes(user)[0] == 10
    assert most_processes(user, "--processes", "5")[0] == 5
    count, errors = most_processes(user, "--processes", "20")
    assert count == 10 and "does not allow processes: over 10" in errors


@pytest.mark.parametrize("flags", [["--memory", "8GiB"], ["--processes", "100"]])
def test_a_limit_that_needs_a_cgroup_starts_nothing_without_one(postern, no_cgroups, flags):
    assert os.geteuid() == 0
    done = postern.run("touch", "ran", flags=flags, status=125)
    assert "cannot limit" in done.stderr and "version 2" in done.stderr
    assert not (postern.home / "work/ran").exists()


@pytest.mark.parametrize("flag, value, words", [
    ("--memory", "lots", "--memory"), ("--memory", "8", "add a unit"),
    ("--processes", "0", "from 1 to"), ("--processes", "-1", "from 1 to")])
def test_a_bad_limit_is_explained(user, flag, value, words):
    assert words in user.run("true", flags=[f"{flag}={value}"], status=125).stderr
