"""A run's stub resolver: real addresses for names that the rules allow, fake ones for the rest."""

import json
import re
import struct

import pytest

from origin import echo
from product import pick

pytestmark = pytest.mark.core

CLIENT = """
import json, os, socket, ssl, struct, sys

def addresses(name):
    try:
        return sorted({each[4][0] for each in socket.getaddrinfo(name, 80)})
    except socket.gaierror as error:
        return "absent" if error.errno == socket.EAI_NONAME else "failed"

def get(address, name, tls=False, through_proxy=False):
    place = (address, 443 if tls else 80)
    if through_proxy:
        s = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2])))
        s.sendall(b"CONNECT %s:%d HTTP/1.0\\r\\n\\r\\n" % (address.encode(), place[1]))
        assert b" 200 " in s.recv(100)
    else:
        s = socket.create_connection(place)
    if tls:
        s = ssl.create_default_context().wrap_socket(s, server_hostname=name)
    s.sendall(f"GET / HTTP/1.0\\r\\nHost: {name}\\r\\n\\r\\n".encode())
    return s.makefile().readline().split(None, 1)[1].strip()

def ask(name, kind, tcp=False):
    query = struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + b"".join(
        bytes([len(label)]) + label for label in name.encode().split(b"."))
    query += struct.pack("!BHH", 0, kind, 1)
    s = socket.socket(type=socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM)
    s.connect(("127.0.0.1", 53))
    s.send(struct.pack("!H", len(query)) * tcp + query)
    file = s.makefile("rb")
    reply = file.read(struct.unpack("!H", file.read(2))[0]) if tcp else s.recv(4096)
    return {"code": reply[3] & 15, "cut": bool(reply[2] & 2), "count": reply[7],
            "data": reply[len(query):].hex()}

print(json.dumps([eval(each) for each in sys.argv[1:]]))
"""
MX, TXT, SRV, REFUSED = 15, 16, 33, 5


def evaluate(postern, *expressions, **options):
    return json.loads(postern.python(CLIENT, *expressions, **options).stdout)


def events(postern, *keys, lookups):
    return pick([each for each in postern.audit()
                 if each["host"] and (each["protocol"] == "dns") == lookups], *keys)


def is_fake(addresses):
    return len(addresses) == 1 and addresses[0].startswith("198.19.")


def test_an_allowed_name_has_its_vetted_addresses_and_one_record(user, internet, dns):
    public = [internet.new_address(), internet.new_address("v6")]
    dns.add("a.example.com", internet.new_address("private"), *public)
    done = user.python(CLIENT, *["addresses('a.example.com')"] * 2, "addresses('no.example.com')")
    assert (json.loads(done.stdout), done.stderr) == ([sorted(public)] * 2 + ["absent"], "")
    assert events(user, "host", "operation", "decision", lookups=True) == [
        (name, "A/AAAA", "allow") for name, kind in dns.questions if kind == "A"]
    assert dns.lookups_of("a.example.com") == 1


@pytest.mark.parametrize("how", ["", "tls=True", "tls=True, through_proxy=True"])
def test_names_that_share_an_address_are_told_apart(user, internet, new_origin, public_ca, how):
    origin = new_origin("a.example.com", certificate=public_ca.issue("*.example.com"))
    for name in "b", "denied", "unasked":
        internet.dns.add(f"{name}.example.com", origin.address)
    internet.dns.add("elsewhere.example.com", internet.new_address())
    user.configure(network={"deny": ["denied.example.com"]})
    names = [f"{name}.example.com" for name in ("a", "b", "unasked", "denied", "elsewhere")]
    assert evaluate(user, "addresses('a.example.com'), addresses('b.example.com')", *(
        f"get('{origin.address}', '{name}', {how})" for name in names))[1:] == [
        "200 OK", "200 OK", "200 OK", "403 host_denied", "403 host_mismatch"]
    assert events(user, "host", lookups=False) == names
    assert [each["Host"] for each in origin.seen] == names[:3]
    assert internet.dns.lookups_of("denied.example.com") == 0


def test_the_connection_goes_where_the_client_was_told(user, origin, internet, dns):
    dns.add(origin.name, internet.new_address(), origin.address, ttl=0)
    lookup = f"socket.gethostbyname('{origin.name}')"
    assert evaluate(user, f"get({lookup}, '{origin.name}')") == ["200 OK"]
    assert dns.lookups_of(origin.name) == 1
    assert events(user, "address", lookups=False) == [origin.address]


@pytest.mark.parametrize("network, flags", [
    ({"default": "deny"}, []), ({"default": "ask"}, []), ({"deny": ["*.example.com"]}, []),
    ({}, ["--direct", "ssh://origin.example.com"]),
], ids=["deny", "ask", "denied", "direct"])
def test_other_names_get_a_fake_address_and_stay_inside(user, origin, dns, network, flags):
    user.configure(network=network)
    done = user.python(CLIENT, f"addresses('{origin.name}')", flags=flags)
    assert is_fake(json.loads(done.stdout)[0]) and done.stderr == ""
    assert dns.questions == [] and events(user, "host", lookups=True) == []
    assert user.json("approvals") == []


def test_stored_grants_count_and_a_lookup_spends_none(user, origin):
    lookup, request = f"addresses('{origin.name}')", f"get('{origin.name}', '{origin.name}')"
    user.configure(network={"default": "ask"})
    assert evaluate(user, request) == ["403 host_not_allowed"]
    user("approve", user.refusals("approval")[0])
    assert evaluate(user, lookup, request) == [[origin.address], "200 OK"]
    user.configure()
    user("grant", "--subject", "python3", f"ssh://{origin.name}")
    assert is_fake(evaluate(user, lookup)[0])


def test_a_rule_on_one_port_allows_the_lookup_and_does_not_deny_it(user, origin):
    for network in {"default": "deny", "allow": [f"{origin.name}:443"]}, {
            "deny": [f"{origin.name}:80"]}:
        user.configure(network=network)
        assert evaluate(user, f"addresses('{origin.name}')") == [[origin.address]]


def test_a_list_entry_on_one_port_counts_for_a_lookup_as_a_rule_does(user, origin):
    on_port, allows = f"{origin.name}:443", {"default": "deny", "allow": [{"list": "some"}]}
    denies = {"deny": [{"list": "some"}]}
    for network, entries, resolves in [
            (allows, [on_port], True), (allows, [".example.com:443"], True),
            (allows, [f"*.{on_port}"], False), (denies, [on_port], True),
            (denies, [on_port, origin.name], False)]:
        user.configure(lists={"some": entries}, network=network)
        assert (evaluate(user, f"addresses('{origin.name}')") == [[origin.address]]) == resolves


def test_a_private_address_is_not_shown_until_it_is_allowed(user, new_origin):
    lan = new_origin("lan.example.com", "private")
    steps = f"addresses('{lan.name}')", f"get('{lan.name}', '{lan.name}')"
    addresses, status = evaluate(user, *steps)
    assert is_fake(addresses) and status == "403 private_address"
    user.configure(network={"allow_ranges": [lan.address]})
    assert evaluate(user, *steps) == [[lan.address], "200 OK"]


def test_other_traffic_to_a_real_address_is_asked_about_by_name(user, new_server):
    server = new_server("db.example.com", 5432, echo)
    user.python(CLIENT, "socket.create_connection((addresses('db.example.com')[0], 5432)).recv(1)",
                status=1)
    assert pick(user.json("approvals"), "host", "port") == [("db.example.com", 5432)]
    assert server.connection_count == 0


def test_srv_txt_and_mx_pass_for_allowed_names_only(user, dns):
    target = b"\2db\7example\3com\0"
    records = {("_mongodb._tcp.a.example.com", SRV): struct.pack("!3H", 0, 0, 27017) + target,
               ("a.example.com", TXT): b"\5a=b&c", ("a.example.com", MX): b"\0\1" + target}
    for ((name, _), data), kind in zip(records.items(), ("SRV", "TXT", "MX")):
        dns.add_records(name, kind, data)
    user.configure(network={"default": "ask", "allow": ["a.example.com"]})
    done = user.python(CLIENT, *(f"ask{key}" for key in [*records, ("b.example.com", TXT)]))
    *answers, refused = json.loads(done.stdout)
    for answer, data in zip(answers, records.values()):
        assert answer["count"] == 1 and answer["data"].endswith(data.hex())
    assert refused["code"] == REFUSED and "--allow b.example.com" in done.stderr
    assert [kind for _, kind in dns.questions] == ["SRV", "TXT", "MX"]
    assert events(user, "operation", "decision", lookups=True) == [
        ("SRV", "allow"), ("TXT", "allow"), ("MX", "allow"), ("TXT", "block")]


def test_the_log_shows_the_type_and_suggests_the_host_of_a_service(user):
    evaluate(user, f"ask('_mongodb._tcp.a.example.com', {SRV})", "addresses('b.example.com')")
    assert "dns://_mongodb._tcp.a.example.com SRV" in user("audit", "list").stdout
    assert re.findall(r'- "(.*)"', user("audit", "suggest").stdout) == ["a.example.com"]


def test_the_stub_also_answers_over_tcp(user, origin, dns):
    dns.add_records(origin.name, "TXT", b"\2hi")
    answer, = evaluate(user, f"ask('{origin.name}', {TXT}, tcp=True)")
    assert answer["data"].endswith(b"\2hi".hex())


def test_offline_lets_no_lookup_leave_and_records_a_name_once(user, origin, dns):
    answers = evaluate(user, *(f"ask('{origin.name}', {kind})" for kind in (1, 28, TXT, SRV, 2)),
                       flags=["--mode", "offline"])
    assert pick(answers, "code") == [REFUSED] * 5 and dns.questions == []
    assert events(user, "reason", lookups=True) == ["network_offline"]


def test_only_a_client_that_rejects_the_certificate_is_reported(user, origin):
    script = """
        import socket, ssl, sys
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls = context.wrap_bio(incoming, outgoing, server_hostname=sys.argv[1])
        s = socket.create_connection((sys.argv[1], 443))
        for _ in range(int(sys.argv[2])):
            try:
                tls.do_handshake()
            except ssl.SSLError:
                s.sendall(outgoing.read())
            incoming.write(s.recv(65536))
        s.shutdown(socket.SHUT_WR)
        s.recv(1)
    """
    assert user.python(script, origin.name, 1, status=None).stderr == ""
    assert "during the TLS handshake" in events(user, "detail", lookups=False)[0]
    assert "client_tls" in user.python(script, origin.name, 2, status=None).stderr


def test_a_home_networks_names_resolve_and_reverse_lookups_do_not_leave(user, internet, dns):
    address = internet.new_address()
    dns.add("nas.home.arpa", address)
    assert evaluate(user, "addresses('nas.home.arpa')", "addresses('4.3.2.1.in-addr.arpa')") == [
        [address], "absent"]
    assert {name for name, _ in dns.questions} == {"nas.home.arpa"}
