"""A person can read what a run did, and take it back."""

import os
import pty
import re
import signal
import socket
import subprocess
import time

import pytest

from product import pick
from undoing import GIT, picture


@pytest.fixture
def work(user):
    return user.folder("work")


def plant(user, **files):
    for name, content in files.items():
        user.write(f"work/{name}", content, 0o644)
    return picture(user.folder("work"))


def call(user, *args, **options):
    return user(*args, **{"cwd": user.home / "work", **options})


def changes(user, *args):
    work = user.home / "work"
    return [(each["change"], os.path.relpath(each["path"], work))
            for each in user.json("diff", *args, cwd=work)]


def on_terminal(user, *args, **env):
    ours, theirs = pty.openpty()
    child = user.spawn(user.binary, *args, stdout=theirs, cwd=user.home / "work",
                       env={"PAGER": "cat", **env})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(65536)
    assert child.wait() == 0, child.stderr.read()
    return shown.decode().replace("\r\n", "\n")


def test_runs_lists_what_ended_and_what_lives(user, work):
    user.sh("exit 3", flags=["--subject", "first"], status=3)
    child = user.start_run("echo; read line")
    ended, live = user.json("runs")
    assert {**ended, "run": 0, "started": 0, "ended": 0} == {
        "run": 0, "subject": "first", "program": "sh", "workspace": str(work), "started": 0,
        "ended": 0, "status": 3, "live": False}
    assert ended["started"] <= ended["ended"] <= live["started"]
    assert user.json("runs", "--live") == user.json("runs", "-n1") == [live]
    child.kill(), child.wait()
    assert pick(user.json("runs", "-n1"), "ended", "status", "live") == [(None, None, False)]
    assert " killed " in user("runs").stdout
    assert user.json("runs", "show", ended["run"][:9])[0] == ended
    assert "postern runs" in user("runs", "show", "nothing", status=1).stderr
    assert "--run" in user("diff", status=1).stderr


def test_the_story_is_told_in_order(user, origin, work):
    plant(user, old="x", notes="x", settings="upload-file = notes")
    user.configure(network={"deny": ["denied.example.com"]})
    user.sh(f"""curl -s http://{origin.name}/a http://{origin.name}/b http://denied.example.com/
                curl -sK settings http://{origin.name}/; rm old; echo y >notes""")
    (question,) = pick(user.json("approvals"), "id")
    user("deny", question)
    assert re.search(
        rf"command +curl.*host +http://{origin.name} \(2 times\).*refused .*denied.example.com.*"
        rf"host_denied.*question +{question}.*upload_confirmation_required.*delete {work}/old.*"
        rf"question +{question}.*denied by nobody.*exit status 0.*modified +notes.*deleted +old",
        call(user, "runs", "show").stdout, re.S)


def test_what_a_person_does_follows_the_short_runs_before_it_in_the_log(user):
    user.run("true")
    (grant,) = user.json("grant", "--subject", "s", "--for", "1h", "tcp://a.test:1")
    user.run("true")
    user("revoke", grant["id"])
    assert pick(user.audit(), "source") == ["run", "admin", "run", "admin"]


def test_changes_are_named_and_may_be_picked(user, work):
    plant(user, a="1", b="2", c="3", d="4", same="5")
    user.sh("echo x >>a; rm b; mv c moved; : >d; printf 5 >same; mkdir new; ln -s a new/link")
    assert changes(user) == [
        ("modified", "a"), ("deleted", "b"), ("modified", "d"), ("renamed", "moved"),
        ("created", "new"), ("created", "new/link")]
    assert user.json("diff", "../c", cwd=work / "new") == [
        {"path": str(work / "moved"), "change": "renamed", "from": str(work / "c")}]
    assert "modified  a  +1 -1\n" in call(user, "diff", "--stat").stdout
    after = picture(work)
    assert len(user.json("undo", "--dry-run", cwd=work)) == 6 and picture(work) == after
    call(user, "undo", "b", "c")
    assert sorted(os.listdir(work)) == ["a", "b", "c", "d", "new", "same"]
    assert "changed nothing there" in call(user, "undo", "other", status=1).stderr
    assert "Nothing is left" in call(user, "undo", "b").stdout


def test_a_terminal_gets_colour_and_sums_and_no_control_characters(user, work):
    plant(user, **{"target/CACHEDIR.TAG": "", "a": "old\n"})
    user.sh(r"""printf '\tnew\033[2J\n' >a; touch "$(printf 'b\033[2J')"
                mkdir -p node_modules/x mine; echo 1 | tee node_modules/x/y target/z mine/secret
                touch mine/CACHEDIR.TAG""")
    shown = on_terminal(user, "diff")
    assert "\033[32m+\tnew\\x1b[2J\033[0m" in shown and "\033[2J" not in shown
    assert "3 changes in node_modules/" in shown and "1 change in target/" in shown
    assert "mine/secret" in shown and "x/y" not in shown
    assert "x/y" in on_terminal(user, "diff", "node_modules") and "x/y" in call(user, "diff").stdout
    assert "\033" not in on_terminal(user, "diff", "--stat", NO_COLOR="1")
    assert on_terminal(user, "diff", PAGER="tr a-z A-Z", NO_COLOR="1").startswith("DIFF --GIT")
    planted = user.write("work/pager", "#!/bin/sh\necho planted", 0o755)
    assert "planted" not in on_terminal(user, "diff", PAGER=str(planted))


def test_git_comes_back_and_only_its_config_and_hooks_show(user, work):
    plant(user, a="one\n")
    user.execute("sh", "-ec", f"""git init -q; git add a; {GIT} commit -qm One; echo two >a
                                  {GIT} commit -qam Two; echo unsaved >a""", cwd=work)
    before = picture(work)
    user.sh("""set -e; git reset -q --hard HEAD~; git reflog expire --expire=now --all
               git gc -q --prune=now; git config core.pager evil; git init -q inner
               echo evil >inner/.git/hooks/pre-commit""")
    assert [path for _, path in changes(user)] == [
        ".git/config", "a", "inner", "inner/.git/config", "inner/.git/hooks/pre-commit"]
    patch = call(user, "diff").stdout
    assert "# +\tpager = evil\n" in patch
    user.execute("git", "apply", "--reverse", "--check", input=patch, cwd=work)
    call(user, "undo")
    assert picture(work) == before


def test_later_changes_are_conflicts_and_force_can_be_undone(user, work):
    before = plant(user, a="old", b="old", c="old", d="old", e="old")
    user.sh("for name in a b d e; do echo new >$name; done; rm c; mkdir made")
    info = (work / "d").stat()
    plant(user, a="mine", c="mine", d="NEW\n", **{"made/mine/too": "mine"})
    os.utime(work / "d", ns=(info.st_atime_ns, info.st_mtime_ns))
    (work / "e").unlink()
    later = picture(work)
    assert "a has changed since the run" in call(user, "diff").stderr
    conflicts = user.json("undo", cwd=work, status=1)
    assert pick(conflicts, "path") == [str(work / name) for name in [*"acde", "made/mine"]]
    assert picture(work) == later and len(user.json("runs")) == 1
    undo = call(user, "undo", "--force").stdout.split()[-1]
    assert {**picture(work), ".": 0} == {**before, ".": 0}
    user("undo", "--run", undo)
    assert {**picture(work), ".": 0} == {**later, ".": 0}


def test_no_link_is_followed(user, work):
    plant(user, **{"folder/key": "old", "file": "old", "twin": "same"})
    elsewhere = user.folder("work/elsewhere")
    plant(user, **{"elsewhere/key": "theirs", "elsewhere/twin": "same"})
    (elsewhere / "twin").chmod(0o600)
    before = picture(work)
    user.sh("""rm -r folder file twin; ln -s elsewhere folder; ln elsewhere/key file
               ln elsewhere/twin twin""")
    call(user, "undo")
    assert picture(work) == before

    user.sh("echo new >folder/key")
    (work / "folder").rename(work / "moved")
    (work / "folder").symlink_to(elsewhere)
    assert "theirs" not in call(user, "diff").stdout
    call(user, "undo", status=1), call(user, "undo", "--force")
    assert (elsewhere / "key").read_text() == "theirs"


def test_what_the_run_cannot_read_is_not_kept(user, work):
    plant(user, **{"folder/.env": "hidden-words", "write-only": "closed-words"})
    (work / "write-only").chmod(0o200)
    user.configure(filesystem={"hide": ["folder/.env"]})
    done = user.sh("""echo x >folder/.env; chmod 777 folder/.env; ln folder/.env x; rm folder/.env
                      mv folder other; echo x >write-only""")
    assert "write-only cannot be undone" in done.stderr and b"-words" not in user.stored_bytes()
    assert changes(user) == [("modified", "write-only")]


def test_a_nested_sandbox_and_paths_outside_the_workspace(user):
    work, outside = user.folder("work"), user.write("outside/notes", "old\n")
    single = user.write("other/single", "old\n")
    before = plant(user, **{"sub dir/a": "old", "sub dir/b": "old"})
    user.configure(filesystem={"mode": "workspace-write", "write": ["~/outside", "~/other/single"]})
    done = user.sh(f"""echo new | tee {outside} {single} $TMPDIR/own
        bwrap --unshare-user --dev-bind / / --bind 'sub dir' /mnt sh -c '
            cd /mnt; echo new >a; rm b; mkdir c; mv a c'""")
    assert done.stderr == "" and f"# --- {outside}\n" in call(user, "diff").stdout
    call(user, "undo")
    assert picture(work) == before and outside.read_text() == single.read_text() == "old\n"


def test_a_live_run_and_one_that_was_killed(user, work):
    before = plant(user, a="old", b="old")
    child = user.start_run("echo 1 >a; echo; read line; echo 2 | tee a b >c; echo; read line")
    assert changes(user) == [("modified", "a")]
    assert "still runs" in call(user, "undo").stderr and picture(work) == before
    child.stdin.write("\n"), child.stdin.flush(), child.stdout.readline()
    child.kill(), child.wait()
    assert changes(user) == [("modified", "a"), ("modified", "b"), ("created", "c")]
    time.sleep(0.2)  # Until then, a change counts as the run's last.
    plant(user, b="mine")
    assert pick(user.json("undo", cwd=work, status=1), "path") == [str(work / "b")]
    call(user, "undo", "--force")
    assert picture(work) == before


@pytest.mark.parametrize("killed_at", ["renameat:when=2", "renameat:when=6", "unlinkat:when=3",
                                       "sendfile:when=2", "mkdirat:when=2", "utimensat:when=2"])
def test_an_interrupted_undo_carries_on(user, work, killed_at):
    before = plant(user, a="1", b="22", c="333", d="4", **{"old/x": "5", "old/y": "6"})
    user.sh("mv a t; mv b a; mv t b; echo x >c; rm d; mkdir d; touch d/1 d/2; mv old new")
    user.execute("strace", "-o/dev/null", f"-einject={killed_at}:signal=KILL", user.binary, "undo",
                 cwd=work, status=-signal.SIGKILL)
    assert pick(user.json("runs"), "program", "status") == [("sh", 0), ("undo", None)]
    call(user, "undo")
    assert picture(work) == before


def test_what_could_not_be_kept_is_named(user, work):
    user.configure(trash={"max_file_size": "8KiB"})
    plant(user, small="old", **dict.fromkeys(["big", "read", "moved", "both"], "x" * 9000))
    done = user.sh("echo new | tee small big; : >>read; mv moved away; mv both b; echo new >>b")
    assert sorted(re.findall(r"/(\w+) cannot be undone: .*max_file_size", done.stderr)) == [
        "big", "both"]
    assert "big cannot be compared" in call(user, "diff", status=1).stderr
    done = call(user, "undo", status=1)
    assert "cannot undo big" in done.stderr and "not undone in full" in done.stderr
    assert {path.name: path.stat().st_size for path in work.iterdir()} == {
        "small": 3, "big": 4, "read": 9000, "moved": 9000, "both": 9004}
    assert pick(user.json("runs"), "status") == [0, 1]


def test_undo_says_when_nothing_was_kept(user, work):
    plant(user, a="old")
    user.sh("echo new >a")
    (log,) = user.state.glob("undo/*/log")
    log.write_bytes(log.read_bytes().replace(b"undo 1", b"undo 2"))
    assert "later version" in call(user, "undo", status=1).stderr
    user("trash", "empty")
    assert "nothing is kept" in call(user, "undo", status=1).stderr
    user.run("true")
    assert "nothing to undo" in call(user, "undo").stdout
    user.configure(filesystem={"watch": False})
    user.sh("echo newer >a")
    assert "filesystem.watch" in call(user, "undo", status=1).stderr
    user.configure(trash={"max_size": "16KiB"})
    assert "cannot be undone in full" in user.sh("touch $(seq 200)").stderr
    assert "change log" in call(user, "undo", "--force", status=1).stderr


def test_shut_folders_sockets_and_hard_links(user, work):
    plant(user, **{"kept/a": "old", "first": "old"})
    os.link(work / "first", work / "second")
    before = picture(work)
    user.python(f"""
        import os, socket
        os.makedirs("made/deep"), open("made/deep/a", "w"), open("kept/a", "w"), open("first", "w")
        socket.socket({socket.AF_UNIX.value}).bind("made/socket")
        for folder in "made/deep", "made", "kept":
            os.chmod(folder, 0)
    """)
    call(user, "undo")
    assert picture(work) == before and (work / "first").samefile(work / "second")
    user.sh("echo new >first; rm first")
    assert "other hard links keep" in call(user, "undo", status=1).stderr


def test_root_gives_files_back_to_their_owners(postern):
    tool = postern.write("work/tool", "x")
    os.chown(tool, 1234, 1234), tool.chmod(0o4755)
    before = picture(tool.parent)
    postern.run("rm", "-f", "tool")
    call(postern, "undo")
    assert picture(tool.parent) == before


def test_deletes_restores_and_undos_are_events(user, work):
    plant(user, **{f"tree/{number}": "x" for number in range(30)})
    user.sh("touch own; rm own; rm -r tree")
    (run,) = pick(user.json("runs"), "run")
    entry = user.json("trash", "list")[0]
    user("trash", "restore", entry["id"])
    call(user, "undo", "--force")
    events = pick(user.audit("--backend", "trash", "--run", run), "operation", "path", "detail")
    assert [event[0] for event in events] == ["delete"] * 21 + ["restore"] + ["undo"] * 21
    assert events[0] == ("delete", entry["path"], None) and events[21][1] == entry["path"]
    assert events[20] == ("delete", str(work / "tree"), "11 more at or below this path")
    assert pick(user.audit("--backend", "undo"), "object", "actor") == [(run, "nobody")]
    user("audit", "verify")


def test_a_reflink_keeps_a_file_of_any_size(user):
    image, disk = user.home / "image", user.folder("disk")
    subprocess.run(f"truncate -s 300M {image}; mkfs.xfs -q {image}; mount -o loop {image} {disk}",
                   shell=True, check=True)
    try:
        user.own(disk)
        user.env["XDG_STATE_HOME"] = str(disk)
        user.configure(trash={"max_file_size": "8KiB"})
        content = os.urandom(100_000)
        big = user.write(disk / "work/big", content)
        assert user.sh("echo x >big", cwd=big.parent).stderr == ""
        user("undo", cwd=big.parent)
        assert big.read_bytes() == content
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("later, status", [("status", 0), ("add notes", 1)])
def test_only_staging_makes_a_conflict_of_gits_index(user, work, later, status):
    plant(user, a="one\n", notes="mine\n")
    user.execute("sh", "-ec", f"{GIT} init -q; {GIT} add a; {GIT} commit -qm one", cwd=work)
    user.sh(f"echo two >a; {GIT} add a")
    index = (work / ".git/index").stat()
    user.execute("sh", "-ec", f"{GIT} update-index --force-write-index; {GIT} {later}", cwd=work)
    assert (work / ".git/index").stat().st_ctime_ns != index.st_ctime_ns
    assert (".git/index" in call(user, "undo", status=status).stderr) == bool(status)
    assert (work / "a").read_text() == ("two\n" if status else "one\n")


@pytest.mark.parametrize("later", [
    f"{GIT} status", f"echo mine >a; {GIT} commit -qam mine", "rm a", "echo mine >new"])
def test_a_second_undo_says_that_the_run_is_undone(user, work, later):
    plant(user, a="one\n")
    user.execute("sh", "-ec", f"{GIT} init -q; {GIT} add a; {GIT} commit -qm one", cwd=work)
    user.sh(f"echo two >a; touch new; {GIT} add .; {GIT} commit -qm two")
    call(user, "undo")
    user.execute("sh", "-ec", later, cwd=work)
    before = picture(work)
    again = call(user, "undo")
    assert "Nothing is left to undo" in again.stdout and again.stderr == ""
    assert picture(work) == before


def test_the_rest_of_a_run_is_undone_around_a_path_that_was_edited_since(user, work):
    plant(user, a="old", b="old")
    user.sh("echo new | tee a b")
    call(user, "undo", "a")
    (work / "a").write_text("mine")
    call(user, "undo")
    assert [(work / name).read_text() for name in "ab"] == ["mine", "old"]
    call(user, "undo", "--force")
    assert (work / "a").read_text() == "old"


def test_a_mistyped_path_does_not_pass_for_an_unchanged_one(user, work):
    plant(user, gone="old", same="old")
    user.sh("rm gone")
    assert "-old" in call(user, "diff", "gone").stdout
    unchanged = call(user, "diff", "same")
    assert (unchanged.stdout, unchanged.stderr) == ("", "")
    assert "changed nothing there" in call(user, "diff", "gome", status=1).stderr
    assert "gome does not exist" in call(user, "diff", "gone", "gome", status=1).stderr
    assert "gome does not exist" in call(user, "undo", "gone", "gome", status=1).stderr
    assert (work / "gone").read_text() == "old"
    plant(user, **{"old/file": ""})
    user.sh("mv old new")
    assert call(user, "undo", "new", "new/file").stderr == ""
