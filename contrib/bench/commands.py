"""Times whole commands by the clock, inside `postern run` and outside, as an ordinary user."""

import base64
import contextlib
import functools
import hashlib
import io
import json
import os
import pathlib
import pwd
import random
import shutil
import statistics
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator

from lab import API, SECRET, WEB, Failure, Lab, Sample, Samples, Words, output_of, running
from proxies import postern_config

PACKAGES, FILES_A_PACKAGE = 200, 20
COMMITS, FILES_A_COMMIT = 100, 40
DELETED_FILES = 50_000
CALLS = 20
BARE, INSIDE, AGENT = "no sandbox", "postern", "postern agent"
# The namespaces that a run has.
BUBBLEWRAP = ["bwrap", "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc",
              "--dev-bind", "/", "/", "--proc", "/proc"]


def source_text(dice: random.Random, lines: int) -> bytes:
    return "".join(f"export const name{dice.getrandbits(32):x} = call({dice.random()}, value);\n"
                   for _ in range(lines)).encode()


@contextlib.contextmanager
def as_nobody() -> Iterator[None]:
    """To switch in the child would make Python fork the slow way, inside the timed span."""
    user, groups = pwd.getpwnam("nobody"), os.getgroups()
    os.setgroups([])
    os.setresgid(user.pw_gid, user.pw_gid, 0)
    os.setresuid(user.pw_uid, user.pw_uid, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups(groups)


class Home:
    """A new home folder with a workspace, and a config with the origins' CA and credential."""

    def __init__(self, lab: Lab, has_config: bool = True) -> None:
        self.lab, self.path = lab, pathlib.Path(tempfile.mkdtemp(dir=lab.folder))
        self.work = self.path / "work"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.path), "API_TOKEN": SECRET,
                    "npm_config_globalconfig": os.devnull}
        shutil.chown(self.path, "nobody")
        config = postern_config(lab, {})
        with as_nobody():
            self.work.mkdir()
            if has_config:
                lab.write(self.path / ".config/postern/postern.yaml", config)

    def time(self, contender: str, words: Words, given: bytes = b"") -> tuple[float, bytes]:
        """Returns the milliseconds and the output."""
        ca, env = str(self.lab.public_ca), self.env
        if contender == INSIDE:
            words = [self.lab.postern, "run", "--", *words]
        else:
            env = {**env, "NODE_EXTRA_CA_CERTS": ca, "GIT_SSL_CAINFO": ca}
        with as_nobody():
            start = time.perf_counter()
            output = output_of(words, given, self.work, env)
            return 1000 * (time.perf_counter() - start), output


def expect(what: str, found: int, expected: int) -> None:
    if found != expected:
        raise Failure(f"found {found} {what}, not {expected}")


def inside_and_outside(lab: Lab, turn: Callable[[str], Sample], rounds: int = 0) -> Samples:
    return lab.take_turns({name: functools.partial(turn, name) for name in (INSIDE, BARE)}, rounds)


def measure_start(lab: Lab) -> Samples:
    """The agent is a stand-in that exits at once, so only the set-up for it is timed."""
    home = Home(lab, has_config=False)
    with as_nobody():
        (home.path / "bin").mkdir()
        (home.path / "bin/claude").symlink_to("/bin/true")
    home.env.update(PATH=f"{home.path}/bin:{home.env['PATH']}", ANTHROPIC_API_KEY=SECRET)

    def turn(contender: str, words: Words, repeats: int) -> Sample:
        return {"cost": statistics.median(home.time(contender, words)[0] for _ in range(repeats))}
    return lab.take_turns({
        INSIDE: lambda: turn(INSIDE, ["true"], CALLS), BARE: lambda: turn(BARE, ["true"], CALLS),
        AGENT: lambda: turn(BARE, [lab.postern, "agent", "claude"], CALLS),
        "postern --version": lambda: turn(BARE, [lab.postern, "--version"], CALLS),
        "bubblewrap": lambda: turn(BARE, [*BUBBLEWRAP, "true"], CALLS),
        "sandbox-runtime": lambda: turn(BARE, [lab.peers / "node_modules/.bin/srt", "true"], 3)})


def publish_package(lab: Lab, name: str) -> dict[str, str]:
    """Returns its entry in a lock file."""
    dice, packed = random.Random(name), io.BytesIO()
    files = {f"{number}.js": source_text(dice, 60) for number in range(FILES_A_PACKAGE)}
    files["package.json"] = json.dumps({"name": name, "version": "1.0.0"}).encode()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    path = f"{name}/-/{name}-1.0.0.tgz"
    lab.write(f"www/{path}", packed.getvalue())
    digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    return {"version": "1.0.0", "resolved": f"https://{WEB.name}/{path}",
            "integrity": f"sha512-{digest}"}


def measure_npm(lab: Lab) -> Samples:
    names = [f"package{number}" for number in range(PACKAGES)]
    project = {"name": "project", "dependencies": dict.fromkeys(names, "1.0.0")}
    packages: dict[str, object] = {"": project}
    packages.update((f"node_modules/{name}", publish_package(lab, name)) for name in names)
    lock = {"lockfileVersion": 3, "packages": packages}

    def turn(contender: str) -> Sample:
        home = Home(lab)
        with as_nobody():
            lab.write(home.work / "package.json", json.dumps(project))
            lab.write(home.work / "package-lock.json", json.dumps(lock))
        spent, _ = home.time(contender, ["npm", "ci", "--no-audit", "--no-fund",
                                         "--no-update-notifier", f"--registry=https://{WEB.name}"])
        expect("installed files", len(list(home.work.glob("node_modules/*/*.js"))),
               PACKAGES * FILES_A_PACKAGE)
        shutil.rmtree(home.path)
        return {"cost": spent}
    return inside_and_outside(lab, turn)


def publish_repository(lab: Lab) -> None:
    dice, stream = random.Random(3), io.BytesIO()
    for commit in range(COMMITS):
        stream.write(b"commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n")
        for number in range(FILES_A_COMMIT):
            content = source_text(dice, 150)
            stream.write(b"M 644 inline %d/%d.js\ndata %d\n%s\n"
                         % (commit, number, len(content), content))
    repository = lab.folder / "git/project"
    output_of(["git", "init", "--bare", "--initial-branch=main", repository])
    output_of(["git", "-C", repository, "fast-import"], stream.getvalue())
    output_of(["git", "-C", repository, "repack", "-adb"])


def measure_clone(lab: Lab) -> Samples:
    def turn(contender: str) -> Sample:
        home = Home(lab)
        spent, _ = home.time(contender, ["git", "clone", "-q", f"https://{WEB.name}/git/project"])
        expect("cloned files", len(list(home.work.glob("project/*/*.js"))),
               COMMITS * FILES_A_COMMIT)
        shutil.rmtree(home.path)
        return {"cost": spent}
    with running(["fcgiwrap", "-s", f"unix:{lab.folder}/git.socket"], lab.folder / "git.log"):
        publish_repository(lab)
        return inside_and_outside(lab, turn)


def measure_trash(lab: Lab) -> Samples:
    """The files are empty. Otherwise the trash would gain by not freeing their blocks."""
    def turn(contender: str) -> Sample:
        home = Home(lab, has_config=False)
        with as_nobody():
            for number in range(DELETED_FILES):
                lab.write(home.work / f"tree/{number // 100}/{number}.txt", "")
        spent, _ = home.time(contender, ["rm", "-r", "tree"])
        expect("names left", len(list(home.work.iterdir())), 0)
        if contender == INSIDE:
            listing = home.time(BARE, [lab.postern, "trash", "list", "--json"])[1]
            expect("files in the trash", listing.count(b'.txt"'), DELETED_FILES)
        shutil.rmtree(home.path)
        return {"cost": spent}
    return inside_and_outside(lab, turn, min(lab.rounds, 3))


def measure_fetch(lab: Lab) -> Samples:
    """Calls in a row from one shell, less a run with only the first, which sets TLS up."""
    home, body = Home(lab), (lab.folder / "www/small").read_bytes()
    url = f"https://{API.name}/small"

    def turn(call: str, reply: bytes) -> Sample:
        script = f'for _ in $(seq "$0"); do {call}; done'
        empty, _ = home.time(INSIDE, ["sh", "-c", script, 1])
        spent, output = home.time(INSIDE, ["sh", "-c", script, CALLS + 1])
        expect("right replies", output.count(reply), CALLS + 1)
        return {"cost": (spent - empty) / CALLS}
    request = json.dumps({"url": url, "credentialRef": "api"})
    return lab.take_turns({
        "postern": lambda: turn(f"echo '{request}' | \"$POSTERN_FETCH\"", base64.b64encode(body)),
        "curl, in the same run": lambda: turn(f"curl -sS {url}", body)})
