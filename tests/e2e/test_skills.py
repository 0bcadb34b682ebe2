"""`skill check` and `skill run`: a skill gets what it declares, and never more than the profile."""

import json
import pathlib
import shutil

import pytest

from origin import echo
from product import SECRET, pick
from skills import BROKER_ONLY, claim, make_skill, run_skill, with_paths
from wire import ok

EXAMPLES = pathlib.Path(__file__).parents[2] / "contrib/skills"
OFFLINE = {"network": False}


def example(postern, name):
    folder = shutil.copytree(EXAMPLES / name, postern.home / name)
    assert postern.json("skill", "check", folder)[0]["ok"]
    return folder


def faults(postern, skill, *flags):
    report, = postern.json("skill", "check", *flags, skill, status=1)
    return pick([each for each in report["findings"] if each["fails"]], "reason", "file", "line")


def line_with(skill, words):
    return [words in line for line in (skill / "SKILL.md").read_text().splitlines()].index(True) + 1


def test_the_python_example_uses_a_token_that_it_never_holds(anyone, new_origin):
    github = new_origin("api.github.com")
    github.routes["/repos/a/b"] = ok(json.dumps({
        "full_name": "a/b", "description": "A thing", "stargazers_count": 3,
        "open_issues_count": 1}).encode())
    anyone.configure(credentials=[anyone.credential(github, id="github")])
    done = run_skill(anyone, example(anyone, "github-repo"), "--repo", "a/b")
    assert (done.stdout, done.stderr) == ("a/b: A thing\n3 stars, 1 open issues\n", "")
    assert github.seen[0]["Authorization"] == f"Bearer {SECRET}"
    assert ("skill:github-repo", "github") in pick(anyone.audit(), "subject", "credential")


def test_the_node_example_saves_one_file(anyone, origin, home):
    origin.routes.update({"/page": ok(b"<p>hi"), "/gone": ok(status="404 Not Found")})
    skill = example(anyone, "save-page")
    run_skill(anyone, skill, "--url", origin.https("/page"), "--out", "page.html")
    run_skill(anyone, skill, "--url", origin.https("/gone"), "--out", "gone.html", status=1)
    assert {each.name: each.read_text() for each in (home / "work").iterdir()} == {
        "page.html": "<p>hi"}


@pytest.mark.parametrize("mode", ["controlled", "local-audit"])
def test_a_broker_only_skill_finds_neither_the_token_nor_a_way_out(anyone, origin, dns, mode):
    anyone.configure(mode=mode, credentials=[
        anyone.credential(origin, env="API_TOKEN"),
        anyone.credential(origin, id="second", **{"from": {"env": "SECOND"}})])
    code = f"""
        import glob, os, socket
        print(dict(os.environ))
        for path in [*glob.glob("/proc/[0-9]*/environ"), *glob.glob("/proc/[0-9]*/cmdline"),
                     "{anyone.home}/.secrets/api", "{anyone.config}"]:
            try:
                print(open(path, "rb").read())
            except OSError:
                pass
        for host in "{origin.name}", "{origin.address}":
            try:
                socket.create_connection((host, 80), 5)
            except OSError:
                print("no way out")
        """
    skill = make_skill(anyone, code, "python", permissions=BROKER_ONLY, credentials=[claim(origin)],
                       env=["API_TOKEN", "SECOND"])
    said = run_skill(anyone, skill, env={"SECOND": "second-" + SECRET, "API_TOKEN": SECRET}).stdout
    assert "'AGENTVIS_BROKER_MODE': 'explicit'" in said and said.count("no way out") == 2
    assert SECRET not in said and "proxy" not in said.lower() and "credentials" not in said
    assert origin.connection_count == 0 and dns.questions == []


def test_a_skill_written_for_agentvis_finds_its_helper(postern, origin):
    code = f"""
        set -e
        test "$AGENTVIS_BROKER_PIPE" -a "$AGENTVIS_BROKER_TOKEN" -a -d "$AGENTVIS_SKILL_PACKAGE_DIR"
        for helper in "$AGENTVIS_BROKER_FETCH" agentvis-broker-fetch; do
            echo '{{"method": "GET", "url": "{origin.https()}", "headers": []}}' | "$helper"
        done
        """
    skill = make_skill(postern, code, permissions={**BROKER_ONLY, "longRunning": True}, maxOutput=9,
                       top={"triggers": ["\u90ae\u4ef6"], "metadata": "free text"})
    manifest = skill / "SKILL.md"
    manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes().replace(b"\n", b"\r\n"))
    run_skill(postern, skill)
    assert len(origin.seen) == 2


def test_only_declared_variables_pass_and_only_if_the_profile_would(postern):
    skill = make_skill(postern, 'echo "$ONE,$TWO,$THREE"', env=["ONE"],
                       top={"metadata": {"agentos": {"requires": {"env": ["TWO"]}}}})
    given = {"ONE": "1", "TWO": "2", "THREE": "3"}
    assert run_skill(postern, skill, env=given).stdout == "1,2,\n"
    postern.configure(env={"strict": True, "pass": ["T*"]})
    assert run_skill(postern, skill, env=given).stdout == ",2,\n"


def test_arguments_are_checked_before_anything_runs(postern):
    skill = make_skill(postern, 'printf "[%s]" "$@"', argsSchema=[
        {"name": "repo", "type": "string", "required": True},
        {"name": "limit", "type": "number", "min": 1}, {"name": "all", "type": "boolean"},
        {"name": "sort", "type": "string", "allowedValues": ["new", "old"]}])
    assert run_skill(postern, skill, "--all", "True", "--repo", "$(a) b", "--limit=2.5").stdout == (
        "[--all][--repo][$(a) b][--limit=2.5]")
    assert run_skill(postern, skill, "--repo", "--all", "--all=false").stdout == "[--repo][--all]"
    for args, words in [("", "--repo is required"), ("--repo", "needs a value"),
                        ("--repo a --repo b", "twice"), ("--rep a", "no --rep"), ("a", "no name"),
                        ("--limit 0x1", "needs a number"), ("--limit 0", "at least 1"),
                        ("--sort top", "listed values"), ("--all=2", "true, false")]:
        done = run_skill(postern, skill, *args.split(), status=125)
        assert words in done.stderr and "[--sort new|old]" in done.stderr and not done.stdout


def test_the_status_and_the_timeout_are_a_runs(postern):
    run_skill(postern, make_skill(postern, "exit 7"), status=7)
    run_skill(postern, make_skill(postern, "sleep 60", timeout=0.2), status=124)
    run_skill(postern, make_skill(postern, "sleep 60"), flags=["--timeout", "200ms"], status=124)


TRY = """
    can() { if (eval "$2") >/dev/null 2>&1; then echo "$1"; fi; }
    """


def test_a_skill_sees_only_the_files_that_it_declares(anyone, home):
    for name in "in/a", "in/hidden", "out/old", "beside", "../private":
        anyone.write(f"work/{name}".replace("work/../", ""), "text")
    anyone.configure(filesystem={"hide": ["~/work/in/hidden"], "show": ["~/private"]})
    skill = make_skill(anyone, TRY + """
        can read-own 'cat "$0"'; can write-own 'touch "$0"'; can add-own 'touch "$0.new"'
        can read-in 'cat in/a'; can write-in 'touch in/a'; can hidden 'grep text in/hidden'
        can write-out 'echo new > out/new && rm out/old'
        can read-beside 'cat beside'; can write-beside 'touch new'; can private 'cat ~/private'
        can scratch 'touch "$TMPDIR/a" /tmp/a ~/a'
        """, **with_paths(src="readOnly", out="readWrite"))
    assert run_skill(anyone, skill, "--src", "in", f"--out={home}/work/out").stdout.split() == [
        "read-own", "read-in", "write-out", "scratch"]
    assert [each.name for each in (home / "work/out").iterdir()] == ["new"]
    assert not (home / "a").exists()


@pytest.mark.parametrize("shared_folder", ["~", "~/.."])
def test_a_shared_folder_keeps_its_protected_parts(postern, home, shared_folder):
    postern.write(".bashrc", "text")
    postern.write(".ssh/id_ed25519", "text")
    postern.configure()
    skill = make_skill(postern, TRY + """
        can write 'touch ~/new'; can own 'touch "$0"'; can start-up 'echo >> ~/.bashrc'
        can key 'grep text ~/.ssh/id_ed25519'; can config 'echo >> ~/.config/postern/postern.yaml'
        """, **with_paths(out="readWrite"))
    assert run_skill(postern, skill, "--out", shared_folder).stdout.split() == ["write"]
    assert (home / "new").exists()


@pytest.mark.parametrize("fs, argument, path", [
    ("open", "--src", ".ssh/id_ed25519"), ("open", "--src", "link"),
    ("open", "--src", ".local/state/postern"), ("open", "--src", "/proc/1"),
    ("open", "--out", ".ssh/authorized_keys"), ("open", "--out", ".bashrc"),
    ("open", "--out", "skill/new"), ("open", "--out", "no/such/folder"),
    ("workspace-write", "--out", "notes"), ("workspace-only", "--src", "notes"),
])
def test_a_path_that_the_profile_withholds_is_a_conflict(postern, home, fs, argument, path):
    (home / "link").symlink_to(postern.write(".ssh/id_ed25519", "text"))
    postern.write("notes", "text")
    skill = make_skill(postern, "echo started", **with_paths(src="readOnly", out="readWrite"))
    existed = (home / path).exists() or "state" in path
    done = run_skill(postern, skill, argument, home / path, flags=["--fs", fs], status=126)
    assert "skill_conflict" in done.stderr and argument in done.stderr and not done.stdout
    assert (home / path).exists() == existed


def test_a_runtime_brings_its_packages(postern, home):
    postern.execute("/usr/bin/python3", "-m", "venv", "--without-pip", "venv")
    next(home.glob("venv/lib/*/site-packages")).joinpath("extra.py").write_text("print('found')")
    skill = make_skill(postern, "import extra", "python")
    assert run_skill(postern, skill, env={"PATH": f"{home}/venv/bin:/usr/bin"}).stdout == "found\n"
    version = next(home.glob("venv/lib/*")).name
    postern.write(f".local/lib/{version}/site-packages/extra.py", "print('own')")
    assert run_skill(postern, skill, env={"PATH": "/usr/bin"}).stdout == "own\n"
    assert "install it" in run_skill(postern, skill, env={"PATH": "/none"}, status=127).stderr


def test_a_direct_skill_has_the_proxy_and_only_the_credentials_it_names(postern, origin):
    postern.configure(credentials=[postern.credential(origin, env="API_TOKEN")])
    code = f'curl -sSf -x "$AGENTVIS_BROWSER_PROXY_SERVER" {origin.https()}; echo " $API_TOKEN"'
    direct = {"network": True, "networkMode": "direct"}
    assert run_skill(postern, make_skill(postern, code, permissions=direct)).stdout == "ok \n"
    said = run_skill(postern, make_skill(postern, code, permissions=direct, env=["API_TOKEN"]))
    assert len(said.stdout.split()) == 2 and SECRET not in said.stdout
    assert [each["Authorization"] for each in origin.seen] == [None, f"Bearer {SECRET}"]


def test_a_finding_in_the_code_is_recorded_and_the_kernel_holds(postern, origin):
    skill = make_skill(postern, f"false && reboot\ncurl -sf {origin.http()} || echo held",
                       permissions=OFFLINE)
    assert run_skill(postern, skill, flags=["--mode", "local-audit"]).stdout == "held\n"
    assert pick(postern.audit("--decision", "audit"), "reason") == [
        "risky_script", "skill_conflict"]
    assert origin.connection_count == 0


def test_a_conflict_with_the_profile_stops_the_run(postern):
    brokered = make_skill(postern, "echo started", permissions=BROKER_ONLY)
    assert not run_skill(postern, brokered, flags=["--mode", "offline"], status=126).stdout
    assert faults(postern, brokered, "--mode", "offline") == [
        ("skill_conflict", "SKILL.md", line_with(brokered, "networkMode"))]
    skill = make_skill(postern, 'echo "[$DISPLAY]"', permissions={"desktopControl": True})
    assert "desktop: true" in run_skill(postern, skill, status=126).stderr
    assert postern.refusals("reason", "subject") == [("skill_conflict", "skill:demo")] * 2
    postern.configure(desktop=True)
    assert run_skill(postern, skill, env={"DISPLAY": ":9"}).stdout == "[:9]\n"
    plain = make_skill(postern, 'echo "[$DISPLAY]"')
    assert run_skill(postern, plain, env={"DISPLAY": ":9"}).stdout == "[]\n"


@pytest.mark.parametrize("permissions, code, is_told", [
    (BROKER_ONLY, "exit 1", True), ({"network": True}, "exit 1", True), (OFFLINE, "exit 1", False),
    (BROKER_ONLY, "exit 0", False),
    (BROKER_ONLY, """echo '{"url": "https://nowhere.example.com"}' | $POSTERN_FETCH""", False),
])
def test_failing_without_the_broker_gets_a_diagnostic(postern, permissions, code, is_told):
    done = run_skill(postern, make_skill(postern, code, permissions=permissions), status=None)
    assert ("broker_unused" in done.stderr) == is_told
    assert pick(postern.audit("--decision", "diagnostic"), "reason") == ["broker_unused"] * is_told


LEGACY = """
    import json, socket, sys
    targets = [("imap", "imap.example.com", 993), ("smtp", "smtp.example.com", "465")]
    if sys.argv[1:] == ["--account", "work", "--action", "network_targets"]:
        try:
            socket.create_connection(("imap.example.com", 993), 5).recv(1)
        except OSError:
            print("reading the account")
        print(json.dumps({"targets": [dict(zip(["protocol", "host", "port"], each))
                                      for each in targets]}, indent=1))
        sys.exit()
    for _, host, port in targets * 2:
        with socket.create_connection((host, int(port)), 5) as peer:
            peer.sendall(b"x")
            print(peer.recv(1).decode(), end="")
    """


def test_a_legacy_skill_asks_for_its_grants_together(postern, new_server):
    servers = [new_server("imap.example.com", 993, echo), new_server("smtp.example.com", 465, echo)]
    skill = make_skill(postern, LEGACY, "python",
                       top={"agentvisNetworkEntrypoints": {"./main.py": "legacyNonHttp"}})
    args = "--action", "sync", "--account", "work"
    told = run_skill(postern, skill, *args, status=126).stderr
    waiting = postern.json("approvals")
    assert sorted(pick(waiting, "subject", "host", "port")) == [
        ("skill:demo", "imap.example.com", 993), ("skill:demo", "smtp.example.com", 465)]
    assert [server.connection_count for server in servers] == [0, 0]
    for each, term in zip(waiting, ["once", "1h"]):
        assert each["id"] in told
        postern("approve", each["id"], "--for", term)
    assert run_skill(postern, skill, *args).stdout == "xxxx"
    run_skill(postern, skill, *args, status=126)
    assert len(postern.json("approvals")) == 1


def test_a_legacy_skill_with_no_preflight_still_runs(postern):
    skill = make_skill(postern, "echo hello", top={"agentvisNetwork": "legacyNonHttp"})
    done = run_skill(postern, skill)
    assert done.stdout == "hello\n" and "network_targets" in done.stderr


def test_check_says_what_a_skill_could_do(postern, origin, new_origin):
    postern.configure(credentials=[postern.credential(origin)],
                      network={"default": "deny", "allow": ["*.example.com"]})
    skill = make_skill(postern, credentials=[claim(origin, new_origin("more.example.com"))],
                       **with_paths(out="readWrite"))
    said = postern("skill", "check", skill / "SKILL.md").stdout
    for words in ["allows *.example.com.", f"api, sent only to {origin.name}:443.",
                  "reads and writes the path in --out", "desktop      No.", "goes to fewer"]:
        assert words in said


def test_check_counts_the_profiles_named_lists(postern):
    postern.configure(lists={"ours": ["example.com"]},
                      network={"default": "deny", "allow": [{"list": "ours"}]})
    skill = make_skill(postern, permissions={"network": True})
    assert "allows the hosts in its lists." in postern("skill", "check", skill).stdout


def test_a_guide_is_valid_and_has_nothing_to_run(postern):
    skill = postern.write("guide/SKILL.md", "---\nname: guide\n---\nRun the script.\n").parent
    postern.write("guide/get.py", "import requests\nrequests.get(url)\n")
    assert pick(postern.json("skill", "check", skill), "ok", "kind", "findings") == [
        (True, "guide", [])]
    assert "postern run" in run_skill(postern, skill, status=125).stderr


CLAIM = {"id": "a", "hosts": ["a.example.com"]}


@pytest.mark.parametrize("keys, place", [
    ({"permissions": {"network": False, "networkMode": "brokerOnly"}}, "networkMode"),
    ({"credentials": [CLAIM]}, "id: a"),
    ({"permissions": BROKER_ONLY, "credentials": [CLAIM, {**CLAIM, "id": "A"}]}, "id: A"),
    ({"permissions": {"filesystem": [{"fromArg": "path"}]}}, "fromArg"),
    ({"entry": "../outside.sh"}, "entry"), ({"entry": "link.sh"}, "entry"),
    ({"entry": "missing.sh"}, "entry"),
    ({"permissions": OFFLINE, "top": {"agentvisNetwork": "legacyNonHttp"}}, "agentvisNetwork"),
])
def test_a_manifest_that_contradicts_itself_never_runs(postern, keys, place):
    skill = make_skill(postern, "echo started", **keys)
    (skill / "link.sh").symlink_to(postern.write("outside.sh", "echo started"))
    assert faults(postern, skill) == [("skill_conflict", "SKILL.md", line_with(skill, place))]
    assert not run_skill(postern, skill, status=126).stdout


@pytest.mark.parametrize("permissions, name, code, reason", [
    (OFFLINE, "lib/a.py", "import requests\nrequests.get(url)", "skill_conflict"),
    (OFFLINE, "a.js", "\nawait fetch(url)", "skill_conflict"),
    (BROKER_ONLY, "a.py", "\nurllib.request.urlopen(url)", "skill_conflict"),
    (BROKER_ONLY, "a.js", "process.env.POSTERN_FETCH\nrequire('node:net').connect(1)",
     "skill_conflict"),
    (BROKER_ONLY, "a.py", '\nask({"credentialRef": "other"})', "skill_conflict"),
    ({}, "a.py", "\npyautogui.click()", "skill_conflict"),
    ({}, "tool", "#!/bin/sh\nrm -rf ~", "risky_script"),
])
def test_code_that_contradicts_the_manifest_fails_the_check(postern, permissions, name, code,
                                                            reason):
    postern.write(f"skill/{name}", code)
    postern.write("skill/node_modules/b/b.js", "fetch(url)")
    assert faults(postern, make_skill(postern, permissions=permissions)) == [(reason, name, 2)]


def test_a_client_kept_beside_the_helper_and_a_slip_do_not_fail_the_check(postern):
    skill = make_skill(postern, 'if not os.getenv("AGENTVIS_BROKER_FETCH"): urlopen(url)', "python",
                       permissions={**BROKER_ONLY, "filesytem": []})
    assert "Did you mean filesystem?" in postern("skill", "check", skill).stdout


@pytest.mark.parametrize("text, words", [
    ("# No front matter\n", "SKILL.md:1: there is no front matter"),
    ("---\ndescription: a\n---\n", "has no name"),
    ("---\nname: a\nb: [\n---\n", "not valid YAML"),
    ("---\nname: a\nname: b\n---\n", "SKILL.md:3: name: the key is repeated"),
    ("---\nname: a\nexecution:\n  runtime: ruby\n---\n", "SKILL.md:4: runtime"),
    ("---\nname: a\nexecution: {runtime: node}\n---\n", "and an entry"),
    ("---\nname: a\nexecution:\n  credentials: [{id: a, hosts: ['*.a.org']}]\n---\n", "exact host"),
])
def test_a_broken_manifest_is_explained(postern, text, words):
    skill = postern.write("skill/SKILL.md", text).parent
    assert words in postern("skill", "check", skill, status=1).stderr
    assert words in run_skill(postern, skill, status=125).stderr


def test_a_skill_saves_its_results_only_where_the_user_gives_a_folder(postern, home):
    postern.write("work/private", "mine")
    skill = make_skill(postern, 'cat private; echo made >"${AGENTVIS_DELIVERABLE_DIR:-.}/a.txt"',
                       permissions=OFFLINE)
    said = run_skill(postern, skill, status=1).stderr
    assert "add --output DIR" in said and "filesystem.write" not in said
    assert run_skill(postern, skill, flags=["--output", "results"]).stdout == ""
    assert (home / "work/results/a.txt").read_text() == "made\n"
    assert "not a folder" in run_skill(postern, skill, flags=["--output", "private"],
                                       status=125).stderr
    postern.folder(".ssh")
    assert "skill_conflict" in run_skill(postern, skill, flags=["--output", home / ".ssh"],
                                         status=126).stderr


def test_check_points_out_a_key_with_the_wrong_indent(postern):
    skill = make_skill(postern, top={"permissions": OFFLINE})
    assert "Did you mean execution.permissions?" in postern("skill", "check", skill).stdout


def test_a_skills_name_keeps_the_logs_columns_in_line(postern):
    run_skill(postern, make_skill(postern, "exit 7", top={"name": "github-repo"},
                                  permissions=BROKER_ONLY), status=7)
    header, started, diagnostic = postern("audit", "list").stdout.splitlines()
    assert header.index("STATUS") == started.index(" 7 ") + 1
    assert header.index("REASON") == diagnostic.index("broker_unused")
