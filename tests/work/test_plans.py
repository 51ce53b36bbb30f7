import random

import pytest

from support.plans import Plan

PLAN = """\
# Publish the tide tables

Some prose, and an example that is not work:

```
- [ ] In a fence
```

<!--
- [ ] In a comment
-->

## Data

- [x] Buy a gauge
- [ ] [P0] Parse the readings
  - check: `pytest -k "a*b*"`
  - files: src/**/*.{py,pyi}, `my notes.md`
- [ ] Print the tables,
      in two colours
  - after: Parse the readings, Draw the charts
  - Use thick paper.

## Pictures

1. [ ] Draw the charts
"""
SAVED_AS = {
    "clean": lambda text: text,
    "crlf and bom": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "blank lines": lambda text: text.replace("\n- ", "\n\n- ").replace("\n  - ", "\n\n  - "),
    "tabs": lambda text: text.replace("\n  - ", "\n\t- "),
    "details without bullets": lambda text: text.replace("- check", "check"),
    "escaped boxes": lambda text: text.replace("[ ]", r"\[ \]").replace("[P0]", r"\[P0\]"),
    "bold boxes": lambda text: text.replace("[x]", "**[x]**"),
    "front matter": lambda text: "---\ntitle: x\n---\n" + text,
    "stars and cases": lambda text: (
        text.replace("- [", "* [")
        .replace("[x]", "[X]")
        .replace("[P0]", "[p0]")
        .replace("check:", "**Check:**")
        .replace("after: Parse", "AFTER: parse")
    ),
}


@pytest.fixture
def plan(local, project):
    return Plan(local, project / "PLAN.md")


@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_plan_becomes_a_goal_in_one_commit_however_it_was_saved(plan, variant):
    loaded = plan.load(SAVED_AS[variant](PLAN))
    assert loaded["goal_id"] == "publish-the-tide-tables"
    assert loaded["revision"] == 1
    assert plan("goal.get")["objective"] == "Publish the tide tables"
    assert plan.column("text")[2] == "Print the tables, in two colours"
    assert plan.column("state") == ["done", "ready", "waiting", "ready"]
    assert plan.column("priority") == ["P1", "P0", "P1", "P1"]
    assert plan.column("commands")[1] == ['pytest -k "a*b*"']
    assert plan.column("write_scopes")[1] == ["src/**/*.{py,pyi}", "my notes.md"]
    assert plan.column("depends_on")[2] == ["todo_2", "todo_4"]
    assert plan.column("note")[2].endswith("\nPart of: Data\nUse thick paper.")


@pytest.mark.parametrize("word", ["test", "Tests", "run", "command", "cmd", "validate"])
def test_another_word_for_a_check_is_warned_of(plan, word):
    assert plan.warnings(f"- [ ] Parse\n  - {word}: pytest\n") == ["possible_check"]


def test_such_a_word_may_head_a_list(plan):
    plan.load("# Tides\n- [ ] Parse\n  - Tests:\n    - [ ] Empty files\n")
    assert plan.column("text") == ["Parse", "Empty files"]


def test_loading_the_same_file_again_makes_no_revision(plan):
    plan.load(PLAN)
    again = plan.load(PLAN)
    assert again["counts"] == {"added": 0, "updated": 0, "unchanged": 4}
    assert again["revision"] == plan("status")["revision"] == 1


def test_a_dry_run_shows_the_very_change_and_makes_none(local, plan):
    dry = plan.load(PLAN, dry_run=True)
    assert local.call("work.goal.list")["goals"] == []
    assert plan.load(PLAN)["changes"] == dry["changes"]
    preview = plan.load(PLAN.replace("[P0]", "[P3]") + "2. [ ] \x1b[2J\n", dry_run=True)["preview"]
    assert "~ todo_2  Parse the readings\n            P3, was P0\n+ todo_5  \\x1b[2J" in preview
    assert plan.column("priority") == ["P1", "P0", "P1", "P1"]


def test_every_mistake_is_reported_with_its_line_and_nothing_is_made(local, plan):
    lines = [
        ("- [ ] Parse", None),
        ("  - after: Prnt", "is it the one on line 8"),
        ("  - chek: true", "write 'check:'"),
        ("  - check:", "needs its value"),
        ("  - check: run `make`", "backticks"),
        ("  - files: ../x", "relative to the project"),
        ("  - after: Print", None),
        ("- [ ] Print", None),
        ("  - after: Parse", "'Parse' after 'Print' after 'Parse'"),
        ("- [ ] parse.", "repeats the one on line 1"),
        ("- [?] Ask", "checkbox"),
        ("- [ ] [P7] Rush", "priority"),
        ("- [ ]", "no text"),
        ("- check: true", "under no item"),
        ("-[ ] Cramped", "no bullet"),
        ("```", "never closed"),
        ("- [ ] Hidden", None),
    ]
    text = "\n".join(line for line, _ in lines).replace("after: Parse", "after: todo_1")
    mistakes = plan.mistakes(text)
    expected = {number: words for number, (_, words) in enumerate(lines, 1) if words}
    assert mistakes.keys() == expected.keys()
    for number, words in expected.items():
        assert words in mistakes[number]
    assert local.call("work.goal.list")["goals"] == []


def test_a_repeated_text_means_the_one_in_the_same_section_or_is_ambiguous(plan):
    text = "# T\n## A\n- [ ] Test\n## B\n- [ ] Test\n- [ ] Ship\n  - after: Test\n"
    assert "line 3 or line 5" in plan.mistakes(text + "## C\n- [ ] End\n  - after: Test\n")[10]
    plan.load(text)
    assert plan.column("depends_on") == [[], [], ["todo_2"]]


def test_an_item_waits_for_those_in_it_and_hands_down_its_order_and_priority(plan):
    plan.load("- [ ] Design\n- [ ] [P0] Build\n  - after: Design\n  - [ ] Walls\n  - [ ] Roof\n")
    assert plan.column("depends_on") == [[], ["todo_1", "todo_3", "todo_4"], ["todo_1"], ["todo_1"]]
    assert plan.column("priority") == ["P1", "P0", "P0", "P0"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- [ ] Parse the readings", "- [ ] Parse all the gauge readings"),
        ("- [ ] Parse\n  - check: make", "- [ ] Decode the input\n  - check: make"),
        ("- [ ] Parse\n  - id: p", "- [ ] Decode the input\n  - id: p"),
        ("- [ ] Parse", "- [ ] Decode the input\n  - id: todo_2"),
    ],
)
def test_a_reworded_item_is_the_same_todo(plan, before, after):
    plan.load(f"- [ ] First\n{before}\n- [ ] Last\n")
    plan.load(f"- [ ] Brand new\n- [ ] First\n{after}\n- [ ] Last\n")
    assert plan.column("text") == ["First", after[6:].split("\n")[0], "Last", "Brand new"]


def test_new_work_in_the_place_of_finished_work_is_not_taken_for_it(plan):
    plan.load("- [x] Write tests for the parser\n- [x] Migrate the table of region 1\n")
    plan.load("- [ ] Write tests for the printer\n- [ ] Migrate the table of region 2\n")
    assert plan.ready() == ["todo_3", "todo_4"]


def test_a_renamed_file_and_a_todo_added_by_hand_make_no_duplicate(plan, goal):
    goal.add("Draw the charts")
    plan.load(PLAN)
    plan.path = plan.path.with_name("ROADMAP.md")
    plan.load(PLAN.replace("Buy a gauge", "Buy a new gauge"))
    assert len(plan.column("text")) == 4


def test_what_changed_elsewhere_stands_until_the_file_changes_it_too(plan):
    text = "- [ ] One\n- [ ] [P2] Two\n- [ ] Three\n"
    plan.load(text)
    plan("agent.register", agent_id="ada")
    plan.finish("todo_1")
    plan("todo.update", todo_id="todo_2", priority="P0", text="2", commands=["make"])
    plan("todo.update", todo_id="todo_3", depends_on=["todo_2"])
    held = plan.claim("todo_2")
    assert plan.load(text)["changes"] == []
    plan.load(text.replace("[P2] Two", "[P3] Two\n  - check: lint"))
    assert plan.column("state") == ["done", "leased", "waiting"]
    assert plan.column("text")[1] == "2"
    assert plan.column("priority")[1] == "P3"
    assert plan.column("commands")[1] == ["make", "lint"]
    assert plan("todo.renew", **held)


def test_a_removed_check_is_kept_until_an_operator_drops_it(plan):
    plan.load("- [ ] One\n  - check: make\n")
    assert plan.warnings("- [ ] One\n") == ["check_kept"]
    assert plan.warnings("- [ ] One\n") == ["check_kept"]
    assert plan.column("commands") == [["make"]]
    plan("agent.register", agent_id="ada")
    assert plan.refusal("plan.load", path=plan.path, operator_id="ada") == "not_permitted"
    dropped = plan.load("- [ ] One\n", operator_id="ann")
    assert dropped["changes"][0]["details"] == ["check dropped: make"]
    assert plan.column("commands") == [[]]


def test_a_tick_finishes_a_todo_but_gets_round_no_check_holder_or_gate(plan):
    text = "- [ ] Plain\n- [ ] Checked\n  - check: make\n- [ ] Held\n- [ ] Gated\n"
    plan.load(text)
    plan("agent.register", agent_id="ada")
    plan.claim("todo_3")
    plan("gate.create", text="May we?", todo_ids=["todo_4"])
    plan.add("Later", depends_on=["todo_1"])
    ticked = text.replace("[ ]", "[x]")
    assert plan.warnings(ticked) == ["not_ticked"] * 3
    assert plan.column("state") == ["done", "ready", "leased", "waiting", "gate", "ready"]
    plan.load(ticked, operator_id="ann")
    assert plan.column("state")[:4] == ["done", "done", "leased", "waiting"]
    assert plan.warnings(text) == ["finished"] * 2
    assert plan.column("state")[:2] == ["done", "done"]


def test_a_removed_item_stays_and_a_removed_wait_goes(plan):
    plan.load("- [ ] One\n- [ ] Two\n  - after: One\n")
    assert plan.warnings("- [ ] Two\n") == ["not_in_plan"]
    assert plan.ready() == ["todo_1", "todo_2"]


def test_a_cycle_through_the_goal_undoes_the_whole_load(plan):
    plan.load("- [ ] One\n- [ ] Two\n")
    plan("todo.update", todo_id="todo_1", depends_on=["todo_2"])
    assert "circle" in plan.mistakes("- [ ] [P0] One\n- [ ] Two\n  - after: One\n- [ ] New\n")[3]
    assert plan.column("priority") == ["P1", "P1"]


def test_a_wait_follows_a_supersession(plan):
    plan.load("- [ ] Old\n")
    plan("todo.supersede", todo_id="todo_1", by_todo_id=plan.add("Better"))
    plan.load("- [ ] Old\n- [ ] Ship\n  - after: Old\n")
    assert plan.column("depends_on") == [[], [], ["todo_2"]]


def test_a_retry_replays_even_once_the_file_is_gone(plan):
    first = plan.load(PLAN, operation_id="op")
    plan.path.unlink()
    assert plan("plan.load", path=plan.path, operation_id="op") == first | {"replayed": True}


def test_another_projects_goal_of_that_name_is_left_alone(local, plan, tmp_path):
    (other := tmp_path / "other" / ".crewhaus").mkdir(parents=True)
    local.call("work.goal.create", goal_id="plan", objective="o", project=other.parent)
    assert plan.load("# Plan\n- [ ] One\n")["goal_id"] == "plan-2"


def test_a_closed_goal_is_not_made_again(local, plan):
    plan.load(PLAN)
    plan("goal.close")
    assert local.refusal("work.plan.load", path=plan.path)["error"] == "goal_closed"


def test_nesting_is_read_up_to_its_limit_and_refused_past_it(local, plan):
    lines = [f"{'  ' * depth}- [ ] Level {depth}\n" for depth in range(200)]
    assert plan.load("".join(lines[:16]))["counts"]["added"] == 16
    plan.path.write_text("".join(lines))
    assert local.refusal("work.plan.load", path=plan.path)["line"] == 17


def test_an_agent_enrols_by_claiming(plan):
    plan.load(PLAN)
    assert plan.claim(agent_id="newcomer")["todo_id"] == "todo_2"


def test_a_load_undoes_no_reopening_and_no_cancellation(plan):
    text = "- [x] One\n- [ ] Two\n- [ ] Three\n  - after: Two\n"
    plan.load(text)
    plan("todo.reopen", todo_id="todo_1")
    plan("todo.cancel", todo_id="todo_2")
    assert plan.load(text)["changes"] == []
    assert plan.warnings(text + "- [ ] Four\n  - after: Two\n") == ["finished"]
    assert plan.column("state") == ["ready", "superseded", "ready", "ready"]


def test_after_any_edits_the_goal_says_what_the_file_says(plan):
    chance, ticked = random.Random(16), set()
    for _ in range(12):
        order = chance.sample(range(10), 10)
        ticked |= {chance.choice(order)} if chance.random() < 0.5 else set()
        waits = {name: chance.sample(order[:place], place // 3) for place, name in enumerate(order)}
        lines = []
        for name in chance.sample(order, 10):
            lines.append(f"- [{'x' if name in ticked else ' '}] Job {name}")
            lines += (f"  - after: Job {other}" for other in waits[name])
        plan.load("\n".join(lines))
        expected = {
            f"Job {name}": "waiting" if set(waits[name]) - ticked else "ready" for name in order
        } | {f"Job {name}": "done" for name in ticked}
        assert sorted(zip(plan.column("text"), plan.column("state"), strict=True)) == sorted(
            expected.items()
        )


def test_prose_in_a_section_without_items_is_no_detail(plan):
    assert plan.warnings("- [ ] One\n\n## Notes\n\n- Files: all are in src\n") == []


FIRST_FILE = """\
# Shop
- [ ] Write tests
  - after: Build the payment API
- [ ] Build the payment API
- [ ] Go live
"""


def test_a_second_file_rewords_and_unlinks_nothing_of_the_first(plan):
    plan.load(FIRST_FILE)
    first, plan.path = plan.path, plan.path.with_name("NEXT.md")
    second = "# Shop\n- [ ] Write tests\n- [ ] Build the refund API\n"
    assert plan.warnings(second) == ["in_other_plan"]
    assert plan.column("text")[1:] == ["Build the payment API", "Go live", "Build the refund API"]
    assert plan.column("depends_on")[0] == ["todo_2"]
    assert plan.load(second)["changes"] == []
    plan.path = first
    assert plan.load(FIRST_FILE)["changes"] == []


def test_the_same_words_under_another_files_title_are_other_work(plan):
    plan.load(FIRST_FILE)
    plan.path = plan.path.with_name("NEXT.md")
    plan.load("# Blog\n- [ ] Write tests\n")
    assert plan.column("text").count("Write tests") == 2


def test_an_id_moves_one_todo_to_another_file(plan):
    plan.load(FIRST_FILE)
    plan.path = plan.path.with_name("NEXT.md")
    assert plan.warnings("# Shop\n- [ ] [P0] Go live\n  - id: todo_3\n") == []
    assert plan.column("priority") == ["P1", "P1", "P0"]


def test_a_later_note_does_not_hide_the_plans_instructions(plan):
    plan.load("- [ ] Print\n  - Use thick paper.\n")
    plan("todo.release", **plan.claim(), note="Out of ink")
    claimed = plan("todo.claim", agent_id="bo")
    assert claimed["note"] == "Out of ink"
    assert claimed["plan_note"] == "From PLAN.md:1\nUse thick paper."
    assert plan("review", todo_id="todo_1")["todo"]["plan_note"] == claimed["plan_note"]


@pytest.mark.parametrize("line", ["- [done] Print", "- `[ ]` Print", "- ☐ Print", ">>>>>>> topic"])
def test_what_is_nearly_an_item_is_a_mistake(plan, line):
    assert list(plan.mistakes(f"# Tides\n- [ ] Parse\n{line}\n")) == [3]


def test_a_bare_bullet_among_items_is_warned_of(plan):
    text = "# Tides\n- Prose\n\nThen:\n- [ ] Parse\n- Print\n- Group\n  - [ ] Draw\n"
    warnings = plan.load(text)["warnings"]
    assert [(each["warning"], each["line"]) for each in warnings] == [("no_checkbox", 6)]
