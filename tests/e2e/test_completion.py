"""Each shell completes what --help lists."""

import os
import pathlib
import pty
import re
import select

import pytest

from wire import PATIENCE

SCRIPTS = pathlib.Path(__file__).parents[2] / "contrib/completion"
SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"],
             f". /usr/share/bash-completion/bash_completion; . {SCRIPTS}/postern"),
    "zsh": (["zsh", "-f"], f"fpath=({SCRIPTS} $fpath); autoload compinit; compinit -uD"),
    "fish": (["fish", "--no-config"], f"set fish_function_path $__fish_data_dir/functions; "
                                      f"source {SCRIPTS}/postern.fish"),
}
CASES = {
    "ser": "serve", "--json audit ver": "--json audit verify", "run --works": "run --workspace",
    "run --mode off": "run --mode offline", "run --fs=op": "run --fs=open",
    "audit list --reason metad": "audit list --reason metadata_address",
    "check --config some-f": "check --config some-file", "skill run som": "skill run some-dir",
    "run --timeout 1s -- sha512s": "run --timeout 1s -- sha512sum",
}


def test_every_command_and_flag_is_offered(postern):
    def offers(*words):
        return [line.split("\t")[0] for line in postern("--complete", *words).stdout.splitlines()]
    listing = postern("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = [re.split(r"\s{2,}", line.strip())[0].split() for line in listing.splitlines()]
    assert offers("") == list(dict.fromkeys(command[0] for command in commands))
    for command in commands:
        assert command[-1] in offers(*command[:-1], "")
        flags = re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", postern(*command, "-h").stdout, re.M)
        assert offers(*command, "-") == flags


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_works(postern, shell):
    argv, setup = SHELLS[shell]
    postern.write("some-file", "")
    postern.folder("some-dir")
    # It completes as postern does, and shows the line that it is run with.
    postern.write("bin/postern", f'#!/bin/sh\n[ "$1" = --complete ] && exec {postern.binary} "$@"\n'
                                 'echo "<ran>$*</ran>"\n', 0o700)
    ours, theirs = pty.openpty()
    postern.spawn("setsid", "-c", *argv, stdin=theirs, stdout=theirs, stderr=theirs,
                  env={"PATH": f"{postern.home}/bin:{postern.env['PATH']}", "TERM": "xterm"})

    def enter(keys):
        os.write(ours, keys.encode() + b"\n")
        shown = b""
        while not (ran := re.search(rb"<ran>(.*)</ran>", shown)):
            assert select.select([ours], [], [], PATIENCE)[0], shown
            shown += os.read(ours, 4096)
        return ran[1].decode().rstrip("/")
    try:
        enter(f"{setup}; postern")
        assert {typed: enter(f"postern {typed}\t") for typed in CASES} == CASES
    finally:
        os.close(ours)
        os.close(theirs)
