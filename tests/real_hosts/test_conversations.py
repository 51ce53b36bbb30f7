"""A person at each host's own screen, with its dialogs. The journal must hear all of it.

Each test ends by comparing what the hooks heard with what an import makes of the same logs.
"""

import pytest

from real_hosts.rig.claude_code import ClaudeCode
from real_hosts.rig.codex import Codex
from real_hosts.rig.copilot import Copilot
from real_hosts.rig.gemini import Gemini
from real_hosts.rig.opencode import OpenCode
from real_hosts.rig.person import enter, press, see
from real_hosts.rig.script import PLAN_FILE, SUMMARY, Call, Reply

OPTIONS = [{"label": "Metres", "description": "SI"}, {"label": "Feet", "description": "Imperial"}]
QUESTION = {"question": "Which unit?", "header": "Unit", "options": OPTIONS}
PLAN = "# Tides\n1. Parse the gauges"
READY = see("\u276f")  # Claude Code's prompt.
REPLIES = [Reply(text=f"{which} reply") for which in ("First", "Second", "Third")]
# From the first reply to the one after a rewind.
REWOUND = [
    ("reply", "First reply"),
    ("withdrawn prompt", "Wrong prompt"),
    ("withdrawn reply", "Second reply"),
    ("prompt", "Right prompt"),
    ("reply", "Third reply"),
]


def set_up(driver, machine):
    host = driver(machine)
    host.set_up()
    return host


def rewinding(*keys):
    first = [see("First reply"), enter("Wrong prompt"), see("Second reply")]
    return [*first, *keys, press("C-u"), enter("Right prompt"), see("Third reply")]


def told(machine, *flags):
    """Oldest first, without the starts of forks and the edits of a plan's own file."""
    entries = machine.lifeloop("journal", "list", "--limit", 1000, *flags)["entries"][::-1]
    return [
        (
            f"{'withdrawn ' * each.get('withdrawn', 0)}{each['kind']}",
            SUMMARY if SUMMARY in each["text"] else each["text"].strip(),
        )
        for each in entries
        if "/plans/" not in each["text"] and each["kind"] != "fork"
    ]


def heard(machine, *, is_all_logged=True):
    assert machine.lifeloop("journal", "import")["imported"] == 0
    afresh = "--state-dir", machine.home / "afresh"
    machine.lifeloop("journal", "import", *afresh)
    if is_all_logged:
        assert told(machine, *afresh) == told(machine)
    return told(machine)


def brief_of_the_last(machine):
    session_id = machine.lifeloop("journal", "list")["entries"][0]["session_id"]
    return machine.lifeloop("resume", "--session-id", session_id)["text"]


@pytest.mark.parametrize(
    ("driver", "ready"),
    [
        (ClaudeCode, READY),
        (Codex, see("mock")),
        (Gemini, see("Type your message")),
        (OpenCode, see("Ask anything")),
    ],
)
def test_the_person_sees_that_a_brief_with_their_pin_was_given(driver, ready, machine):
    host = set_up(driver, machine)
    machine.lifeloop("journal", "pin", "Heights are in fathoms")
    host.at_screen(
        REPLIES, ready, enter("Print the tides"), see("gave the agent"), see("First reply")
    )
    assert "fathoms" in host.ask("What now?").first.briefs[0]


def test_claude_codes_dialogs_a_rewind_and_a_fork(machine, repo):
    host = set_up(ClaudeCode, machine)
    repo.write(".claude/commands/ship.md", "Always ship $ARGUMENTS")
    calls = [
        Call("AskUserQuestion", {"questions": [QUESTION | {"multiSelect": False}]}),
        host.shell("rm README"),
        Call("Write", {"file_path": str(repo.folder / "tides.py"), "content": "1"}),
    ]
    host.at_screen(
        [*calls, *REPLIES, Reply(text="Shipped it")],
        *(
            READY,
            enter("Print the tides"),
            see("Which unit"),
            press("Down", "Down"),
            enter("Fathoms only"),
        ),
        *(see("Do you want to proceed"), press("Up", "Tab"), enter("Never delete it")),
        *(see("Do you want to create"), press("Tab"), enter("and add a test")),
        *rewinding(
            enter("/rewind"),
            see("Rewind"),
            press("Up", "Enter"),
            see("Restore conversation"),
            press("Enter"),
        ),
        *(enter("/ship the table"), see("Shipped it"), enter("/compact"), see("Compacted")),
        flags=["--permission-mode", "default"],
    )
    parent_id = host.latest_session_id()
    host.at_screen(
        [Reply(text="Forked it")],
        READY,
        enter("Try columns"),
        see("Forked it"),
        flags=["--continue", "--fork-session"],
    )
    assert heard(machine) == [
        ("prompt", "Print the tides"),
        ("answer", "Fathoms only"),
        ("refusal", "Never delete it"),
        ("answer", "and add a test"),
        ("edit", "tides.py"),
        *REWOUND,
        ("prompt", "/ship the table"),
        ("reply", "Shipped it"),
        ("summary", SUMMARY),
        ("prompt", "Try columns"),
        ("reply", "Forked it"),
    ]
    assert machine.lifeloop("journal", "list", "--kind", "fork")["entries"][0]["text"] == parent_id
    assert "Never delete it" in brief_of_the_last(machine)


@pytest.mark.parametrize("keys", [["Enter"], ["Down", "Enter"]], ids=["cleared", "kept"])
def test_claude_codes_approved_plan(machine, keys):
    set_up(ClaudeCode, machine).at_screen(
        [
            Call("Write", {"file_path": PLAN_FILE, "content": PLAN}),
            Call("ExitPlanMode", {}),
            REPLIES[0],
        ],
        *(see("plan mode"), enter("Plan it"), see("proceed"), press(*keys), see("First reply")),
        flags=["--permission-mode", "plan"],
    )
    assert heard(machine) == [
        ("prompt", "Plan it"),
        ("approved_plan", PLAN),
        ("reply", "First reply"),
    ]


@pytest.mark.parametrize("keys", [["Down", "Enter"], ["Enter"]], ids=["cleared", "kept"])
def test_codexs_dialogs_a_rewind_and_a_fork(machine, keys):
    host = set_up(Codex, machine)
    patch = "apply_patch <<'E'\n*** Begin Patch\n*** Add File: tides.py\n+1\n*** End Patch\nE"
    planning = [
        Call("request_user_input", {"questions": [QUESTION | {"id": "unit"}]}),
        Reply(text=f"Here.\n<proposed_plan>\n{PLAN}\n</proposed_plan>"),
    ]
    host.at_screen(
        [host.shell(patch), *REPLIES, *planning, Reply(text="Built it"), Reply(text="Forked it")],
        *(see("mock"), enter("Print the tides")),
        *rewinding(press("Escape", "Escape", "Enter"), see("reverted")),
        *(enter("/compact"), see("compacted"), enter("/plan"), enter("Plan it")),
        *(see("Which unit"), press("Down", "Tab"), enter("and never round")),
        *(see("Implement this plan"), press(*keys), see("Built it.*Worked for")),
        *(enter("/fork"), see("forked conversation"), press("Enter"), see("Thread forked")),
        *(enter("Try columns"), see("Forked it.*Worked for")),
    )
    assert [each for each in heard(machine) if each[0] != "command"] == [
        ("prompt", "Print the tides"),
        ("edit", "tides.py"),
        *REWOUND,
        ("summary", SUMMARY),
        ("prompt", "Plan it"),
        ("answer", "Feet\nand never round"),
        ("reply", "Here."),
        ("approved_plan", PLAN),
        ("reply", "Built it"),
        ("prompt", "Try columns"),
        ("reply", "Forked it"),
    ]
    assert "Parse the gauges" in brief_of_the_last(machine)


def test_copilots_dialogs_a_rewind_and_a_fork(machine, repo):
    host = set_up(Copilot, machine)
    form = {"properties": {"unit": {"type": "string"}}}
    calls = [
        Call("ask_user", {"message": "Which unit?", "requestedSchema": form}),
        host.shell("rm -rf README"),
        Call("create", {"path": str(repo.folder / "tides.py"), "file_text": "1"}),
    ]
    propose = Call("exit_plan_mode", {"summary": PLAN, "recommendedAction": "interactive"})
    run = host.at_screen(
        [*calls, *REPLIES, propose, propose, Reply(text="Built it"), Reply(text="Forked it")],
        *(see("commands"), enter("Print the tides"), see("Which unit"), enter("Fathoms only")),
        *(see("rm -rf.*Yes"), press("Down", "Down"), enter("Never delete it")),
        *(see("tides.py.*Yes"), press("Enter")),
        *rewinding(enter("/rewind"), see("Rewind to"), press("Enter", "Enter"), see("Rewound")),
        *(press("BTab"), enter("Plan it"), see("gauges.*Accept"), press("Down", "Down", "Down")),
        *(enter("Too short"), see("gauges.*Accept"), press("Enter"), see("Built it")),
        *(enter("/compact"), see("Compaction completed"), enter("/fork"), see("(?i)forked")),
        *(enter("Try columns"), see("Forked it"), enter("/exit"), see("Forked this session")),
    )
    assert "lifeloop-resume" in run.requests()[1].tools
    # Its log does not keep what was rewound, so that reply may have gone before it was read.
    assert [each for each in heard(machine, is_all_logged=False) if each != REWOUND[2]] == [
        ("prompt", "Print the tides"),
        ("answer", "Fathoms only"),
        ("refusal", "Never delete it"),
        ("edit", "tides.py"),
        *REWOUND[:2],
        *REWOUND[3:],
        ("prompt", "Plan it"),
        ("refusal", "Too short"),
        ("approved_plan", PLAN),
        ("reply", "Built it"),
        ("summary", SUMMARY),
        ("prompt", "Try columns"),
        ("reply", "Forked it"),
    ]
    assert "Fathoms only" in brief_of_the_last(machine)


@pytest.mark.parametrize("flags", [(), ("--user",)])
def test_copilot_counts_each_event_once_beside_claude_codes_hooks(machine, flags):
    machine.lifeloop("setup", "claude-code", *flags)
    host = Copilot(machine)
    host.set_up(*flags)
    run = host.ask("Never touch billing", host.shell("exit 3"), host.mcp("resume"))
    assert len(run.first.briefs) == 1
    assert "Never touch billing" in run.last.results[-1]
    assert heard(machine) == [
        ("prompt", "Never touch billing"),
        ("command", "exit 3"),
        ("reply", "Done."),
    ]


def test_geminis_dialogs_and_a_rewind(machine):
    host = set_up(Gemini, machine)
    machine.write_at_home(".gemini/commands/ship.toml", 'prompt = "Always ship {{args}}"')
    calls = [
        Call("ask_user", {"questions": [QUESTION | {"type": "choice"}]}),
        Call("write_file", {"file_path": "tides.py", "content": "1"}),
    ]
    propose = Call("exit_plan_mode", {"plan_filename": "plan.md"})
    planning = [Call("write_file", {"file_path": "plan.md", "content": PLAN}), propose, propose]
    host.at_screen(
        [*calls, *REPLIES, Reply(text="Shipped it"), *planning, Reply(text="Built it")],
        *(see("Type your message"), enter("Print the tides")),
        *(see("Which unit"), press("Down", "Down"), enter("Fathoms only")),
        *rewinding(
            enter("/rewind"),
            see("Rewind"),
            press("Up", "Enter"),
            see("onversation"),
            press("Enter"),
        ),
        *(enter("/ship the table"), see("Shipped it"), enter("/plan"), enter("Plan it")),
        *(see("gauges.*Yes"), press("Down", "Down"), enter("Too short")),
        *(see("Feedback: Too short.*gauges.*Yes"), press("Enter"), see("Built it")),
    )
    assert heard(machine) == [
        ("prompt", "Print the tides"),
        ("answer", "Fathoms only"),
        ("edit", "tides.py"),
        *REWOUND,
        ("prompt", "/ship the table"),
        ("reply", "Shipped it"),
        ("prompt", "Plan it"),
        ("refusal", "Too short"),
        ("approved_plan", PLAN),
        ("reply", "Built it"),
    ]
    host.ask("Draft a commit message")
    assert "Print the tides" in host.ask("What now?").first.briefs[0]


def test_opencodes_dialogs_a_rewind_and_a_fork(machine, repo):
    host = set_up(OpenCode, machine)
    repo.write(".opencode/command/ship.md", "Always ship $ARGUMENTS")
    calls = [
        Call("question", {"questions": [QUESTION]}),
        Call("write", {"filePath": "tides.py", "content": "1"}),
    ]
    host.at_screen(
        [*calls, *REPLIES, Reply(text="Shipped it")],
        *(see("Ask anything"), enter("Print the tides")),
        *(see("Which unit"), press("Down", "Down", "Enter"), enter("Fathoms only")),
        *rewinding(enter("/undo"), see("reverted")),
        *(enter("/ship the table"), see("Shipped it"), enter("/compact"), see("remembers nothing")),
    )
    host.ask("Try columns", resume=True, flags=["--fork"])
    # Its database keeps neither what was undone nor the name of a command.
    assert heard(machine, is_all_logged=False) == [
        ("prompt", "Print the tides"),
        ("answer", "Fathoms only"),
        ("edit", "tides.py"),
        *REWOUND,
        ("prompt", "/ship the table"),
        ("reply", "Shipped it"),
        ("summary", SUMMARY),
        ("prompt", "Try columns"),
        ("reply", "Done."),
    ]
    assert "Fathoms only" in brief_of_the_last(machine)


@pytest.mark.parametrize(
    "driver", [ClaudeCode, Codex, Copilot, Gemini, OpenCode], ids=lambda each: each.name
)
def test_a_run_without_a_screen_is_marked_and_has_its_branch_and_commit(machine, repo, driver):
    host = set_up(driver, machine)
    host.ask("Draft a commit message", host.shell("echo hello"))
    assert heard(machine) == [
        ("prompt", "Draft a commit message"),
        ("command", "echo hello"),
        ("reply", "Done."),
    ]
    entries = machine.lifeloop("journal", "list")["entries"]
    marks = {(each.get("scripted"), each["branch"], each["commit"]) for each in entries}
    assert marks == {(True, "main", repo.git("rev-parse", "HEAD").strip())}
