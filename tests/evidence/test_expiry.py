"""What the state folder keeps for each session goes when it is old, unless it is still needed."""

import hashlib
import json
import os
import time

import pytest

from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.evidence.expiry import DAY_S, MAX_REMOVALS, sweep
from lifeloop.evidence.known_sessions import known_session
from support.doors import cli
from support.logs import claude, write_log


@pytest.fixture
def context():
    return Context(load_settings({}))


@pytest.fixture
def kept(context, tmp_path):
    """The state folder."""
    return tmp_path / context.settings.state_dir


def fire(project, session_id, transcript="gone.jsonl", name="SessionStart"):
    event = {"hook_event_name": name, "cwd": project, "session_id": session_id}
    stdin = json.dumps(event | {"transcript_path": transcript}, default=str).encode()
    assert cli("hook", stdin=stdin).returncode == 0


def age(folder, days):
    for path in folder.rglob("*"):
        then = path.stat().st_mtime - days * DAY_S
        os.utime(path, (then, then))


def count(folder):
    return len(list(folder.glob("[!.]*")))


@pytest.mark.parametrize(("days", "left"), [(89, 2), (91, 1)])
def test_an_idle_session_is_forgotten_after_ninety_days(project, kept, tmp_path, days, left):
    fire(project, "old")
    age(kept, days)
    (tmp_path / "other/.git").mkdir(parents=True)
    fire(tmp_path / "other", "new")
    folders = ("transcripts", "sessions", "notes", "fired")
    assert {name: count(kept / name) for name in folders} == dict.fromkeys(folders, left)


def test_a_session_that_goes_on_is_kept_however_long_ago_it_began(project, kept, context, tmp_path):
    fire(project, "long", name="Stop")
    age(kept, 60)
    fire(project, "long", name="Stop")
    age(kept, 60)
    (tmp_path / "other/.git").mkdir(parents=True)
    fire(tmp_path / "other", "new")
    assert known_session(context, "long") is not None
    assert count(kept / "notes") == 2
    assert count(kept / "fired") == 2


def test_a_path_from_the_first_release_lasts_as_long_as_its_log(local, project, kept, tmp_path):
    name = hashlib.sha256(f"{project}\0old".encode()).hexdigest()[:32]
    (kept / "transcripts").mkdir(parents=True)
    log = write_log(tmp_path / "old.jsonl", claude("call", "make test"))
    (kept / "transcripts" / name).write_text(str(log))
    age(kept, 1000)
    fire(project, "new")
    assert local.call("notebook.evidence", session_id="old")["calls"][0]["tool_use_id"] == "call"


def test_the_foci_of_an_idle_notebook_are_forgotten(kept):
    cli("notebook", "focus", "set", "--body", "Old", "--spec", "old", "--session-id", "s")
    age(kept, 91)
    cli("notebook", "focus", "set", "--body", "New", "--session-id", "s")
    assert count(kept / "focus") == 1


def leave_old_notes(folder, number):
    folder.mkdir(parents=True, exist_ok=True)
    for each in range(number):
        (folder / str(each)).touch()
        os.utime(folder / str(each), (0, time.time() - 91 * DAY_S))


def test_a_folder_is_looked_through_once_a_day(context, kept):
    leave_old_notes(kept / "notes", 3)
    asked = []
    for days in (0, 0.5, 0.6):
        age(kept, days)
        sweep(context, "notes", is_needed=lambda path: not asked.append(path))
    assert len(asked) == 2 * 3


def test_a_backlog_is_removed_a_part_at_a_time(context, kept):
    leave_old_notes(kept / "notes", MAX_REMOVALS + 1)
    sweep(context, "notes")
    assert count(kept / "notes") == 1
    sweep(context, "notes")
    assert count(kept / "notes") == 0
