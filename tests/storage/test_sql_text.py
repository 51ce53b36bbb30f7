"""Whatever SQL holds in quotes and comments stays as it is, on each database."""

import pytest

from lifeloop.storage.sql.databases import Databases
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.transaction import Schema
from support.doors import Local

AWKWARD = "100% %s ? $1; a TEXT WITHOUT ROWID -- it's /* so"
QUOTED = "'" + AWKWARD.replace("'", "''") + "'"
NOTES = "CREATE TABLE notes (body TEXT); CREATE TABLE tags (body TEXT)"


@pytest.fixture
def open_database(on_each_database):
    def open_with(*migrations, family="trial"):
        return Databases(on_each_database.context, Schema(family, migrations)).current

    return open_with


def test_a_migration_keeps_its_quotes_and_ignores_its_comments(open_database):
    migration = f"""
    -- Who's there? Nobody; 100% sure.
    CREATE TABLE notes (
        number BIGINT PRIMARY KEY, /* a ; a ? and a ' */
        "odd; TEXT?" TEXT DEFAULT {QUOTED},
        copy TEXT DEFAULT (CAST(7 AS TEXT))
    ) WITHOUT ROWID;;
    INSERT INTO notes (number) VALUES (11 % 4); -- The end; truly.
    """
    with open_database(migration).write("") as tx:
        rows = tx.run('SELECT number, "odd; TEXT?", copy FROM notes').fetchall()
    assert rows == [(3, AWKWARD, "7")]


def test_only_a_bare_question_mark_is_an_argument(open_database):
    query = f"SELECT {QUOTED}, /* ? */ ?, 7 % 4 -- ? %s\n WHERE 'abc' LIKE 'a%' LIMIT?"
    with open_database(NOTES).read() as tx:
        assert tx.run(query, "given", 1).fetchall() == [(AWKWARD, "given", 3)]
        assert list(tx.stream(query, "given", 1)) == [(AWKWARD, "given", 3)]


@pytest.mark.parametrize("count", [1, 5])
def test_many_rows_keep_their_quotes(open_database, count):
    with open_database(NOTES).write("") as tx:
        tx.run_many(f"INSERT INTO notes VALUES ({QUOTED} || ?)", [("!",)] * count)
        assert tx.column("SELECT body FROM notes") == [AWKWARD + "!"] * count


def test_writes_sent_together_keep_their_own_arguments(open_database):
    with open_database(NOTES).write("") as tx:
        tx.write("notes", f"INSERT INTO notes VALUES ({QUOTED} || ?) -- why?", "1")
        tx.write("tags", "INSERT INTO tags VALUES (?)", "2")
        assert tx.column("SELECT body FROM notes") == [AWKWARD + "1"]
        assert tx.column("SELECT body FROM tags") == ["2"]


def test_a_familys_name_stays_text(open_database):
    with open_database(NOTES, family="it's 100%?").write("") as tx:
        assert tx.column("SELECT family FROM lifeloop_schema") == ["it's 100%?"]


def test_postgresql_orders_every_text_column_by_its_bytes(postgres, url):
    migrations = (
        "-- First.\nCREATE TABLE notes (a TEXT, text\tTEXT)",
        "ALTER TABLE notes ADD b TEXT",
    )
    Databases(Local(database_url=url).context, Schema("trial", migrations)).current.store_id()
    query = """SELECT column_name, collation_name FROM information_schema.columns
        WHERE table_schema = current_schema() AND table_name = 'notes'"""
    assert dict(postgres.sql(query, url)) == {"a": "C", "text": "C", "b": "C"}


def test_a_migration_on_sqlite_may_hold_a_trigger(local):
    migration = """
    CREATE TABLE notes (body TEXT);
    CREATE VIRTUAL TABLE search USING fts5(body);
    CREATE TRIGGER index_note AFTER INSERT ON notes BEGIN
        INSERT INTO search VALUES (new.body);
        INSERT INTO search VALUES (CASE WHEN new.body = '; END;' THEN 'odd' ELSE 'plain' END);
    END;
    INSERT INTO notes VALUES ('high tide')
    """
    with Sqlite(local.context, Schema("trial", (migration,))).write("") as tx:
        found = tx.column("SELECT body FROM search WHERE search MATCH 'tide OR plain'")
    assert found == ["high tide", "plain"]
