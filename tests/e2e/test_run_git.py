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
