"""Rules for the refs of a push, with real git and git's HTTP back end."""

import gzip
import random

import pytest

from asking import DESTRUCTIVE, UPLOAD, approve, questions, watch
from product import ALLOW_UPLOADS, pick
from site_server import git
from stand_in import agent, install, start_agent
from test_managed import manage  # noqa: F401
from wire import eventually

PROTECTED = "ref_confirmation_required"
OLD, NEW, NONE = "1" * 40, "2" * 40, "0" * 40


@pytest.fixture
def remote(postern, site):
    """A repository with main and old, whose clone is the workspace and is one commit ahead."""
    repository = site.folder / "open.git"
    git(repository, "branch", "old")
    install(postern).execute("git", "clone", site.https("/open.git"), "work")
    postern.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    git(postern.home / "work", "commit", "--allow-empty", "-m", "Ahead")
    return repository


def branches(repository):
    lines = git(repository, "branch", "--format=%(refname:short) %(subject)").splitlines()
    return dict(line.split(" ", 1) for line in lines)


def rejections(done):
    """What git says beside each ref."""
    return {line.split(" (")[0].split()[-1]: line.split(" (", 1)[1]
            for line in done.stderr.splitlines() if "[remote rejected]" in line}


def updates(postern):
    return [row for row in pick(postern.audit(), "operation", "object", "decision")
            if str(row[1]).startswith("refs/")]


def add_large_commit(postern):
    postern.write("work/large", random.Random(3).randbytes(1_500_000))
    git(postern.home / "work", "add", "large")
    git(postern.home / "work", "commit", "-m", "Large")


def test_an_agent_pushes_and_forces_its_own_branch_in_silence(postern, remote):
    done = agent(postern, "claude", """git checkout -qb agent/x && git push -qu origin HEAD &&
        git commit -q --amend --allow-empty -m Again && git push -qf""")
    assert (done.stderr, branches(remote)["agent/x"]) == ("", "Again")
    assert updates(postern) == [("create", "refs/heads/agent/x", "allow"),
                                ("update", "refs/heads/agent/x", "allow")]


@pytest.mark.parametrize("words, ref, reason", [
    ("main", "main", PROTECTED), ("--delete old", "old", DESTRUCTIVE)])
def test_an_agent_moves_main_or_deletes_only_when_approved(postern, remote, words, ref, reason):
    before = branches(remote)
    done = agent(postern, "claude", f"git push origin {words}", status=1)
    question = approve(postern)
    assert pick([question], "reason", "object") == [(reason, f"refs/heads/{ref}")]
    assert reason in rejections(done)[ref] and question["id"] in rejections(done)[ref]
    assert branches(remote) == before
    agent(postern, "claude", f"git push origin {words}")
    assert branches(remote) != before and postern.json("grants") == []


def test_a_refused_push_says_how_many_questions_it_raised(postern, remote):
    done = agent(postern, "claude", "git push origin main :old", status=1)
    assert "It raised 2 questions" in done.stderr and len(questions(postern)) == 2


def test_a_push_waits_for_someone_who_watches(postern, remote):
    add_large_commit(postern)
    next_question = watch(postern)
    child = start_agent(postern, "claude", "git push -q origin main")
    postern("approve", next_question()["id"])
    assert (child.communicate()[1], branches(remote)["main"]) == ("", "Large")


def test_one_approval_covers_a_forced_push_to_main(postern, remote):
    agent(postern, "claude", "git checkout -q --orphan new; git commit -qm New")
    done = agent(postern, "claude", "git push -f origin new:main", status=126)
    assert "force-push" in done.stderr and approve(postern)["reason"] == DESTRUCTIVE
    agent(postern, "claude", "git push -f origin new:main")
    assert branches(remote)["main"] == "New"


def test_screening_sees_which_forced_pushes_rewrite_a_guarded_branch(postern, remote):
    postern.configure(git={"protected": ["release/*"]})
    git(postern.home / "work", "remote", "add", "folder", remote)

    def decision(words):
        done = postern.json("explain", "--", "git", *words.split(), cwd=postern.home / "work",
                            status=None)
        return done[0]["decision"]
    for words in ("push -f", "push --force-with-lease origin HEAD", "push origin +x:master",
                  "-C . push -uf origin x:refs/heads/release/1", "push --all --force"):
        assert decision(words) == "block", words
    for words in ("push -f origin x", "push origin main +x", "push -f origin main:x", "push",
                  "push -nf origin main", "push -f folder main", "push -f ../other main",
                  "commit -m push -f"):
        assert decision(words) == "allow", words


def test_without_git_rules_everything_is_only_recorded(postern, remote):
    assert postern.sh("git push -qf origin main && git push -q origin :old").stderr == ""
    assert updates(postern) == [("update", "refs/heads/main", "allow"),
                                ("delete", "refs/heads/old", "audit")]
    assert "force-push" in pick(postern.audit("--decision", "audit"), "rule")


def test_git_prints_a_reason_for_each_ref(postern, remote):
    postern.configure(git={"allow": ["agent/*", "refs/tags/v*"], "protected": ["main"]})
    done = postern.sh("git tag v1; git push origin main:agent/x main:a main:b v1", status=1)
    assert {ref: "ref_denied" in text for ref, text in rejections(done).items()} == {
        "agent/x": False, "a": True, "b": True, "v1": False}
    assert "remote: Push to another branch" in done.stderr and len(branches(remote)) == 2
    assert postern.refusals("object") == ["refs/heads/a", "refs/heads/b"]
    postern.sh("git push origin main:agent/x v1")
    assert PROTECTED in rejections(postern.sh("git push origin main", status=1))["main"]


def test_a_list_adds_to_an_agents_branches_and_an_empty_one_frees_them(postern, remote):
    postern.configure(git={"protected": ["old"]})
    done = agent(postern, "claude", "git push origin main main:old", status=1)
    assert len(questions(postern)) == len(rejections(done)) == 2
    postern.configure(git={"protected": []})
    agent(postern, "claude", "git push origin main")


def test_a_signed_push_is_judged_too(postern, remote):
    git(remote, "config", "receive.certNonceSeed", "seed")
    postern.execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "work/key")
    done = agent(postern, "claude", "git -c gpg.format=ssh -c user.signingkey=key "
                 "push --signed origin main", status=1)
    assert PROTECTED in rejections(done)["main"]


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
@pytest.mark.parametrize("keys, reason", [
    ({}, UPLOAD), ({"network": {"read_only": True}}, "method_denied")])
def test_any_refusal_of_a_large_push_is_in_gits_output(postern, site, remote, keys, reason,
                                                       version):
    postern.configure(**keys)
    add_large_commit(postern)
    git(postern.home / "work", "remote", "remove", "origin")
    done = postern.run("git", "-c", f"http.version={version}", "push", site.https("/open.git"),
                       "main", status=1)
    assert reason in rejections(done)["main"] and "fatal" not in done.stderr
    assert "remote: postern refused the request" in done.stderr


def test_a_report_only_profile_lifts_its_own_rules_and_not_the_policys(
        postern, remote, manage):  # noqa: F811
    postern.configure(enforce=False, git={"allow": ["agent/*"], "protected": ["main"]})
    postern.sh("git push origin main main:other :old")
    assert sorted(pick([each for each in postern.audit() if each["operation"] in (
        "create", "update", "delete")], "decision", "reason")) == [
        ("audit", PROTECTED), ("audit", "ref_denied"), ("audit", "ref_denied")]
    manage(git={"allow": ["agent/*"], "protected": ["release"], "sign": False})
    assert "policy_locked" in rejections(postern.sh("git push origin main:x", status=1))["x"]
    postern.configure(network={"no_inspect": ["*"]}, git={"sign": True})
    done = postern.sh("git push origin main:release", status=1)
    assert PROTECTED in rejections(done)["release"] and "git.sign" in done.stderr


def packet(text):
    return b"%04x%s" % (len(text) + 4, text.encode())


@pytest.mark.parametrize("body, coding, status", [
    (gzip.compress(packet(f"{OLD} {NEW} refs/heads/main\0report-status") + b"0000"), "gzip", 200),
    (packet(f"{OLD} {NONE} refs/heads/x") + b"0000", None, 403),
    (packet(f"{OLD} {NEW} refs/heads/x/../main") + b"0000", None, 403),
    (packet(f"{OLD} {NEW} refs/heads/x"), None, 403),
    (packet(f"{OLD} {NEW} refs/heads/x") + b"0000", "br", 403),
    (packet("push-cert") + packet("\n") + packet(OLD) + packet(f" {NEW} refs/heads/main\n")
     + b"0000", None, 403),
], ids=["gzip", "no-report", "two-names", "cut", "brotli", "split-command"])
def test_a_push_in_another_shape_does_not_get_by(postern, origin, body, coding, status):
    postern.serve(git={"protected": ["main"]}, confirm=ALLOW_UPLOADS)
    fields = [f"Content-Encoding: {coding}"] if coding else []
    reply = postern.wire().ask("POST", origin.http("/a.git/git-receive-pack"), *fields, body=body)
    assert reply.status == status and origin.seen == []
    assert eventually(lambda: postern.refusals("reason"))
