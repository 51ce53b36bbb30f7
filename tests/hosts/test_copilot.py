"""Copilot CLI; and the programs that run hooks which were written for another."""

import json
import os

import pytest

from hosts.copilot_logs import call, event, exit_line, payloads, row, shell_event, start
from lifeloop.agents.hook import HOOK
from lifeloop.hosts.hook_contract import HookRequest
from lifeloop.routing import invoke
from support.doors import cli
from support.hooks import Hooked
from support.installed import files, installed, setup
from support.logs import write_log


def send(payload, host="copilot", variables=(("COPILOT_CLI", "1"),)):
    encoded = json.dumps(payload).encode()
    return cli("hook", "--host", host, stdin=encoded, env=os.environ | dict(variables))


def told(local):
    entries = local.call("journal.list")["entries"][::-1]
    return [(each["text"], each.get("withdrawn") or each.get("outcome")) for each in entries]


@pytest.fixture
def log(tmp_path, project):
    path, opening = tmp_path / "home/.copilot/session-state/s1/events.jsonl", start(project)
    return lambda *rows: write_log(path, opening, *rows)


@pytest.fixture(autouse=True)
def nothing_expires(monkeypatch):
    monkeypatch.setenv("LIFELOOP_JOURNAL_TTL_S", "0")


def test_with_claude_codes_hooks_too_each_event_counts_once(local, project):
    child = {"session_id": "child", "agent_id": "child", "parent_agent_id": "s1"}
    for payload in (
        event("UserPromptSubmit", project, prompt="Never touch billing"),
        event("UserPromptSubmit", project, prompt="Survey the exporters", **child),
        shell_event(project, "make test", exit_line(0, "fake") + exit_line(2), **child),
        shell_event(project, "make serve", "<command started in background with shellId: 1>"),
    ):
        assert {send(payload, host).returncode for host in ("claude-code", "copilot")} == {0}
    assert told(local) == [("Never touch billing", None), ("make test", "failed")]


def test_the_brief_follows_each_compaction_once(project, log):
    log()
    assert b"Lifeloop brief" in send(payloads(project)["SessionStart"]).stdout
    assert send(payloads(project)["UserPromptSubmit"]).stdout == b""
    path = log(row("session.compaction_complete", success=True, summaryContent="So far"))
    path.write_text(path.read_text().replace('": ', '":').replace(', "', ',"'))
    replies = [send(payloads(project)["PostToolUse"]).stdout for _ in range(2)]
    assert [b"Export the tides" in each for each in replies] == [True, False]


def test_the_end_of_a_session_waits_for_a_log_that_is_not_yet_there(
    local, project, log, monkeypatch
):
    def attempts(wait_s):
        yield
        log(row("user.message", content="Hello"), row("assistant.message", content="Done."))
        yield

    monkeypatch.setattr("lifeloop.hosts.copilot.hooks.attempts", attempts)
    ended = json.dumps(payloads(project)["SessionEnd"]).encode()
    where = {"folder": str(project), "variables": os.environ | {"COPILOT_CLI": "1"}}
    when = {"event_id": "a", "at_epoch_s": local.context.clock()}
    request = HookRequest(event=ended, host="copilot", **where, **when)
    invoke(local.context, HOOK, request)
    assert told(local) == [("Hello", None), ("Done.", None)]


def test_a_rewind_that_cuts_the_log_withdraws_what_it_cut(local, project, log):
    first, wrong, right = (
        row("user.message", 2 * second, content=text)
        for second, text in enumerate(["First", "Wrong", "Right"])
    )
    for rows in ([first, wrong], [first, row("session.info", 3, infoType="rewind"), right]):
        log(*rows)
        send(payloads(project)["Stop"])
    assert told(local) == [("First", None), ("Wrong", True), ("Right", None)]


def test_a_command_that_outlasts_its_turn_ends_when_it_is_read(local, project, log):
    began = call("c1", "bash", {"command": "make test"}, "<command started with shellId: 7>")
    notice = "<system_notification>\nShell command has exited\n</system_notification>"
    for rows in ([began], [began, call("c2", "read_bash", {}, exit_line(4, 7))]):
        log(*rows)
        send(payloads(project)["Stop"])
        send(event("UserPromptSubmit", project, prompt=notice))
    assert told(local) == [("make test", "failed")]


def test_a_first_prompt_that_overtakes_the_start_hides_nothing_of_the_last_session(local, project):
    earlier = Hooked("old")
    earlier.says("Export the tides")
    earlier.stops(last_assistant_message="Half of them are exported")
    replies = [
        send(payloads(project)[name]).stdout for name in ("UserPromptSubmit", "SessionStart")
    ]
    assert [b"Half of them" in each for each in replies] == [True, False]
    assert "Half of them" in local.call("resume", session_id="s1")["text"]


@pytest.mark.parametrize(
    ("first", "second"), [("claude-code", "copilot"), ("copilot", "claude-code")]
)
def test_two_hosts_share_one_server_until_both_are_undone(project, first, second):
    setup(first)
    assert not installed(second).is_set_up
    alone = files(project)
    setup(second)
    assert setup(first)["changed"] == []
    setup(second, "--undo")
    assert files(project) == alone


@pytest.mark.parametrize(
    ("more", "variables", "advice"),
    [
        ({"cursor_version": "3.1", "cwd": "", "user_email": "a@example.org"}, {}, "Cursor"),
        ({}, {}, "VS Code"),
        ({}, {"COPILOT_CLI": "1"}, "lifeloop setup copilot"),
    ],
)
def test_another_programs_event_stores_nothing_and_doctor_names_it(
    project, state, more, variables, advice
):
    done = send(event("UserPromptSubmit", project, prompt="Hello") | more, "claude-code", variables)
    assert (done.returncode, done.stdout) == (0, b"")
    stored = b"".join(files(state).values())
    assert not any(each in stored for each in (b"Hello", b"example.org", b"s1"))
    assert advice.encode() in cli("doctor").stdout


@pytest.mark.parametrize(
    ("payload", "status", "named"),
    [
        ({"hook_event_name": "UserPromptSubmitted"}, 0, b"UserPromptSubmitted"),
        ({"hook_event_name": "UserPromptSubmit", "prompt": "Hello"}, 1, b"session_id"),
        ({"hook_event_name": "UserPromptSubmit", "session_id": "s1"}, 1, b"prompt"),
        ({"hook_event_name": "PostToolUse", "session_id": "s1"}, 1, b"tool_name"),
        (
            {"hook_event_name": "PostToolUse", "session_id": "s1", "tool_name": "Bash"},
            1,
            b"command",
        ),
    ],
)
def test_a_malformed_event_gets_a_message(payload, status, named):
    done = send(payload, "claude-code", {})
    assert done.returncode == status
    assert named in done.stderr
