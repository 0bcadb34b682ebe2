"""git's daily commands in a run, where it tracks files that are protected or hidden."""

import pytest

from test_run_files import FILE_MODES, GIT, repository
from test_run_guards import SETTINGS, shell


def without_settings(user):
    """`plain` has no protected folders, and `main` has two."""
    work = repository(user)
    user.write(f"work/{SETTINGS}", "{}\n"), user.write("work/.claude/commands/a.md", "a")
    shell(user, f"git branch plain; git add -A; {GIT} commit -qm Settings")
    return work


@pytest.mark.parametrize("mode", FILE_MODES)
def test_git_removes_and_remakes_the_folders_of_protected_files(user, mode):
    work = without_settings(user)
    done = user.sh(f"""git checkout -q plain; ls -A; git checkout -q main; git status -s
        echo x >{SETTINGS} || mv .vscode moved || git checkout -q plain
    """, flags=["--fs", mode])
    assert done.stdout == ".git\nfile\n" and not (work / ".vscode").exists()
    assert user.refusals("path") == [f"{work}/{SETTINGS}", f"{work}/.vscode"]
    assert shell(user, "git status -sb") == "## plain\n"
    user("undo", cwd=work)
    assert shell(user, f"git status -sb; cat {SETTINGS}") == "## main\n{}\n"


def test_git_stashes_and_pulls_a_protected_file(user):
    work = without_settings(user)
    shell(user, f"""git clone -q . ../theirs; echo mine >{SETTINGS}; cd ../theirs
        git rm -qr .claude; {GIT} commit -qm Theirs""")
    done = user.sh(f"""set -e; {GIT} stash -q; cat {SETTINGS}; git pull -q --ff-only ../theirs
        git stash pop -q; git diff --name-only; {GIT} commit -qam Mine""")
    assert done.stdout == f"{{}}\n{SETTINGS}\n" and not (work / ".claude").exists()
    assert shell(user, f"git status -s; git show HEAD:{SETTINGS}") == "mine\n"


def test_no_other_program_moves_those_folders(anyone):
    work = without_settings(anyone)
    done = anyone.sh("""for attempt in 'mv .claude x' 'rm -r .vscode' 'unshare -Urm mv .vscode x'
        do sh -c "$attempt" && echo "$attempt"; done; true""")
    assert done.stdout == "" and (work / SETTINGS).exists() and not (work / "x").exists()


def with_hidden_file(user):
    """`theirs` changes another file than `main` does, and `rotated` the hidden one."""
    user.write("work/.env", "old\n")
    repository(user)
    shell(user, f"""git checkout -qb theirs; echo >new; git add new; {GIT} commit -qm Theirs
        git checkout -qb rotated main; echo new >.env; {GIT} commit -qam Rotated
        git checkout -q main; echo two >file; {GIT} commit -qam Ours""")
    user.configure(filesystem={"hide": ".env"})


def test_a_stash_that_a_hidden_file_stops_loses_nothing_and_names_the_way_round(user):
    with_hidden_file(user)
    done = user.sh(f"echo three >file; {GIT} stash -q; git stash pop -q")
    assert "git update-index --skip-worktree FILE" in done.stderr
    assert shell(user, "git status -s; cat .env file") == " M file\nold\nthree\n"
    shell(user, "git update-index --skip-worktree .env")
    done = user.sh(f"""set -e; {GIT} stash -q; git status -s; git diff; git add -A
        {GIT} pull -q --no-rebase . theirs; git reset -q --hard HEAD~; {GIT} rebase -q theirs
        git stash pop -q; {GIT} commit -qam Three; ! git checkout -q rotated 2>/dev/null""")
    assert (done.stdout, done.stderr) == ("", "")
    assert shell(user, "git status -sb; git show HEAD:.env HEAD:file") == "## main\nold\nthree\n"


def test_a_hidden_file_that_a_checkout_left_behind_is_named_at_exit(user):
    with_hidden_file(user)
    assert user.sh("git add -u; git checkout -q theirs").stderr == ""
    done = user.sh("git add -u; git checkout -q rotated", status=None)
    assert f"{user.home}/work/.env is hidden, so git could not bring it up" in done.stderr
    assert shell(user, "git status -s; cat .env") == " M .env\nold\n"
