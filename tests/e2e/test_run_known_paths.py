"""The built-in lists of hidden, protected and watched paths, and what lifts them."""

import re

import pytest

from test_run_files import GIT, repository
from test_run_guards import shell


def test_registries_and_key_rings_are_hidden(user):
    stores = [user.write(path, "key") for path in (
        ".local/share/gem/credentials", ".local/share/uv/credentials/credentials.toml",
        ".config/pypoetry/auth.toml", ".config/helm/registry/config.json", ".dockercfg",
        ".gnupg/secring.gpg", ".aws/boto/cache/a.json", ".config/zen/a/key4.db", "pass/a.gpg",
        "glab/config.yml")]
    stores.append(user.write(".ssh/work.ppk", "PuTTY-User-Key-File-3: ssh-ed25519\n"))
    moved = {"PASSWORD_STORE_DIR": f"{user.home}/pass", "GLAB_CONFIG_DIR": f"{user.home}/glab"}
    assert user.run("cat", *stores, env=moved, status=1).stdout == ""


def test_each_of_npms_files_keeps_its_own_settings_and_loses_its_token(user):
    files = [user.write(path, f"name={number}\n//a.example.com/:_authToken=key\n")
             for number, path in enumerate([".npmrc", "npm/.npmrc", ".config/pnpm/rc"])]
    done = user.run("cat", *files, env={"NPM_CONFIG_USERCONFIG": str(files[1])})
    assert done.stdout == "name=0\nname=1\nname=2\n"


def test_a_file_that_is_turned_off_with_dev_null_leaves_that_device_alone(anyone):
    (anyone.home / ".netrc").symlink_to("/dev/null")
    (anyone.folder("work") / ".env").symlink_to("/dev/null")
    anyone.configure(filesystem={"hide": ".env"})
    done = anyone.sh("echo x >/dev/null && test -c /dev/null", env={"KUBECONFIG": "/dev/null"})
    assert done.stderr == ""


@pytest.mark.parametrize("folder, store", [
    (".local/share", "keyrings/login.keyring"), ("snap", "firefox/common/key4.db"),
    (".var/app", "com.google.Chrome/Cookies"), (".config", "gcloud/credentials.db")])
def test_showing_a_folder_of_many_programs_shows_no_key_store_in_it(user, folder, store):
    paths = user.write(f"{folder}/{store}", "key"), user.write(f"{folder}/other", "other")
    user.configure(filesystem={"mode": "workspace-only", "show": f"~/{folder}"})
    done = user.run("cat", *paths, env={"XDG_CONFIG_HOME": f"{user.home}/xdg",
                                        "POSTERN_CONFIG": str(user.config)}, status=1)
    assert done.stdout == "other"


def test_writing_the_top_of_the_repository_lifts_no_protection_there(user):
    envrc = user.write("work/.envrc", "old")
    work = repository(user)
    user.sh("echo new >../.envrc", flags=["--fs", "workspace-write", "--write", work],
            cwd=user.folder("work/part"), status=2)
    assert envrc.read_text() == "old"


def test_the_settings_of_a_linked_worktree_are_watched(user):
    repository(user)
    shell(user, "git worktree add -q ../linked; git worktree add -q ../spare")
    done = user.sh(f"""git config extensions.worktreeConfig true; {GIT} worktree remove ../spare
        git config --worktree core.fsmonitor x""", cwd=user.home / "linked")
    (line,) = done.stderr.splitlines()
    assert "linked/config.worktree has a change in core.fsmonitor" in line


def test_start_up_files_in_the_config_folder_are_watched(user):
    user.write(".config/git/config", "[core]\nhooksPath = ~/hooks\n")
    names = ["hooks/pre-push", ".config/tmux/tmux.conf", ".config/opencode/commands/a.md",
             ".opencode/plugins/a.js", ".gemini/extensions/a/b.js", ".claude/skills/a/SKILL.md"]
    done = user.sh('cd; for f; do mkdir -p "${f%/*}"; echo x >"$f"; done', *names)
    assert sorted(re.findall(rf"{user.home}/(\S+) is new", done.stderr)) == sorted(names)
