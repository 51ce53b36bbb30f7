"""OpenCode's database, with the columns that we read, built from a few words."""

import json
import sqlite3
from contextlib import closing
from uuid import uuid4

from support.needs import sample

_TABLES = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE session (id TEXT PRIMARY KEY, parent_id TEXT, directory TEXT);
    CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT, data TEXT);
    CREATE TABLE part (
        id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT, time_updated INTEGER, data TEXT
    );
    CREATE INDEX part_session_idx ON part (session_id);
"""


class Database:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / "opencode.db"
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(_TABLES)

    def put(self, table, *values):
        texts = [json.dumps(value) if isinstance(value, dict) else value for value in values]
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.execute(f"REPLACE INTO {table} VALUES ({','.join('?' * len(texts))})", texts)

    def session(self, session, folder="", parent=None):
        """Adds a session, and gives the fields that cite it."""
        self.put("session", session, parent, str(folder))
        return {"transcript": self.path, "session_id": session}

    def part(self, session, data, at_ms=1, part_id=None):
        self.put("part", part_id or uuid4().hex, "", session, at_ms, data)

    def shell(self, session, command, exit=0, at_ms=1, status="completed", part_id=None, **input):
        state = {
            "status": status,
            "input": {"command": command, **input},
            "output": "ok",
            "metadata": {"exit": exit},
            "time": {"start": at_ms, "end": at_ms},
        }
        part_id = part_id or uuid4().hex
        call = {"type": "tool", "tool": "bash", "callID": part_id, "state": state}
        self.part(session, call, at_ms, part_id)


def database_of_a_pass(folder, command):
    database = Database(folder)
    database.shell("ses_main", command)
    return database.session("ses_main")


def recorded_database(folder):
    """The recorded rows, which have only a failure, and a pass as the plugin saw it."""
    database = Database(folder)
    rows = list(map(json.loads, sample("hooks/opencode/db-rows.jsonl").read_text().splitlines()))
    session = rows[0]["session_id"]
    for row in rows:
        if row["table"] == "message":
            database.put("message", row["id"], session, row["data"])
        else:
            database.put("part", row["id"], row["message_id"], session, 1, row["data"])
    passed = json.loads(sample("hooks/opencode/tool.execute.after.json").read_text())
    state = {"status": "completed", "input": passed["input"]["args"], **passed["output"]}
    database.part(session, {"type": "tool", "tool": "bash", "callID": "passed", "state": state})
    return database.session(session)
