"""Real SSH, PostgreSQL and Redis inside `postern run`, with no client settings."""

import glob
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile

import pytest

from asking import TOKEN, approve, questions, watch
from origin import echo
from product import pick
from site_server import git
from wire import eventually, ok

HOST = "server.example.com"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


class Daemon:
    """Runs a server as HOST, on the internet's side."""

    def __init__(self, internet, folder):
        self.internet, self.folder, self.processes = internet, folder, []
        self.address = internet.new_address()
        internet.dns.add(HOST, self.address)

    def start(self, port, *argv, **options):
        with self.internet.inside():
            self.processes.append(subprocess.Popen(argv, cwd=self.folder, **options))

        def is_up():
            with socket.socket() as probe:
                return probe.connect_ex((self.address, port)) == 0
        eventually(is_up)


@pytest.fixture
def daemon(internet, shared):
    with tempfile.TemporaryDirectory(prefix="daemon-", dir=shared) as folder:
        made = Daemon(internet, folder)
        yield made
        for process in made.processes:
            process.terminate()
            process.wait()


@pytest.fixture
def sshd(daemon, postern):
    """Takes a key that only the user's ssh-agent has, and serves the repository at its `url`."""
    folder = daemon.folder
    for name in "host", "user":
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", f"{folder}/{name}"],
                       check=True)
    with open(f"{folder}/host.pub") as key:
        known = postern.write("known_hosts", f"{HOST} {key.read()}")
    daemon.ssh = ["ssh", "-o", f"UserKnownHostsFile={known}", "-o", "BatchMode=yes"]
    postern.env["GIT_SSH_COMMAND"] = " ".join(daemon.ssh)
    postern.env["SSH_AUTH_SOCK"] = f"{folder}/agent"
    postern.spawn("ssh-agent", "-D", "-a", f"{folder}/agent").stdout.readline()
    postern.execute("ssh-add", f"{folder}/user")
    os.remove(f"{folder}/user")
    git(folder, "init", "--bare", "repository")
    daemon.url = f"root@{HOST}:{folder}/repository"
    # sshd wants /run/sshd, which it gets in a mount namespace of its own.
    daemon.start(22, "unshare", "-m", "sh", "-c",
                 'mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd && exec "$@"', "sh",
                 "/usr/sbin/sshd", "-D", "-q", "-f", "/dev/null", "-h", f"{folder}/host", *(
                     f"-o{option}" for option in (
                         f"ListenAddress={daemon.address}", "PidFile=none", "StrictModes=no",
                         "UsePAM=yes", f"AuthorizedKeysFile={folder}/user.pub")))
    return daemon


def check_refused_approved_and_served(postern, command, port, wanted):
    refused = postern.run(*command, status=None)
    assert refused.returncode not in (0, 125)
    question = approve(postern)
    assert pick([question], "subject", "host", "port") == [(command[0], HOST, port)]
    assert f"postern approve {question['id']}" in refused.stderr
    served = postern.run(*command)
    assert served.stdout == wanted
    event, = postern.audit("--reason", "direct_granted")
    assert event["bytes_in"] and event["bytes_out"] and event["approval"] == question["id"]
    assert postern.run(*command, status=None).returncode == refused.returncode
    return served


def test_redis(postern, daemon):
    daemon.start(6379, "redis-server", "--bind", daemon.address, "--protected-mode", "no",
                 "--save", "", stdout=subprocess.DEVNULL)
    command = "redis-cli", "-h", HOST, "ping"
    check_refused_approved_and_served(postern, command, 6379, "PONG\n")
    assert postern.run(*command, flags=["--direct", f"redis://{HOST}"]).stdout == "PONG\n"


def test_postgresql(postern, daemon):
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
    shutil.chown(daemon.folder, 65534, 65534)
    subprocess.run([f"{programs}/initdb", "-N", "-U", "app", "-A", "trust", "data"], check=True,
                   cwd=daemon.folder, capture_output=True, **NOBODY)
    with open(f"{daemon.folder}/data/pg_hba.conf", "w") as rules:
        rules.write("host all all all trust\n")
    daemon.start(5432, f"{programs}/postgres", "-D", "data", "-F", "-h", daemon.address, "-k", "",
                 **NOBODY)
    eventually(lambda: subprocess.run(["pg_isready", "-qh", daemon.address]).returncode == 0)
    command = "psql", "-h", HOST, "-U", "app", "-Atc", "select 6 * 7", "postgres"
    check_refused_approved_and_served(postern, command, 5432, "42\n")
    assert postern.run(*command, flags=["--direct", f"postgres://{HOST}"]).stdout == "42\n"


def test_ssh(postern, sshd):
    served = check_refused_approved_and_served(postern, (*sshd.ssh, HOST, "echo hi"), 22, "hi\n")
    assert "ssh-agent" in served.stderr


def test_git_pushes_over_ssh_with_one_grant(postern, sshd):
    work = postern.folder("work")
    git(work, "init", "-b", "main")
    git(work, "commit", "--allow-empty", "-m", "Begin")
    done = postern.run("git", "push", sshd.url, "main", flags=["--direct", f"ssh://{HOST}:22"])
    assert "ssh-agent" in done.stderr and questions(postern) == []
    assert "Begin" in git(f"{sshd.folder}/repository", "log", "main")


def test_the_agent_opens_with_an_ssh_grant_during_the_run_and_shuts_with_it(postern, sshd):
    child = postern.start_run("echo; while read line; do ssh-add -l >/dev/null 2>&1; echo $?; done")

    def is_open():
        print(file=child.stdin, flush=True)
        return child.stdout.readline() == "0\n"
    postern("grant", "--subject", "sh", f"tcp://{HOST}:22")
    postern("grant", "--subject", "other", f"ssh://{HOST}:22")
    assert not is_open()
    grant, = postern.json("grant", "--subject", "sh", f"ssh://{HOST}:22")
    assert is_open()
    postern("revoke", grant["id"])
    assert not is_open()


def test_an_approval_for_the_run_serves_no_other_run(postern, new_server):
    new_server(HOST, 7, echo)
    script = f"for i in 1 2; do exec 3<>/dev/tcp/{HOST}/7; echo hi >&3; head -1 <&3; done; read x"
    next_question = watch(postern)
    child = postern.spawn(postern.binary, "run", "bash", "-c", script, stdin=subprocess.PIPE,
                          cwd=postern.folder("work"))
    postern("approve", next_question()["id"], "--for", "run")
    next_question.process.kill()
    assert [child.stdout.readline() for _ in range(2)] == ["hi\n"] * 2
    assert postern.run("bash", "-c", script, status=None).stdout == ""
    child.communicate("\n")
    assert postern.json("grants") == []


def test_nothing_in_the_sandbox_can_answer(postern, origin):
    refusal = postern.run("curl", "-s", "-X", "DELETE", origin.https("/a")).stdout
    name = re.search(r"postern approve (\w+)", refusal)[1]
    for command in ["approve", name], ["grant", "--subject", "curl", f"tcp://{HOST}:7"]:
        postern.run(postern.binary, "--state-dir", postern.state, *command, status=None)
    assert pick(questions(postern), "id") == [name] and postern.json("grants") == []


def test_direct_opens_a_private_address_only_if_it_spells_it_out(postern, new_server):
    address = new_server(HOST, 7, echo, kind="private").address
    for host, output in (address, "hi\n"), (HOST, ""):
        script = f"exec 3<>/dev/tcp/{host}/7; echo hi >&3; head -1 <&3"
        assert postern.run("bash", "-c", script, flags=["--direct", f"tcp://{host}:7"],
                           status=None).stdout == output
    assert pick(questions(postern), "reason", "host") == [("private_address", HOST)]


@pytest.mark.parametrize("folder", ["work", "linked"])
def test_a_push_is_only_recorded_if_the_workspace_had_the_remote(postern, site, folder):
    git(postern.home, "clone", site.http("/open.git"), "work")
    git(postern.home / "work", "worktree", "add", "../linked")
    postern.run("git", "push", "origin", "HEAD:known", cwd=postern.home / folder)
    assert pick(postern.audit("--decision", "audit"), "detail") == ["a git push"]
    postern.run("git", "push", site.https("/open.git"), "HEAD:new", status=1)
    assert pick(questions(postern), "detail") == ["a git push"]


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_curl_is_stopped_and_then_served_once(postern, origin, version):
    postern.write("work/large", "text " * 300_000)
    postern.write("work/env", f"TOKEN={TOKEN}")
    command = "curl", "-s", version, "-K", "options", origin.https("/a")
    for option in "-F f=@large", "-T large", "-d @env", "-X DELETE":
        postern.write("work/options", option)  # Where command screening does not see it.
        origin.seen.clear()
        refused = postern.run(*command, status=None)
        assert not any(request.body for request in origin.seen)
        name = approve(postern)["id"]
        assert f"postern approve {name}" in refused.stderr
        assert postern.run(*command).stdout == "ok" and postern.json("grants") == []


def test_npm_audits_unasked_and_asks_to_publish(postern, origin):
    origin.routes["/-/npm/v1/security/advisories/bulk"] = ok(b"{}")
    postern.write("work/package.json", '{"name": "@a/b", "version": "1.0.0"}')
    postern.write("work/package-lock.json", json.dumps({"lockfileVersion": 3, "packages": {
        "": {"dependencies": {"c": "1.0.0"}}, "node_modules/c": {"version": "1.0.0"}}}))
    flags = f"--registry={origin.https()}", f"--//{origin.name}/:_authToken=own"
    postern.run("npm", "audit", *flags, env=postern.with_node())
    assert questions(postern) == [] and "POST" in [request.method for request in origin.seen]
    postern.run("npm", "publish", *flags, env=postern.with_node(), status=1)
    assert pick(questions(postern), "detail", "path") == [("a package publish", "/@a%2fb")]
