"""What the journal keeps, what it lets go of, and that nothing erased returns."""

import fcntl
import json
import sqlite3
from contextlib import closing, contextmanager

import pytest

from lifeloop.journal.retention import WRITES_THAT_AGREE
from support.chats import Chat, Ticking
from support.doors import cli
from support.stores import tamper

DAY_S = 86_400
TOKEN = "ghp_" + "Zq7Lm2Xv9Rt4Bn8Kw3Yh6Jd1Fs5Gc0Pa"


def stored_texts(state):
    with closing(sqlite3.connect(state / "journal.db")) as database:
        return {text for (text,) in database.execute("SELECT text FROM journal_entries")}


def all_bytes(state):
    return b"".join(path.read_bytes() for path in state.rglob("*") if path.is_file())


def go_on(door, **params):
    for _ in range(WRITES_THAT_AGREE):
        door.say("later", **params)


def test_by_default_words_stay_and_commands_age_out(door, state):
    door.say("old words")
    door.say("old command", kind="command")
    door.now += 1000 * DAY_S
    assert door.texts() == ["old words"]
    go_on(door)
    assert stored_texts(state) == {"old words", "later"}


def test_one_write_under_a_wrong_clock_deletes_nothing_and_keeps_its_place():
    door = Ticking(journal_ttl_s=DAY_S)
    door.say("first")
    door.now += 365 * DAY_S
    door.say("second")
    door.now -= 365 * DAY_S
    door.say("third")
    assert door.texts() == ["first", "second", "third"]
    assert "latest request: third" in door.call("resume", session_id="s1")["text"]


def test_a_session_dated_in_the_future_displaces_no_later_one(door):
    door.now += 365 * DAY_S
    door.say("Draw the chart", session_id="fast")
    door.now -= 365 * DAY_S
    assert "Draw the chart" in door.call("resume", session_id="new")["text"]
    door.say("Add a footer")
    assert "Add a footer" in door.call("resume", session_id="new")["text"]


def test_a_time_limit_binds_its_own_project_at_every_door(door, state, other_project):
    door.say("kept")
    Ticking(journal_ttl_s=DAY_S).say("passing", project=other_project)
    door.now += 2 * DAY_S
    assert door.texts(project=other_project) == []
    assert door.call("recall", words="passing", project=other_project)["excerpts"] == []
    go_on(door, project=other_project)
    assert stored_texts(state) == {"kept", "later"}


def test_setup_remembers_a_limit_before_any_hook_runs(door):
    door.now -= 2 * DAY_S
    door.say("two days old")
    cli("setup", "codex", "--journal-ttl-s", DAY_S)
    assert Ticking().texts() == []


def test_commands_make_room_in_their_own_project_and_words_never_do(door, other_project):
    door.say("elsewhere", kind="command", project=other_project)
    small = Ticking(journal_max_bytes=2**18)
    for number in range(60):
        small.say(f"words {number} " + "x" * 2000)
        small.say(f"make {number} " + "x" * 2000, kind="command")
    commands = door.texts(kind="command")
    assert len(door.texts(kind="prompt")) == 60
    assert 5 < len(commands) < 15
    assert commands[-1].startswith("make 59")
    assert door.texts(project=other_project) == ["elsewhere"]
    assert "words alone" in str(json.loads(cli("doctor").stdout)["findings"])


@contextmanager
def held(state):
    with open(state / "journal.db-lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def test_a_write_to_a_busy_journal_waits_blanked_and_comes_in_order(state):
    Ticking().say("first")
    door = Ticking()
    door.context.patience_s = 0.01
    with held(state):
        door.say(f"second {TOKEN}")
        door.say("third")
        assert b"second" in all_bytes(state)
        assert TOKEN.encode() not in all_bytes(state)
        assert "2 write(s) have yet to be stored" in door.call("resume")["text"]
    assert door.texts() == ["first", "second [REDACTED]", "third"]
    assert list((state / "journal.waiting").iterdir()) == []


def test_a_write_to_a_damaged_journal_comes_after_the_repair(state):
    (state).mkdir(parents=True)
    (state / "journal.db").write_text("no database " * 100)
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "Keep this"}
    assert cli("hook", stdin=json.dumps(event).encode()).returncode == 1
    cli("repair")
    assert Ticking().texts() == ["Keep this"]


def by_entry(door, chat):
    [entry] = [each for each in door.entries() if "walrus" in each["text"]]
    assert door.call("journal.forget", entry_id=entry["entry_id"]) == {"erased": 1}


def by_session(door, chat):
    door.call("journal.forget", session_id=chat.id)


def by_project(door, chat):
    door.call("journal.forget", whole_project=True)


@pytest.mark.parametrize("erase", [by_entry, by_session, by_project])
@pytest.mark.parametrize("is_answered", [True, False])
def test_what_was_erased_never_returns(door, state, tmp_path, erase, is_answered):
    chat = Chat(door)
    chat.prompt("The door code is walrus")
    if is_answered:
        chat.reply()
    door.call("export", path=tmp_path / "before.tar")
    erase(door, chat)
    assert b"walrus" not in all_bytes(state)
    chat.turn("Carry on with the chart")
    door.call("journal.import")
    door.call("import", path=tmp_path / "before.tar", on_conflict="overwrite")
    assert door.texts(kind="prompt") == ["Carry on with the chart"]

    door.call("export", path=tmp_path / "after.tar")
    elsewhere = Ticking(state_dir=tmp_path / "elsewhere")
    elsewhere.call("import", path=tmp_path / "after.tar")
    elsewhere.call("journal.import")
    assert elsewhere.texts(kind="prompt") == ["Carry on with the chart"]

    door.context.close()
    (state / "journal.db").write_text("no database " * 100)
    door.call("repair", path=tmp_path / "before.tar")
    assert "walrus" not in str(door.texts())


def test_erasing_a_project_covers_sessions_that_were_never_imported(door):
    chat = Chat(door, has_hooks=False)
    chat.turn("The door code is walrus")
    by_project(door, chat)
    chat.turn("Carry on with the chart")
    door.call("journal.import")
    assert door.texts(kind="prompt") == ["Carry on with the chart"]


def test_erasing_a_session_keeps_out_no_others_todo_list(door):
    def planned(step, **options):
        chat = Chat(door, **options)
        chat.call("TodoWrite", {"todos": [{"content": step, "status": "pending"}]})
        chat.reply()
        return chat

    planned("Draw the chart", has_hooks=False)
    by_session(door, planned("Hide the walrus"))
    door.call("journal.import")
    assert door.texts(kind="plan") == ["[pending] Draw the chart"]


@pytest.mark.parametrize("erase", [by_entry, by_session])
def test_a_forks_copy_does_not_bring_it_back(door, erase):
    chat = Chat(door)
    chat.turn("The door code is walrus")
    fork = chat.fork()
    erase(door, chat)
    fork.turn("Try columns")
    assert door.texts(kind="prompt") == ["Try columns"]


def test_an_entry_is_erased_only_in_its_project_and_even_if_damaged(door, state, other_project):
    [entry_id] = door.say("mine")
    refusal = door.refusal("journal.forget", entry_id=entry_id, project=other_project)
    assert (refusal["error"], refusal["field"]) == ("not_found", "entry_id")
    tamper(state / "journal.db", "UPDATE journal_entries SET details = '{'")
    assert door.call("journal.forget", entry_id=entry_id) == {"erased": 1}
    assert door.call("journal.forget", entry_id=entry_id) == {"erased": 0}
    assert door.call("check")["ok"]


def test_a_damaged_note_of_erasures_is_named_and_lets_nothing_back(door, state):
    chat = Chat(door)
    chat.turn("The door code is walrus")
    by_session(door, chat)
    [note] = state.glob("retention/*.erasures.json")
    note.write_text("{")
    assert door.refusal("journal.import")["error"] == "unusable_file"
    assert [each["where"] for each in door.call("check")["problems"]] == [str(note)]
