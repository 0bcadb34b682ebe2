"""A machine that lacks a part: a run says so, and is never weaker in silence."""

from product import inner, pick

# Starts a program under a seccomp filter, as a container would.
UNDER_FILTER = """
import ctypes, os, sys
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(library.seccomp_init(0x7fff0000))
action, call, *test = sys.argv[1].split()
tests = (ctypes.c_uint64 * 3)(*map(lambda word: int(word, 0), test))
tests[0] |= 7 << 32
assert library.seccomp_rule_add_array(context, int(action, 0),
                                      library.seccomp_syscall_resolve_name(call.encode()),
                                      bool(test), tests) == 0
assert library.seccomp_load(context) == 0
if action == "0x7fc00000":
    os.set_inheritable(library.seccomp_notify_fd(context), True)
os.execv(sys.argv[2], sys.argv[2:])
"""
NO_NAMESPACES = "0x50001 clone 0 0x10000000 0x10000000"
NO_NFTABLES = "0x5005d socket 2 0xff 12"
LISTENER_TAKEN = "0x7fc00000 acct"
# Linux 6.1 lacks the ioctl that sets a listener's flags, and nothing else that a run uses.
OLD_KERNEL = "0x50016 ioctl 1 0xffffffff 0x40082104"


def under(postern, rule, *args, **options):
    return postern.execute("/usr/bin/python3", "-c", UNDER_FILTER, rule, postern.binary, *args,
                           cwd=postern.folder("work"), **options)


def test_doctor_finds_every_part_here(anyone):
    found = anyone.json("doctor")
    assert all(pick(found, "ok")) and {"capture", "controlled"} <= set(pick(found, "name"))
    assert "apparmor_parser" in anyone("doctor").stdout


def test_without_namespaces_nothing_runs(anyone):
    errors = under(anyone, NO_NAMESPACES, "run", "touch", "ran", status=125).stderr
    assert "seccomp profile" in errors and "apparmor_restrict_unprivileged_userns" in errors
    assert not (anyone.home / "work/ran").exists()
    assert "cannot run here" in under(anyone, NO_NAMESPACES, "doctor", status=1).stdout


def test_without_capture_only_the_proxy_works_and_that_is_said(anyone, origin):
    done = under(anyone, NO_NFTABLES, "run", "curl", "-sS", origin.https())
    assert done.stdout == "ok" and "only programs that use the proxy" in done.stderr
    under(anyone, NO_NFTABLES, "run", *inner("curl", "--noproxy", "*", origin.address), status=7)
    assert anyone.refusals("reason", "host") == [("proxy_bypass", origin.address)]
    assert "modprobe" in under(anyone, NO_NFTABLES, "doctor").stdout


def test_a_taken_listener_has_a_named_way_on(anyone, origin):
    assert "supervise: false" in under(anyone, LISTENER_TAKEN, "run", "true", status=125).stderr
    assert "WSL" in under(anyone, LISTENER_TAKEN, "doctor", status=1).stdout
    anyone.configure(supervise=False)
    done = under(anyone, LISTENER_TAKEN, "run", "sh", "-c", """
        curl -sS "$0"; unshare -U true && echo nested
        python3 -c "import socket; socket.socket(socket.AF_UNIX)" && echo socket; true
    """, origin.https())
    assert done.stdout == "ok"


def test_the_oldest_kernels_path(anyone, origin):
    anyone.write("work/old", "")
    done = under(anyone, OLD_KERNEL, "run", "sh", "-c", 'rm old; curl -sS "$0"', origin.https())
    assert done.stdout == "ok" and len(anyone.json("trash", "list")) == 1
