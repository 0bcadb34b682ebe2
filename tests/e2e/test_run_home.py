"""The home folder in the workspace modes: tools' state, an agent's own files, and what is lost."""

import contextlib
import os
import subprocess

import pytest

from skills import make_skill, run_skill
from test_run_files import GIT, SHED_AND_RENAME, repository

WRITE = ["--fs", "workspace-write"]
# As Claude Code saves ~/.claude.json.
SAVE = 'mkdir "$f.lock" && echo "$new" >"$f.tmp.$$" && mv "$f.tmp.$$" "$f" && rmdir "$f.lock"'


def tree(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text()
            for path in folder.rglob("*")}


def use_tool_folders(user, *flags):
    settings = user.write(".old/settings", "real\n")
    user.write(".old/cache/entry", "real\n")
    before = tree(settings.parent)
    done = user.sh("""set -e; cd; test -w .old
        echo more >>.old/settings; rm -r .old/cache; mkdir .old/cache; echo x >.old/cache/new
        mkdir -p .new/deep .local/share/tool; echo kept >.new/deep/state
        cat .old/settings; ls .old/cache
    """, flags=[*WRITE, *flags])
    assert (done.stdout, done.stderr) == ("real\nmore\nnew\n", "")
    assert tree(settings.parent) == before
    assert not (user.home / ".new").exists() and not (user.home / ".local/share").exists()


def test_any_dot_folder_can_be_written_and_the_real_one_is_untouched(anyone):
    use_tool_folders(anyone)
    assert anyone.sh("cat ~/.new/deep/state", flags=WRITE).stdout == "kept\n"
    anyone.sh("test ! -e ~/.new", flags=WRITE, cwd=anyone.folder("another"))
    anyone.execute("rm", "-r", anyone.state / "cache")


def test_dot_folders_work_with_mounts_below_the_home_folder(user):
    disk = user.write("disk/file", "mounted\n").parent
    with user.mounted(disk, user.folder(".deep/below/disk")):
        use_tool_folders(user)
        done = user.sh("cd ~/.deep; echo x >new; echo y >>below/disk/file; cat below/disk/file "
                       "~/.new/deep/state; echo z >~/disk/file", flags=WRITE, status=2)
    assert done.stdout == "mounted\ny\nkept\n" and (disk / "file").read_text() == "mounted\n"


def test_dot_folders_work_with_the_state_folder_on_overlayfs(user):
    lower, upper, work, state = (user.folder(f"container/{name}") for name in "abcd")
    subprocess.run(["mount", "-t", "overlay", "overlay", state, "-o",
                    f"lowerdir={lower},upperdir={upper},workdir={work}"], check=True)
    try:
        use_tool_folders(user, "--state-dir", state)
        done = user.sh("echo x >~/.toolrc", flags=[*WRITE, "--state-dir", state])
    finally:
        subprocess.run(["umount", "--lazy", state], check=True)
    assert f"not kept: {user.home}/.toolrc" in done.stderr


def test_a_dot_folder_that_is_a_link_works_too(user):
    (user.home / ".m2").symlink_to(user.folder("disk/m2"))
    assert user.sh("echo x >~/.m2/a; cat ~/.m2/a", flags=WRITE).stdout == "x\n"
    assert not os.listdir(user.home / "disk/m2")


def test_what_the_user_saves_later_wins_over_the_layer(user):
    user.write(".tool/settings", "one\n"), user.write(".tool/other", "other\n")
    user.sh("echo two >~/.tool/settings; rm ~/.tool/other", flags=WRITE)
    assert user.sh("cat ~/.tool/*", flags=WRITE).stdout == "other\ntwo\n"
    user.write(".tool/settings", "three\n")
    assert user.sh("cat ~/.tool/settings", flags=WRITE).stdout == "three\n"


def test_a_folder_that_a_run_replaced_shows_what_the_user_saves_later(user):
    user.write(".config/tool/old", "old\n")
    user.sh("cd ~/.config; rm -r tool; mkdir tool; echo ours >tool/state", flags=WRITE)
    user.write(".config/tool/settings", "new\n")
    assert user.sh("cat ~/.config/tool/s*", flags=WRITE).stdout == "new\nours\n"


def test_parallel_and_killed_runs_leave_the_layer_usable(user):
    run = user.start_run("mkdir ~/.a; echo 1 >~/.a/n; echo >~/.rc; echo; read line", flags=WRITE)
    assert user.sh("mkdir ~/.a && echo 2 >~/.a/n", flags=WRITE).stderr == ""
    run.kill()
    run.communicate()
    assert user.sh("cat ~/.a/n; test ! -e ~/.rc", flags=WRITE).stdout == "1\n"


def test_guards_hold_in_the_layer(anyone):
    anyone.write(".aws/credentials", "key"), anyone.write(".bashrc", "old")
    done = anyone.sh("""cd; mv .aws .moved; ln .aws/credentials .link; echo x >>.bashrc
        cat .aws/credentials .moved/credentials .link .bashrc; ls -A .local/state/postern
    """, flags=WRITE)
    assert done.stdout == "old"


def test_a_nested_namespace_cannot_shed_the_guards_of_the_layer(user):
    user.write(".netrc", "key"), user.write(".aws/credentials", "key")
    for name, refusal in (".netrc", "busy"), (".aws", "cross-device"), (".local", "cross-device"):
        assert refusal in user.python(SHED_AND_RENAME, user.home, name, flags=WRITE).stdout


def test_a_skills_files_in_its_own_home_folder_are_named(user):
    skill = make_skill(user, "cd; mkdir Downloads .tool .cache; touch {Downloads,.tool,.cache}/a")
    lines = run_skill(user, skill).stderr.splitlines()
    assert sorted(lines[:-1]) == [f"postern: not kept: {user.home}/{folder}/a"
                                  for folder in (".tool", "Downloads")]
    assert "--output" in lines[-1]


@pytest.mark.parametrize("mode", ["workspace-write", "workspace-only"])
def test_what_will_not_be_there_afterwards_is_named(user, mode):
    user.write(".gitconfig", "")
    name = f"/tmp/{user.home.name}.pdf"
    done = user.sh("""echo x >~/.toolrc; echo x >"$1"; echo x >"$TMPDIR/scratch"; touch /tmp/.lock
        echo x >~/.bash_history; mkdir ~/.cache; echo x >~/.cache/entry
        mkdir "$1.d"; cd "$1.d"; touch 1 2 3 4 5
    """, name, flags=["--fs", mode])
    lost = [line.split("not kept: ")[1] for line in done.stderr.splitlines()[:-1]]
    assert {path for path in lost if ".d/" not in path} == {f"{user.home}/.toolrc", name, "2 more"}
    assert "--write" in done.stderr
    assert user.sh("test ! -e ~/.toolrc", flags=["--fs", mode]).stderr == ""


@pytest.mark.parametrize("mode", ["workspace-write", "workspace-only"])
def test_a_file_in_the_home_folder_is_replaced_by_way_of_a_lock_and_a_rename(anyone, mode):
    state = anyone.write(".agent.json", "one\n", 0o640)
    run = anyone.start_run(f"""f=~/.agent.json; cat $f; new=two; {SAVE}; read line
        until grep -q three $f; do sleep 0.01; done; new=four; {SAVE}; echo 5 >>$f
        sed -i s/5/five/ $f
    """, flags=["--fs", mode, "--write", state])
    anyone.execute("sh", "-c", f"until grep -q two {state}; do sleep 0.01; done")
    anyone.write(".new", "three\n", 0o640).rename(state)
    assert run.communicate("\n", timeout=30) == ("", "")
    assert state.read_text() == "four\nfive\n" and state.stat().st_mode & 0o777 == 0o640
    assert [path.name for path in anyone.home.glob(".[ap][go]*")] == [".agent.json"]


def test_a_link_in_place_of_such_a_file_copies_nothing_out(user):
    state, key = user.write(".agent.json", "one\n"), user.write(".netrc", "key")
    done = user.sh(f"rm {state}; ln -s {key} {state}", flags=[*WRITE, "--write", state])
    assert state.read_text() == "one\n" and "keeps its last content" in done.stderr


def test_the_write_flag_opens_a_real_folder(user):
    user.folder("out"), user.folder(".tool")
    user.sh("touch ../out/a ~/.tool/b", flags=[*WRITE, "--write", "../out", "--write", "~/.tool"])
    assert (user.home / "out/a").exists() and (user.home / ".tool/b").exists()
    assert "create it first" in user.run("true", flags=["--write", "nowhere"], status=125).stderr


@pytest.mark.parametrize("mode", ["workspace-write", "workspace-only"])
def test_a_commit_in_a_workspace_that_is_a_submodule(user, mode):
    repository(user, "library")
    work = repository(user)
    user.execute("git", "-c", "protocol.file.allow=always", "submodule", "add", "../library",
                 cwd=work)
    done = user.sh(f"echo two >file && {GIT} commit -qam Two", flags=["--fs", mode],
                   cwd=work / "library")
    assert done.stderr == "" and "Two" in user.execute("git", "log", cwd=work / "library").stdout
    user.write("other/.git", f"gitdir: {work}/.git/modules/library\n")
    user.run("touch", work / ".git/modules/library/planted", flags=WRITE, cwd=user.home / "other",
             status=1)


@pytest.mark.parametrize("has_mount_below", [False, True])
def test_settings_and_programs_that_stay_in_the_layer_are_named(user, has_mount_below):
    user.write(".config/nvim/init.lua", "real\n")
    meant = [".config/nvim/init.lua", ".config/nvim/lua/plugins/git.lua", ".local/bin/tool",
             ".m2/settings.xml"]
    state = [".config/go/telemetry/local/weekends", ".local/share/tool/state", ".m2/repository/a"]
    script = 'cd; for f; do mkdir -p "${f%/*}"; echo x >>"$f"; done'
    with (user.mounted(user.folder("disk"), user.folder(".mounted")) if has_mount_below
          else contextlib.nullcontext()):
        *named, hint = user.sh(script, *meant, *state, flags=WRITE).stderr.splitlines()
        assert user.sh(script, *state, flags=WRITE).stderr == ""
    assert sorted(named) == [f"postern: not saved in your home folder: {user.home}/{path}"
                             for path in meant]
    assert "--write" in hint
