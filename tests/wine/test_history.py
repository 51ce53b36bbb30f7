"""The journal through an import, a move, a busy spell, a kill and a repair, on Windows."""

import json
import os

import pytest
from programs import LIFELOOP, request, started

from lifeloop.storage.sql.sqlite_files import DatabaseFiles


@pytest.fixture
def ask(lifeloop):
    return lambda *arguments: json.loads(lifeloop(*arguments, check=True).stdout)


@pytest.fixture
def texts(ask):
    return lambda: [each["text"] for each in ask("journal", "list")["entries"]]


def saying(text):
    return "journal", "record", "--session-id", "s1", "--kind", "prompt", "--text", text


def test_past_sessions_are_imported_and_what_is_erased_stays_erased(ask, texts, project, tmp_path):
    common = {"cwd": str(project).lower(), "timestamp": "2026-01-05T09:30:00Z"}
    edit = {"file_path": str(project / "src" / "a.py")}
    rows = [
        ("user", "Give heights in fathoms"),
        ("assistant", [{"type": "tool_use", "id": "c", "name": "Write", "input": edit}]),
        ("user", [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]),
    ]
    log = tmp_path / "home/.claude/projects/any/s0.jsonl"
    log.parent.mkdir(parents=True)
    with log.open("w") as file:
        for number, (kind, said) in enumerate(rows):
            row = {"type": kind, "uuid": f"u{number}", "message": {"content": said}}
            print(json.dumps(common | row), file=file)
    ask("journal", "import")
    assert texts() == ["src/a.py", "Give heights in fathoms"]
    assert ask("journal", "forget", "--session-id", "s0") == {"erased": 2}
    assert ask("journal", "import")["imported"] == 0


def test_the_journal_follows_a_project_that_is_renamed(ask, texts, project, tmp_path):
    ask(*saying("Never touch billing"))
    os.chdir(tmp_path)
    os.chdir(project.rename(tmp_path / "renamed"))
    assert texts() == ["Never touch billing"]


def test_a_prompt_waits_while_the_journal_is_busy(ask, texts, lifeloop, state):
    ask(*saying("First"))
    lock = DatabaseFiles(str(state / "journal.db")).take_write_lock(10)
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "Second"}
    lifeloop("hook", stdin=json.dumps(event).encode())
    os.close(lock)
    assert os.listdir(state / "journal.waiting")
    assert texts() == ["Second", "First"]


def test_repair_keeps_every_entry_when_the_first_page_is_lost(ask, texts, lifeloop, state):
    ask(*saying("Never touch billing"))
    with open(state / "journal.db", "r+b") as file:
        file.write(bytes(4096))
    assert lifeloop("check").returncode == 1
    assert len(ask("repair")["kept_aside"]) == 1
    assert texts() == ["Never touch billing"]
    assert ask("check")["ok"]


def test_writes_that_went_with_a_killed_sidecars_log_are_named(ask, lifeloop, state):
    ask(*saying("First"))
    entries = [{"kind": "prompt", "text": "Second"}]
    with started([*LIFELOOP, "serve"]) as sidecar:
        sidecar.stdin.write(request("journal.record", session_id="s1", entries=entries))
        assert b"entry_ids" in sidecar.stdout.readline()
        sidecar.kill()
    os.remove(state / "journal.db-wal")
    assert b"1 acknowledged write" in lifeloop("check").stdout
    ask("repair")
    assert ask("check")["ok"]
