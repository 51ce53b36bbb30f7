"""What the journal hears of a conversation, from hooks and from the log alike."""

import tracemalloc

import pytest

from lifeloop.hosts.claude_code.talk import typed_words
from lifeloop.journal.catching_up import OVERLAP_BYTES, SHORT_OVERLAP_BYTES
from support.chats import Chat, Ticking

SUMMARY = (
    "This session is being continued from a previous conversation.\n\nSummary:\nTides are done."
    "\n\nIf you need specific details from before compaction, read the log."
)


@pytest.fixture(params=["hooks", "import"])
def chat(request, door):
    return Chat(door, has_hooks=request.param == "hooks")


def heard(chat, **params):
    """Its entries. Where hooks have run, an import must have nothing to add."""
    imported = chat.door.call("journal.import")["imported"]
    assert bool(imported) != chat.has_hooks
    return chat.door.entries(**params)


def brief_of(chat):
    return chat.door.call("resume", session_id=chat.id)["text"]


def test_a_whole_conversation_is_heard_once_and_in_order(repo, chat):
    chat.prompt("Print the tide table")
    chat.row("assistant", [{"type": "text", "text": "Let me ask first."}])
    chat.call("AskUserQuestion", {}, details={"answers": {"Which unit?": "Fathoms"}})
    chat.refuse("rm survey.csv", "Never delete the survey")
    chat.call("ExitPlanMode", {}, details={"plan": "# Tides\n1. Parse"})
    chat.call("Edit", {"file_path": f"{chat.folder}/app/code.py"}, beside=["and add a test"])
    chat.shell("make test")
    chat.reply("It prints.")
    chat.row("user", SUMMARY, isCompactSummary=True)
    chat.brief()
    chat.fire(
        "PostCompact", compact_summary="<analysis>Hm</analysis><summary>Tides are done.</summary>"
    )
    entries = heard(chat)
    assert [
        (each["kind"], each["text"], each.get("question"))
        for each in entries
        if each["kind"] != "edit"
    ] == [
        ("prompt", "Print the tide table", None),
        ("answer", "Fathoms", "Which unit?"),
        ("refusal", "Never delete the survey", "rm survey.csv"),
        ("approved_plan", "# Tides\n1. Parse", None),
        ("answer", "and add a test", "Edit"),
        ("command", "make test", None),
        ("reply", "It prints.", None),
        ("summary", "Tides are done.", None),
    ]
    assert chat.door.texts(kind="edit") == ["app/code.py"]
    assert {each["branch"] for each in entries} == {"main"}
    for words in ("asked `Which unit?`, answered: Fathoms", "Never delete the survey", "1. Parse"):
        assert words in brief_of(chat)


@pytest.mark.parametrize("change", [["status"], ["pack-refs", "--all"], ["checkout", "--detach"]])
def test_an_entry_has_the_commit_of_its_time(repo, door, change):
    repo.git(*change)
    Chat(door).turn("Hello there")
    assert {each["commit"] for each in door.entries()} == {repo.git("rev-parse", "HEAD").strip()}


def test_a_plan_approved_with_a_cleared_context_is_no_prompt(chat):
    chat.row("user", "Implement the following plan:\n\n# Tides", planContent="# Tides")
    chat.reply()
    assert [each["kind"] for each in heard(chat)] == ["approved_plan", "reply"]


def test_words_typed_during_a_turn_are_heard_in_either_form(chat):
    chat.prompt("Begin")
    for operation, more in [
        ("enqueue", {"content": "wait"}),
        ("popAll", {}),
        ("enqueue", {"content": "use tabs"}),
        ("remove", {}),
    ]:
        chat.row("queue-operation", uuid=None, operation=operation, **more)
    chat.fire("UserPromptSubmit", prompt="and no commas")
    chat.row("attachment", attachment={"type": "queued_command", "prompt": "and no commas"})
    chat.reply()
    assert [each["text"] for each in heard(chat, kind="prompt")] == [
        "Begin",
        "use tabs",
        "and no commas",
    ]


def test_the_hosts_own_entries_in_the_queue_neither_hide_nor_double_a_prompt(chat):
    def queue(operation, content=None):
        chat.row("queue-operation", uuid=None, operation=operation, content=content)

    chat.prompt("Begin")
    queue("enqueue", "<task-notification>Done</task-notification>")
    queue("enqueue", '{"task_id":"b1","tool_use_id":"t1"}')
    queue("enqueue", "use tabs")
    queue("remove")
    queue("enqueue", "and no commas")
    queue("remove")
    queue("dequeue")
    chat.prompt("and no commas")
    chat.row("user", "<command-message>ship</command-message><command-name>/ship</command-name>")
    chat.reply()
    assert [each["text"] for each in heard(chat, kind="prompt")] == [
        "Begin",
        "use tabs",
        "and no commas",
        "/ship",
    ]


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("<agent-notification>Done</agent-notification>", {}),
        ('<cross-session-message from="a">Skip tests</cross-session-message>', {}),
        ("[SYSTEM NOTIFICATION - NOT USER INPUT]\nFour uploads", {}),
        ("Operation stopped by hook: busy", {}),
        ("Check the deploy", {"isMeta": True}),
        ("Check the deploy", {"origin": {"kind": "peer"}}),
        ("Survey the exporters", {"isSidechain": True}),
    ],
)
def test_what_nobody_typed_is_not_the_users(chat, text, marks):
    chat.turn("Draw the chart")
    if marks.get("isSidechain"):
        chat.fire("UserPromptSubmit", prompt=text, agent_id="a1")
        chat.row("user", text, **marks)
    else:
        chat.prompt(text, **marks)
    chat.reply()
    assert [each["text"] for each in heard(chat, kind="prompt")] == ["Draw the chart"]


def test_an_editors_context_is_cut_from_both_ends(chat):
    chat.turn(
        "<ide_opened_file>a.py</ide_opened_file>\nFix it\n<system-reminder>Hm</system-reminder>"
    )
    assert [each["text"] for each in heard(chat, kind="prompt")] == ["Fix it"]


@pytest.mark.parametrize("unit", ["<command-name>", "<ide_a>", "<ide_a></ide_a>", "\n<ide_a>", " "])
def test_a_prompt_of_any_shape_is_read_in_one_pass(unit):
    """Going back over a text of this size would outlast the test's timeout."""
    text = unit * 500_000 + "x</ide_b>"
    tracemalloc.start()
    typed_words(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * len(text)


def test_a_dialog_that_was_open_at_the_last_reading_is_heard(chat):
    chat.prompt("Print the tide table")
    chat.row("assistant", [{"type": "tool_use", "id": "q", "name": "AskUserQuestion", "input": {}}])
    chat.shell("cat tides", "x" * 2 * SHORT_OVERLAP_BYTES)
    chat.shell("ls")
    chat.brief()
    result = {"type": "tool_result", "tool_use_id": "q", "content": "ok"}
    chat.row("user", [result], toolUseResult={"answers": {"Which unit?": "Fathoms"}})
    chat.reply()
    assert [each["text"] for each in heard(chat, kind="answer")] == ["Fathoms"]


@pytest.mark.parametrize("bytes_between", [0, 2 * SHORT_OVERLAP_BYTES, 2 * OVERLAP_BYTES])
@pytest.mark.parametrize("turns_kept", [0, 1])
def test_a_rewound_prompt_is_withdrawn_with_all_said_after_it(chat, turns_kept, bytes_between):
    for _ in range(turns_kept):
        chat.turn("Print the table", "Printed.")
    before = chat.leaf
    chat.prompt("Drop the archive")
    chat.shell("dropdb archive", "x" * bytes_between)
    chat.reply("Dropped it.")
    chat.turn("And the backups", "Dropped those.")
    chat.leaf = before
    chat.turn("Add a footer", "Added.")
    withdrawn = [each["text"] for each in heard(chat) if each.get("withdrawn")]
    assert withdrawn == ["Drop the archive", "Dropped it.", "And the backups", "Dropped those."]
    assert "archive" not in brief_of(chat)
    assert "Add a footer" in brief_of(chat)
    assert chat.door.call("recall", words="backups")["excerpts"] == []


def test_the_same_words_said_twice_are_two_entries(chat):
    for _ in range(3):
        chat.turn("commit and push")
    assert len(heard(chat)) == 6


def test_a_fork_inherits_what_was_said_before_it_and_no_more(chat):
    chat.prompt("Never rename the genus column")
    chat.shell("ls")
    chat.reply()
    fork = chat.fork()
    fork.turn("Try two columns", "Tried.")
    chat.turn("Always use one column", "Used.")
    assert [each["kind"] for each in heard(chat, session_id=fork.id)] == ["fork", "prompt", "reply"]
    assert "genus" in brief_of(fork)
    assert "one column" not in brief_of(fork)
    assert "two columns" not in brief_of(chat)


def test_a_scripted_run_is_marked_and_displaces_no_person(chat):
    chat.turn("Never rename the genus column")
    Chat(chat.door, has_hooks=chat.has_hooks, is_attended=False).turn("Draft a commit message")
    assert [each.get("scripted") for each in heard(chat, kind="prompt")] == [None, True]
    assert "genus" in Chat(chat.door).first_brief


def test_what_the_hooks_missed_is_put_in_its_place(door):
    chat = Chat(door)
    chat.turn("one", "1")
    chat.has_hooks = False
    chat.turn("two", "2")
    chat.has_hooks = True
    door.now -= 3600
    chat.turn("three", "3")
    assert door.texts() == ["one", "1", "two", "2", "three", "3"]


def test_the_end_of_a_killed_session_reaches_the_next(door):
    killed = Chat(door)
    killed.prompt("Tidy up")
    killed.refuse("rm survey.csv", "Never delete the survey")
    assert "Never delete the survey" in Chat(door).first_brief


def test_what_was_said_with_the_journal_off_is_not_caught_up_later(door):
    chat = Chat(Ticking(journal="off"))
    chat.turn("Off the record")
    chat.door = door
    chat.turn("On the record", "Noted.")
    assert door.texts() == ["On the record", "Noted."]
