"""The plans of other tools, and what a load says of words that it does not take."""

import json
import os
import subprocess

import msgspec
import pytest

from lifeloop.work.plan import numbered
from lifeloop.work.store.goal_tx import GoalTx
from support.plans import Plan

SPEC_KIT = """\
---

description: "Tasks"
---
# Tasks: Tides

- **[P]**: Can run in parallel

## Phase 1: Setup

- [ ] T001 Make the folder
- [ ] **T002** [P] Add the linter
  - [ ] It runs on save
- [ ] T003 [P] Add the formatter

**Checkpoint**: tools are in

## Phase 2: Models

- [ ] T004 [P] Model the gauge
- [ ] T005 [P] Model the reading (depends on T004)
- [ ] T006 [P] Model the port
- [ ] T007 Join them

## Review

- [x] Every task names a file
- [P] tasks = different files
"""
KIRO = """\
# Implementation Plan

- [-] 1. Read the gauge
- [ ] 1.1 Open the port
  - Check: that it is free
- [ ]* 1.2 Fuzz the port
- [ ] 1.3 Parse the bytes
- [ ] 2. Print
  - [ ] 2.1 Lay out the table
"""
SUPERPOWERS = """\
# Tides Plan

check: `make all`

### Task 1: Parser

**Files:**
- Create: `src/parse.py` (new)
- Modify: `src/main.py:10-20` — call `parse()`
- Reference: `docs/gauge.md`

- [ ] **Step 1: Write the failing test**

```markdown
### Task 1: An example
```bash
# Not a heading
```
```

Run: `pytest tests/parse.py`
Expected: FAIL with "no module"

- [ ] **Step 2: Make it pass**

Run: `pytest tests/parse.py`
Expected: PASS

Run: `mkdir out`

### Task 2: Printer

**File:** src/print.py

Run:
```bash
cd web
npm test
```
Expected: 4 passed, 0 failed

## Afterwards

- [ ] It is fast
"""
BACKLOG = """\
---
id: task-{number}
title: {title}
status: To Do
assignee: [@ada]
dependencies: [{after}]
priority: low
---

## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 It is legible
<!-- AC:END -->
"""


@pytest.fixture
def plan(local, project):
    return Plan(local, project / "PLAN.md")


def waits(plan):
    return [[int(each[5:]) for each in todo_ids] for todo_ids in plan.column("depends_on")]


def lines_of(loaded, name):
    return [each["line"] for each in loaded["warnings"] if each["warning"] == name]


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), "```markdown\n{}```".format]
)
def test_spec_kits_phases_follow_each_other(plan, saved):
    loaded = plan.load(saved(SPEC_KIT))
    assert (loaded["format"], loaded["goal_id"]) == ("spec-kit", "tasks-tides")
    assert waits(plan) == [[], [1], [1], [2, 3], [2, 3, 4], [2, 3], [4, 5, 6]]
    assert (loaded["with_check"], loaded["ordered"]) == (0, 7)
    assert "[ ] It runs on save" in plan.column("note")[1]
    assert "tools are in" in plan.column("note")[2]
    assert [each["warning"] for each in loaded["warnings"]] == ["not_a_task"]


def test_a_ticked_item_lets_nothing_past_an_open_one(plan):
    plan.load("- [ ] T1 One\n- [x] T2 Two\n- [ ] T3 Three\n")
    assert plan.ready() == ["todo_1"]


def test_a_dependency_against_the_order_is_warned_of(plan):
    loaded = plan.load("- [ ] T1 One (depends on T3)\n- [ ] T2 Two\n- [ ] T3 Three (after T9)\n")
    assert sorted(lines_of(loaded, "possible_dependency")) == [1, 3]
    assert waits(plan) == [[], [1], [2]]


def two_phases(width):
    return "".join(
        f"## Phase {phase}\n" + "".join(f"- [ ] T{phase}{n:02} [P] Job\n" for n in range(width))
        for phase in (1, 2)
    )


def test_a_wide_phase_starts_all_at_once(plan):
    assert plan.warnings(two_phases(30)) == []
    assert list(map(sorted, waits(plan)[30:])) == [list(range(1, 31))] * 30


def test_wide_phases_have_waits_in_step_with_their_items(plan, monkeypatch):
    monkeypatch.setattr(numbered, "WAITS_ALLOWED", 0)  # As in a very long plan.
    assert plan.warnings(two_phases(60)) == ["wide_phase"]
    assert list(map(len, waits(plan)))[60:] == [60] * 20 + [1] * 40
    assert plan.column("state") == ["ready"] * 60 + ["waiting"] * 60


def test_kiros_items_go_in_order_and_an_optional_one_holds_nothing_up(plan):
    loaded = plan.load(KIRO)
    assert loaded["format"] == "kiro"
    assert plan.column("text")[2] == "1.2 Fuzz the port"
    assert waits(plan) == [[2, 4], [], [2], [2], [1, 6], [1]]
    assert loaded["with_check"] == 0
    assert lines_of(loaded, "possible_check") == [5]


def test_an_id_keeps_a_reworded_todo_and_words_keep_a_renumbered_one(plan):
    plan.load("## 1. Data\n- [x] 1.1 Buy a gauge\n- [ ] 1.2 Parse\n- [ ] 1.3 Print\n")
    loaded = plan.load("## 1. Data\n- [ ] 1.1 Ask\n- [x] 1.2 Buy a gauge\n- [ ] 1.3 Parse\n")
    assert loaded["format"] == "openspec"
    assert plan.column("text")[1:] == ["1.3 Parse", "1.3 Print", "1.1 Ask"]
    plan.load("## 1. Data\n- [ ] 1.1 Get leave\n- [x] 1.2 Buy a gauge\n- [ ] 1.3 Parse\n")
    assert plan.column("text")[3:] == ["1.1 Get leave"]


def test_a_task_heading_is_one_todo_with_its_whole_body(plan):
    preview = plan.load(SUPERPOWERS, dry_run=True)["preview"]
    assert "Read as superpowers: 0 of 2 with a check, 2 ordered" in preview
    assert "offered check: pytest tests/parse.py" in preview
    loaded = plan.load(SUPERPOWERS)
    assert plan.column("write_scopes") == [["src/parse.py", "src/main.py"], ["src/print.py"]]
    assert plan.column("commands") == [[], []]
    assert plan("goal.get")["commands"] == ["make all"]
    assert lines_of(loaded, "possible_check") == [29]
    assert lines_of(loaded, "not_a_task") == [44]
    body = SUPERPOWERS[SUPERPOWERS.index("**Files") : SUPERPOWERS.index("\n\n### Task 2")]
    origin = "From PLAN.md:5\nAlso read there: 'Afterwards' (line 42)"
    assert plan("todo.claim", agent_id="ada")["note"] == f"{origin}\n{body}"
    assert plan.load(SUPERPOWERS, take_checks=True)["with_check"] == 2
    assert plan.column("commands") == [["pytest tests/parse.py"], ["cd web && npm test"]]


@pytest.mark.parametrize(
    "run",
    [
        "`make test`\nExpected: 2 pass, 1 fails",
        "`grep -r old src`\nExpected: no output",
        "`make test` in the web folder\nExpected: PASS",
        "`pytest <your file>`\nExpected: PASS",
        "the tests\nExpected: PASS",
        "`make test`",
    ],
)
def test_a_run_that_is_not_clearly_a_check_is_only_warned_of(plan, run):
    loaded = plan.load(f"# T\n## Step 1: Parse\nRun: {run}\n", take_checks=True)
    assert (loaded["format"], loaded["with_check"]) == ("claude-code", 0)
    assert 3 in lines_of(loaded, "possible_check")


@pytest.mark.parametrize(
    ("task", "status", "warnings"),
    [
        ("Task 1: Mark paid orders as COMPLETE", "open", []),
        ("Task 1: Show a ✅ beside paid orders", "open", []),
        ("Task 1: Show a ✅", "open", []),
        ("Task 1: ✅/❌ icons, or ❌/✅", "open", []),
        ("Task 1: Add status (done/failed)", "open", []),
        ("Task 1: Export (NOT DONE)", "open", []),
        ("Task 1: Import - NOT COMPLETE", "open", []),
        ("Task 1: Pay\nStatus: done is set when paid", "open", ["unclear"]),
        ("Task 1: Pay\n- [x] Test it\n\n**Step 2: Write it**", "open", []),
        ("Task 1: Pay\n**Step 1: Test it**\n- [x] It fails", "done", []),
        ("✅ Task 1: Pay", "done", []),
        ("Task 1: [DONE] Pay", "done", []),
        ("Task 1: Pay ✅ COMPLETED (2026-01-02)", "done", []),
        ("Task 1: Pay - DONE", "done", []),
        ("Task 1: Pay\n**Status:** ✅ Complete", "done", []),
        ("Task 1: Pay (done)\n- [ ] Test it", "done", ["unclear"]),
        ("~~Task 1: Pay~~", "deferred", ["unclear"]),
    ],
)
def test_only_a_clear_mark_makes_a_task_done(plan, task, status, warnings):
    assert plan.warnings(f"# T\n### {task}\n") == warnings
    assert plan.column("status") == [status]


@pytest.mark.parametrize(
    ("command", "is_offered"),
    [
        ("cd web && npm run build", True),
        ("cargo test --release", True),
        ("pytest tests/deploy/test_push.py | tail -5", True),
        ("~/bin/eldev clean && ~/bin/eldev compile", True),
        ("npm run dev", False),
        ("make build-and-deploy", False),
        ("npm run test:watch", False),
        ("git push origin test", False),
        ("./deploy-test.sh", False),
        ("npm install && npm test", False),
        ("rm -r build", False),
        ("python load.py", False),
    ],
)
def test_only_what_looks_like_a_check_is_offered(plan, command, is_offered):
    text = f"# T\n## Task 1: Ship\nRun: `{command}`\nExpected: Success\n"
    loaded = plan.load(text, take_checks=True)
    assert plan.column("commands") == [[command] if is_offered else []]
    assert lines_of(loaded, "possible_check") == ([] if is_offered else [3])


def test_prose_in_a_list_of_files_is_no_path(plan):
    plan.load(
        "## Task 1: Tidy\n**Files to Review**:\n- Check if `Old.t.sol` is needed\n"
        "- Remove any UI/frontend tests\n- Refactor a.py for Node.js\n- README.md\n"
        "- web/api and web/ui\n- Check: `b.py`\n- See `c.py`\n"
    )
    assert plan.column("write_scopes") == [["Old.t.sol", "a.py", "README.md", "web/api", "web/ui"]]


def test_each_note_points_to_the_text_that_is_in_none(plan):
    text = "# T\n## Rules\n### Vendor\nKeep out.\n## A\nBe quick.\n- [ ] One\n## B\n- [ ] Two\n"
    plan.load(text)
    assert plan.load("\n" + text)["changes"] == []
    assert [note.split("\n")[1] for note in plan.column("note")] == [
        "Also read there: 'A' (line 6), 'Rules' (line 3)",
        "Also read there: 'Rules' (line 3)",
    ]


def test_an_optional_child_waits_for_its_parents_work(plan):
    plan.load("- [ ] 1. Build\n- [ ]* 1.1 Test it\n- [ ] 2. Ship\n")
    assert waits(plan) == [[], [1], [1]]


def test_a_struck_item_is_set_aside_and_holds_nothing_up(plan):
    text = "- [ ] T1 [US1] ~~Ask~~ (BLOCKED)\n- [ ] T2 ~~Fax~~ Mail it\n- [ ] T3 File it\n"
    assert plan.warnings(text) == ["unclear"]
    assert plan.column("state") == ["deferred", "ready", "waiting"]


def chain(*names):
    return "".join(f"- [ ] {name}\n" for name in names)


def test_cancelling_keeps_a_plans_order_through_later_loads(plan):
    plan.load(chain("Write", "Announce", "Rehearse", "Run"), in_order=True)
    plan("todo.cancel", todo_id="todo_2")
    plan("todo.cancel", todo_id="todo_3")
    assert plan.ready() == ["todo_1"]
    loaded = plan.load(chain("Write", "Announce", "Rehearse", "Run"))
    assert (loaded["changes"], loaded["warnings"]) == ([], [])
    plan.load(chain("Write", "Announce", "Rehearse", "Back up", "Run"))
    assert plan.ready() == ["todo_1"]
    plan.load(chain("Run", "Write", "Announce", "Rehearse", "Back up"))
    assert plan.ready() == ["todo_4"]


def test_cancelling_between_wide_phases_adds_waits_in_step_with_their_items(plan):
    text = chain(*(f"T{n} Join" if n == 121 else f"T{n} [P] Job" for n in range(1, 242)))
    plan.load(text)
    plan("todo.cancel", todo_id="todo_121")
    assert plan.load(text)["changes"] == []
    assert plan.column("state")[121:] == ["waiting"] * 120
    assert sum(map(len, waits(plan))) < 400


def test_a_wait_added_by_hand_outlasts_a_cancellation_and_a_load(plan):
    text = chain("Write", "Rehearse", "Run")
    plan.load(text, in_order=True)
    plan("todo.update", todo_id="todo_2", depends_on=["todo_1", plan.add("Hire a hall")])
    plan("todo.cancel", todo_id="todo_2")
    assert plan.load(text)["changes"] == []
    assert waits(plan)[2] == [1, 4]


def test_a_trackers_cancelled_task_passes_on_its_waits(plan):
    tasks = [{"id": n, "title": f"Job {n}", "dependencies": [n - 1][: n - 1]} for n in (1, 2, 3)]
    tasks[1]["status"] = "cancelled"
    plan.load(json.dumps({"tasks": tasks}))
    assert plan.ready() == ["todo_1"]


def test_mere_prose_is_quoted_once(plan):
    loaded = plan.load("# T\n" + "It beeps after a save.\n" * 5 + "- [ ] One\n")
    assert len(loaded["warnings"]) == 2
    tasks = [{"id": n, "title": f"Job {n}", "testStrategy": "Try it."} for n in range(1, 6)]
    assert plan.warnings(json.dumps({"tasks": tasks}, indent=1)).count("possible_check") == 2


def test_a_checklists_numbered_sections_are_warned_of_until_it_is_ordered(plan):
    text = "# T\n## Phase 1\n- [ ] Parse\n## Phase 2\n- [ ] Print\n"
    assert lines_of(plan.load(text), "possible_dependency") == [3]
    assert plan.warnings(text, in_order=True) == []


def test_a_checklist_of_criteria_alone_is_warned_of(plan):
    text = "# T\n## Acceptance criteria\n- [ ] It is fast\n"
    assert lines_of(plan.load(text), "unclear") == [3]
    assert plan.warnings(text + "## Work\n- [ ] Tune it\n") == []


def prose_plan(work):
    return (
        f"# Tides\n## Context\n### 1. It drifts\n### 2. It leaks\n{work}\n## Verification\nLook.\n"
    )


@pytest.mark.parametrize(
    ("work", "texts", "warnings"),
    [
        ("## Changes\n### 1. Seal\n### 2. Moor\n### Files to modify", ["1. Seal", "2. Moor"], []),
        ("## Fix 1: Seal\n### 1a. Dry\n## Fix 2: Moor", ["Fix 1: Seal", "Fix 2: Moor"], []),
        ("## Phase 1\n### Verification\n- [ ] It is dry\n## Phase 2", ["Phase 1", "Phase 2"], []),
        ("## 1. Seal\n## 2. Moor\n## Paint", ["1. Seal", "2. Moor"], ["not_a_task"]),
        ("## Files to add\n### 1. A\n## Files to modify\n### 2. B", ["1. A", "2. B"], []),
        ("## New files\n### 1.\n### 2.\n## Files to modify", ["1.", "2."], ["not_a_task"]),
        ("## Bug 1: Leak\n## Improvement 1", ["Bug 1: Leak", "Improvement 1"], []),
        ("## Step 1\n## Step 2\n## Paint", ["Step 1", "Step 2"], ["not_a_task"]),
        ("## 1. A\n## 2. B\n## Implementation order", ["1. A", "2. B"], ["possible_dependency"]),
        ("## Changes\n### Context menu\n### Hull", ["Context menu", "Hull"], ["unclear"]),
        ("## Fix\n### Hull\n### Why so\n### Mast", ["Hull", "Mast"], ["unclear", "not_a_task"]),
    ],
)
def test_the_headings_that_divide_the_work_are_its_todos(plan, work, texts, warnings):
    assert plan.warnings(prose_plan(work)) == warnings
    assert plan.column("text") == texts
    assert waits(plan) == [[], [1]]


def test_headings_with_boxes_are_the_todos_and_not_their_phases(plan):
    plan.load("# Tides\n## Wave 1\n### 1. [x] Seal\n## Wave 2\n### 2. [ ] Moor\n")
    assert plan.column("status") == ["done", "open"]


def test_a_plan_with_no_parts_is_one_todo_with_the_whole_text(plan):
    text = prose_plan("## Fix\n**File:** `hull.py`\n\n1. Dry it\n2. Seal it")
    assert plan.warnings(text) == ["one_todo"]
    assert plan.column("text") == ["Tides"]
    assert plan.column("note") == [f"From PLAN.md:1\n{text.strip()}"]
    assert plan.column("write_scopes") == [["hull.py"]]


def test_a_part_that_seems_to_ask_for_nothing_is_named(plan):
    text = prose_plan("## Changes\n### 1. Seal the hull\n### 2. Mast: no changes needed")
    assert plan.warnings(text) == ["unclear"]
    assert len(plan.column("text")) == 2


def test_boxes_among_the_work_keep_a_plan_a_checklist(plan):
    plan.load(prose_plan("## Changes\n- [ ] Seal\n- [ ] Moor"))
    assert plan.column("text") == ["Seal", "Moor"]


@pytest.mark.parametrize(
    ("text", "todos"),
    [
        ("# Tides\nIt prints tables.\n", 1),
        ("# Tides\n## Context\nWet.\n## Implementation\nIn C.\n## Usage\nAsk it.\n", 1),
        ("# Tides\n## 1. Unpack\n## 2. Fix it to a post\n## Next steps\n", 2),
        ("# Changelog\n## 1.1\n### Changes\n- Faster\n## 1.0\n### Fixes\n- Drier\n", 2),
    ],
)
def test_what_is_no_plan_is_refused_with_advice_that_works(local, plan, text, todos):
    plan.path.write_text(text)
    refusal = local.refusal("work.plan.load", path=plan.path)
    assert refusal["mistakes"][0]["message"].endswith("--format claude-code")
    assert plan.load(text, format="claude-code")["counts"]["added"] == todos


def test_blocks_as_a_noun_is_no_dependency(plan):
    assert plan.warnings("- [ ] Add example blocks to the guide\n") == []
    assert plan.warnings("- [ ] Parse, which blocks printing\n").count("possible_dependency") == 1


def test_taskmasters_statuses_priorities_subtasks_and_tags(plan):
    subtasks = [
        {"id": 1, "title": "Open", "status": "done"},
        {"id": 2, "title": "Read", "dependencies": [1], "details": "Slowly."},
    ]
    tasks = [
        {"id": 1, "title": "Buy", "status": "in-progress", "priority": "high"},
        {"id": 2, "title": "Parse", "priority": "low", "dependencies": [1], "subtasks": subtasks},
        {"id": 3, "title": "Fax", "status": "cancelled"},
        {"id": 4, "title": "Print", "status": "deferred", "dependencies": ["3", "2.2"]},
    ]
    document = {"master": {"tasks": tasks}, "later": {"tasks": [{"id": 1, "title": "Rest"}]}}
    assert plan.warnings(json.dumps(document, indent=1)) == ["other_tags"]
    states = ["ready", "waiting", "done", "waiting", "superseded", "deferred"]
    assert plan.column("state") == states
    assert plan.column("priority") == ["P1", "P3", "P3", "P3", "P2", "P2"]
    assert waits(plan) == [[], [1, 3, 4], [1], [1, 3], [], [4]]
    assert plan.column("note")[3].endswith("id: 2.2, a subtask of 2: Parse\ndetails: Slowly.")
    assert plan("todo.claim", agent_id="ada")["note"].startswith("From PLAN.md:6\n")
    tasks[3] |= {"status": "pending", "title": "Publish"}
    assert plan.load(json.dumps(document))["changes"][0]["todo_id"] == "todo_6"
    assert plan.column("state")[5] == "waiting"
    assert plan.warnings(json.dumps(document), tag="later") == []
    assert plan.column("text")[::6] == ["Buy", "Rest"]


def test_only_beads_blocking_links_order_its_issues(plan):
    def issue(number, status="open", **links):
        named = [{"depends_on_id": f"b-{to}", "type": kind} for kind, to in links.items()]
        fields = {"id": f"b-{number}", "title": "Job", "status": status, "priority": number % 5}
        return json.dumps(fields | {"dependencies": named})

    issues = [
        issue(1),
        issue(2, **{"parent-child": 1, "blocks": 1}),
        issue(3, blocks=2, related=4),
        issue(4, "closed"),
        issue(5, "tombstone"),
        issue(6, "blocked", blocks=99),
    ]
    loaded = plan.load("\n".join(issues))
    assert loaded["format"] == "beads"
    assert waits(plan) == [[2], [], [2], [], []]
    assert plan.column("state") == ["waiting", "ready", "waiting", "done", "blocked"]
    assert plan.column("priority") == ["P1", "P2", "P3", "P4", "P1"]
    assert sorted(each["line"] for each in loaded["warnings"]) == [2, 5, 6]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('{"id": "a", "title": "A"}\n{"id": \n', 2),
        ('{"id": "a", "title": "A"}\n[]\n', 2),
        ('{\n"tasks": [{"id": 1}]}', 1),
        ('{\n"tasks": ' + "[" * 100_000, 1),
    ],
    ids=["torn", "no issue", "no title", "deep"],
)
def test_a_broken_tracker_file_is_refused_at_its_line(local, plan, text, line):
    plan.path.write_text(text)
    assert local.refusal("work.plan.load", path=plan.path)["line"] == line


def test_a_backlog_task_is_one_todo_that_may_wait_for_another_files(plan):
    loaded = plan.load(BACKLOG.format(number=1, title="Parse", after=""))
    assert (loaded["format"], loaded["goal_id"]) == ("backlog", "parse")
    plan.path = plan.path.with_name("task-2.md")
    assert plan.warnings(BACKLOG.format(number=2, title="Print", after="task-1")) == []
    assert waits(plan) == [[], [1]]
    assert plan.column("priority") == ["P3", "P3"]
    assert plan("todo.claim", agent_id="ada")["note"].endswith(
        "## Acceptance Criteria\n- [ ] #1 It is legible"
    )


def test_options_overrule_and_are_kept_by_later_loads(plan):
    text = "# T\n- [ ] 1. One\n- [ ] 2. Two\n  - check: lint\n- [x] 3. Three\n"
    assert plan.load(text, format="checklist")["ordered"] == 0
    plan.load(text, in_order=True, check="make")
    loaded = plan.load(text + "- [ ] 4. Four\n")
    assert (loaded["format"], loaded["warnings"]) == ("checklist", [])
    assert plan.column("commands") == [["make"], ["lint"], [], ["make"]]
    assert plan.ready() == ["todo_1"]
    assert plan.load(text + "- [ ] 4. Four\n", in_order=False)["ordered"] == 0


def test_a_moved_line_changes_the_note_and_nothing_else(plan):
    plan.load("# T\n- [ ] One\n\nMind the gap.\n")
    assert plan.load("# T\n\n\n- [ ] One\n\nMind the gap.\n")["changes"] == []
    assert plan("todo.claim", agent_id="ada")["note"] == "From PLAN.md:4\nMind the gap."


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        (" (verify: make test)", "possible_check"),
        ("\n  - Done when `./smoke` passes", "possible_check"),
        ("\n\ncheck: make test", "possible_check"),
        ("\n\n## Proof\n\n```sh\nnpm test\n```", "possible_check"),
        ("\n  - _Verify: make test_", "possible_check"),
        (" _must pass CI_", "possible_check"),
        ("\n  - _after: Parse_", "possible_dependency"),
        (" once the gauge is in", "possible_dependency"),
        ("\n  - Blocked by the council", "possible_dependency"),
        ("\n\n## Order\n\nPrinting comes after parsing.", "possible_dependency"),
    ],
)
def test_what_looks_like_a_check_or_a_dependency_is_warned_of(plan, words, warning):
    assert plan.warnings(f"# T\n- [ ] Parse\n- [ ] Print{words}\n") == [warning]
    assert plan.column("commands") == [[], []]


@pytest.mark.parametrize(
    "words", ["Depends on: parse", "_Depends: Parse_", "__Blocked by__: Parse"]
)
def test_a_dependency_in_other_words_is_attached(plan, words):
    assert plan.warnings(f"- [ ] Parse\n- [ ] Print\n  - {words}\n") == []
    assert waits(plan) == [[], [1]]


def test_prose_joins_no_command_and_a_remark_is_no_path(plan):
    plan.load(
        "- [ ] One\n  - check: make test (takes a minute)\n  Ask first.\n"
        "  - files: a.py (new), app/(auth)/b.ts and docs/c.md - the guide\n"
        "- [ ] Two\n  - check: pytest \\\n    tests/a.py\n"
    )
    assert plan.column("commands") == [["make test"], ["pytest tests/a.py"]]
    assert plan.column("write_scopes")[0] == ["a.py", "app/(auth)/b.ts", "docs/c.md"]
    assert "Ask first." in plan.column("note")[0]


@pytest.mark.parametrize(
    "start",
    [
        "## Legend\n- [ ] Not started\n- [~] In progress\n- [x] Done\n",
        "- `[ ]` = to do\n- `[x]`: finished\n",
        "---\n# A comment\ntitle: x\n---\n",
        "+++\ntitle = 'x'\n+++\n",
    ],
)
def test_a_legend_or_front_matter_is_no_item_and_no_title(plan, start):
    assert plan.load(f"{start}\n# Tides\n- [ ] Parse\n")["goal_id"] == "tides"
    assert plan.column("text") == ["Parse"]


def test_the_goals_check_is_dropped_only_by_an_operator(plan):
    plan.load("# T\n- check: make all\n- [ ] One\n")
    assert plan.warnings("# T\n- [ ] One\n") == ["check_kept"]
    assert plan.load("# T\n- [ ] One\n", operator_id="ann")["goal_commands"] == []


def test_a_new_plan_with_a_closed_goals_title_gets_its_own(plan):
    plan.load("# Plan\n- [x] Parse\n")
    plan("goal.close")
    assert plan.load("# Plan\n- [ ] Print\n")["goal_id"] == "plan-2"


def test_boxes_that_release_0_2_made_todos_of_stay_todos(plan, monkeypatch):
    text = "# T\n## Task 1: Parse\n- [ ] Test it\n- [ ] Write it\n"
    with monkeypatch.context() as patch:  # It kept no record of the file.
        save_goal = GoalTx.save_goal

        def save_without_plans(goal):
            goal.stored = msgspec.structs.replace(goal.stored, plans={})
            save_goal(goal)

        patch.setattr(GoalTx, "save_goal", save_without_plans)
        plan.load(text, format="checklist")
    assert plan.warnings(text) == ["read_as_before"]
    assert plan.warnings(text) == ["read_as_before"]
    assert plan.warnings(text, format="checklist") == []
    assert plan.column("text") == ["Test it", "Write it"]


OLD, NEW = "# T\n- [ ] Export as CSV\n- [ ] Count\n", "# T\n- [ ] Export as PDF\n- [ ] Count\n"


def git(folder, *arguments):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    subprocess.run(["git", "-C", folder, *who, *arguments], check=True, capture_output=True)


@pytest.fixture
def other(local, plan, project, tmp_path, request):
    """The same plan in a worktree, as it was first committed."""
    plan.path.write_text(OLD)
    git(project, "init", f"--object-format={getattr(request, 'param', 'sha1')}")
    git(project, "add", "PLAN.md")
    git(project, "commit", "-m", "Plan")
    git(project, "worktree", "add", tmp_path / "wt")
    return Plan(local, tmp_path / "wt" / "PLAN.md")


@pytest.mark.parametrize("older", [OLD, OLD.replace("[ ] Count", "[x] Count")])
def test_a_worktrees_older_copy_undoes_nothing_even_if_edited(plan, other, older):
    plan.load(NEW)
    assert other.warnings(older) == ["older_copy"]
    assert plan.column("text")[0] == "Export as PDF"
    other.load(older, even_if_older=True)
    assert plan.column("text")[0] == "Export as CSV"


def test_a_worktrees_newer_copy_is_loaded_and_then_the_main_one_is_older(plan, other):
    plan.load(OLD)
    assert other.warnings(NEW) == []
    assert plan.warnings(OLD) == ["older_copy"]
    assert plan.warnings(NEW) == []


@pytest.mark.parametrize("other", ["sha1", "sha256"], indirect=True)
def test_a_file_may_be_edited_back_but_not_checked_out_back(plan, other, project):
    plan.path.write_text(NEW)
    git(project, "commit", "-am", "Replan")
    plan.load(NEW)
    assert plan.warnings(OLD) == []
    plan.load(NEW)
    git(project, "checkout", "HEAD~")
    assert plan.warnings(OLD) == ["older_copy"]


def test_outside_git_the_older_copy_is_the_one_saved_earlier(plan):
    plan.load(NEW + "- [ ] Rest\n")
    (backup := plan.path.with_name("PLAN.old.md")).write_text(OLD + "- [ ] Rest\n")
    os.utime(backup, (1, 1))
    assert plan("plan.load", path=backup)["warnings"][0]["warning"] == "older_copy"


def test_spec_kits_stock_lines_are_not_warned_of_and_the_rest_come_in_order(plan):
    loaded = plan.load(
        "- [ ] T001 One\n- [ ] T002 Two\n\n## Notes\n\n"
        "**Independent Test**: A user can add\n\n"
        "- Foundational (Phase 2): Depends on Setup - **BLOCKS all stories**\n"
        "- Tests: T001, T002 can run in parallel (different files)\n"
        "- T001 depends on the design\n\n"
        "**Independent Test**: run `pytest`\n"
    )
    assert [each["line"] for each in loaded["warnings"]] == [10, 12]
