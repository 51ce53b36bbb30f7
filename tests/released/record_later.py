"""Records the stored formats that came after release 0.1.0. `record` calls this."""

import json
import os
import shutil

from lifeloop.continuation.entry_file import ATTRIBUTE
from released.record_first import TEXT, answers
from support.doors import Local, b64

# A project that every machine has, so that a test can ask about it anywhere.
ROOT = {"project": "/"}
SAID = [
    {"kind": "prompt", "text": f"Always keep {TEXT} in parseTideTable"},
    {"kind": "prompt", "text": "remember: heights are in metres"},
    {"kind": "answer", "text": "Dover", "question": "Which port?"},
    {"kind": "plan", "text": "[completed] Parse\n[pending] Draw"},
    {"kind": "edit", "text": "tides.py"},
    {"kind": "command", "text": "make test", "outcome": "failed", "output": "1 failed"},
    {"kind": "reply", "text": "The parser is in tides.py."},
]
APPENDED = {"thread": "log", "prefix": "items.", "blob": b64(b"first"), "operation_id": "op"}


def fill_blobs(door):
    """An entry with a checksum, and a conversation, whose append is known when it is sent again."""
    door.put("checked", TEXT.encode())
    door.call("continuation.append", **APPENDED)
    door.call("continuation.append", thread="log", prefix="items.", blob=b64(b"second"))
    return [
        ("continuation.get", {"thread": "t", "key": "checked"}),
        ("continuation.append", APPENDED),
        ("continuation.list", {"thread": "log", "include_blobs": True}),
    ]


def fill_journal(door):
    """A session, a pin for every project, and an erased session, which must not come back."""
    door.call("journal.record", **ROOT, session_id="monday", entries=SAID)
    door.call("journal.pin", **ROOT, text="Answer in Dutch", all_projects=True)
    gone = {"kind": "prompt", "text": "Gone", "key": "k", "at_epoch_s": door.now - 1}
    erased = ROOT | {"session_id": "erased", "entries": [gone]}
    door.call("journal.record", **erased)
    door.call("journal.forget", **ROOT, session_id="erased")
    return [
        ("journal.record", erased),
        ("journal.list", ROOT),
        ("journal.list", ROOT | {"pinned": True}),
        ("recall", ROOT | {"words": "tide table"}),
    ]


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
    calls = fill_blobs(door) + fill_journal(door) + fill_goals(door)
    door.call("export", path=folder / "backup.tar")
    (folder / "state.json").write_text(answers(door, calls))
    door.context.close()
    for name in ("continuation", "retention"):
        shutil.copytree(state / name, folder / "state" / name)
    for name in ("work.db", "journal.db"):
        shutil.copy(state / name, folder / "state")
    shutil.copy("old.tar", folder / "archived-goal.tar")
    # Git keeps no extended attributes.
    checksum = os.getxattr(state / "continuation/t/checked", ATTRIBUTE)
    (folder / "attributes.json").write_text(json.dumps({ATTRIBUTE: checksum.hex()}) + "\n")
