"""Credentials, the CA, and the tokens by which clients are known."""

import base64
import os
import pathlib
import ssl

import pytest
from cryptography import x509

from authority import Authority
from product import SECRET, pick
from wire import eventually, ok

PLACEHOLDER = "postern-placeholder-api"


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


@pytest.mark.parametrize("keys, sent, arrives", [
    ({}, None, f"Bearer {SECRET}"),
    ({}, f"Bearer {PLACEHOLDER}", f"Bearer {SECRET}"),
    ({}, f"token {PLACEHOLDER}", f"Bearer {SECRET}"),
    ({}, basic(f"me:{PLACEHOLDER}"), basic(f"me:{SECRET}")),
    ({}, basic(f"{PLACEHOLDER}:"), basic(f"{SECRET}:")),
    ({}, "Bearer my-own", "Bearer my-own"),
    ({}, f"Bearer {PLACEHOLDER}-2", f"Bearer {PLACEHOLDER}-2"),
    ({"prefix": None}, f"token {PLACEHOLDER}", f"token {SECRET}"),
    ({"prefix": None, "basic_user": "x-access-token"}, None, basic(f"x-access-token:{SECRET}")),
    ({"prefix": None, "header": "X-Api-Key"}, None, SECRET),
])
def test_a_credential_fills_an_absent_header_or_a_placeholder(postern, origin, keys, sent, arrives):
    postern.serve(credentials=[postern.credential(origin, **keys)])
    fields = ["-H", f"Authorization: {sent}"] if sent else []
    assert postern.curl("--cacert", postern.ca, *fields, origin.https()).text == "ok"
    assert origin.seen[0][keys.get("header", "Authorization")] == arrives
    assert pick(postern.audit(), "protocol", "credential") == [
        ("https", None if sent == arrives else "api")]


def test_two_credentials_fill_two_headers(postern, origin):
    postern.serve(credentials=[
        postern.credential(origin),
        postern.credential(origin, "another-secret-value", id="app", header="X-App", prefix=None)])
    postern.get(origin.https())
    assert (origin.seen[0]["Authorization"], origin.seen[0]["X-App"]) == (
        f"Bearer {SECRET}", "another-secret-value")
    assert pick(postern.audit(), "credential") == ["api,app"]


def test_a_credential_goes_nowhere_else(postern, origin, new_origin):
    below = new_origin(f"below.{origin.name}")
    postern.serve(credentials=[postern.credential(origin)], network={"inspect": ["*"]})
    placeholder = f"Authorization: Bearer {PLACEHOLDER}"
    postern.get(origin.http(), placeholder)
    postern.get(below.https(), placeholder)
    postern.get(f"https://{origin.address}/", placeholder)
    postern.inspected(origin.name).ask("TRACE", "/", f"Host: {origin.name}", placeholder)
    for target, host in [("/", below.name), ("/", f"{origin.name}:8443"),
                         (below.https(), origin.name)]:
        reply = postern.inspected(origin.name).ask("GET", target, f"Host: {host}")
        assert reply.refusal == (403, "host_mismatch")
    assert [each["Authorization"] for each in origin.seen + below.seen] == [
        f"Bearer {PLACEHOLDER}"] * 4


def test_head_keeps_the_origins_length_through_injection(postern, origin):
    origin.routes["/"] = ok(b"x" * 4321)
    postern.serve(credentials=[postern.credential(origin)])
    assert postern.curl("-I", "--cacert", postern.ca, origin.https())["Content-Length"] == "4321"


@pytest.mark.parametrize("fault", ["unknown", "misnamed", "expired"])
def test_an_origin_with_a_bad_certificate_gets_nothing(postern, new_origin, public_ca, home, fault):
    name = "api.example.com"
    origin = new_origin(name, certificate={
        "unknown": lambda: Authority(home, "unknown").issue(name),
        "misnamed": lambda: public_ca.issue("other.example.com"),
        "expired": lambda: public_ca.issue(name, days=-1)}[fault]())
    postern.serve(credentials=[postern.credential(origin)])
    reply = postern.curl("--cacert", postern.ca, origin.https())
    assert (reply.refusal, origin.seen) == ((502, "upstream_certificate"), [])


def test_upstream_ca_is_trusted_beside_the_systems(postern, origin, new_origin, home):
    company = Authority(home, "company")
    inner = new_origin("wiki.example.com", certificate=company.issue("wiki.example.com"))
    postern.serve(tls={"upstream_ca": str(company.path)})
    assert [postern.get(each.https()).text for each in (inner, origin)] == ["ok", "ok"]


def test_no_inspect_wins_and_check_says_what_is_lost(postern, origin):
    postern.serve(credentials=[postern.credential(origin)], network={"no_inspect": [origin.name]})
    assert postern.curl(origin.https()).text == "ok"
    assert origin.seen[0]["Authorization"] is None
    assert "no_inspect" in postern("check").stdout


def test_a_client_that_distrusts_the_ca_is_recorded(postern, origin):
    postern.serve(network={"inspect": [origin.name]}).curl(origin.https(), status=60)
    assert pick(eventually(postern.audit), "reason", "host") == [("client_tls", origin.name)]


@pytest.mark.parametrize("name", ["api.example.com", f"{'a' * 60}.{'b' * 60}.example.com"])
def test_certificates_satisfy_a_strict_verifier_and_are_cached(postern, new_origin, name):
    new_origin(name)
    postern.serve(network={"inspect": ["*"]})
    first, second = (postern.inspected(name).socket.getpeercert(True) for _ in range(2))
    assert first == second
    leaf = x509.load_der_x509_certificate(first).extensions.get_extension_for_class
    pem = postern.ca.read_bytes()
    root = x509.load_pem_x509_certificate(pem).extensions.get_extension_for_class
    assert leaf(x509.AuthorityKeyIdentifier).value.key_identifier == root(
        x509.SubjectKeyIdentifier).value.digest != leaf(x509.SubjectKeyIdentifier).value.digest
    assert root(x509.KeyUsage).value.key_cert_sign


def test_the_ca_is_made_once_and_its_key_is_private(postern):
    pem = postern.serve().ca.read_text()
    assert (postern.state / "ca/ca.key").stat().st_mode & 0o777 == 0o600
    assert postern.serve()("ca").stdout == pem
    assert ssl.PEM_cert_to_DER_cert(pem)
    (postern.state / "ca/ca.key").write_text("damaged")
    assert "ca.key is not" in postern("serve", status=1).stderr
    assert postern.ca.read_text() == pem


@pytest.mark.parametrize("source", [{"env": "API_TOKEN"}, {"command": ["cat", "{home}/token"]}])
def test_a_secret_comes_from_its_source_and_stays_out_of_sight(postern, origin, home, source):
    postern.write("token", SECRET + "\r\n")
    if "env" in source:
        postern.env["API_TOKEN"] = SECRET
    else:
        source = {"command": [word.format(home=home) for word in source["command"]]}
    postern.serve(credentials=[postern.credential(origin, **{"from": source})]).get(origin.https())
    assert origin.seen[0]["Authorization"] == f"Bearer {SECRET}"
    process = pathlib.Path(f"/proc/{postern.broker.pid}")
    assert SECRET.encode() not in (process / "environ").read_bytes()
    assert "core file size 0 0" in " ".join((process / "limits").read_text().split())


@pytest.fixture
def tokens(postern, origin):
    made = {name: postern("token").stdout.strip() for name in ("ci", "guest")}
    postern.serve(
        credentials=[postern.credential(origin)], profiles={"guest": {}},
        clients=[{"subject": name, "profile": "default" if name == "ci" else "guest",
                  "token": {"file": str(postern.write(name, token))}}
                 for name, token in made.items()])
    return made


def test_each_token_has_its_subject_profile_and_connections(postern, origin, tokens):
    for value in f"Bearer {tokens['ci']}", basic(f"any:{tokens['ci']}"), basic(
            f"{tokens['guest']}:"):
        assert postern.get(origin.https(), f"Proxy-Authorization: {value}").text == "ok"
    assert [each["Authorization"] for each in origin.seen] == [f"Bearer {SECRET}"] * 2 + [None]
    assert origin.connection_count == 2
    assert pick(postern.audit(), "subject") == ["ci", "ci", "guest"]
    assert not any(token.encode() in postern.stored_bytes() for token in tokens.values())


def test_without_a_known_token_nothing_is_even_resolved(postern, origin, tokens, dns):
    wire = postern.wire()
    for value in "", "Bearer ", f"Bearer {tokens['ci'][:-1]}", f"Bearer {tokens['ci']}0", "Basic !":
        reply = wire.ask("GET", origin.http(), f"Proxy-Authorization: {value}")
        assert reply.refusal == (407, "auth_required")
        assert reply["Proxy-Authenticate"].startswith("Basic")
    assert wire.body(wire.ask("CONNECT", f"{origin.name}:443")).status == 407
    assert dns.questions == []
    challenged = postern.curl("--proxy-anyauth", "-U", f"x:{tokens['guest']}", origin.https())
    assert challenged.text == "ok"


def test_a_listener_off_loopback_needs_clients(postern):
    postern.configure(listen="0.0.0.0:3128")
    assert "add clients" in postern("serve", status=1).stderr
    assert not os.path.exists(postern.state)
