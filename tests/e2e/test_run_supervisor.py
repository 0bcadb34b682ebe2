"""Calls that pass through the supervisor behave as they do outside a run."""

import textwrap

import pytest

# With a second thread alive, the supervisor makes each socket call itself.
PRELUDE = """
import array, ctypes, errno, os, signal, socket, struct, sys, threading, time
libc = ctypes.CDLL(None, use_errno=True)
def start(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
start(threading.Event().wait)
def listen(path, backlog):
    server = socket.socket(socket.AF_UNIX)
    server.bind(path)
    server.listen(backlog)
    return server
def raw_connect(client, path):
    address = struct.pack("H108s", socket.AF_UNIX, path.encode())
    failed = libc.connect(client.fileno(), address, len(address))
    return errno.errorcode[ctypes.get_errno()] if failed else "connected"
def full_server():
    server = listen("full", 0)
    socket.socket(socket.AF_UNIX).connect("full")
    return server
def full_pair():
    ours, theirs = socket.socketpair()
    try:
        while True:
            ours.send(bytes(4096), socket.MSG_DONTWAIT)
    except BlockingIOError:
        return ours, theirs
def await_state(pid, wanted):
    while open(f"/proc/{pid}/stat").read().rsplit(") ", 1)[1][0] != wanted:
        time.sleep(0.005)
class Alarm(Exception):
    pass
def ring(*_):
    raise Alarm
"""


@pytest.fixture
def both(user):
    """Runs a script outside a run and inside one. Returns what it printed, which must agree."""
    def run(script):
        text = PRELUDE + textwrap.dedent(script)
        outside = user.execute("/usr/bin/python3", "-c", text, cwd=user.folder("outside"))
        inside = user.python(text)
        assert inside.stdout == outside.stdout, inside.stderr
        return inside.stdout.split()
    return run


@pytest.mark.parametrize("restarts, timeout, expected", [
    (False, 0, "EINTR"), (True, 0, "connected"), (True, 60, "EINTR")])
def test_a_blocked_connect_takes_a_signal(both, restarts, timeout, expected):
    assert both(f"""
        server, client = full_server(), socket.socket(socket.AF_UNIX)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", {timeout}, 0))
        handled, tell = os.pipe2(os.O_NONBLOCK)
        os.set_blocking(handled, True)
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.siginterrupt(signal.SIGALRM, {not restarts})
        signal.set_wakeup_fd(tell)
        if {expected == "connected"}:  # Room is made only after the handler has run.
            start(lambda: (os.read(handled, 1), server.accept()))
        signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
        print(raw_connect(client, "full"))
        signal.setitimer(signal.ITIMER_REAL, 0)
    """) == [expected]


def test_a_blocked_sendmsg_takes_a_signal_and_reports_what_it_sent(both):
    assert both("""
        ours, theirs = full_pair()
        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            ours.sendmsg([b"x"])
        except Alarm:
            print("interrupted")
        ours, theirs = socket.socketpair()
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        sent = ours.sendmsg([bytes(10 << 20)])
        signal.setitimer(signal.ITIMER_REAL, 0)
        ours.close()
        print(0 < sent < 10 << 20, len(theirs.makefile("rb").read()) == sent)
    """) == ["interrupted", "True", "True"]


def test_a_signal_that_is_blocked_or_for_another_thread_interrupts_nothing(both):
    assert both("""
        server = full_server()
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        def connect():
            signal.raise_signal(signal.SIGUSR1)
            print(raw_connect(socket.socket(socket.AF_UNIX), "full"))
        thread = start(connect)
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.002)
        time.sleep(0.3)
        signal.setitimer(signal.ITIMER_REAL, 0)
        server.accept()
        thread.join()
    """) == ["connected"]


def test_a_process_stops_while_one_of_its_threads_is_blocked(both):
    assert both("""
        server = full_server()
        if not (child := os.fork()):
            thread = start(lambda: print(raw_connect(socket.socket(socket.AF_UNIX), "full")))
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGSTOP)
            thread.join()
            sys.exit()
        print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]), flush=True)
        os.kill(child, signal.SIGCONT)
        server.accept()
        os.waitpid(child, 0)
    """) == ["True", "connected"]


def test_a_blocking_sendmsg_sends_all_and_its_descriptors_once(both):
    assert both("""
        ours, theirs = socket.socketpair()
        pieces = [os.urandom(size) for size in (1, 0, 300_001, 10 << 20, 0, 77)]
        got, descriptors = [], []
        def receive():
            while (message := socket.recv_fds(theirs, 1 << 20, 8))[0]:
                got.append(message[0])
                descriptors.extend(message[1])
        thread = start(receive)
        print(socket.send_fds(ours, pieces, [0]) == sum(map(len, pieces)))
        ours.close()
        thread.join()
        print(b"".join(got) == b"".join(pieces), len(descriptors))
    """) == ["True", "True", "1"]


def test_sends_that_do_not_wait_time_out_or_are_too_long(both):
    assert both("""
        def attempt(end, data, flags=0):
            try:
                print(0 < end.sendmsg([data], [], flags) < len(data))
            except OSError as error:
                print(errno.errorcode[error.errno])
        ours, theirs = socket.socketpair()
        attempt(ours, bytes(10 << 20), socket.MSG_DONTWAIT)
        ours, theirs = full_pair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 50_000))
        attempt(ours, b"x")
        theirs.close()
        attempt(ours, b"x")
        ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        attempt(ours, bytes(20 << 20))
        print(ours.sendmsg([]), len(theirs.recv(1)))
    """) == ["True", "EAGAIN", "EPIPE", "EMSGSIZE", "0", "0"]


def test_a_sendmmsg_of_no_messages_sends_none(both):
    assert both("""
        ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        print(libc.sendmmsg(ours.fileno(), bytes(64), 0, 0), libc.sendmmsg(ours.fileno(), 0, 0, 0))
        ours.send(b"first")
        print(theirs.recv(9))
    """) == ["0", "0", "b'first'"]


def test_arguments_are_read_at_the_edges_of_memory(both):
    assert both("""
        import mmap
        pages = mmap.mmap(-1, 4 * mmap.PAGESIZE)
        base = ctypes.addressof(ctypes.c_char.from_buffer(pages))
        for page in 0, 3:
            libc.mprotect(ctypes.c_void_p(base + page * mmap.PAGESIZE), mmap.PAGESIZE, 0)
        ours, theirs = socket.socketpair()
        def send(header_at, vector_at):
            pages[6000:6002] = b"ok"
            if vector_at <= 3 * mmap.PAGESIZE - 16:
                struct.pack_into("PN", pages, vector_at, base + 6000, 2)
            struct.pack_into("PIPNPNi", pages, header_at, 0, 0, base + vector_at, 1, 0, 0, 0)
            sent = libc.sendmsg(ours.fileno(), ctypes.c_void_p(base + header_at), 0)
            print(theirs.recv(9).decode() if sent > 0 else errno.errorcode[ctypes.get_errno()])
        first, middle, end = (page * mmap.PAGESIZE for page in (1, 2, 3))
        send(first, end - 16)
        send(end - 56, first)
        send(middle - 24, middle + 32)
        send(first + 256, first + 1016)
        send(end - 128, end - 8)
    """) == ["ok"] * 4 + ["EFAULT"]


def test_a_thread_connects_after_the_main_thread_has_left(both):
    assert both("""
        server = listen("server", 8)
        def connect():
            await_state(os.getpid(), "Z")
            print(raw_connect(socket.socket(socket.AF_UNIX), "server"), flush=True)
            os._exit(0)
        start(connect)
        libc.pthread_exit(None)
    """) == ["connected"]


def test_killed_callers_leave_nothing_behind(both):
    """Together they are more than may wait at once, and none of their calls is made later."""
    assert both("""
        server = full_server()
        for _ in range(11):
            if not (child := os.fork()):
                threading.stack_size(1 << 18)
                for _ in range(100):
                    start(lambda: raw_connect(socket.socket(socket.AF_UNIX), "full"))
                time.sleep(0.05)
                os.kill(os.getpid(), signal.SIGKILL)
            os.waitpid(child, 0)
        open("file", "w").close()
        os.unlink("file")
        other = listen("other", 8)
        print(raw_connect(socket.socket(socket.AF_UNIX), "other"))
    """) == ["connected"]


def test_more_blocked_calls_than_the_limit_hold_up_no_other_call(user):
    done = user.python(PRELUDE + textwrap.dedent("""
        import queue, resource, subprocess
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
        server, ended = full_server(), queue.Queue()
        threading.stack_size(1 << 18)
        for _ in range(1025):
            start(lambda: ended.put(raw_connect(socket.socket(socket.AF_UNIX), "full")))
        print(ended.get(), flush=True)
        subprocess.run(["sh", "-c", "echo x >file && rm file && echo served"])
        ours, theirs = socket.socketpair()
        print(ours.sendmsg([b"x"]), ended.qsize())
    """))
    assert done.stdout.split() == ["EAGAIN", "served", "1", "0"]


def test_a_socket_is_found_through_the_links_of_proc(both):
    assert both("""
        os.makedirs("a/b")
        server, folder = listen("a/server", 16), os.open("a", os.O_PATH)
        os.symlink("/proc/self/cwd/a", "link")
        os.symlink("loop", "loop")
        for path in (f"/proc/{os.getpid()}/cwd/a/server", f"/dev/fd/{folder}/b/../server",
                     "link/server", f"/proc/thread-self/root/../..{os.getcwd()}/a/server",
                     "link/none", "link/server/", "a/../link/../loop"):
            print(raw_connect(socket.socket(socket.AF_UNIX), path))
    """) == ["connected"] * 4 + ["ENOENT", "ENOTDIR", "ELOOP"]


def test_without_watching_files_guards_hold_and_nesting_is_refused(user):
    user.execute("git", "init", "-q", user.folder("work"))
    user.write("work/file", "gone")
    user.sh("unshare -U true")
    user.configure(filesystem={"watch": False})
    done = user.sh("""
        rm file; echo x >.git/hooks/x || echo kept; mv .git other || echo pinned
        unshare -U true || echo flat
    """)
    assert done.stdout.split() == ["kept", "pinned", "flat"]
    assert user.json("trash", "list") == [] and user.refusals("reason") == []
    assert "rm" in [event["program"] for event in user.audit() if event["backend"] == "exec"]
