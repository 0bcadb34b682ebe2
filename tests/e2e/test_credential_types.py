"""The styles of credentials beyond a fixed header, their limits, and their renewal."""

import base64
import concurrent.futures
import json
import re
import time
import urllib.parse

import pytest
from botocore import auth, awsrequest, credentials

from product import ALLOW_UPLOADS, SECRET, pick
from wire import eventually, ok

PLACEHOLDER = "postern-placeholder-api"


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


@pytest.mark.parametrize("sent, arrives", [
    ("/a", "/a?key=%s"), ("/a?", "/a?key=%s"), ("/a?b=1", "/a?b=1&key=%s"),
    (f"/a?b=1&key={PLACEHOLDER}&c", "/a?b=1&key=%s&c"), ("/a?key=mine", "/a?key=mine"),
    (f"/a?other={PLACEHOLDER}", f"/a?other={PLACEHOLDER}&key=%s"),
])
def test_a_credential_fills_its_query_parameter(postern, origin, sent, arrives):
    postern.serve(credentials=[postern.credential(origin, "a/b&c", prefix=None, query="key")])
    postern.get(origin.https(sent))
    assert origin.targets == [arrives.replace("%s", "a%2Fb%26c")]
    assert origin.seen[0]["Authorization"] is None


def test_a_credential_keeps_to_its_methods(postern, origin):
    wire = postern.serve(credentials=[postern.credential(origin, methods=["get"])]).wire()
    wire.ask("GET", origin.https())
    wire.ask("POST", origin.https())
    wire.ask("GET", origin.https(), "X-HTTP-Method-Override: POST")
    wire.ask("GET", origin.https("/?_method=POST"))
    assert [each["Authorization"] for each in origin.seen] == [f"Bearer {SECRET}"] + [None] * 3


def test_a_credential_keeps_to_its_paths(postern, origin):
    postern.serve(credentials=[postern.credential(origin, paths=["/@scope/*", "/@scope%2f*"])])
    inside = ["/@scope/name", "/@scope%2fname"]
    outside = ["/other", "/@scope/../other", "/@scope%2f..%2fother", "/@scope/%2e%2e/other"]
    for path in inside + outside:
        postern.get(origin.https(path))
    postern.get(origin.https(inside[0]), "X-Original-URL: /other")
    assert origin.targets == inside + outside + inside[:1]
    assert [each.target for each in origin.seen if each["Authorization"]] == inside


def test_an_exclusive_credential_admits_no_other_key(postern, origin, new_origin):
    postern.serve(credentials=[postern.credential(origin, exclusive=True)])
    ours = f"Authorization: Bearer {PLACEHOLDER}"
    for url, *fields in [
        (origin.https(), "Authorization: Bearer theirs"), (origin.https(), "x-api-key: theirs"),
        (origin.https(), ours, "Authorization: Bearer theirs"),
        (origin.https(), "Authorization: " + basic(f"{'k' * 40}:{PLACEHOLDER}")),
        (origin.https("/?access%5Ftoken=theirs"),), (origin.http(), "Authorization: theirs"),
    ]:
        assert postern.get(url, *fields).refusal == (403, "credential_exclusive")
    assert postern.get(origin.https(), ours, "Cookie: session=theirs").text == "ok"
    assert [(each["Authorization"], each["Cookie"]) for each in origin.seen] == [
        (f"Bearer {SECRET}", None)]
    assert postern.get(new_origin("b.example.com").https(), "Authorization: mine").text == "ok"


@pytest.mark.parametrize("preset, variable, host, header, value", [
    ("anthropic", "ANTHROPIC_API_KEY", "api.anthropic.com", "x-api-key", SECRET),
    ("openai", "OPENAI_API_KEY", "api.openai.com", "Authorization", f"Bearer {SECRET}"),
    ("npm", "NPM_TOKEN", "registry.npmjs.org", "Authorization", f"Bearer {SECRET}"),
    ("github", "GH_TOKEN", "api.github.com", "Authorization", f"Bearer {SECRET}"),
    ("github", "GH_TOKEN", "github.com", "Authorization", basic(f"x-access-token:{SECRET}")),
])
def test_a_preset_is_one_line(postern, new_origin, preset, variable, host, header, value):
    origin, postern.env[variable] = new_origin(host), SECRET
    postern.serve(credentials=[{"id": preset, "preset": preset}]).get(origin.https())
    assert origin.seen[0][header] == value


def test_host_presets_open_a_registry_and_its_downloads(postern):
    postern.configure(network={"presets": "none"})
    names = postern("check", status=1).stderr.split("one of: ")[1].strip().split(", ")
    postern.configure(network={"default": "deny", "presets": names})
    assert "presets: pypi" in postern("explain", "https://files.pythonhosted.org/a.whl").stdout
    postern("explain", "https://storage.googleapis.com/", status=126)
    postern.configure(network={"default": "deny", "presets": "maven"})
    for host in "services.gradle.org", "release-assets.githubusercontent.com":
        postern("explain", f"https://{host}/gradle-9.0-bin.zip")


GRADLE = "https://github.com/gradle/gradle-distributions/releases/download/v9.0.0/gradle.zip"


@pytest.mark.parametrize("network, gradle, others", [
    ({}, 0, 126),
    ({"no_inspect": ["github.com"]}, 126, 126),
    ({"presets": ["maven", "github"]}, 0, 0),
    ({"presets": ["github", "maven"], "no_inspect": ["github.com"]}, 0, 0),
    ({"default": "allow", "no_inspect": ["github.com"]}, 0, 0),
])
def test_maven_opens_only_gradles_download_on_github(postern, network, gradle, others):
    postern.configure(network={"default": "deny", "presets": ["maven"], **network})
    postern("explain", GRADLE, status=gradle)
    for url in "https://github.com/a/b/releases/download/v1/c", GRADLE + "/../../../../../../a":
        postern("explain", url, status=others)


@pytest.mark.parametrize("entry, words", [
    ("{preset: gitlab}", "use one of: anthropic, github"),
    ("{preset: npm, query: key, prefix: a}", "both query and"),
    ("{preset: npm, from: {file: a, ttl: 5m}}", "ttl is only for a command"),
    ("{preset: npm, oauth: {token_url: 'http://a.example', client_id: a}}", "https://"),
    ("{preset: npm, methods: []}", "name some"),
    ("{preset: npm}", "$NPM_TOKEN is not set"),
])
def test_a_faulty_credential_is_explained(postern, entry, words):
    postern.write(postern.config, f"credentials: [{entry}]")
    assert words in postern("check", status=1).stderr


def test_a_changed_file_is_read_again_and_a_removed_one_revokes(postern, origin):
    second = "the-second-secret-value"
    origin.routes["/"] = ok(second.encode())
    postern.serve(credentials=[postern.credential(origin)]).get(origin.https())
    path = postern.write(".secrets/api", second)
    time.sleep(1.05)
    assert postern.get(origin.https()).text == "*" * len(second)
    assert [each["Authorization"] for each in origin.seen] == [f"Bearer {SECRET}",
                                                               f"Bearer {second}"]
    postern.get(origin.https(f"/{second}"))
    assert second.encode() not in postern.stored_bytes()
    path.unlink()
    eventually(lambda: postern.get(origin.https()).refusal == (503, "credential_unavailable"))
    assert "is gone" in postern.broker.stderr.readline()
    postern.write(path, SECRET)
    eventually(lambda: postern.get(origin.https()).status == 200)


def test_a_command_runs_again_after_its_ttl_and_holds_up_no_other_request(
        postern, origin, new_origin, home):
    other = new_origin("other.example.com")
    script = f"cd {home}; echo >> runs; while [ -e slow ]; do sleep 0.02; done; wc -l < runs"
    source = {"command": ["sh", "-c", script], "ttl": "1s"}
    postern.serve(credentials=[postern.credential(origin, **{"from": source})])
    slow = postern.write("slow", "")
    time.sleep(1.05)
    waiting = [postern.wire().send(f"GET {origin.https()} HTTP/1.1\r\n\r\n") for _ in range(3)]
    eventually(lambda: len((home / "runs").read_text()) == 2)
    assert postern.get(other.https()).text == "ok" and origin.seen == []
    slow.unlink()
    assert [wire.reply().text for wire in waiting] == ["ok"] * 3
    assert [each["Authorization"] for each in origin.seen] == ["Bearer 2"] * 3


@pytest.fixture
def issuer(new_origin):
    def issue(wire, request):
        wire.body(request)
        wire.send(ok(json.dumps({"access_token": f"access-token-number-{len(made.seen)}",
                                 "expires_in": made.life}).encode()))

    made = new_origin("login.example.com", kind="private")
    made.routes["/token"], made.life = issue, 3600
    return made


def serve_oauth(postern, origin, issuer, **keys):
    oauth = {"token_url": issuer.https("/token"), "client_id": "my app", **keys}
    postern.serve(credentials=[postern.credential(origin, prefix=None, oauth=oauth)], workers=2,
                  network={"default": "deny", "allow": [origin.name]})


def test_oauth_fetches_one_token_for_all_and_keeps_it_from_the_client(postern, origin, issuer):
    origin.routes["/"] = ok(b"access-token-number-1")
    serve_oauth(postern, origin, issuer, scope="read write")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert {each.text for each in pool.map(postern.get, [origin.https()] * 8)} == {"*" * 21}
    assert {each["Authorization"] for each in origin.seen} == {"Bearer access-token-number-1"}
    assert [(each["Authorization"], each.text) for each in issuer.seen] == [
        (basic(f"my%20app:{SECRET}"), "grant_type=client_credentials&scope=read%20write")]
    assert ("oauth", issuer.name, "api") in pick(postern.audit(), "backend", "host", "credential")
    assert postern.get(issuer.https("/token")).refusal == (403, "host_not_allowed")


def test_oauth_renews_a_token_that_has_run_out(postern, origin, issuer):
    issuer.life = "1"
    serve_oauth(postern, origin, issuer, client_auth="post")
    postern.get(origin.https())
    time.sleep(1)
    postern.get(origin.https())
    assert [each["Authorization"][-1] for each in origin.seen] == ["1", "2"]
    assert urllib.parse.parse_qs(issuer.seen[0].text)["client_secret"] == [SECRET]


def test_oauth_says_why_it_got_no_token(postern, origin, issuer):
    issuer.routes["/token"] = ok(b'{"error": "invalid_client"}', status="401 No")
    serve_oauth(postern, origin, issuer)
    assert postern.get(origin.https()).refusal == (503, "credential_unavailable")
    assert "401 with invalid_client" in postern.broker.stderr.readline() and origin.seen == []


AWS = {"AccessKeyId": "AKIDEXAMPLE0123456789", "SecretAccessKey": SECRET,
       "SessionToken": "a/session+token=0123456789"}


@pytest.mark.parametrize("part", ["SecretAccessKey", "SessionToken"])
def test_no_secret_part_of_awss_json_reaches_a_runs_variables_or_masked_output(user, origin, part):
    user.configure(credentials=[user.credential(origin, json.dumps(AWS), prefix=None, sigv4={})])
    user.write("work/notes", f"<{AWS[part]}>")
    done = user.sh('cat notes; echo "${COPY-unset}" "$OTHER"', flags=["--mask-output"],
                   env={"COPY": f"x{AWS[part]}", "OTHER": "kept"})
    assert done.stdout == "<***>unset kept\n"


@pytest.mark.parametrize("source", ["json", "parts"])
@pytest.mark.parametrize("signer, service, method, target, body", [
    (auth.SigV4Auth, "sts", "POST", "/", b"Action=GetCallerIdentity" * 20000),
    (auth.SigV4Auth, "bedrock", "GET", "/model/a%3Ab/./c/../d/?b=2&a-b=%2F&a=1&c", b""),
    (auth.S3SigV4Auth, "s3", "PUT", "/bucket//a%20b?uploads", b"an object"),
    (auth.SigV4Auth, "s3tables", "GET", "/buckets/arn%3Aaws%3Abucket%2Fa", b""),
    (auth.S3SigV4Auth, "s3express", "GET", "/a%3Ab", b""),
], ids=["sts", "bedrock", "s3", "s3tables", "s3express"])
def test_sigv4_gives_the_signature_that_awss_own_library_would(
        postern, origin, source, signer, service, method, target, body):
    if source == "json":
        entry = postern.credential(origin, json.dumps(AWS, indent=1), prefix=None, sigv4={})
    else:
        postern.env.update(AWS)
        entry = postern.credential(origin, prefix=None, sigv4={
            "access_key_id": {"env": "AccessKeyId"}, "session_token": {"env": "SessionToken"}})
    request = awsrequest.AWSRequest(method, origin.https(target), {"X-Amz-Meta": "a   b"}, body)
    signer(credentials.Credentials(PLACEHOLDER, "any"), service, "eu-west-1").add_auth(request)
    fields = [f"{name}: {value}" for name, value in request.headers.items()]
    origin.routes[target.split("?")[0]] = ok(AWS["SessionToken"].encode())
    postern.serve(credentials=[entry], confirm=ALLOW_UPLOADS)
    reply = postern.wire().ask(method, request.url, *fields, body=body)
    assert set(reply.text) == {"*"}

    seen = origin.seen[0]
    del request.headers["Authorization"]
    request.headers["X-Amz-Security-Token"] = AWS["SessionToken"]
    real = signer(credentials.Credentials(*AWS.values()), service, "eu-west-1")
    text = real.string_to_sign(request, real.canonical_request(request))
    assert re.search(r"Credential=(\w+)/.*Signature=(\w+)", seen["Authorization"]).groups() == (
        AWS["AccessKeyId"], real.signature(text, request))
    assert (seen.body, seen["X-Amz-Security-Token"]) == (body, AWS["SessionToken"])


def test_awss_library_needs_no_settings_inside_a_run(postern, new_origin):
    origin = new_origin("sts.amazonaws.com")
    origin.routes["/"] = ok(b"<R><GetCallerIdentityResult/></R>")
    postern.env.update(AWS_ACCESS_KEY_ID=AWS["AccessKeyId"], AWS_SECRET_ACCESS_KEY=SECRET)
    postern.configure(credentials=[postern.credential(
        origin, prefix=None, sigv4={"access_key_id": {"env": "AWS_ACCESS_KEY_ID"}},
        **{"from": {"env": "AWS_SECRET_ACCESS_KEY"}})])
    postern.python("import botocore.session as s; s.Session().create_client("
                   f"'sts', 'us-east-1', endpoint_url='{origin.https()}').get_caller_identity()")
    assert f"Credential={AWS['AccessKeyId']}/" in origin.seen[0]["Authorization"]


def test_sigv4_invites_a_body_that_it_must_hash_and_refuses_signed_chunks(postern, origin):
    postern.serve(credentials=[postern.credential(origin, json.dumps(AWS), prefix=None, sigv4={})])
    fields = ["X-Amz-Date: 20260101T000000Z", f"Authorization: AWS4-HMAC-SHA256 Credential="
              f"{PLACEHOLDER}/20260101/r/s/aws4_request, SignedHeaders=expect;host, Signature=0"]
    wire = postern.wire()
    assert wire.ask("POST", origin.https(), *fields, "Expect: 100-continue",
                    "Content-Length: 2").status == 100
    assert wire.send("hi").reply().text == "ok"
    assert "SignedHeaders=host;x-amz-security-token," in origin.seen[0]["Authorization"]
    chunks = "X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
    assert postern.get(origin.https(), *fields, chunks).refusal == (400, "bad_request")


def test_a_run_renews_a_credential_too(postern, origin, home):
    source = {"command": ["sh", "-c", f"cd {home}; echo >> runs; wc -l < runs"], "ttl": "1s"}
    postern.configure(credentials=[postern.credential(origin, **{"from": source})])
    postern.sh(f"sleep 1.1; curl -sS {origin.https()}")
    assert origin.seen[0]["Authorization"] == "Bearer 2"
