"""A session's one record: what it takes over from earlier releases, and when it goes."""

import json
import os
import time

import pytest

from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.journal.sessions import (
    DAY_S,
    MAX_REMOVALS,
    HeldLease,
    editing_session,
    name_of,
    read_session,
    sweep,
)
from support.doors import cli
from support.hooks import Hooked
from support.logs import claude, write_log


@pytest.fixture
def context():
    return Context(load_settings({}))


def age(folder, days):
    for path in folder.rglob("*"):
        then = path.stat().st_mtime - days * DAY_S
        os.utime(path, (then, then))


def count(folder):
    return len(list(folder.glob("[!.]*")))


def leave(state, folder, about, text):
    (state / folder).mkdir(parents=True, exist_ok=True)
    (state / folder / name_of(about)).write_text(text)


def every_byte_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(("days", "left"), [(89, 2), (91, 1)])
def test_an_idle_session_is_forgotten_after_ninety_days(state, days, left):
    Hooked("old").fire("Stop", transcript_path="gone.jsonl")
    age(state, days)
    Hooked("new")
    assert count(state / "sessions") == left


def test_a_session_that_goes_on_is_kept_however_long_ago_it_began(state, context, project):
    long = Hooked("long")
    age(state, 60)
    long.stops()
    age(state, 60)
    Hooked("new")
    assert read_session(context, "long").started_in == str(project)


@pytest.mark.parametrize("release", ["this", "earlier"])
def test_a_logs_path_lasts_as_long_as_the_log(local, project, state, tmp_path, release):
    log = write_log(tmp_path / "old.jsonl", claude("call", "make test"))
    if release == "this":
        Hooked("old").fire("Stop", transcript_path=log)
    else:
        leave(state, "transcripts", f"{project}\0old", str(log))
    age(state, 1000)
    Hooked("new")
    assert local.call("notebook.evidence", session_id="old")["calls"][0]["tool_use_id"] == "call"


def test_a_session_goes_on_with_the_notes_and_focus_of_an_earlier_release(local, project, state):
    local.call("notebook.focus.set", body="Theirs")
    own = [{"session_id": "s1", "body": "My own", "at_epoch_s": 1.0}]
    leave(state, "focus", f"{project}/.crewhaus/state/default", json.dumps(own))
    leave(state, "notes", "SessionNotes s1", '{"briefed_under": ""}')
    session = Hooked("s1", start=False)
    assert session.brief("resume") is None
    assert "My own" in session.brief()
    assert count(state / "focus") == count(state / "notes") == 0


def test_a_backlog_is_removed_a_part_at_a_time_and_then_once_a_day(context, state):
    def leave_old(number):
        for each in range(number):
            leave(state, "sessions", str(each), "{}")
            os.utime(state / "sessions" / name_of(str(each)), (0, time.time() - 91 * DAY_S))

    leave_old(MAX_REMOVALS + 1)
    sweep(context)
    assert count(state / "sessions") == 1
    sweep(context)
    assert count(state / "sessions") == 0
    leave_old(1)
    sweep(context)
    assert count(state / "sessions") == 1


@pytest.mark.parametrize("what", [["--session-id", "zebra"], ["--whole-project"]])
def test_forgetting_erases_all_that_is_known_of_a_session(state, project, other_project, what):
    Hooked("kept", cwd=other_project).says("Never touch billing")
    session = Hooked("zebra")
    session.fire("UserPromptSubmit", prompt="A zebra", transcript_path="/logs/zebra.jsonl")
    cli("notebook", "focus", "set", "The zebra's stripes", "--session-id", "zebra")
    leave(state, "transcripts", f"{project}\0zebra", "/logs/zebra.jsonl")
    assert cli("journal", "forget", *what).returncode == 0
    assert b"zebra" not in every_byte_in(state)
    assert count(state / "sessions") == 1


def test_a_forgotten_session_that_is_at_work_keeps_only_its_leases(context, state):
    names = {"goal_id": "g", "todo_id": "t", "agent_id": "ada", "token": "x"}
    held = HeldLease(**names, ttl_s=None, renew_every_s=60, renewed_at_s=time.time())
    Hooked("s1").fire("UserPromptSubmit", prompt="A zebra", transcript_path="/logs/zebra.jsonl")
    with editing_session(context, "s1") as session:
        session.leases = [held]
    assert cli("journal", "forget", "--whole-project").returncode == 0
    assert read_session(context, "s1").leases == [held]
    assert b"zebra" not in every_byte_in(state)


def test_forgetting_a_project_leaves_a_visitor_its_own(context, state, other_project):
    Hooked("visitor", cwd=other_project)
    cli("notebook", "focus", "set", "A zebra", "--session-id", "visitor")
    cli("journal", "forget", "--whole-project")
    assert b"zebra" not in every_byte_in(state)
    assert read_session(context, "visitor").started_in == str(other_project)
