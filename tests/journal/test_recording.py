import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from lifeloop.journal.reading import commands_in
from lifeloop.project.locate import find_project
from support.doors import cli, together
from support.hooks import Hooked

TOKEN = "ghp_" + "Zq7Lm2Xv9Rt4Bn8Kw3Yh6Jd1Fs5Gc0Pa"
WRITER = """
import sys
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.journal.routes import record
from lifeloop_protocol.journal import NewEntry, Record
for number in range(25):
    said = NewEntry(kind="prompt", text=f"n{number}")
    record(Context(load_settings({})), Record(session_id=sys.argv[1], entries=(said,)))
print(*sys.modules)
"""


def write_in_a_process(session):
    return subprocess.check_output([sys.executable, "-c", WRITER, session], text=True, timeout=60)


def test_a_prompt_is_kept_word_for_word_outside_the_project(journal, project):
    journal.say("  Never touch billing.\r\n\t计费 \0 🙂 ")
    assert journal.texts() == ["  Never touch billing.\r\n\t计费 \0 🙂 "]
    assert [path.name for path in project.iterdir()] == [".git"]


def test_half_a_surrogate_pair_does_not_lose_the_prompt(journal):
    journal.say("cut \ud83d here")
    assert journal.texts() == ["cut ? here"]


def test_a_pasted_log_keeps_its_start_and_end(journal):
    journal.say("Look:\n" + "a line of the log\n" * 900_000 + "What is wrong?")
    [text] = journal.texts()
    assert text.startswith("Look:\n")
    assert text.endswith("What is wrong?")
    assert len(text) < 17_000


def test_no_secret_reaches_the_disk(journal, stored_bytes):
    journal.say(f"use {TOKEN}")
    journal.plan(("1", f"try {TOKEN}", "pending"))
    journal.ran(f"pytest --x={TOKEN}", "failed", f"FAILED t.py::a - {'x' * 170} {TOKEN}")
    cli("run", "--", "echo", TOKEN)
    assert b"pytest" in stored_bytes()
    assert TOKEN[4:10].lower().encode() not in stored_bytes().lower()


def test_a_secret_at_the_cut_of_a_runs_output_does_not_leak(stored_bytes, project):
    (project / "output").write_text(f"{TOKEN}\n" + "x" * (4096 - 30) + "\nlast\n")
    cli("run", "--", "cat", "output")
    assert b"last" in stored_bytes()
    assert TOKEN[-12:].encode() not in stored_bytes()


def test_a_run_that_prints_a_secret_still_proves_its_command(project):
    (project / "output").write_text(TOKEN)
    cli("notebook", "plan", "create", "--title", "t", "--steps", "s")
    cli("run", "--", "cat", "output")
    step = ("--plan-id", "plan-0001", "--step", 1)
    proven = cli("notebook", "step", "prove", *step, "--match", "cat output")
    assert proven.returncode == 0
    assert b"[REDACTED]" in proven.stdout


def test_a_call_recorded_twice_is_one_entry(journal):
    journal.ran("ls", "unknown", call_id="c")
    journal.ran("ls", "succeeded", call_id="c")
    assert [each["outcome"] for each in journal.call("journal.list")["entries"]] == ["succeeded"]


def test_with_the_journal_off_only_runs_are_recorded(open_journal, state):
    journal = open_journal(journal="off", journal_ttl_s=0)
    session = Hooked("s1", "--journal", "off")
    session.says("Never touch billing")
    todos = [{"content": "Parse", "status": "pending"}]
    session.fire("PostToolUse", tool_name="TodoWrite", tool_input={"todos": todos})
    session.runs("ls")
    assert not (state / "journal.db").exists()
    cli("run", "--journal", "off", "--", "true")
    assert journal.texts() == ["true"]


def test_eight_processes_at_once_lose_no_entry(open_journal):
    together(*(lambda name=name: write_in_a_process(name) for name in "abcdefgh"))
    assert len(open_journal(journal_ttl_s=0).texts(limit=1000)) == 200


def test_recording_a_prompt_loads_no_parser():
    modules = write_in_a_process("s").split()
    assert [each for each in modules if "tree_sitter" in each or "secret_values" in each] == []


def test_the_list_is_paged_and_filtered(journal, other_project):
    journal.say("one", "two", "three")
    journal.say("elsewhere", folder=other_project)
    journal.ran("ls", session="s2")
    first = journal.call("journal.list", limit=3)
    assert [entry["text"] for entry in first["entries"]] == ["ls", "three", "two"]
    assert journal.texts(cursor=first["next_cursor"]) == ["one"]
    assert journal.texts(session_id="s2") == ["ls"]
    assert journal.texts(kind="prompt") == ["three", "two", "one"]
    assert journal.refusal("journal.list", cursor="x")["field"] == "cursor"


def test_the_latest_commands_are_the_checkouts_own(journal, worktree):
    journal.ran("one")
    journal.ran("elsewhere", folder=worktree)
    journal.ran("two", "failed", session="s2")
    calls = commands_in(journal.context, find_project(None))
    assert [(call.command, call.outcome) for call in calls] == [
        ("two", "failed"),
        ("one", "succeeded"),
    ]


@pytest.mark.parametrize("what", [{"session_id": "gone-session"}, {"whole_project": True}])
def test_what_is_forgotten_leaves_no_byte(journal, stored_bytes, other_project, what):
    for number in range(60):
        journal.say(f"zebrafish{number} 鲸 " * (1 + number % 7 * 90), session="gone-session")
        journal.ran(f"pytest zebrafish{number}", "failed", "zebrafish", session="gone-session")
        journal.say(f"giraffe {number}", folder=other_project, session="kept")
    assert b"zebrafish" in stored_bytes()
    assert journal.call("journal.forget", **what) == {"erased": 120}
    assert b"ebrafish" not in stored_bytes()
    assert "鲸".encode() not in stored_bytes()
    assert b"gone-session" not in stored_bytes()
    assert journal.found("giraffe 59", project=other_project)[0] == "giraffe 59"
    assert journal.call("check")["ok"]


def test_forgetting_a_session_spares_the_others(journal):
    journal.say("mine")
    journal.say("theirs", session="s2")
    journal.call("journal.forget", session_id="s1")
    assert journal.texts() == ["theirs"]


def test_forgetting_says_so_when_a_reader_keeps_a_copy_alive(journal, state, stored_bytes):
    journal.say("zebrafish")
    journal.context.patience_s = 0.05
    with closing(sqlite3.connect(state / "journal.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM journal_entries").fetchall()
        assert journal.refusal("journal.forget", session_id="s1")["error"] == "storage_failure"
    journal.call("journal.forget", session_id="s1")
    assert b"zebrafish" not in stored_bytes()


def test_an_export_restores_the_journal_once(journal, open_journal, tmp_path):
    journal.say("不要动计费", "again", "again")
    journal.plan(("1", "Parse", "pending"))
    journal.ran("pytest", "failed", "FAILED t.py::a")
    journal.call("export", path=tmp_path / "backup.tar")
    restored = open_journal(state_dir=tmp_path / "restored")
    assert restored.call("import", path=tmp_path / "backup.tar")["imported"] == 1
    assert restored.call("import", path=tmp_path / "backup.tar")["unchanged"] == 1
    assert restored.call("journal.list") == journal.call("journal.list")
    assert restored.brief() == journal.brief()
    assert restored.found("计费") == ["不要动计费"]


def test_a_damaged_entry_is_named_and_left_out_of_an_export(journal, state, tmp_path):
    journal.say("sound")
    journal.ran("ls", session="broken")
    with closing(sqlite3.connect(state / "journal.db")) as database, database:
        database.execute("UPDATE journal_entries SET details = '{' WHERE kind = 'command'")
    [problem] = json.loads(cli("check").stdout)["problems"]
    assert "session broken" in problem["where"]
    assert journal.call("export", path=tmp_path / "backup.tar")["problem_count"] == 1
    journal.call("journal.forget", session_id="broken")
    assert journal.call("check")["ok"]
