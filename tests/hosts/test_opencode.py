"""What is particular to OpenCode: our plugin, and its database."""

import json
import os
import threading
import time

import pytest

from hosts.opencode_logs import Database, recorded_database
from hosts.opencode_plugin import SESSION, SUB_AGENT, drive_plugin, event, request
from lifeloop.hosts.catalog import hooks_of, log_formats
from lifeloop.hosts.conversation import PlanItem
from lifeloop.hosts.hook_contract import OurToolCall
from lifeloop.hosts.log_contract import count_prompts
from support.doors import Refused, cli
from support.hooks import read_event

BRIEF = {"hookSpecificOutput": {"additionalContext": "the brief"}}
SEND_BACK = {"decision": "block", "reason": "Lifeloop: run it"}
IDLE = event("session.idle")


def events_of(played):
    return [read_event(hooks_of("opencode"), each) for each in played.sent]


def moments_of(played):
    return [each.moment for each in events_of(played)]


def opened(transcript, session_id):
    return next(filter(None, (each.open(str(transcript), session_id) for each in log_formats())))


def test_the_brief_is_in_every_request_and_is_made_once_before_the_prompt(project):
    steps = ["session.created", "chat.message", request(), request()]
    played = drive_plugin(project, *steps, reply=BRIEF)
    assert played.outputs[2:] == [{"system": ["the brief"]}] * 2
    assert moments_of(played) == ["session_start", "prompt"]
    assert events_of(played)[0].is_new


def test_a_resumed_session_gets_the_brief_too(project):
    [start] = events_of(drive_plugin(project, request()))
    assert start.wants_brief == "always"
    assert not start.is_new


def test_a_compaction_refreshes_the_brief(project):
    steps = [request(), "experimental.session.compacting", "session.compacted", request()]
    moments = moments_of(drive_plugin(project, *steps))
    assert moments == ["session_start", "before_compaction", "session_start"]


def test_a_sub_agent_asks_for_the_requirements_and_its_task_is_no_prompt(project):
    steps = [
        "session.created-subagent",
        "chat.message-subagent",
        request(SUB_AGENT),
        "session.idle",
    ]
    [start] = events_of(drive_plugin(project, *steps))
    assert start.moment == "sub_agent_start"
    assert start.session_id == SESSION
    assert start.sub_agent_id == SUB_AGENT


def test_a_plugins_own_prompt_is_not_the_users(project):
    assert drive_plugin(project, "chat.message-sent-back").sent == []


def test_only_the_quotes_that_the_command_line_added_are_removed(project):
    words = "never touch the billing module"
    assert drive_plugin(project, "chat.message", argv=["run", words]).sent[1]["prompt"] == words
    assert drive_plugin(project, "chat.message").sent[1]["prompt"] == f'"{words}"'


def test_commands_and_the_plan_arrive_and_other_tools_start_no_process(project):
    names = ["before", "after", "after-failed", "after-todowrite", "after-mcp"]
    played = drive_plugin(project, *[f"tool.execute.{name}" for name in names])
    passed, failed, planned = events_of(played)
    assert passed.shell_call.outcome == "succeeded"
    assert passed.shell_call.cwd == str(project)
    assert passed.shell_call.started_at_epoch_s <= passed.shell_call.ended_at_epoch_s
    assert failed.shell_call.outcome == "failed"
    assert planned.plan.items == (
        PlanItem(item_id="0", text="Write exporter", status="in_progress"),
    )


def test_a_call_to_our_server_is_announced(project):
    given = {"tool": "lifeloop_step_prove", "sessionID": SESSION}
    step = {"hook": "tool.execute.before", "input": given, "output": {"args": {"step": 1}}}
    [before] = events_of(drive_plugin(project, step))
    assert before.our_tool_call == OurToolCall("step_prove", {"step": 1})


def test_a_shell_command_learns_its_session(project):
    assert drive_plugin(project, "shell.env").outputs == [{"env": {"LIFELOOP_SESSION_ID": SESSION}}]


def test_an_agent_is_sent_back_as_itself_and_the_next_stop_says_so(project):
    played = drive_plugin(project, "chat.message", IDLE, IDLE, reply=SEND_BACK)
    body = played.prompts[0]["body"]
    assert body["parts"] == [{"type": "text", "text": "Lifeloop: run it", "synthetic": True}]
    assert body["agent"] == "build"
    assert [each.was_sent_back for each in events_of(played)[2:]] == [False, True]


def test_an_agent_that_the_user_interrupted_is_not_sent_back(project):
    aborted = event("session.error", error={"name": "MessageAbortedError"})
    assert drive_plugin(project, "chat.message", aborted, IDLE, reply=SEND_BACK).prompts == []


def test_the_providers_key_never_leaves_the_host(project):
    played = drive_plugin(project, request())
    assert len(played.sent) == 1
    assert "sk-of-the-provider" not in json.dumps(played.sent)


@pytest.mark.parametrize(
    "hook",
    [["no-such-program"], ["false"], ["echo", "not JSON"], ["tail", "-f", os.devnull]],
    ids=["absent", "fails", "babbles", "hangs"],
)
def test_a_broken_hook_leaves_the_host_running_and_silent(project, hook):
    assert drive_plugin(project, request(), hook=hook).outputs == [{"system": []}]


def test_the_users_copy_and_the_projects_give_one_brief(local, project, tmp_path):
    local.call("notebook.requirement.add", text="Never touch billing")
    cli("setup", "opencode", "--user")
    cli("setup", "opencode")
    folders = [tmp_path / "home/.config/opencode", project / ".opencode"]
    copies = [folder / "plugins/lifeloop.js" for folder in folders]
    [brief] = drive_plugin(project, request(), installed=copies).outputs[0]["system"]
    assert "Never touch billing" in brief


def test_a_clone_without_lifeloop_gets_no_error(project, tmp_path):
    cli("setup", "opencode")
    plugin = project / ".opencode/plugins/lifeloop.js"
    elsewhere = {"HOME": str(tmp_path / "teammate"), "PATH": "/usr/bin:/bin"}
    played = drive_plugin(project, request(), installed=[plugin], environment=elsewhere)
    assert played.outputs == [{"system": []}]
    assert str(tmp_path) not in plugin.read_text()


def test_someone_elses_plugin_of_that_name_is_left_alone(project):
    plugin = project / ".opencode/plugins/lifeloop.js"
    plugin.parent.mkdir(parents=True)
    plugin.write_text("// theirs\n")
    assert json.loads(cli("setup", "opencode").stderr)["error"] == "already_exists"
    cli("setup", "opencode", "--undo")
    assert plugin.read_text() == "// theirs\n"


def test_settings_with_comments_get_the_server(project):
    (project / "opencode.jsonc").write_text('{\n  // mine\n  "model": "m",\n}\n')
    cli("setup", "opencode")
    assert '"lifeloop"' in (project / "opencode.jsonc").read_text()
    assert not (project / "opencode.json").exists()


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "data")


@pytest.fixture
def verdict(local, repo, project, database):
    local.call("notebook.plan.create", title="p")
    local.call("notebook.step.add", plan_id="plan-0001", text="Test", command="make test")
    main = database.session("ses_main", project)

    def prove(**changes):
        cited = [{"match": "make test"} | main | changes]
        try:
            local.call("notebook.step.prove", plan_id="plan-0001", step=1, evidence=cited)
        except Refused as refusal:
            return refusal.envelope["verdict"]
        return "proven"

    return prove


def soon_ms():
    return int(time.time() * 1000) + 1000


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({}, "proven"),
        ({"exit": 2}, "error_result"),
        ({"exit": None}, "error_result"),
        ({"status": "error"}, "error_result"),
        ({"workdir": "app"}, "wrong_command"),
        ({"at_ms": 1}, "stale"),
    ],
)
def test_a_call_is_judged_by_its_exit_status_folder_and_time(database, verdict, call, expected):
    database.shell("ses_main", "make test", **{"at_ms": soon_ms()} | call)
    assert verdict() == expected


def test_a_sub_agents_call_counts_and_another_sessions_does_not(database, project, verdict):
    database.session("ses_other", project)
    database.shell("ses_other", "make test", at_ms=soon_ms())
    assert verdict() == "missing"
    database.session("ses_child", project, parent="ses_main")
    database.shell("ses_child", "make test", at_ms=soon_ms())
    assert verdict() == "proven"


def test_a_result_that_is_stored_late_is_waited_for(local, database, verdict):
    local.now = time.time()
    database.shell("ses_main", "make test", at_ms=soon_ms(), status="running", part_id="p")
    ending = {"at_ms": soon_ms() + 500, "part_id": "p"}
    storing = threading.Timer(0.3, database.shell, ["ses_main", "make test"], ending)
    storing.start()
    assert verdict() == "proven"
    storing.join()


def test_no_pass_before_an_unreadable_row_counts(database, verdict):
    database.shell("ses_main", "make test", at_ms=soon_ms())
    database.part("ses_main", '{"type": "tool", "sta')
    database.shell("ses_main", "ls", at_ms=soon_ms())
    assert verdict() == "missing"


def test_the_database_is_never_changed(database, verdict):
    database.shell("ses_main", "make test", at_ms=soon_ms())
    before = database.path.read_bytes()
    assert verdict() == "proven"
    assert database.path.read_bytes() == before


def test_a_damaged_database_is_refused(database, verdict):
    database.path.write_bytes(database.path.read_bytes()[:100])
    assert verdict() == "unknown_log"


def test_without_a_session_the_refusal_asks_for_one(local, database):
    with pytest.raises(Refused) as refusal:
        local.call("notebook.evidence", transcript=database.path)
    assert refusal.value.envelope["field"] == "session_id"


def test_only_typed_prompts_are_counted(tmp_path):
    assert count_prompts(opened(**recorded_database(tmp_path))) == 1
