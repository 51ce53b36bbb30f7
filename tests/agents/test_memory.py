"""The next context knows what was said, planned and failed, though no tool of ours was called."""

import json
import os
import subprocess
from functools import partial

import pytest

from support.doors import LIFELOOP, OneShot, cli, together
from support.hooks import Hooked
from support.logs import codex_session, write_log

BILLING = "Add the CSV export, and never touch billing"


def test_after_a_compaction_it_has_its_words_its_plan_and_its_last_failure(project):
    session = Hooked()
    for prompt in (BILLING, "ok", "<task-notification>done</task-notification>"):
        session.says(prompt)
    created = {"task": {"id": "1", "subject": "Write the exporter"}}
    session.fire("PostToolUse", tool_name="TaskCreate", tool_input={}, tool_response=created)
    update = {"taskId": "1", "status": "in_progress"}
    session.fire("PostToolUse", tool_name="TaskUpdate", tool_input=update)
    session.runs("pytest -q", "FAILED tests/test_csv.py::test_quotes", failed=True)
    brief = session.brief()
    assert BILLING in brief
    assert "Write the exporter" in brief
    assert "test_quotes" in brief
    assert "task-notification" not in brief
    assert "earlier" not in brief
    assert os.listdir(project) == [".git"]


def test_a_new_session_gets_the_last_ones_and_a_parallel_one_never_takes_them_for_its_own():
    Hooked("one").says(BILLING)
    two = Hooked("two")
    assert BILLING in two.first_brief
    assert "in an earlier session (20" in two.first_brief
    two.says("Rewrite the README in French")
    assert BILLING not in two.brief().partition("## What the user said, word for word\n")[2]
    assert BILLING in two.brief()
    assert "French" not in Hooked("one", start=False).brief()


def test_parallel_sessions_each_keep_their_own_focus(monkeypatch):
    one, two, three = Hooked("one"), Hooked("two"), Hooked("three")
    OneShot().call("notebook.focus.set", body="The export", session_id="one")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "two")
    OneShot().call("notebook.focus.set", body="The README")
    assert "Now: The export" in one.brief()
    assert "README" not in one.brief() + three.brief()
    assert "Now: The README" in two.brief()
    assert "An earlier session's, set 20" in Hooked("four").first_brief


def test_a_resumed_session_is_not_briefed_twice():
    assert Hooked().brief("resume") is None
    assert Hooked("unseen", start=False).brief("resume") is not None


def test_hooks_of_the_user_and_of_the_project_act_once(local):
    session = Hooked(start=False)
    briefs = together(
        partial(session.brief, "startup"), partial(session.brief, "startup", "--user")
    )
    assert briefs.count(None) == 1
    for flags in ([], ["--user"], ["--user"], []):
        session.says(BILLING, *flags)
    assert len(local.call("journal.list")["entries"]) == 2


def test_a_sub_agent_gets_the_requirements_and_the_users_words_alone(local):
    session = Hooked()
    assert session.context_from("SubagentStart", agent_id="a") is None
    local.call("notebook.requirement.add", text="Use semicolons")
    local.call("notebook.focus.set", body="Ship it")
    session.says(BILLING)
    brief = session.context_from("SubagentStart", agent_id="b")
    assert "Use semicolons" in brief
    assert BILLING in brief
    assert "Ship it" not in brief


def test_the_budget_is_in_bytes_where_the_host_counts_them(local):
    for number in range(40):
        local.call("notebook.requirement.add", text=f"{number}号" + "不要修改计费模块" * 12)
    done = cli("hook", "--host", "codex", stdin=b'{"hook_event_name": "SessionStart"}')
    brief = json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
    assert 9500 < len(brief.encode()) <= 10_000
    assert "39号" in brief
    assert "requirement(s): `lifeloop notebook requirement list`" in brief


def test_many_requirements_push_out_neither_the_focus_nor_the_next_action_nor_the_newest(local):
    for number in range(95):
        local.call("notebook.requirement.add", text=f"Rule {number}: " + "and so on " * 15)
    local.call("notebook.focus.set", body="Ship the export")
    local.call("notebook.plan.create", title="p", steps=["Parse"])
    session = Hooked()
    session.says(BILLING)
    brief = session.brief()
    assert len(brief) <= 10_000
    assert [
        text for text in ("Rule 0:", "Rule 94:", "Ship the", "Parse", BILLING) if text not in brief
    ] == []


def test_one_setting_turns_the_journal_off(state):
    session = Hooked("s1", "--journal", "off")
    session.says(BILLING)
    session.runs("echo billing")
    assert [
        path for path in state.rglob("*") if path.is_file() and b"billing" in path.read_bytes()
    ] == []


def test_eight_sessions_at_once_lose_no_entry(local):
    def talk(name):
        session = Hooked(name, start=False)
        for number in range(3):
            session.says(f"Request {number} of {name}")

    together(*(partial(talk, f"s{number}") for number in range(8)))
    assert len(local.call("journal.list")["entries"]) == 24


def test_output_cut_inside_an_emoji_is_still_recorded():
    session = Hooked()
    session.runs("pytest", "FAILED test_a \ud83d", failed=True)
    assert "FAILED test_a" in session.brief()


def test_at_its_deadline_the_hook_exits_one_with_a_message():
    program = "from lifeloop.cli import main, own; import lifeloop.cli.own.hook\n"
    program += "own.hook.DEADLINE_S = 0.3; exit(main.main())"
    python = os.path.join(os.path.dirname(LIFELOOP), "python")
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([python, "-c", program, "hook"], **pipes) as process:
        assert process.wait(30) == 1
        assert json.loads(process.stderr.read())["limit"] == "hook_deadline_s"


def test_a_trial_event_is_answered_and_leaves_no_trace(state, monkeypatch):
    monkeypatch.setenv("LIFELOOP_TRIAL", "1")
    assert "Lifeloop brief" in Hooked().first_brief
    assert not state.exists()


def user(content, **fields):
    return [{"type": "user", "sessionId": "s", "message": {"content": content}, **fields}]


def item(kind):
    return [{"type": "event_msg", "payload": {"type": "item_completed", "item": {"type": kind}}}]


@pytest.mark.parametrize(
    "records",
    [
        [
            user("Typed", uuid="a"),
            user("Typed", uuid="a"),
            user([{"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>Fix it"}]),
            user("<command-name>/model</command-name><command-args>opus</command-args>"),
            user("<local-command-stdout>Set</local-command-stdout>"),
            user([{"type": "text", "text": "[Request interrupted by user]"}]),
            user("<bash-input>ls</bash-input>"),
            user("A sub-agent's task", isSidechain=True),
            user("A summary", isCompactSummary=True),
        ],
        [codex_session("s"), item("UserMessage"), item("HookPrompt"), item("UserMessage")],
    ],
)
def test_only_typed_prompts_count_as_turns(local, tmp_path, records):
    log = write_log(tmp_path / "log.jsonl", *records)
    Hooked("s", start=False).fire("SessionStart", transcript_path=log)
    added = local.call("notebook.requirement.add", text="x", source={"session_id": "s"})
    assert added["source"]["turn"] == 2


def test_a_session_that_only_went_on_tells_its_own_work_from_the_earlier_ones():
    earlier = Hooked("earlier")
    earlier.says("Add an export")
    earlier.runs("make test", failed=True)
    later = Hooked("later")
    later.says("go on")
    todos = [{"content": "Parse", "status": "pending"}]
    later.fire("PostToolUse", tool_name="TodoWrite", tool_input={"todos": todos})
    later.runs("pytest", failed=True)
    brief = later.brief()
    assert "## The agent's own todo list\n\n- pending: Parse" in brief
    assert "`pytest` failed:" in brief
    assert "`make test` failed, earlier session" in brief


def test_a_session_that_only_went_on_does_not_adopt_one_that_began_beside_it():
    Hooked("earlier").says("Add an export")
    later = Hooked("later")
    later.says("go on")
    Hooked("beside").says("Delete the export")
    brief = later.brief()
    assert "Add an export" in brief
    assert "Delete the export" not in brief


@pytest.mark.parametrize("which", [["--whole-project"], ["--session-id", "s1"]])
def test_a_forgotten_session_is_free_to_begin_in_another_project(tmp_path, which):
    other = tmp_path / "other"
    subprocess.run(["git", "init", "-q", other], check=True)
    Hooked(start=False).says("Fix the export")
    cli("journal", "forget", *which)
    Hooked(cwd=other, start=False).says(BILLING)
    assert OneShot().call("journal.list")["entries"] == []
    assert OneShot().call("journal.list", project=str(other))["entries"][0]["text"] == BILLING


def test_forgetting_spares_the_place_of_another_projects_session(tmp_path):
    other = tmp_path / "other"
    subprocess.run(["git", "init", "-q", other], check=True)
    Hooked(cwd=other, start=False).says("Fix the export")
    cli("journal", "forget", "--session-id", "s1")
    Hooked(start=False).says(BILLING)
    assert OneShot().call("journal.list")["entries"] == []


@pytest.mark.parametrize(
    ("command", "clears"),
    [
        (["sh", "check.sh"], True),
        (["sh", "check.sh", "1"], False),
        (["sh", "-c", "sh check.sh 1 | cat"], False),
        (["true"], False),
    ],
)
def test_only_a_later_pass_under_lifeloop_run_clears_a_failure(project, command, clears):
    (project / "check.sh").write_text('exit "${1:-0}"\n')
    session = Hooked(start=False)
    cli("run", "--", "sh", "check.sh")
    session.runs("sh check.sh 1", failed=True)
    assert "Tests that failed last" in session.brief()
    cli("run", "--", *command)
    assert ("Tests that failed last" not in session.brief()) == clears


def test_a_step_that_is_not_proven_says_what_it_needs(local):
    plan_id = local.call("notebook.plan.create", title="p")["plan_id"]
    local.call("notebook.step.add", plan_id=plan_id, text="Write it", command="sh ok.sh")
    assert "- plan-0001 step 1, open, needs `sh ok.sh` to pass: Write it" in Hooked().first_brief


def test_a_prompt_that_starts_with_a_path_is_no_command_of_the_host():
    session = Hooked()
    session.says("/config/app.yaml must never change")
    assert "/config/app.yaml must never change" in session.brief()


def test_long_prompts_do_not_push_out_the_newest_requirement(local):
    session = Hooked("s1", "--host", "codex")
    session.says("一" * 1200)
    session.says("二" * 1200)
    local.call("notebook.requirement.add", text="三" * 1300)
    assert "三" * 1300 in session.brief()


def test_geminis_echo_of_another_hooks_reason_is_not_kept_as_the_users(local):
    session = Hooked("s1", "--host", "gemini", start=False)
    for typed, reasons in [("Add an export", ["Lint first", "Lint again"]), ("Now import", [])]:
        for prompt in (typed, *reasons):
            session.fire("BeforeAgent", prompt=prompt)
            session.fire("AfterAgent", prompt=typed)
    texts = [entry["text"] for entry in local.call("journal.list")["entries"]]
    assert texts == ["Now import", "Add an export"]


def test_a_plain_brief_does_not_wait_for_what_only_writing_needs(local, monkeypatch):
    local.call("notebook.requirement.add", text="Never touch billing")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = cli("hook", "--host", "claude-code", stdin=b'{"hook_event_name": "SessionStart"}')
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "lifeloop.notebook.brief" in imported
    assert imported & {"tree_sitter", "lifeloop.notebook.handlers.handoff"} == set()
