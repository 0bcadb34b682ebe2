"""What a run inherits from the program that starts postern."""

import signal

from product import SECRET


def test_a_secrets_command_ends_though_the_caller_ignores_its_children(postern, origin):
    source = {"from": {"command": ["/bin/echo", SECRET]}}
    postern.configure(credentials=[postern.credential(origin, **source)])
    done = postern.run("curl", "-sS", origin.https(),
                       preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert done.stdout == "ok"
