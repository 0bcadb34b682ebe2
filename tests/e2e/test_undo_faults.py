"""A change that the supervisor cannot look at does not happen."""

import os
import resource

import pytest


def attempt_with(postern, spare, acts):
    """What each Python expression fails with while postern can open that many descriptors."""
    child = postern.start_run(f"""exec python3 -u -c 'if True:
        import os
        print()
        input()
        for act in [{", ".join(f"lambda: {act}" for act in acts)}]:
            try:
                print(act())
            except OSError as error:
                print(error.strerror)
        input()'""")
    limits = resource.prlimit(child.pid, resource.RLIMIT_NOFILE)
    free = sorted(set(range(999)) - set(map(int, os.listdir(f"/proc/{child.pid}/fd"))))
    resource.prlimit(child.pid, resource.RLIMIT_NOFILE, (free[spare], limits[1]))
    print(file=child.stdin, flush=True)
    said = [child.stdout.readline() for _ in acts]
    resource.prlimit(child.pid, resource.RLIMIT_NOFILE, limits)
    child.communicate("\n")
    return said


def test_without_descriptors_a_change_fails_and_loses_nothing(postern):
    kept = [postern.write(f"work/{name}/file", "mine") for name in ("written", "deleted")]
    said = attempt_with(postern, 0, ['open("written/file", "w")', 'os.unlink("deleted/file")'])
    assert said == ["Too many open files\n"] * 2
    assert [path.read_text() for path in kept] == ["mine"] * 2


def test_with_one_descriptor_left_no_folder_passes_for_the_runs_own(postern):
    """That one opens the folder as the run sees it, and none is left to find it on the host."""
    kept = postern.write("work/folder/file", "mine")
    said = attempt_with(postern, 1, [f'os.unlink("{kept}")', f'os.unlink("{kept}")',
                                     f'open("{kept}.new", "x")'])
    assert said == ["Too many open files\n"] * 3
    assert os.listdir(kept.parent) == ["file"]


@pytest.mark.parametrize("spare", [0, 1])
def test_without_descriptors_no_program_starts_unscreened(postern, spare):
    assert attempt_with(postern, spare, ['os.execv("/bin/echo", ["echo", "started"])']) == [
        "Too many open files\n"]
