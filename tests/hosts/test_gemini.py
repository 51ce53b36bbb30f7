"""What is particular to Gemini CLI: its events, and its log."""

import json
import time
from datetime import UTC, datetime

import pytest

from hosts import gemini_logs as rows
from lifeloop.hosts.catalog import hooks_of, log_formats
from lifeloop.hosts.conversation import PlanItem
from lifeloop.hosts.hook_contract import OurToolCall
from lifeloop.hosts.log_contract import count_prompts
from support.doors import Refused
from support.hooks import read_event
from support.logs import write_log
from support.needs import sample

HOOKS = hooks_of("gemini")


def recorded(name, **changes):
    payload = json.loads(sample(f"hooks/gemini-cli/{name}.json").read_text()) | changes
    return read_event(HOOKS, payload)


def append(log, *groups):
    with log.open("a") as file:
        file.writelines(json.dumps(row) + "\n" for group in groups for row in group)


@pytest.fixture
def log(tmp_path, project):
    folder = tmp_path / "home/.gemini/tmp/project"
    path = write_log(folder / "chats/session-1.jsonl", rows.header(folder=project))
    (folder / ".project_root").write_text(str(project))
    return path


@pytest.fixture
def verdict(local, repo, log):
    local.call("notebook.plan.create", title="p")
    local.call("notebook.step.add", plan_id="plan-0001", text="Test", command="make test")

    def prove():
        cited = [{"match": "make test", "transcript": log}]
        try:
            local.call("notebook.step.prove", plan_id="plan-0001", step=1, evidence=cited)
        except Refused as refusal:
            return refusal.envelope["verdict"]
        return "proven"

    return prove


def from_now(seconds):
    return datetime.fromtimestamp(time.time() + seconds, UTC).isoformat()


@pytest.mark.parametrize(
    ("prompt", "typed"),
    [
        ("go", "go"),
        ("<hook_context>a &lt;b&gt;</hook_context>\n\nnever <b>", "never <b>"),
        ("read @a.py\n--- Content from referenced files ---\nsecret", "read @a.py"),
        ("Lifeloop: step 1 is unproven", None),
    ],
)
def test_only_the_users_own_words_are_a_prompt(prompt, typed):
    said = recorded("BeforeAgent", prompt=prompt).said
    assert [each.text for each in said] == ([typed] if typed else [])


@pytest.mark.parametrize("name", ["SessionStart-startup", "SessionStart-resume"])
def test_the_brief_is_never_glued_to_a_prompt_at_session_start(name):
    assert recorded(name).wants_brief == "no"


def test_the_log_that_a_resumed_session_first_names_is_not_remembered():
    assert recorded("SessionStart-resume").transcript is None


def test_recorded_commands_have_their_outcomes():
    assert recorded("AfterTool").shell_call.outcome == "succeeded"
    assert recorded("AfterTool").shell_call.output.endswith("1 passed in 0.01s")
    assert recorded("AfterTool-failed").shell_call.outcome == "failed"


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (rows.result("Exit Code: 1\nand then it passed"), "succeeded"),
        (rows.result() + "\n\n<hook_context>x\nExit Code: 1</hook_context>", "succeeded"),
        (rows.result("Process Group PGID: 1", "Exit Code: 2"), "failed"),
        (rows.result(status="Signal: 9"), "failed"),
        (rows.result(status="Exit Code: 1\nBackground PIDs: 4, 5"), "failed"),
        ("Command was cancelled by user before it could complete.", "failed"),
        ("Command moved to background (PID: 4). Output hidden.", "unknown"),
        ("<untrusted_context>\nA model's summary: all passed\n</untrusted_context>", "unknown"),
    ],
)
def test_only_the_hosts_own_last_lines_say_how_a_command_ended(text, outcome):
    assert recorded("AfterTool", tool_response={"llmContent": text}).shell_call.outcome == outcome


def test_a_command_has_its_folder_and_the_id_that_the_log_gives_it(log):
    given = {"command": "make test", "dir_path": "app"}
    append(log, rows.message(rows.scheduled("c1", "run_shell_command", **given)))
    call = recorded("AfterTool", transcript_path=log, tool_input=given).shell_call
    assert call.call_id == "c1"
    assert call.cwd == "/home/user/project/app"


def test_the_todo_list_is_the_plan():
    item = PlanItem(item_id="0", text="Write exporter", status="in_progress")
    assert recorded("AfterTool-write_todos").plan.items == (item,)


def test_only_a_call_to_our_server_is_announced():
    ours = recorded("BeforeTool", tool_name="mcp_lifeloop_step_prove", tool_input={"step": 1})
    assert ours.our_tool_call == OurToolCall("step_prove", {"step": 1})
    assert recorded("BeforeTool") is None


def test_a_sub_agent_gets_context_in_its_task():
    given = {"agent_name": "generalist", "prompt": "Survey"}
    event = recorded("BeforeTool", tool_name="invoke_agent", tool_input=given)
    reply = HOOKS.add_context(event, "Never touch billing", "")["hookSpecificOutput"]
    assert event.moment == "sub_agent_start"
    assert reply["tool_input"] == given | {"prompt": "Survey\n\nNever touch billing"}


def test_a_sub_agents_call_does_not_use_up_its_parents_brief(log):
    append(log, rows.message(rows.scheduled("task", "invoke_agent", prompt="Survey")))
    inside = recorded("AfterTool", transcript_path=log)
    assert inside.sub_agent_id == "task"
    assert inside.wants_brief == "no"
    assert (
        recorded("AfterTool", transcript_path=log, tool_name="invoke_agent").wants_brief == "once"
    )


def test_the_context_mark_changes_with_each_compression_and_never_else(log):
    def mark_after(*groups):
        append(log, *groups)
        return recorded("BeforeAgent", transcript_path=log).context_mark

    much = rows.prompt('"removeIds": ' + "x" * 2_000_000)
    first = mark_after()
    assert mark_after(much) == first
    second = mark_after(rows.COMPRESSION)
    assert second != first
    assert [mark_after(much) for _ in range(5)] == [second] * 5
    assert mark_after(rows.COMPRESSION, much) not in (first, second)


def test_only_typed_prompts_are_counted_and_each_once(log):
    copied_by_a_compression = [rows.prompt("A summary")[0], rows.prompt("two")[0]]
    typed = ["<session_context>x", "one", "Lifeloop: run it", "two"]
    append(log, *map(rows.prompt, typed), copied_by_a_compression, rows.COMPRESSION)
    [opened] = filter(None, (each.open(str(log), "main") for each in log_formats()))
    assert count_prompts(opened) == 2


def test_a_later_failure_undoes_a_pass(log, verdict):
    append(log, rows.shell("a", "make test", at=from_now(1)))
    assert verdict() == "proven"
    append(log, rows.shell("b", "make test", "Exit Code: 2", at=from_now(2)))
    assert verdict() == "error_result"


def test_a_pass_in_another_folder_proves_nothing(log, verdict):
    append(log, rows.shell("a", "make test", at=from_now(1), dir_path="app"))
    assert verdict() == "wrong_command"


def test_a_session_that_began_in_a_subfolder_runs_its_commands_there(log, project, verdict):
    write_log(
        log, rows.header(folder=project / "app"), rows.shell("a", "make test", at=from_now(1))
    )
    (log.parents[1] / ".project_root").write_text(str(project / "app"))
    assert verdict() == "wrong_command"


def test_an_edit_later_in_the_same_message_makes_a_pass_stale(log, repo, verdict):
    calls = [rows.scheduled("a", "run_shell_command", command="make test")]
    calls.append(rows.scheduled("b", "write_file"))
    began = from_now(-5)
    repo.write("app/code.py", "edited")
    ended = [rows.ended(call, rows.result(), from_now(1)) for call in calls]
    append(log, rows.message(*ended, at=began))
    assert verdict() == "stale"


def test_a_sub_agents_pass_counts(log, verdict):
    child = [rows.header("child"), rows.shell("a", "make test", at=from_now(1))]
    write_log(log.parent / "main/child.jsonl", *child)
    assert verdict() == "proven"


def test_no_pass_before_an_unreadable_line_counts(log, verdict):
    append(log, rows.shell("a", "make test", at=from_now(1)), [{"toolCalls": 1}])
    append(log, rows.shell("b", "ls", at=from_now(2)))
    assert verdict() == "missing"
