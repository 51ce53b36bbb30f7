"""Records a release with `record`, and then the stored formats that came after release 0.1.0.

At a release: PYTHONPATH=tests python -m released.record_later
"""

import json
import os
import runpy
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from lifeloop.continuation.entry_file import ATTRIBUTE
from lifeloop.version import __version__
from released.record import TEXT, answers
from support.doors import Local, cli
from support.hooks import Hooked


def fill_journal(door, state):
    """What hooks and a run record, moved to a project and a time that any machine has."""
    hooked = Hooked()
    hooked.says(f"Always keep {TEXT}")
    hooked.runs("make test", output="1 failed", failed=True)
    cli("run", "--", "true")
    with closing(sqlite3.connect(state / "journal.db", isolation_level=None)) as journal:
        journal.execute(
            "UPDATE journal_entries SET repository = '/', checkout = '/', at_ms = ? + number,"
            " details = replace(details, ?, '/')",
            (int(door.now * 1000) - 1000, os.getcwd()),
        )
        journal.execute("VACUUM")
    return [("journal.list", {"project": "/"}), ("recall", {"project": "/", "words": "keep"})]


def fill_goals(door):
    """A goal with the fields and totals that 0.1.0 lacked, and the trace of an archived one."""
    goal = {"goal_id": "team"}
    door.call("work.goal.create", **goal, objective=TEXT, project="/", commands=["make test"])
    door.call("work.agent.register", **goal, agent_id="ada")
    for text in ("Parse", "Print"):
        door.call("work.todo.add", **goal, text=text, write_scopes=[f"src/{text}/**"])
    door.call("work.todo.assign", **goal, todo_id="todo_2", agent_id="ada")
    door.call("work.goal.create", goal_id="old", objective="Done", project="/")
    door.call("work.goal.close", goal_id="old")
    door.call("work.goal.archive", goal_id="old", path="old.tar")
    return [(f"work.{name}", goal) for name in ("goal.get", "todo.list", "event.list")]


def record(folder, state):
    door = Local()
    door.put("checked", TEXT.encode())
    calls = [("continuation.get", {"thread": "t", "key": "checked"})]
    calls += fill_journal(door, state) + fill_goals(door)
    door.context.close()
    with closing(sqlite3.connect(state / "work.db", isolation_level=None)) as work:
        work.execute(
            "UPDATE work_records SET body = CAST(replace(body, ?, '') AS BLOB)", (os.getcwd(),)
        )
        work.execute("VACUUM")
    door.call("export", path=folder / "backup.tar")
    (folder / "state.json").write_text(answers(door, calls))
    door.context.close()
    shutil.copytree(state / "continuation", folder / "state/continuation")
    for name in ("work.db", "journal.db"):
        shutil.copy(state / name, folder / "state")
    shutil.copy("old.tar", folder / "archived-goal.tar")
    # Git keeps no extended attributes.
    checksum = os.getxattr(state / "continuation/t/checked", ATTRIBUTE)
    (folder / "attributes.json").write_text(json.dumps({ATTRIBUTE: checksum.hex()}) + "\n")


if __name__ == "__main__":
    folder = Path(__file__).with_name(__version__).resolve() / "later"
    runpy.run_path(Path(__file__).with_name("record.py"), run_name="__main__")
    del os.environ["LIFELOOP_DATABASE_URL"]
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.makedirs(f"{scratch}/project/.git")
        os.chdir(f"{scratch}/project")
        os.environ["HOME"] = os.environ["XDG_STATE_HOME"] = scratch
        record(folder, Path(scratch, "lifeloop"))
