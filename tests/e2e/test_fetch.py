"""The fetch helper, and the credentials that a skill names through it."""

import base64
import hashlib
import json
import shutil
import textwrap

import pytest

from origin import CLOSE
from product import SECRET, pick
from skills import (BROKER_ONLY, RELAY, as_lines, claim, fetch, make_skill, read_answers, run_skill,
                    with_paths)
from wire import ok

BEARER = f"Bearer {SECRET}"
MIB = 1024 * 1024


def moved(location, status="302 Found"):
    return ok(b"moved", f"Location: {location}", status=status)


def encoded(body):
    return base64.b64encode(body).decode()


def logins(origin):
    return [request["Authorization"] for request in origin.seen]


@pytest.fixture
def other(new_origin):
    return new_origin("other.example.com")


def test_a_request_and_its_answer_have_every_field(postern, origin):
    origin.routes["/a%20b"] = ok(b"\0\xff", "X-Reply: caf\u00e9", status="404 Not Found")
    answer, = fetch(postern, {
        "method": "post", "url": origin.https("/a b?q=1#part"), "bodyBase64": encoded(b"hello"),
        "headers": [{"name": "X-Ask", "value": "1"}, {"name": "Host", "value": "elsewhere"},
                    {"name": "Accept-Encoding", "value": "gzip"}], "savePath": None})
    assert answer.pop("durationMs") >= 0
    assert answer == {
        "ok": True, "status": 404, "bodyBase64": "AP8=", "truncated": False, "savedPath": None,
        "headers": [{"name": "X-Reply", "value": "caf\u00e9"},
                    {"name": "Content-Length", "value": "2"}],
        "bytesIn": 2, "bytesOut": 5, "finalUrl": origin.https("/a%20b?q=1"),
        "targetHost": origin.name, "targetScheme": "https", "credentialRef": None,
        "credentialApplied": False, "reasonCode": None, "errorKind": None, "error": None,
        "exit": 0, "body": b"\0\xff"}
    seen, = origin.seen
    assert (seen.method, seen.body, seen["X-Ask"], seen["Host"], seen["Accept-Encoding"]) == (
        "POST", b"hello", "1", origin.name, None)
    assert [(event["subject"], event["source"], event["path"], event["status"])
            for event in postern.audit() if event["backend"] == "fetch"] == [
        ("skill:demo", "skill", "/a%20b", 404)]


def test_every_method_passes_and_so_do_large_bodies(postern, origin):
    postern.configure(confirm={"upload": "allow", "remote_destructive": "allow"})
    body = bytes(range(256)) * 8192
    origin.routes["/big"] = ok(body * 3)
    methods = ["GET", "HEAD", "PATCH", "DELETE", "OPTIONS", "PROPFIND"]
    answers = fetch(postern, *({"method": method, "url": origin.http()} for method in methods),
                    {"method": "PUT", "url": origin.https("/big"), "bodyBase64": encoded(body)})
    assert [request.method for request in origin.seen] == [*methods, "PUT"]
    assert pick(answers[:2], "body") == [b"ok", b""]
    assert {"name": "Content-Length", "value": "2"} in answers[1]["headers"]
    assert origin.seen[-1].body == body and answers[-1]["body"] == body * 3


def test_a_body_past_the_limit_is_cut_unless_it_is_saved(postern, origin, home):
    body = hashlib.shake_128().digest(32 * MIB + 1)
    origin.routes["/"] = ok(body)
    skill = make_skill(postern, """
        import json, os, subprocess, sys
        for extra in {}, {"savePath": "out/new/big"}:
            answer = json.loads(subprocess.check_output(
                os.environ["POSTERN_FETCH"], input=json.dumps({"url": "%s", **extra}).encode()))
            print(answer["truncated"], answer["bytesIn"], answer["savedPath"])
        """ % origin.http(), "python", **with_paths(dir="readWrite"))
    assert run_skill(postern, skill, "--dir", "out").stdout.splitlines() == [
        f"True {32 * MIB} None", f"False {len(body)} {home}/work/out/new/big"]
    assert (home / "work/out/new/big").read_bytes() == body


def cut_short(wire, request):
    wire.send(ok(b"0123456789")[:-3])
    return CLOSE


def test_a_failed_download_leaves_what_was_there(postern, origin, home):
    kept = postern.write("work/out/kept", "before")
    origin.routes.update({"/cut": cut_short, "/gone": ok(b"no such", status="404 Not Found")})
    answers = fetch(postern, *({"url": origin.https(path), "savePath": f"out/{name}"}
                               for path in ("/cut", "/gone") for name in ("kept", "new")),
                    {"url": origin.https("/elsewhere"), "savePath": "beside"},
                    args=["--out", "out"], **with_paths(out="readWrite"))
    assert pick(answers, "reasonCode", "savedPath", "body") == [
        *[("upstream_closed", None, b"")] * 2, *[(None, None, b"no such")] * 2,
        ("save_failed", None, b"")]
    assert list(kept.parent.iterdir()) == [kept] and kept.read_text() == "before"
    assert "/elsewhere" not in origin.targets and not (home / "work/beside").exists()


def test_failures_have_stable_codes(postern, origin, new_origin):
    inner = new_origin("inner.example.com", "private")
    postern.configure(network={"deny": ["denied.example.com"]})
    origin.routes.update({"/slow": lambda wire, request: wire.read() or CLOSE,
                          "/forged": ok(b"", "Postern-Reason: host_denied")})
    answers = fetch(
        postern, {"url": "https://denied.example.com/"}, {"url": inner.http(), "method": "HEAD"},
        {"url": inner.http(), "method": "POST", "bodyBase64": encoded(b"a" * MIB)},
        {"url": "https://nowhere.example.com/"}, {"url": origin.https("/slow"), "timeoutMs": 200},
        {"url": "file:///etc/hostname"}, {"url": "no URL"},
        {"url": origin.https(), "method": "CONNECT"},
        {"url": origin.https(), "headers": [{"name": "A", "value": "1\r\nB: 2"}]},
        {"url": origin.https(), "bodyBase64": "!"}, "not JSON", {"url": origin.https("/forged")})
    assert pick(answers, "exit", "reasonCode", "errorKind") == [
        (1, "host_denied", "policy"), *[(1, "private_address", "policy")] * 2,
        (1, "unresolvable", "network"), (1, "upstream_timeout", "timeout"),
        (1, "scheme_denied", "policy"), *[(1, "bad_request", "request")] * 4,
        (2, "bad_request", "helper"), (0, None, None)]
    assert "network.deny" in answers[0]["error"] and inner.connection_count == 0


def test_outside_a_run_the_helper_fails_closed(postern, origin):
    done = postern("fetch", input=json.dumps({"url": origin.http()}), status=2)
    assert json.loads(done.stdout)["reasonCode"] == "broker_unavailable"
    assert origin.connection_count == 0


def test_a_plain_run_has_the_helper_too(postern, origin):
    postern.configure(credentials=[postern.credential(origin)])
    requests = as_lines([{"url": origin.https(), "credentialRef": "api"}])
    assert pick(read_answers(postern.run("bash", "-c", RELAY, input=requests).stdout),
                "credentialApplied") == [True]
    offline = postern.run("bash", "-c", RELAY, input=requests, flags=["--mode", "offline"])
    assert pick(read_answers(offline.stdout), "reasonCode") == ["network_offline"]
    assert logins(origin) == [BEARER]


def test_postern_is_its_own_helper_where_the_small_one_is_missing(postern, origin, home):
    postern.binary = shutil.copy(postern.binary, home)
    assert pick(fetch(postern, {"url": origin.http()}), "body") == [b"ok"]


def test_five_redirects_are_followed_and_not_six(postern, origin):
    origin.routes.update({f"/a/{n}": moved(f"../a/{n + 1}") for n in range(6)})
    assert pick(fetch(postern, {"url": origin.https("/a/1")}, {"url": origin.https("/a/0")}),
                "reasonCode", "body", "finalUrl") == [
        (None, b"ok", origin.https("/a/6")), ("limit_exceeded", b"", origin.https("/a/5"))]


def test_only_307_and_308_repeat_a_post(postern, origin):
    statuses = 301, 302, 303, 307, 308
    origin.routes.update({f"/{status}": moved("/end", f"{status} Moved") for status in statuses})
    fetch(postern, *({"method": "POST", "url": origin.https(f"/{status}"), "bodyBase64": "eA==",
                      "headers": {"Content-Type": "text/plain"}} for status in statuses))
    assert [(each.method, each.body, each["Content-Type"]) for each in origin.seen[1::2]] == [
        *[("GET", b"", None)] * 3, *[("POST", b"x", "text/plain")] * 2]


def test_a_credential_goes_only_where_both_sides_name(postern, origin, other, new_origin):
    third = new_origin("third.example.com")
    postern.configure(credentials=[postern.credential(origin, hosts=[origin.name, third.name]),
                                   postern.credential(other, "other-" + SECRET, id="undeclared")])
    answers = fetch(
        postern, {"url": origin.https(), "credentialRef": "api"}, {"url": origin.https()},
        {"url": other.https()},
        *({"url": url, "credentialRef": "api"}
          for url in (other.https(), third.https(), origin.http())),
        {"url": other.https(), "credentialRef": "undeclared"}, credentials=[claim(origin, other)])
    assert pick(answers, "credentialApplied", "reasonCode") == [
        (True, None), *[(False, None)] * 2, *[(False, "credential_denied")] * 4]
    assert (logins(origin), logins(other), third.seen) == ([BEARER, None], [None], [])
    assert postern.refusals("reason") == ["credential_denied"] * 4


def test_a_credential_never_crosses_a_redirect(postern, origin, other, new_origin):
    inner = new_origin("inner.example.com", "private")
    postern.configure(credentials=[postern.credential(origin, hosts=[origin.name, other.name])])
    origin.routes.update({"/same": moved("/end"), "/away": moved(other.https("/back")),
                          "/plain": moved(origin.http("/end")), "/inward": moved(inner.https())})
    other.routes["/back"] = moved(origin.https("/end"))
    answers = fetch(postern, *({"url": origin.https(path), "credentialRef": "api",
                                "headers": {"Cookie": "own=1"}} for path in origin.routes),
                    credentials=[claim(origin, other)])
    assert pick(answers, "credentialApplied", "reasonCode") == [
        (True, None), (False, None), (False, None), (False, "private_address")]
    assert [(each["Authorization"], each["Cookie"]) for each in origin.seen + other.seen
            if each.target in ("/end", "/back")] == [(BEARER, "own=1"), *[(None, None)] * 3]
    assert inner.connection_count == 0


def test_an_origin_that_echoes_the_token_does_not_hand_it_over(postern, origin):
    postern.configure(credentials=[postern.credential(origin)])
    origin.routes["/"] = ok(f"you sent {BEARER}".encode(), f"X-Sent: {BEARER}")
    answer, = fetch(postern, {"url": origin.https(), "credentialRef": "api"},
                    credentials=[claim(origin)])
    assert answer["body"].startswith(b"you sent") and SECRET not in str(answer)


def test_a_confirmation_holds_for_the_helper_too(postern, origin):
    request = {"method": "DELETE", "url": origin.https("/repos/a/b")}
    refused, = fetch(postern, request)
    question, = postern.json("approvals")
    assert question["id"] in refused["error"] and origin.seen == []
    postern("approve", question["id"])
    assert pick(fetch(postern, request, request), "reasonCode") == [
        None, "remote_destructive_confirmation_required"]


def test_a_program_that_skips_the_helper_gains_nothing_at_its_socket(postern, origin, other):
    postern.configure(credentials=[postern.credential(origin)])
    code = f"""
        import socket
        for request in ["CONNECT {origin.name}:443", "GET {other.https()}", "GET /", "\\1"]:
            with socket.socket(socket.AF_UNIX) as door:
                door.connect("\\0postern-fetch".ljust(108, "\\0"))
                door.send((request + " HTTP/1.1\\r\\nHost: {origin.name}\\r\\n"
                           "Proxy-Authorization: api\\r\\n\\r\\n").encode())
                print(door.makefile().readline().split()[2])
        """
    skill = make_skill(postern, code, "python", permissions=BROKER_ONLY,
                       credentials=[claim(origin)])
    assert run_skill(postern, skill).stdout.split() == [
        "bad_request", "credential_denied", "bad_request", "bad_request"]
    assert origin.connection_count + other.connection_count == 0


def test_the_config_says_how_a_credential_is_sent(postern, origin, other):
    postern.configure(credentials=[postern.credential(origin, id="vendor", prefix=None),
                                   postern.credential(other, id="b", prefix="Key ")])
    fetch(postern, {"url": origin.https(), "credentialRef": "api"},
          {"url": other.https(), "credentialRef": "b"},
          credentials=[claim(origin, provider="vendor"), claim(other, id="b", headerName="X-Echo")])
    assert (logins(origin), logins(other), other.seen[0]["X-Echo"]) == (
        [BEARER], [f"Key {SECRET}"], None)


def test_a_missing_optional_credential_goes_anonymous(postern, origin):
    answers = fetch(postern, {"url": origin.https(), "credentialRef": "api"},
                    credentials=[claim(origin, required=False)])
    assert pick(answers, "ok", "credentialRef", "credentialApplied") == [(True, "api", False)]
    assert logins(origin) == [None]


def test_a_missing_required_credential_stops_with_a_config_that_works(postern, origin):
    skill = make_skill(postern, f"echo started >&2; {RELAY}", permissions=BROKER_ONLY,
                       credentials=[claim(origin)])
    first, advice = run_skill(postern, skill, status=126).stderr.split("\n", 1)
    assert "credential_missing" in first and "started" not in advice
    postern.write(postern.config, textwrap.dedent(advice))
    postern.write(".config/postern/secrets/api", SECRET)
    run_skill(postern, skill, input=as_lines([{"url": origin.https(), "credentialRef": "api"}]))
    assert logins(origin) == [BEARER]
