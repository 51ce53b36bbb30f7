"""`journal.import`, on each host's logs. Claude Code's are in `test_hearing.py` too."""

import hashlib
import json
import shutil
import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import pytest

from hosts import copilot_logs as copilot
from hosts import gemini_logs as gemini
from hosts.opencode_logs import Database
from support.chats import Chat, Ticking
from support.doors import cli
from support.logs import write_log
from support.terminal import on_terminal

DAY_S = 86_400


def past(door, *prompts, **options):
    chat = Chat(door, has_hooks=False, **options)
    for prompt in prompts:
        chat.turn(prompt)
    return chat


def standing(door, **params):
    entries = door.entries(**params)
    return [(each["kind"], each["text"]) for each in entries if not each.get("withdrawn")]


def test_entries_keep_their_real_times_and_a_dry_run_stores_nothing(door, state):
    door.now -= 400 * DAY_S
    said_at_s = door.now
    past(door, "Never touch billing").shell("make test")
    door.now += 400 * DAY_S
    preview = door.call("journal.import", dry_run=True)
    assert not state.exists()
    done = door.call("journal.import")
    assert preview["kinds"] == done["kinds"] == {"prompt": 1, "reply": 1}
    assert done["past_limits"] == 1
    assert door.entries()[0]["at_epoch_s"] == pytest.approx(said_at_s, abs=1)
    assert door.call("journal.import")["imported"] == 0


def test_a_pin_that_was_forgotten_in_chat_is_imported_unpinned(door):
    past(door, "remember: use tabs", "remember: use metres", "forget: tabs")
    door.now += 100
    said = [{"kind": "prompt", "text": "forget: metres"}]
    door.call("journal.record", session_id="heard", entries=said)
    door.now += 100
    past(door, "remember: tabs after all")
    door.call("journal.import")
    assert standing(door, pinned=True) == [("prompt", "remember: tabs after all")]


def test_only_this_projects_sessions_are_read_unless_all_are_asked_for(repo, door, other_project):
    gone = repo.worktree(repo.folder / ".worktrees/a").folder
    past(door, "In a subfolder", folder="app")
    past(door, "In a worktree that has gone", folder=gone)
    past(door, "Elsewhere", folder=other_project)
    shutil.rmtree(gone)
    assert door.call("journal.import")["sessions"] == 2
    assert door.texts(project=other_project) == []
    assert door.call("journal.import", all_projects=True)["kinds"] == {"prompt": 1, "reply": 1}
    assert door.texts(project=other_project, kind="prompt") == ["Elsewhere"]


def test_a_limit_given_to_an_import_of_all_projects_binds_only_this_one(door, other_project):
    door.now -= 2 * DAY_S
    past(door, "Here")
    past(door, "Elsewhere", folder=other_project)
    Ticking(journal_ttl_s=DAY_S).call("journal.import", all_projects=True)
    assert Ticking().call("journal.import")["imported"] == 0
    assert Ticking().texts(project=other_project, kind="prompt") == ["Elsewhere"]


def test_nothing_counts_as_imported_that_finds_no_room():
    door = Ticking(journal_max_bytes=2**18)
    chat = past(door, "Build it")
    for number in range(100):
        chat.shell(f"make part{number}", "x" * 2000)
    done = door.call("journal.import")
    assert done["imported"] == len(door.entries()) < 102
    assert done["imported"] + done["past_limits"] == 102
    assert door.texts()[-1] == "make part99"
    assert door.call("journal.import")["imported"] == 0


def test_prompts_that_an_earlier_release_heard_are_not_added_again(door):
    chat = past(door, "Never touch billing")
    door.say("Never touch billing", session_id=chat.id)
    assert door.call("journal.import")["kinds"] == {"reply": 1}


def test_a_torn_or_foreign_file_hides_no_other(door):
    chat = past(door, "Before")
    with chat.log.open("ab") as log:
        log.write(b'{"type": "user", "mess\n\xff\xfe\n[1]\n')
    chat.turn("After")
    (chat.log.parent / "empty.jsonl").touch()
    (chat.log.parent / "folder.jsonl").mkdir()
    assert [each["warning"] for each in door.call("journal.import")["warnings"]] == [
        "unreadable_log"
    ]
    assert door.texts(kind="prompt") == ["Before", "After"]


def test_memory_does_not_grow_with_a_log(door):
    chat = past(door, "Build it")
    for number in range(400):
        chat.shell(f"make part{number}", "x" * 100_000)
    tracemalloc.start()
    assert door.call("journal.import")["imported"] == 402
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < chat.log.stat().st_size / 2


@pytest.mark.parametrize(("answer", "count"), [("y\n", 2), ("\n", 0)])
def test_on_a_terminal_setup_offers_it(door, answer, count):
    past(door, "Never touch billing")
    shown = on_terminal("setup", "claude-code", typed=answer)
    assert "past sessions" in shown
    assert ("100%" in shown) == bool(count)
    assert len(door.entries()) == count


def test_piped_setup_reads_nothing(door):
    past(door, "Never touch billing")
    assert cli("setup", "claude-code", stdin=b"y\n").returncode == 0
    assert door.entries() == []


class Rollout:
    def __init__(self, door, name, **session):
        self.door = door
        self.path = Path.home() / f".codex/sessions/2026/01/01/rollout-{name}.jsonl"
        write_log(self.path)
        self.add(
            "session_meta", cwd=str(Path.cwd()), **{"id": name, "timestamp": self._now()} | session
        )

    def _now(self):
        self.door.now += 1
        return datetime.fromtimestamp(self.door.now, UTC).isoformat()

    def add(self, record_type, **payload):
        with self.path.open("a") as log:
            print(
                json.dumps({"timestamp": self._now(), "type": record_type, "payload": payload}),
                file=log,
            )

    def item(self, kind, **fields):
        self.add(
            "event_msg", type="item_completed", item={"type": kind, "id": self._now(), **fields}
        )

    def turn(self, prompt, reply="Done."):
        self.item("UserMessage", content=[{"text": prompt}])
        self.add("event_msg", type="user_message", message=prompt)
        self.item("AgentMessage", content=[{"text": reply}])
        self.add("event_msg", type="task_complete", last_agent_message=reply)

    def place(self, name):
        return {"thread_id": name, "end_byte_offset": self.path.stat().st_size}


def test_codex_is_heard(door):
    log = Rollout(door, "a", git={"branch": "tides", "commit_hash": "c0ffee"})
    log.turn("# Context from my IDE setup:\n- a.py\n\n## My request for Codex:\nPlan it\n")
    asked = json.dumps({"questions": [{"id": "u", "question": "Which unit?"}]})
    log.add(
        "response_item",
        type="function_call",
        name="request_user_input",
        call_id="q",
        arguments=asked,
    )
    answered = json.dumps({"answers": {"u": {"answers": ["Feet", "user_note: never round"]}}})
    log.add("response_item", type="function_call_output", call_id="q", output=answered)
    log.item("Plan", text="# Tides")
    log.turn("Implement the plan.", "Built.")
    log.item("FileChange", status="completed", changes={f"{Path.cwd()}/a.py": {}})
    log.item("CommandExecution", command=["bash", "-lc", "make test"], exit_code=0)
    log.add("compacted", message="Another language model started to solve this.\nTides are done.")
    log.turn("Drop it all", "Dropped.")
    log.add("event_msg", type="thread_rolled_back", num_turns=1)
    helper = Rollout(door, "b", session_id="a", source={"subagent": {}})
    helper.turn("Survey the exporters")
    helper.item("FileChange", status="completed", changes={f"{Path.cwd()}/b.py": {}})
    assert door.call("journal.import")["sessions"] == 1
    assert standing(door) == [
        ("prompt", "Plan it"),
        ("reply", "Done."),
        ("answer", "Feet\nnever round"),
        ("approved_plan", "# Tides"),
        ("reply", "Built."),
        ("edit", "a.py"),
        ("command", "make test"),
        ("summary", "Tides are done."),
        ("edit", "b.py"),
    ]
    assert (door.entries()[0]["branch"], door.entries()[0]["commit"]) == ("tides", "c0ffee")


def test_codex_rewinds_and_forks_in_new_files(door):
    first = Rollout(door, "a")
    first.turn("Never touch billing")
    place = first.place("a")
    first.turn("Drop it all")
    Rollout(door, "a_2", id="a", history_base=place).turn("Add a footer")
    Rollout(door, "f", forked_from_id="a", history_base=place).turn("Try columns")
    for _ in range(2):
        door.call("journal.import")
        assert standing(door, session_id="a", kind="prompt") == [
            ("prompt", "Never touch billing"),
            ("prompt", "Add a footer"),
        ]
    of_the_fork = door.call("resume", session_id="f")["text"]
    assert "billing" in of_the_fork
    assert "footer" not in of_the_fork


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("Release tides now.\nRun all the checks in $HOME first, for tides.", ["/ship tides"]),
        ("Release  now.\nRun all the checks in $HOME first, for .", ["/ship"]),
        (
            "Release the hounds now, and never mind the checks",
            ["Release the hounds now, and never mind the checks"],
        ),
        ("\n## User Input\n\n```text\nUC1\n```\n\nYou **MUST** consider the user input.", ["UC1"]),
        ("Generate a file named AGENTS.md that serves as a contributor guide for this", []),
    ],
)
def test_a_commands_template_is_not_the_users(door, sent, typed):
    template = Path.home() / ".codex/prompts/ship.md"
    template.parent.mkdir(parents=True)
    text = (
        "---\ndescription: Ship\n---\nRelease $1 now.\nRun all the checks in $HOME first, for $1.\n"
    )
    template.write_text(text, encoding="utf-8-sig", newline="\r\n")
    Rollout(door, "a").turn(sent)
    door.call("journal.import")
    assert door.texts(kind="prompt") == typed


def test_the_earliest_rollouts_are_heard(door, project):
    def says(role, text):
        return {"type": "message", "id": None, "role": role, "content": [{"text": text}]}

    patch = json.dumps({"command": ["apply_patch", "*** Begin Patch\n*** Add File: a.py\n+1"]})
    output = json.dumps({"output": "Success. Updated the following files:\nA a.py"})
    write_log(
        Path.home() / ".codex/sessions/2025/08/29/rollout-a.jsonl",
        [
            {"id": "a", "timestamp": "2025-08-29T08:00:00Z", "instructions": None},
            {"record_type": "state"},
            says("user", f"<environment_context>\n  <cwd>{project}</cwd>"),
            says("user", "again"),
            says("assistant", "Let me look."),
            {"type": "function_call", "name": "shell", "arguments": patch, "call_id": "c"},
            {"type": "function_call_output", "call_id": "c", "output": output},
            says("assistant", "Done."),
            says("user", "again"),
        ],
    )
    door.call("journal.import")
    assert door.told() == [
        ("prompt", "again"),
        ("edit", "a.py"),
        ("reply", "Done."),
        ("prompt", "again"),
    ]
    assert door.call("journal.import")["imported"] == 0


def test_copilots_words_have_the_branch_of_their_time(door, project):
    write_log(
        Path.home() / ".copilot/session-state/s1/events.jsonl",
        copilot.start(project),
        copilot.row("session.context_changed", cwd=str(project), branch="tides"),
        copilot.row("user.message", content="Draw the chart"),
    )
    door.call("journal.import")
    [entry] = door.entries()
    assert (entry["text"], entry["branch"]) == ("Draw the chart", "tides")


def gemini_says(kind, text, **more):
    return [{"id": text, "type": kind, "content": text, **more}, gemini.UPDATED]


def test_gemini_is_heard(door, project):
    folder = Path.home() / ".gemini/tmp/project"
    asked = gemini.scheduled("q", "ask_user", questions=[{"question": "Which unit?"}])
    plan = gemini.scheduled("p", "exit_plan_mode")
    shown = {"displayContent": [{"text": "/ship it"}]}
    write_log(
        folder / "chats/session-1.jsonl",
        gemini.header(folder=project),
        gemini_says("user", "Always ship: it", **shown),
        gemini.message(gemini.ended(asked, '{"answers": {"0": "Fathoms"}}')),
        gemini.message(
            gemini.ended(plan, "Plan rejected. User feedback: Shorter\n\nThe plan is at a")
        ),
        gemini.message(gemini.ended(gemini.scheduled("e", "replace", file_path="a.py"), "Done")),
        gemini_says("gemini", "Shipped."),
        gemini_says("user", "A hook's reason", **shown),
        gemini_says("user", "Drop it all"),
        [{"$rewindTo": "Drop it all"}],
        gemini_says("user", "All is shipped.")[:1],
        gemini_says("gemini", "Got it. Thanks for the additional context!")[:1],
        gemini_says("user", "A copy")[:1],
        gemini.COMPRESSION,
    )
    (folder / ".project_root").write_text(str(project))
    door.call("journal.import")
    assert standing(door) == [
        ("prompt", "/ship it"),
        ("answer", "Fathoms"),
        ("refusal", "Shorter"),
        ("edit", "a.py"),
        ("reply", "Shipped."),
        ("summary", "All is shipped."),
    ]
    assert door.call("journal.import")["imported"] == 0


def test_an_earlier_geminis_chat_is_found_by_its_folders_hash(door, project):
    path = Path.home() / ".gemini/tmp/abc/chats/session-1.json"
    path.parent.mkdir(parents=True)
    header = {"sessionId": "g", "projectHash": hashlib.sha256(bytes(project)).hexdigest()}
    messages = [gemini_says("user", "Say hello")[0], gemini_says("gemini", "Hello.")[0]]
    path.write_text(json.dumps(header | {"messages": messages}, indent=2))
    of_a_sub_agent = {"kind": "subagent", "messages": gemini_says("user", "Survey it")[:1]}
    path.with_stem("session-2").write_text(json.dumps(header | of_a_sub_agent))
    door.call("journal.import")
    assert door.told() == [("prompt", "Say hello"), ("reply", "Hello.")]


def test_opencode_is_heard_and_its_fork_known(door, project):
    database = Database(Path.home() / ".local/share/opencode")
    now_ms = int(door.now * 1000)

    def says(session, number, role, text, summary=None, **more):
        message = {"role": role, "time": {"created": now_ms + number}, "summary": summary}
        database.put("message", f"{session}{number}", session, message)
        part = {"type": "text", "text": text, **more}
        database.put("part", f"{session}{number}", f"{session}{number}", session, 1, part)

    def calls(session, tool, given, **state):
        state = {"status": "completed", "input": given} | state
        database.part(session, {"type": "tool", "tool": tool, "callID": tool, "state": state})

    for session in ("a", "f"):
        database.session(session, project)
        says(session, 1, "user", "Never touch billing")
        calls(
            session,
            "question",
            {"questions": [{"question": "Unit?"}]},
            metadata={"answers": [["Feet"]]},
        )
        calls(session, "write", {"filePath": "a.py"})
        calls(
            session,
            "bash",
            {"command": "rm a"},
            status="error",
            error="No, with the following feedback: Keep it",
        )
        says(session, 2, "assistant", "Done.")
        says(session, 3, "user", "A plugin's words", synthetic=True)
        says(session, 4, "assistant", "All is done.", summary=True)
    says("f", 5, "user", "Try columns")
    database.session("child", project, parent="a")
    says("child", 6, "user", "Survey the exporters")
    door.call("journal.import")
    assert door.told(session_id="a") == [
        ("prompt", "Never touch billing"),
        ("answer", "Feet"),
        ("edit", "a.py"),
        ("refusal", "Keep it"),
        ("reply", "Done."),
        ("summary", "All is done."),
    ]
    assert door.told(session_id="f") == [("fork", "a"), ("prompt", "Try columns")]


@pytest.mark.parametrize("folder", ["~/.config/opencode/command", ".opencode/commands"])
def test_an_opencode_commands_template_is_not_the_users(door, project, folder):
    template = Path(folder).expanduser() / "ship.md"
    template.parent.mkdir(parents=True)
    template.write_text("Release $ARGUMENTS now, and run all of the checks before you do.\n")
    database = Database(Path.home() / ".local/share/opencode")
    database.session("a", project)
    database.put("message", "m", "a", {"role": "user", "time": {"created": int(door.now * 1000)}})
    sent = "Release the tides now, and run all of the checks before you do."
    database.put("part", "p", "m", "a", 1, {"type": "text", "text": sent})
    door.call("journal.import")
    assert door.texts(kind="prompt") == ["/ship the tides"]
