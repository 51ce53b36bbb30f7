"""The command line as a person types it."""

import json
import re
import subprocess

import pytest

from lifeloop.cli.commands import OWN_COMMANDS
from lifeloop.routing import GROUPS
from support.doors import cli
from support.needs import program
from support.terminal import on_terminal


def out(*arguments):
    return cli(*arguments).stdout.decode()


@pytest.fixture(autouse=True)
def _goal(monkeypatch):
    monkeypatch.setenv("LOGNAME", "Ann Lee")
    cli("work", "goal", "create", "tides", "--objective", "o")


def test_the_main_id_is_positional_and_the_operator_is_the_user():
    assert out("work", "gate", "create", "May we?", "--field", "gate_id") == "gate_1\n"
    cli("work", "gate", "decide", "gate_1", "--decision", "approve", "--note", "Yes")
    assert out("work", "todo", "get", "--field", "finished_by", "gate_1") == "Ann_Lee\n"


def test_an_agent_does_not_become_the_operator_by_default(monkeypatch):
    cli("work", "gate", "create", "May we?")
    monkeypatch.setenv("LIFELOOP_SESSION_ID", "s")
    refused = cli("work", "gate", "decide", "gate_1", "--decision", "approve")
    assert json.loads(refused.stderr)["error"] == "not_permitted"


@pytest.mark.parametrize(
    "typed",
    [
        "work gate decide gate_1 --decision approve --operator-id ann",
        'call work.gate.decide {"gate_id":"gate_1","decision":"approve","operator_id":"ann"}',
    ],
)
def test_nor_by_naming_one(monkeypatch, typed):
    cli("work", "gate", "create", "May we?")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "s")
    assert json.loads(cli(*typed.split()).stderr)["error"] == "not_permitted"


def test_a_write_answers_in_one_line_on_a_terminal():
    assert on_terminal("work", "todo", "add", "Parse \x1b[2J") == "Todo add: todo_1, open\r\n"
    cli("work", "agent", "register", "ada")
    claimed = on_terminal("work", "todo", "claim", "--agent-id", "ada")
    assert claimed.startswith("Todo claim: todo_1, ada\r\nlease: ")
    assert claimed.endswith("text: Parse \\x1b[2J\r\n")
    assert json.loads(on_terminal("work", "todo", "add", "x", "--json"))["todo_id"] == "todo_2"


def say(*texts):
    entries = [{"kind": "prompt", "text": text} for text in texts]
    cli("call", "journal.record", json.dumps({"session_id": "s1", "entries": entries}))


def test_erasing_asks_before_a_whole_project_and_says_when_nothing_went():
    assert re.fullmatch(r'Pinned: \w{20}, "Tabs"\r\n', on_terminal("journal", "pin", "Tabs"))
    assert on_terminal("journal", "forget", "s9").startswith("Nothing was erased: ")
    whole = "journal", "forget", "--whole-project"
    assert on_terminal(*whole, typed="\n").endswith("Nothing was erased.\r\n")
    assert on_terminal(*whole, typed="y\n").endswith("Journal forget: erased 1\r\n")


def test_recall_fits_the_screen_unless_a_limit_is_given():
    say(*(f"Tide {number} " + "rises and falls " * 40 for number in range(10)))
    shown = on_terminal("recall", "tide").splitlines()
    assert len(shown) < 40
    assert shown[1].startswith("    ")
    assert shown[-1] == "More was found: add words, or --limit 10."
    assert on_terminal("recall", "tide", "--limit", "10").count("\r\n\r\n- ") == 9


@pytest.mark.parametrize(("typed", "meant"), [("import", "journal import"), ("search", "recall")])
def test_the_command_that_was_meant_is_named(typed, meant):
    assert f"`lifeloop {meant}`" in on_terminal(typed)


def test_a_cancelled_todo_is_called_cancelled():
    cli("work", "todo", "add", "One")
    assert on_terminal("work", "todo", "cancel", "todo_1") == "Todo cancel: todo_1, cancelled\r\n"


def test_a_plans_mistakes_get_a_line_each_on_a_terminal(project):
    (project / "plan.md").write_text("- [ ] One\n  - after: Nothing\n")
    assert on_terminal("work", "plan", "load", "plan.md").startswith("Line 2: ")


@pytest.mark.parametrize(
    ("field", "printed"),
    [
        ("todos.text", "One\nTwo\n"),
        ("todos.1.todo_id", "todo_2\n"),
        ("todos.9.text", ""),
        ("todos.0.holder.agent_id", ""),
        ("revision", "3\n"),
    ],
)
def test_one_field_is_printed_bare(field, printed):
    for text in ("One", "Two"):
        cli("work", "todo", "add", text)
    assert out("work", "todo", "list", "--field", field) == printed
    assert out("call", "work.todo.list", "--field", field) == printed


def test_a_mistyped_field_is_refused_before_anything_is_written():
    assert cli("work", "todo", "add", "One", "--field", "todoid").returncode == 2
    assert out("work", "todo", "list", "--field", "todos") == ""


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("wo", "work"),
        ("work gate ", "create decide"),
        ("work gate decide gate_1 --dec", "--decision"),
        ("work gate decide --decision ", "approve reject"),
        ("setup cl", "claude-code"),
        ("hook --host cod", "codex"),
    ],
)
def test_bash_completes_commands_flags_and_choices(line, offered):
    script = f"""eval "$(lifeloop completion bash)"; compopt() {{ :; }}
        COMP_LINE='lifeloop {line}'; COMP_POINT=${{#COMP_LINE}}; COMP_TYPE=9
        $(complete -p lifeloop | sed 's/.*-F //') ; echo "${{COMPREPLY[*]}}" """
    printed = subprocess.check_output([program("bash"), "-c", script], text=True)
    assert [word for word in printed.split() if word != "--help"] == offered.split()


def test_fish_completes_a_flags_choices():
    script = """lifeloop completion fish | source
        complete -C 'lifeloop work gate decide --decision r' """
    assert subprocess.check_output([program("fish"), "-c", script], text=True) == "reject\n"


def test_zsh_offers_a_flags_choices():
    # Outside its line editor zsh has no _describe, so this one prints what it is offered.
    script = """compdef() { : }; _describe() { print -l -- ${completions%%:*} }
        eval "$(lifeloop completion zsh)"
        words=(lifeloop work gate decide --decision ''); CURRENT=6; _python_argcomplete"""
    offered = subprocess.check_output([program("zsh"), "-fc", script], text=True)
    assert offered == "approve\nreject\n"


def test_a_persons_verb_says_what_came_of_it():
    cli("work", "agent", "register", "ada")
    cli("work", "todo", "add", "One", "--sign-offs", "Fine")
    cli("work", "gate", "create", "May we?")
    assigned = on_terminal("work", "todo", "assign", "todo_1", "--agent-id", "ada")
    assert assigned == "Todo assign: todo_1, for ada\r\n"
    decided = on_terminal("work", "gate", "decide", "gate_2", "--decision", "reject")
    assert decided == "Gate decide: gate_2, rejected\r\n"
    assert "todo_1, signed, not yet done" in on_terminal("work", "todo", "sign-off", "todo_1")


def test_a_user_whose_login_name_is_an_agents_is_told_the_way_out():
    cli("work", "agent", "register", "Ann_Lee")
    cli("work", "todo", "add", "One")
    assert "--operator-id" in json.loads(cli("work", "todo", "cancel", "todo_1").stderr)["reason"]


def test_the_notebook_takes_its_main_field_without_a_flag():
    cli("notebook", "plan", "create", "Tides", "--steps", "Parse")
    cli("notebook", "step", "add", "Draw", "it", "--plan-id", "plan-0001")
    cli("notebook", "step", "update", "2", "--plan-id", "plan-0001", "--status", "claimed")
    assert out("notebook", "plan", "get", "plan-0001", "--field", "steps.1.text") == "Draw it\n"
    assert out("notebook", "plan", "get", "--field", "steps.status") == "open\nclaimed\n"


def test_a_repair_takes_its_backup_without_a_flag_and_says_where_the_damage_is_kept(local, state):
    local.call("continuation.put", thread="t", key="k", blob="b25l")
    cli("export", "backup.tar")
    (state / "continuation/t/k").write_text("no entry")
    shown = " ".join(on_terminal("repair", "backup.tar").split())  # A long path is wrapped.
    kept_aside = f"Kept aside: {state}/continuation.damaged-1"
    assert shown.endswith(f"1 problem(s). {kept_aside} Nothing is lost.")
    assert out("import", "backup.tar", "--on-conflict", "skip", "--field", "imported") == "0\n"


def test_the_hooks_settings_are_shown_only_where_they_matter_and_taken_everywhere():
    assert "--send-back" in out("setup", "--help")
    assert "--send-back" not in out("work", "status", "--help")
    assert "--journal-ttl-s" not in out("proxy", "--help")
    assert out("work", "status", "--send-back", "off", "--field", "goal_id") == "tides\n"


def test_a_missing_citation_is_told_which_flags_give_one():
    done = cli("notebook", "goal", "prove", "--goal-id", "goal-0001")
    assert done.returncode == 2
    assert b"--match" in done.stderr


def test_setup_and_doctor_print_one_field_as_other_commands_do():
    assert cli("setup", "claude-code", "--dry-run", "--field", "changed").stdout.endswith(
        b".mcp.json\n"
    )
    assert cli("setup", "codex", "--field", "nonesuch").returncode == 2
    assert cli("doctor", "--field", "ok").stdout == b"false\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("status", "work status"), ("plan load", "work plan"), ("work todo clam", "work todo claim")],
)
def test_a_guessed_command_is_pointed_to_the_real_one(typed, meant):
    done = cli(*typed.split())
    assert done.returncode == 2
    assert f"`lifeloop {meant}`" in done.stderr.decode()


def test_the_top_help_names_every_command_on_one_screen():
    shown = out("--help")
    named = set(re.findall(r"(?:^  |, )([a-z]+)", shown, re.MULTILINE))
    assert {*OWN_COMMANDS, *GROUPS} <= named
    assert shown.count("\n") <= 36


def test_a_todo_is_one_line_and_a_cut_list_says_so(local):
    local.call("work.agent.register", agent_id="ada")
    for text in ("One\n\x1b[2J", "Long " * 99, "Three"):
        local.call("work.todo.add", text=text)
    cli("work", "todo", "claim", "todo_1", "--agent-id", "ada")
    heading, first, second, more = on_terminal("work", "todo", "list", "--limit", 2).splitlines()
    assert heading == "todo id  state   holder  text"
    assert first == "todo_1   leased  ada     One \\x1b[2J"
    assert second.endswith("…")
    assert more == "There are more. For the next, add --cursor 2"


@pytest.mark.parametrize(
    ("typed", "said", "cure"),
    [
        ("work todo get todo_9", "has no todo_9.", "`lifeloop work todo list`"),
        ("work todo add x --priority high", "--priority cannot be 'high'", "todo add --help`"),
        ("work todo claim todo_2 --agent-id ada", "waits", "todo_1. `lifeloop work todo ready`"),
        ("journal forget", "--whole-project", "--help`"),
    ],
)
def test_a_refusal_on_a_terminal_is_a_sentence_and_its_cure(local, typed, said, cure):
    local.call("work.agent.register", agent_id="ada")
    local.call("work.todo.add", text="One")
    local.call("work.todo.add", text="Two", depends_on=["todo_1"])
    first, second = on_terminal(*typed.split()).splitlines()
    assert said in first
    assert cure in second


def test_a_refused_proof_keeps_the_line_to_run_instead(local):
    local.call("notebook.plan.create", title="p")
    local.call("notebook.step.add", plan_id="plan-0001", text="Test", command="sh dry_run")
    shown = on_terminal("notebook", "step", "prove", 1, "--plan-id", "plan-0001", "--match", "sh")
    assert shown.endswith("\r\nRun `lifeloop run -- sh dry_run`, and try again.\r\n")


@pytest.mark.parametrize(
    "typed", ["work todo get todo_9 --json", "continuation get --thread t --key k"]
)
def test_a_terminal_gets_the_envelope_where_it_is_asked_for_or_specified(typed):
    assert json.loads(on_terminal(*typed.split()))["error"] == "not_found"
