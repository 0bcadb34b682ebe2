"""Whatever a run deletes can be put back."""

import os
import subprocess
import time

import pytest

from product import pick
from undoing import GIT, mounted, picture

pytestmark = pytest.mark.core

DELETERS = {
    "rm": "rm -r tree",
    "python": "python3 -c 'import shutil; shutil.rmtree(\"tree\")'",
    "git": "git clean -qfd",
    "static": "busybox rm -r tree",
}


def plant_tree(postern):
    for name, mode in ("a", 0o640), ("deep/er/tool", 0o755), ("b\n\udcff", 0o400):
        postern.write(f"work/tree/{name}", f"content {mode}", mode)
    tree = postern.home / "work/tree"
    postern.folder("work/tree/empty").chmod(0o710)
    (tree / "link").symlink_to("deep/missing")
    postern.own(tree / "link")
    for number, path in enumerate([tree, *tree.rglob("*")]):
        os.utime(path, ns=(0, 10**18 + number), follow_symlinks=False)
    return tree


def kept(postern):
    return [os.path.basename(path) for path in pick(postern.json("trash", "list"), "path")]


@pytest.mark.full
@pytest.mark.parametrize("deleter", DELETERS)
def test_a_deleted_tree_comes_back_identical(anyone, deleter):
    tree = plant_tree(anyone)
    before = picture(tree)
    anyone.execute("git", "init", "-q", cwd=tree.parent)
    assert anyone.sh(DELETERS[deleter] + " && ls").stdout == "" and not tree.exists()
    (run,) = set(pick(anyone.json("trash", "list"), "run"))
    anyone("trash", "restore", "--run", run)
    assert picture(tree) == before and kept(anyone) == []


@pytest.mark.parametrize("mode", ["local-audit", "offline"])
def test_the_state_folder_may_be_on_another_file_system(user, mode):
    tree = plant_tree(user)
    user.write("work/tree/large", os.urandom(3_000_000))
    before = picture(tree)
    subprocess.run(["mount", "-t", "tmpfs", "none", user.folder(user.state)], check=True)
    try:
        user.run("rm", "-r", "tree", flags=["--mode", mode])
        user("trash", "restore", user.json("trash", "list")[-1]["id"])
    finally:
        subprocess.run(["umount", user.state], check=True)
    assert picture(tree) == before


def test_a_file_that_is_renamed_over_is_kept_and_never_overwrites(user):
    path = user.write("work/notes", "old")
    user.run("sed", "-i", "s/old/new/", "notes")
    (entry,) = user.json("trash", "list")
    assert (entry["path"], entry["size"]) == (str(path), 3)
    assert "--to DIR" in user("trash", "restore", entry["id"], status=1).stderr
    user("trash", "restore", entry["id"], "--to", "aside")
    assert (path.read_text(), (user.home / "aside/notes").read_text()) == ("new", "old")


def test_a_planted_link_is_not_followed(user):
    user.write("work/folder/key", "planted")
    elsewhere = user.folder("elsewhere")
    user.sh(f"rm folder/key; mv folder moved; ln -s {elsewhere} folder")
    (entry,) = user.json("trash", "list")
    assert "is now a link" in user("trash", "restore", entry["id"], status=1).stderr
    assert os.listdir(elsewhere) == [] and kept(user) == ["key"]


@pytest.mark.full
def test_what_can_be_made_again_is_not_kept(user):
    for name in "node_modules/a/index.js", "target/CACHEDIR.TAG", "target/debug/tool", "mine":
        user.write(f"work/{name}", "x")
    user.execute("sh", "-c", "git init -q; git add mine", cwd=user.home / "work")
    user.sh(f"""set -e
        {GIT} commit -qm One; rm target/CACHEDIR.TAG; rm -r node_modules target
        sleep 0.1; echo x >new; rm new; echo x >$TMPDIR/a; rm $TMPDIR/a; rm mine
    """)
    assert kept(user) == ["mine"]


def test_the_oldest_give_way_and_what_cannot_be_kept_is_not_deleted(user):
    user.configure(trash={"max_size": "100KiB"})
    for name, size in ("a", 40_000), ("b", 40_000), ("c", 40_000), ("huge", 200_000):
        user.write(f"work/{name}", "x" * size)
    user.run("rm", "a")
    done = user.run("rm", "b", "c", "huge", status=1)
    assert kept(user) == ["b", "c"] and os.listdir(user.home / "work") == ["huge"]
    assert "trash.max_size" in done.stderr and user.refusals("reason") == ["trash_unavailable"]
    user.configure(trash={"retention": "1ms"})
    assert kept(user) == []


def test_empty_and_the_switch(user):
    user.write("work/a", "x"), user.write("work/b", "x")
    user.run("rm", "a")
    assert user.json("trash", "empty") == [{"removed": 1}]
    assert os.listdir(user.state / "trash") == []
    user.configure(filesystem={"trash": False})
    user.run("rm", "b")
    assert kept(user) == []
    assert "trash list" in user("trash", "restore", "nothing", status=1).stderr


def test_a_run_says_when_its_own_deletes_gave_way(user):
    user.configure(trash={"max_size": "100KiB"})
    for name in "abc":
        user.write(f"work/{name}", "x" * 40_000)
    assert "the first 1 that this run deleted" in user.run("rm", *"abc").stderr
    assert pick(user.audit("--decision", "diagnostic"), "rule") == ["trash.max_size"]


@pytest.mark.full
def test_restoring_opens_nothing_up(postern):
    tool = postern.write("work/private/tool", "x")
    os.chown(tool, 1234, 1234), tool.chmod(0o4755), tool.parent.chmod(0o710)
    postern.run("rm", "-rf", "private")
    for entry, mode in zip(postern.json("trash", "list"), [0o700, 0o710]):
        postern("trash", "restore", entry["id"])
        assert (tool.stat().st_mode & 0o7777, tool.parent.stat().st_mode & 0o777) == (0o755, mode)


def test_a_file_with_another_name_or_path_is_kept_as_it_was(user):
    first = user.write("work/first", "old")
    os.link(first, first.with_name("second"))
    user.sh("exec 5<.; rm /dev/fd/5/first; echo new >second")
    user("trash", "restore", user.json("trash", "list")[0]["id"])
    assert first.read_text() == "old"


@pytest.mark.full
@pytest.mark.parametrize("state", ["on it", "apart"])
def test_files_that_an_overlay_copies_up_are_kept(user, state):
    for name in "abcd":
        user.write(f"lower/work/src/{name}", name, 0o444 if name == "b" else 0o644)
    lower, upper, work, top = map(user.folder, ["lower", "upper", "scratch", "top"])
    if state == "on it":
        user.env["XDG_STATE_HOME"] = str(top)
    with mounted("overlay", f"lowerdir={lower},upperdir={upper},workdir={work}", top):
        user.sh("cd src; chmod u+w b; mv c c2; touch d; cd ..; rm -rf src", cwd=top / "work")
        assert sorted(kept(user)) == ["a", "b", "c2", "d", "src"]


def test_what_the_user_saves_during_the_run_is_kept(user):
    child = user.start_run("echo run | tee made written; read line; rm saved made; : >written")
    time.sleep(0.3)  # Until then, a write counts as the run's own.
    for name in "saved", "made", "written":
        user.write(f"work/{name}", "mine")
    child.communicate("\n")
    assert pick(user.json("trash", "list"), "size") == [4] * 3
    assert kept(user) == ["saved", "made", "written"]


def test_a_save_is_kept_though_the_run_moves_the_file_before_it_overwrites_it(user):
    child = user.start_run("""mkdir old; echo run | tee mode from linked old/below; read line
        chmod +x mode; mv from to; ln linked link; mv old new
        for name in mode to link new/below; do echo over >$name; echo again >$name; done""")
    time.sleep(0.3)
    for name in "mode", "from", "linked", "old/below":
        user.write(f"work/{name}", "by the user")
    child.communicate("\n")
    assert kept(user) == ["mode", "to", "link", "below"]
    assert pick(user.json("trash", "list"), "size") == [len("by the user")] * 4


def test_an_old_file_that_the_user_puts_under_a_name_of_the_runs_is_kept(user):
    child = user.start_run("echo run | tee copied moved left >/dev/null; mv left new; echo; "
                           "read line; rm copied moved left new")
    time.sleep(0.3)
    for name, size in ("copied", 4), ("moved", 4), ("left", 2 << 20):
        old = user.write("old", "x" * size)
        os.utime(old, (1e9, 1e9))
        user.execute(*["cp", "-p"] if name == "copied" else ["mv"], old, user.home / "work" / name)
    child.communicate("\n")
    assert kept(user) == ["copied", "moved", "left"]


def test_old_files_that_arrive_with_their_folder_under_names_of_the_runs_are_kept(user):
    for name, size in ("deleted", 2 << 20), ("written", 3 << 20), ("edited", 8):
        user.write(f"spare/{name}", "x" * size)
    user.write("work/out/edited", "first")
    time.sleep(0.1)
    child = user.start_run("echo run | tee out/deleted out/written out/edited >/dev/null; echo; "
                           "read line; rm out/deleted; : >out/written; : >out/edited")
    (user.home / "work/out").rename(user.home / "gone")
    (user.home / "spare").rename(user.home / "work/out")
    child.communicate("\n")
    assert kept(user) == ["deleted", "written", "edited"]
    assert pick(user.json("trash", "list"), "size") == [2 << 20, 3 << 20, 8]


def test_a_delete_by_way_of_proc_is_kept(user):
    user.write("work/a", "x")
    user.sh("(cd /; rm /proc/$$/cwd/a)")
    (entry,) = user.json("trash", "list")
    assert user.json("trash", "list", "--run", entry["run"][:6]) == [entry]


def test_a_tag_that_the_run_made_hides_nothing(user):
    user.write("work/src/a", "x")
    user.sh("touch src/CACHEDIR.TAG CACHEDIR.TAG; rm src/a")
    assert kept(user) == ["a"]


def test_disk_use_is_counted_and_giving_way_is_told(user):
    user.configure(trash={"max_size": "1MiB"})
    user.write("work/first", "x")
    os.truncate(user.write("work/sparse", ""), 10 * 2**30)
    user.run("rm", "first")
    assert user.run("rm", "sparse").stderr == "" and kept(user) == ["first", "sparse"]
    for number in range(1000):
        user.write(f"work/many/{number}", "x")
    assert "that other runs had kept were removed" in user.run("rm", "-r", "many").stderr
    used = sum(path.lstat().st_blocks * 512 for path in user.state.glob("*/*/*")
               if path.parents[1].name in ("trash", "undo"))
    assert 2**19 < used < 1.1 * 2**20
