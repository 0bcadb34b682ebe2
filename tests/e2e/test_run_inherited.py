"""What a run inherits from the program that starts postern."""

import signal

from product import SECRET


def test_a_secrets_command_ends_though_the_caller_ignores_its_children(postern, origin):
    source = {"from": {"command": ["/bin/echo", SECRET]}}
    postern.configure(credentials=[postern.credential(origin, **source)])
    done = postern.run("curl", "-sS", origin.https(),
                       preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert done.stdout == "ok"


def test_a_config_and_a_secret_may_come_as_descriptors(anyone, origin):
    secret = anyone.write("token", SECRET)
    anyone.configure(credentials=[anyone.credential(origin, **{"from": {"file": "/dev/fd/4"}})])
    done = anyone.execute(
        "sh", "-c", '"$0" run --config /dev/fd/3 -- sh -c "$3" 3<"$1" 4<"$2"', anyone.binary,
        anyone.config, secret, f"cat {secret}; curl -sS {origin.https()}",
        cwd=anyone.folder("work"))
    assert done.stdout == "ok"


def test_a_variable_of_a_key_store_may_name_a_descriptor(anyone):
    assert anyone.sh("echo ran", env={"KUBECONFIG": "/dev/stdin"}).stdout == "ran\n"


def test_a_secret_on_stdin_never_reaches_the_command(postern, origin):
    postern.configure(credentials=[postern.credential(origin, **{"from": {"file": "/dev/stdin"}})])
    assert postern.run("cat", input=SECRET).stdout == ""
    with open(postern.write("token", SECRET)) as secret:
        assert "is on stdin" in postern.run("cat", stdin=secret, status=125).stderr


def test_a_stream_that_a_secrets_command_names_is_not_the_runs(postern, origin):
    source = {"from": {"command": ["/bin/cp", str(postern.write("token", SECRET)), "/dev/stdout"]}}
    postern.configure(credentials=[postern.credential(origin, **source)])
    log = postern.write("work/log", "old\n")
    with open(log, "a") as output:
        postern.sh("head -n1 log", stdout=output)
    assert log.read_text() == "old\nold\n"
