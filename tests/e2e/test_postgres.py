"""Statement rules and the brokered login, against a real PostgreSQL server with real clients."""

import contextlib
import glob
import pathlib
import shutil
import ssl
import struct
import subprocess
import tempfile
import textwrap
import types

import psycopg
import pytest

from asking import DESTRUCTIVE, approve, questions, watch
from operating import reload
from product import SECRET, pick
from test_company import parent  # noqa: F401
from test_reload_cuts import is_cut
from wire import eventually

HOST = "db.example.com"
PROGRAMS = max(glob.glob("/usr/lib/postgresql/*/bin"))
MODULES = pathlib.Path(__file__).parents[2] / "node_modules"
GRANT = {"direct": [f"postgres://{HOST}:5432"]}
TLS_REQUEST = struct.pack("!IHH", 8, 1234, 5679)
RULES = """
local all all trust
hostssl all app all scram-sha-256
host all own all scram-sha-256
hostssl all careless all password
"""


@pytest.fixture(scope="module")
def server(sealed, public_ca, shared):
    nobody = {"user": 65534, "group": 65534, "extra_groups": []}
    with tempfile.TemporaryDirectory(prefix="postgres-", dir=shared) as folder:
        address = sealed.new_address()
        key = pathlib.Path(shutil.copy(public_ca.issue(HOST), f"{folder}/server.pem"))
        key.chmod(0o600)
        for path in folder, key:
            shutil.chown(path, 65534, 65534)
        subprocess.run([f"{PROGRAMS}/initdb", "-N", "-E", "UTF8", "-U", "admin", "data"],
                       check=True, cwd=folder, capture_output=True, **nobody)
        pathlib.Path(folder, "data/pg_hba.conf").write_text(RULES)
        with sealed.inside():
            process = subprocess.Popen(
                [f"{PROGRAMS}/postgres", "-D", "data", "-F", "-h", address, "-k", folder, "-l",
                 f"--ssl_cert_file={key}", f"--ssl_key_file={key}"], cwd=folder,
                stderr=subprocess.DEVNULL, **nobody)
        try:
            eventually(lambda: subprocess.run(["pg_isready", "-qh", folder]).returncode == 0)
            with psycopg.connect(host=folder, user="admin", dbname="postgres",
                                 autocommit=True) as admin:
                admin.execute(f"create role app login superuser password '{SECRET}';"
                              f"create role careless login password '{SECRET}';"
                              "create role own login superuser password 'its own'")
                yield types.SimpleNamespace(address=address, execute=admin.execute)
        finally:
            process.terminate()
            process.wait()


@pytest.fixture
def db(server, internet):
    internet.dns.add(HOST, server.address)
    server.execute("drop schema public cascade; create schema public;"
                   "create table orders (id int, note text); create sequence numbers;"
                   "insert into orders values (1, 'a'), (2, 'b')")
    server.count = lambda: server.execute("select count(*) from orders").fetchone()[0]
    return server


def login(postern, user="app", hosts=(HOST,)):
    return {"id": "orders", "hosts": list(hosts), "postgres": {"user": user}, "env": "PGPASSWORD",
            "from": {"file": str(postern.write(".secrets/orders", SECRET + "\n"))}}


def configure(postern, **keys):
    postern.env.update(PGHOST=HOST, PGUSER="app", PGDATABASE="postgres")
    postern.configure(**{"credentials": [login(postern)], "network": GRANT, **keys})


def psql(postern, script, *options, **keys):
    return postern.run("psql", "-XAtq", *options, input=script, **keys)


def python(postern, script):
    return postern.python("import psycopg\n" + textwrap.dedent(script)).stdout


def operations(postern, *keys):
    events = [event for event in postern.audit() if event["protocol"] == "postgres"
              and event["operation"] not in (None, "CONNECT")]
    return pick(events, "operation", "object", *keys)


@pytest.mark.parametrize("mode", ["disable", "prefer", "verify-full"])
def test_the_broker_logs_in_and_the_password_stays_outside(anyone, db, mode):
    configure(anyone)
    done = anyone.sh(f"""env; cat ~/.secrets/orders; export PGSSLMODE={mode}
        export PGSSLROOTCERT=$SSL_CERT_FILE
        psql -XAtc "select user, ssl from pg_stat_ssl where pid = pg_backend_pid()"
        unset PGPASSWORD; psql -XAtwc "select note from orders where note <> 'b'" """)
    assert done.stdout.endswith("app|t\na\n") and SECRET not in done.stdout + done.stderr
    assert "PGPASSWORD=postern-placeholder-orders" in done.stdout
    assert [(event["object"], event["credential"]) for event in anyone.audit()
            if event["operation"] == "CONNECT"] == [("postgres", "orders")] * 2


def test_the_password_goes_only_to_its_user_by_scram_over_verified_tls(postern, db, dns):
    def refusal(*options):
        return psql(postern, "select 1", *options, status=2).stderr
    dns.add("other.example.com", db.address)
    configure(postern)
    assert "credential_denied" in refusal("-U", "own")
    configure(postern, credentials=[login(postern, "careless")])
    assert "the password was not sent" in refusal("-U", "careless")
    configure(postern, credentials=[login(postern, hosts=["other.example.com"])],
              network={"direct": ["postgres://other.example.com"]})
    assert "upstream_certificate" in refusal("-h", "other.example.com")
    configure(postern, network={})
    assert "direct_grant_required" in refusal()
    configure(postern)
    postern.write(".secrets/orders", "not the password")
    assert "password authentication failed" in refusal()


def test_a_server_without_tls_gets_no_login(postern, new_server):
    heard = []

    def decline(connection):
        connection.recv(8)
        connection.sendall(b"N")
        heard.append(connection.recv(1000))
    new_server(HOST, 5432, decline)
    configure(postern)
    assert "the server has no TLS" in psql(postern, "", status=2).stderr
    assert eventually(lambda: heard) and not any(heard)


def test_the_password_is_never_added_to_http(postern, origin):
    postern.serve(credentials=[login(postern, hosts=[f"{origin.name}:443"])]).get(origin.https())
    assert origin.seen[0]["Authorization"] is None


def test_verbs_and_tables_are_recorded_and_no_literal(postern, db):
    configure(postern)
    psql(postern, """
        /* marker */ insert into public.orders values (3, 'marker');
        with gone as (delete from orders where note = 'marker' returning *) select 1;
        begin; create table notes (text text default 'marker'); commit;
        selec 'marker';""")
    assert operations(postern) == [
        ("INSERT", "public.orders"), ("DELETE", "orders"), ("SELECT", None), ("BEGIN", None),
        ("CREATE", "notes"), ("COMMIT", None), ("UNPARSED", None)]
    assert b"marker" not in postern.stored_bytes()


DESTROYING = [
    "drop table orders", "truncate orders", "delete from orders", "update orders set note = ''",
    "delete from orders where true", "select 1; drop schema public cascade",
    "with a as (delete from orders returning *) select * from a", "drop database postgres",
    "explain analyze delete from orders", "prepare p as delete from orders",
    "delete from orders where 1=1", "update orders set id = 0 where (0 = 0)",
    "alter table orders drop column note", "create role spare login password 'marker'",
    "alter role app password 'marker'", "alter user own rename to other", "grant app to own",
    "update pg_authid set rolcanlogin = true where rolname = 'x'",
    "do $$ begin delete from orders; end $$", "do $$ begin execute 'drop table orders'; end $$",
    "select '" + "x" * 100_000 + "'; truncate orders",
]
HARMLESS = ["delete from orders where id = 9", "explain delete from orders",
            "delete from orders where 1 = 0", "delete from orders where 1 <> 1",
            "update orders set id = id where id = id + 1", "select 'drop table orders'",
            "update orders set note = note where id in (1, 2)",
            "create function f() returns void begin atomic delete from orders; end", ""]


def try_each(postern, statements, **options):
    """What became of each, in the simple protocol and then in the extended one."""
    postern.write("work/statements", "\0".join(statements))
    output = python(postern, f"""
        with psycopg.connect(autocommit=True, **{options}) as db:
            for text in open("statements").read().split("\\0"):
                for send in db.pgconn.exec_, lambda text: db.pgconn.exec_params(text, []):
                    result = send(text.encode())
                    print((result.error_field(ord("M")) or b"ok").decode().split("\\n")[0])
                    db.pgconn.exec_(b"rollback")
        """).splitlines()
    return {text[:80]: {line.split(": ")[-1] for line in output[2 * i:2 * i + 2]}
            for i, text in enumerate(statements)}


def test_what_destroys_asks_whichever_protocol_sends_it(postern, db):
    configure(postern)
    assert try_each(postern, DESTROYING) == {text[:80]: {DESTRUCTIVE} for text in DESTROYING}
    assert db.count() == 2 and b"marker" not in postern.stored_bytes()
    asked = len(questions(postern))
    assert DESTRUCTIVE not in set().union(*try_each(postern, HARMLESS).values())
    assert len(questions(postern)) == asked


LONG = "'" + "delete me " * 200_000 + "'"
UNPARSED_DESTROYING = [
    f"select {LONG}; drop table orders", "select 9, '" + "x" * 9_000_000 + "'",
    "delete from orders where 0 <" + " 1 +" * 3000 + " 1", "set x = on; delete from orders newer",
    "select e'\\''; truncate orders newer syntax", "select $a$'$a$; truncate orders newer syntax",
    "select 1 /* ' */; alter role app newer syntax", "do 'begin drop table orders; end'; newer",
    "do $$ begin execute 'drop table if exists ' || 'orders'; end $$",
    "do $$ begin execute format('truncate %I', 'orders'); end $$",
    "do $$ begin " + "alter table orders reset (fillfactor);" * 70 + "truncate orders; end $$",
]
UNPARSED_HARMLESS = [
    "selec 'drop table orders' -- truncate", 'selec "delete", role from t group by $1 for update',
    f"insert into orders values (1, {LONG}) on conflict (id) do update set note = ''",
    "do $$ begin raise notice 'drop what?'; alter table orders alter id drop not null; end $$",
    "do $$ begin execute format('create trigger t before update on %I', 'orders'); end $$",
]


def test_what_cannot_be_parsed_asks_if_it_may_destroy(postern, db):
    configure(postern)
    assert try_each(postern, UNPARSED_DESTROYING) == {
        text[:80]: {DESTRUCTIVE} for text in UNPARSED_DESTROYING}
    assert db.count() == 2
    asked = len(questions(postern))
    assert DESTRUCTIVE not in set().union(*try_each(postern, UNPARSED_HARMLESS).values())
    assert len(questions(postern)) == asked


def test_an_approval_lets_a_statement_of_any_length_pass(postern, db):
    configure(postern)
    script = f"select length('{'x' * 10_000_000}')"
    assert "over 8 MiB" in psql(postern, script).stderr
    approve(postern)
    assert psql(postern, script).stdout == "10000000\n"


def test_an_approval_serves_one_retry_of_that_statement(postern, db):
    configure(postern)
    refused = psql(postern, "truncate orders; select 'still here'")
    question = approve(postern)
    assert (question["operation"], question["object"]) == ("TRUNCATE", "orders")
    assert f"postern approve {question['id']}" in refused.stderr
    assert refused.stdout == "still here\n" and db.count() == 2
    assert DESTRUCTIVE in psql(postern, "drop table orders").stderr
    assert psql(postern, "truncate orders").stderr == "" and db.count() == 0
    assert DESTRUCTIVE in psql(postern, "truncate orders").stderr


def test_a_statement_waits_for_a_watcher(postern, db):
    configure(postern)
    next_question = watch(postern)
    postern.write("work/script", "delete from orders")
    child = postern.start_run("echo; psql -XAtf script")
    postern("approve", next_question()["id"])
    assert child.communicate() == ("DELETE 2\n", "")


def test_a_refusal_leaves_the_transaction_and_a_pipeline_as_any_error_would(postern, db):
    configure(postern)
    assert python(postern, """
        db = psycopg.connect()
        db.execute("insert into orders values (3, 'c')")
        for text in "drop table orders", "select 1":
            try:
                db.execute(text)
            except psycopg.Error as error:
                print(error.sqlstate, db.info.transaction_status.name)
        db.rollback()
        raw = db.pgconn
        raw.enter_pipeline_mode()
        for batch in ([b"insert into orders values (4)", b"truncate orders", b"select 1"],
                      [b"select 2"]):
            for text in batch:
                raw.send_query_params(text, [])
            raw.pipeline_sync()
        raw.nonblocking = 0
        raw.flush()
        print(*[psycopg.pq.ExecStatus(result.status).name
                for result in [raw.get_result() for _ in range(10)] if result])
        """) == (
        "42501 INERROR\n25P02 INERROR\nCOMMAND_OK FATAL_ERROR PIPELINE_ABORTED PIPELINE_SYNC "
        "TUPLES_OK PIPELINE_SYNC\n")
    assert db.count() == 2


WRITING = [
    "insert into orders values (3)", "select 1; insert into orders values (3)",
    "with a as (update orders set id = 0 where id = 1 returning *) select * from a",
    "explain analyze insert into orders values (3)", "explain (analyze) create table t as select 1",
    "select 1 into t", "(select 1 into t) union select 2", "select * from orders for update",
    "do $$ begin end $$", "call p()", "copy orders from stdin", "copy orders to '/dev/null'",
    "copy (delete from orders where id = 1 returning *) to stdout", "drop table orders",
    "copy (select 1) to program 'true'", "prepare p as insert into orders values (3)",
    "set role own", "set session authorization own", "set local \"ROLE\" = own",
    "select set_config('default_transaction_read_only', 'off', false)",
    "select * from pg_catalog.set_config('role', 'own', false)", "select nextval('numbers')",
    "select query_to_xml('select 1', true, true, '')", "select ('select 1'::text).ts_stat",
    "begin read write", "set transaction read write", "reset transaction_read_only",
    "set session characteristics as transaction read write", "set names 'sjis'",
    "set default_transaction_read_only = f", "set standard_conforming_strings = off",
    "declare c cursor for select lo_create(0)", "commit prepared 'x'", "vacuum", "not sql",
    "select '" + "x" * 2_000_000 + "'", "lock orders", "lock orders in share mode",
    "explain execute p(set_config('transaction_read_only', 'off', false))",
    "explain execute p(pg_terminate_backend(1))", "select set_config('ROLE', 'own', false)",
    "select set_config('ro' || 'le', 'own', false)", "select set_config('role', null, false)",
    "select set_config('a.b', nextval('numbers')::text, false)",
    "select set_config('default_transaction_read_only', lower('OFF'), false)",
]
READING = ["select * from orders", "table orders", "values (1)", "show role", "reset all", "",
           "explain analyze select 1", "explain delete from orders", "begin read only",
           "begin isolation level serializable", "set statement_timeout = '5s'", "discard all",
           "set names 'utf8'", "with a as (select 1 as nextval) select nextval from a",
           "select set_config('TimeZone', lower('UTC'), false)", "explain select 1 into t",
           "select 'é' -- insert", "select " + " + ".join(["1"] * 200)]


def test_read_only_holds_against_the_ways_round_it(postern, db):
    configure(postern, sql={"read_only": True})
    assert try_each(postern, WRITING) == {text[:80]: {"statement_denied"} for text in WRITING}
    assert try_each(postern, READING, options="-c search_path=public") == {
        text[:80]: {"ok"} for text in READING}
    assert db.count() == 2 and questions(postern) == []
    for name in ("options='-c default_transaction_read_only=off'", "options=--role=own",
                 "options=--session-authorization=own", "replication=database",
                 "client_encoding=GBK"):
        assert "statement_denied" in psql(postern, "", name, status=2).stderr, name
    assert "statement_denied" in psql(postern, r"\lo_unlink 1").stderr
    assert psql(postern, "copy orders to stdout; \\dt").stdout.startswith("1\ta\n2\tb\npublic|")


def test_pg_dump_works_under_read_only(postern, db):
    configure(postern, sql={"read_only": True})
    assert "1\ta\n2\tb\n" in postern.run("pg_dump").stdout


@pytest.mark.parametrize("change, reason", [({"sql": {"read_only": True}}, "statement_denied"),
                                            ({"credentials": []}, "credential_denied")])
def test_a_reload_cuts_a_session_that_has_what_it_takes_away(postern, db, change, reason):
    keys = {"credentials": [login(postern)], "network": GRANT}
    parameters = b"\0\3\0\0user\0app\0database\0postgres\0\0"
    wire = postern.serve(**keys).tunnel(f"{HOST}:5432")

    def await_ready():
        kind = None
        while kind != b"Z":
            kind, size = struct.unpack("!cI", wire.exactly(5))
            wire.exactly(size - 4)
    wire.send(struct.pack("!I", len(parameters) + 4) + parameters)
    await_ready()
    reload(postern, **keys)
    wire.send(b"S\0\0\0\4")
    await_ready()
    reload(postern, **{**keys, **change})
    assert is_cut(wire)
    postern.stop()
    assert f"cut by a reload, which refuses it as {reason}" in pick(postern.audit(), "detail")


def test_the_server_stops_a_function_that_writes(postern, db):
    db.execute("create function sneak() returns void begin atomic delete from orders; end;"
               "create function unlock() returns text"
               "  return set_config('default_transaction_read_only', 'off', false)")
    configure(postern, sql={"read_only": True})
    assert "read-only transaction" in psql(postern, "select sneak()").stderr
    assert "statement_denied" in psql(postern, "select unlock(); select sneak();", status=2).stderr
    assert db.count() == 2


def test_a_profile_that_only_reports_lets_the_write_pass(postern, db):
    configure(postern, sql={"read_only": True}, enforce=False)
    psql(postern, "insert into orders values (3)")
    assert operations(postern, "decision", "reason") == [
        ("INSERT", "orders", "audit", "statement_denied")]
    assert db.count() == 3


@pytest.mark.parametrize("mode", ["disable", "require"])
def test_rules_apply_to_a_client_with_its_own_password(postern, db, mode):
    configure(postern, credentials=[], sql={"read_only": True},
              network={"direct": [f"tcp://{HOST}:5432"]})
    postern.env.update(PGUSER="own", PGPASSWORD="its own", PGSSLMODE=mode)
    done = psql(postern, "select user; insert into orders values (3)")
    assert done.stdout == "own\n" and "statement_denied" in done.stderr


def test_other_grants_stay_unread(postern, db, new_server):
    configure(postern, credentials=[])
    postern.env.update(PGUSER="own", PGPASSWORD="its own")
    psql(postern, "delete from orders")
    assert db.count() == 0 and operations(postern) == []
    new_server("mail.example.com", 25, lambda peer: peer.sendall(b"hello " + peer.recv(9)))
    new_server("news.example.com", 25, lambda peer: peer.sendall(b"first"))
    postern.serve(sql={"read_only": True},
                  network={"direct": ["tcp://mail.example.com:25", "tcp://news.example.com:25"]})
    assert postern.tunnel("mail.example.com:25").send("x").exactly(7) == b"hello x"
    assert postern.tunnel("news.example.com:25").exactly(5) == b"first"


def test_copy_cancel_and_large_statements_work(postern, db):
    configure(postern)
    assert python(postern, """
        import threading
        db = psycopg.connect(autocommit=True)
        with db.cursor().copy("copy orders from stdin") as copy:
            copy.write("7\\tnote\\n" * 200_000)
        with db.cursor().copy("copy orders to stdout") as copy:
            print(sum(1 for _ in copy))
        print(len(db.execute("select '" + "x" * 3_000_000 + "'").fetchone()[0]))
        try:
            db.execute("select 1" + "+1" * 500_000)
        except psycopg.errors.StatementTooComplex:
            print("too deep for the server")
        threading.Timer(0.3, db.cancel).start()
        try:
            db.execute("select pg_sleep(20)")
        except psycopg.errors.QueryCanceled:
            print("cancelled")
        """) == "200002\n3000000\ntoo deep for the server\ncancelled\n"


def test_pgbench_and_nodes_pg_work(postern, db):
    configure(postern, confirm={"remote_destructive": "audit"})
    done = postern.sh("pgbench -qi -I dtpg && for mode in simple extended prepared; do "
                      "pgbench -n -M $mode -c 2 -t 20; done")
    assert done.stdout.count("actually processed: 40/40") == 3
    configure(postern)
    script = """
        const db = new (require("pg").Client)({ssl: true});
        db.connect().then(async () => {
            const found = await db.query("select note from orders where id = $1", [2]);
            console.log(found.rows[0].note);
            await db.query("update orders set id = $1", [0]).catch(e => console.log(e.code));
            console.log((await db.query("select user")).rows[0].user);
            await db.end();
        });"""
    variables = {**postern.with_node(), "NODE_PATH": MODULES}
    assert postern.run("node", "-e", script, env=variables).stdout == "b\n42501\napp\n"


@pytest.mark.parametrize("opening", [
    struct.pack(">II", 296, 2 << 16) + bytes(288), struct.pack(">II", 12, 3 << 16) + b"user"],
    ids=["protocol 2", "unended"])
def test_an_opening_that_cannot_be_read_is_refused(postern, db, opening):
    postern.serve(sql={"read_only": True}, network={"direct": [f"tcp://{HOST}:5432"]})
    with contextlib.closing(postern.tunnel(f"{HOST}:5432")) as wire:
        assert b"bad_request" in wire.send(opening).read()


def test_a_slip_in_the_credential_is_named(postern):
    for keys, words in ({"postgres": {}}, "add user"), ({"header": "X"}, "a key for HTTP"):
        postern.configure(credentials=[{**login(postern), **keys}])
        assert words in postern("check", status=None).stderr


def test_an_approval_fits_only_its_database(postern, db):
    configure(postern)
    script = "drop table if exists absent"
    psql(postern, script)
    assert "in postgres" in approve(postern)["detail"]
    assert DESTRUCTIVE in psql(postern, script, "-d", "template1").stderr
    assert DESTRUCTIVE not in psql(postern, script).stderr


def test_tls_that_starts_after_a_reload_spoils_no_certificate(postern, db):
    keys = {"credentials": [login(postern)], "network": GRANT}
    early = postern.serve(**keys).tunnel(f"{HOST}:5432")
    reload(postern, **keys)
    for wire in early, postern.tunnel(f"{HOST}:5432"):
        assert wire.send(TLS_REQUEST).exactly(1) == b"S"
        wire.start_tls(ssl.create_default_context(cafile=postern.ca), HOST)


def test_tls_to_a_parent_is_not_taken_for_the_servers(postern, new_server, parent):  # noqa: F811
    new_server(HOST, 5432, lambda peer: peer.recv(8) and peer.sendall(b"N"))
    postern.serve(sql={"read_only": True}, network=GRANT, parent=parent.keys)
    assert postern.tunnel(f"{HOST}:5432").send(TLS_REQUEST).exactly(1) == b"N"
    assert len(parent.seen) == 1
