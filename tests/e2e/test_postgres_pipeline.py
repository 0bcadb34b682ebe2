"""Statements that are sent before the server has said how it will read them."""

import struct

import pytest

from asking import DESTRUCTIVE
from test_postgres import GRANT, HOST, db, login, server

__all__ = ["db", "server"]
# One SELECT, unless a backslash escapes a quote.
TWO_WAYS = rb"""select 'a\', 1 as "'; delete from orders; --" """
ODD = b"set standard_conforming_strings = off"
STARTUP = b"\0\3\0\0user\0app\0database\0postgres\0\0"


def message(kind, body=b""):
    return kind + struct.pack("!I", len(body) + 4) + body


def queries(*texts):
    return b"".join(message(b"Q", text + b"\0") for text in texts)


def executed(text):
    """In the extended protocol, with no Sync."""
    return (message(b"P", b"\0" + text + b"\0\0\0") + message(b"B", bytes(8))
            + message(b"E", bytes(5)))


def errors(wire, data, rounds):
    """Sends all of it at once, and reads until the server has been ready so many times."""
    wire.send(data)
    found = ""
    while rounds:
        kind, size = struct.unpack("!cI", wire.exactly(5))
        body = wire.exactly(size - 4)
        found += body.decode(errors="replace") if kind == b"E" else ""
        rounds -= kind == b"Z"
    return found


def connect(postern, **keys):
    return postern.serve(credentials=[login(postern)], network=GRANT, **keys).tunnel(f"{HOST}:5432")


@pytest.fixture
def odd_default(db):
    db.execute(b"alter role app " + ODD)
    yield
    db.execute("alter role app reset all")


@pytest.mark.parametrize("before, rounds", [
    (queries(ODD), 2), (executed(ODD), 1),
    (queries(b"select set_config('standard_conforming_strings', 'off', false)"), 2)],
    ids=["query", "execute", "set_config"])
def test_a_statement_behind_a_change_of_syntax_is_not_misread(postern, db, before, rounds):
    wire = connect(postern)
    assert errors(wire, message(b"", STARTUP), 1) == ""
    assert errors(wire, queries(b"select 1", TWO_WAYS), 2) == ""
    assert DESTRUCTIVE in errors(wire, before + queries(TWO_WAYS), rounds)
    assert errors(wire, queries(b"set standard_conforming_strings = on"), 1) == ""
    assert errors(wire, queries(TWO_WAYS), 1) == "" and db.count() == 2


@pytest.mark.usefixtures("odd_default")
def test_nor_is_one_behind_the_login_or_a_reset(postern, db):
    wire = connect(postern, sql={"read_only": True})
    assert "statement_denied" in errors(wire, message(b"", STARTUP) + queries(TWO_WAYS), 2)
    assert errors(wire, queries(b"set standard_conforming_strings = on"), 1) == ""
    assert errors(wire, queries(TWO_WAYS, "select 'é'".encode()), 2) == ""
    assert "statement_denied" in errors(wire, queries(b"reset all", TWO_WAYS), 2)


def test_nor_is_one_behind_a_change_of_encoding(postern, db):
    wire = connect(postern)
    # In Shift JIS, the backslash is the second half of a character.
    hidden = "select E'Á".encode() + b"\\'; delete from orders; --'"
    assert errors(wire, message(b"", STARTUP) + queries(b"select 1"), 2) == ""
    assert DESTRUCTIVE in errors(wire, queries(b"set names 'sjis'", hidden), 2)
    assert db.count() == 2
