import json
import os
import subprocess
from itertools import count

import pytest

from support.doors import LIFELOOP, cli, wait_until
from support.hooks import Hooked
from support.logs import claude, write_log


def hook(name, project, *flags, session_id="s1", transcript_path=None):
    event = {
        "hook_event_name": name,
        "cwd": project,
        "session_id": session_id,
        "transcript_path": transcript_path,
        "more": 1,
    }
    return cli("hook", *flags, stdin=json.dumps(event, default=str).encode(), cwd="/")


def test_nothing_is_created_in_a_project_with_no_state(project):
    started = json.loads(hook("SessionStart", project, transcript_path="t.jsonl").stdout)
    assert [(name, list(body)) for name, body in started.items()] == [
        ("hookSpecificOutput", ["hookEventName", "additionalContext"])
    ]
    assert "session_id is s1" in started["hookSpecificOutput"]["additionalContext"]
    for name in ("PreCompact", "SessionEnd", "Stop"):
        done = hook(name, project)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert os.listdir(project) == [".git"]


@pytest.mark.parametrize(
    "stdin", [b"", b"[]", b"\xff", b'{"hook_event_name": "PreCompact", "cwd": "/no/such"}']
)
@pytest.mark.parametrize("flags", [[], ["--no-such-flag"]])
def test_whatever_goes_wrong_it_never_exits_two_or_prints_an_instruction(stdin, flags):
    done = cli("hook", *flags, stdin=stdin)
    assert (done.returncode, done.stdout, "error" in json.loads(done.stderr)) == (1, b"", True)


def test_a_locked_notebook_delays_no_brief_and_blocks_no_compaction(local, project):
    local.call("notebook.focus.set", body="Ship it")
    (project / ".crewhaus/state/default/.lock").write_text('{"pid": 4242}')
    assert b"Ship it" in hook("SessionStart", project).stdout
    done = hook("PreCompact", project)
    assert (done.returncode, done.stdout, json.loads(done.stderr)["pid"]) == (1, b"", 4242)


def test_parallel_sessions_keep_their_own_transcripts(local, project, tmp_path):
    for name in ("s1", "s2"):
        log = write_log(tmp_path / f"{name}.jsonl", claude(f"call-of-{name}", "ls"))
        hook("SessionStart", project, session_id=name, transcript_path=log)
    for name in ("s1", "s2"):
        assert (
            local.call("notebook.evidence", session_id=name)["calls"][0]["tool_use_id"]
            == f"call-of-{name}"
        )
    assert (
        local.refusal("notebook.evidence", session_id="s1", project=tmp_path / "home")["error"]
        == "not_found"
    )


def test_the_hook_does_not_queue_for_a_lock_that_keeps_changing_hands(local, project):
    """Any other caller waits while the holders take turns, which here they do for ever."""
    local.call("notebook.focus.set", body="Ship it")
    lock, holders = project / ".crewhaus/state/default/.lock", count(1)

    def has_ended():
        (project / "next").write_text(json.dumps({"pid": next(holders)}))
        (project / "next").replace(lock)
        return process.poll() is not None

    lock.write_text('{"pid": 1}')
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([LIFELOOP, "hook"], **pipes) as process:
        process.stdin.write(b'{"hook_event_name": "SessionEnd"}')
        process.stdin.close()
        wait_until(has_ended)
        assert process.returncode == 1
        assert json.loads(process.stderr.read())["error"] == "locked"


def test_a_hook_closes_the_journal_so_that_its_log_does_not_grow(state):
    Hooked().says("Never touch billing")
    assert (state / "journal.db").exists()
    assert not (state / "journal.db-wal").exists()
