"""Files as formatters, merges and slips of the hand leave them: read, or warned of, and kept."""

import random
import re

import pytest

from support.doors import allowing

PLAN = {"plan_id": "plan-0001"}
PLAN_FILE = "plans/plan-0001-plan.md"
ACTIVE, LEDGER = "<!-- crewhaus:active-plan -->\n", "<!-- crewhaus:requirements -->\n"
FIRST = '- REQ-001 [open] "Semicolons" (user, sess_0000000000000000, turn 0)\n'


@pytest.fixture(autouse=True)
def _full_notebook(local, plan):
    local.call("notebook.focus.set", body="Export")
    for text in ("Semicolons", "Umlauts"):
        local.call("notebook.requirement.add", text=text)
    for title in ("Greenness", "Swiftness"):
        local.call("notebook.goal.create", title=title)


def edit(path, changes):
    text = path.read_text()
    assert [old for old in changes if old not in text] == []
    path.write_text(re.sub("|".join(map(re.escape, changes)), lambda old: changes[old[0]], text))


def line_of(path, words):
    return [words in line for line in path.read_text().split("\n")].index(True) + 1


def requirements(local):
    return [each["text"] for each in local.call("notebook.requirement.list")["requirements"]]


def steps(local):
    return [(each["status"], each["text"]) for each in local.call("notebook.plan.get")["steps"]]


def places(local):
    return [each["where"].rpartition("/")[2] for each in local.call("check")["problems"]]


def warned(local):
    return [(each["warning"], each["line"]) for each in local.call("notebook.show")["warnings"]]


@pytest.mark.parametrize(
    ("changes", "is_reported"),
    [
        ({ACTIVE: "", LEDGER: ""}, True),
        ({LEDGER: "<!-- crewhaus:requirments -->\n"}, True),
        ({LEDGER: "<!-- crewhouse:requirements -->\n"}, True),
        ({ACTIVE: LEDGER, LEDGER: ACTIVE}, True),
        ({LEDGER: LEDGER * 2}, True),
        ({LEDGER: "", "## Requirements\n": ""}, False),
        ({LEDGER + FIRST: FIRST + LEDGER}, False),
        ({LEDGER: "\n<!--Crewhaus: requirements-->\n\n", ACTIVE: f"\n{ACTIVE}\n"}, False),
        ({"- REQ-001 [open]": r"1. REQ-001 \[open\]", "- REQ-002": "+ REQ-002"}, False),
        ({'"Semicolons" (user, ': '"Semicolons"\n  (user,\n  '}, False),
    ],
)
def test_requirements_outlast_whatever_befalls_their_marker(local, folder, changes, is_reported):
    edit(folder / "focus.md", changes)
    assert bool(places(local)) == is_reported
    assert local.call("notebook.show")["focus"] == {"body": "Export", "active_plan_id": "plan-0001"}
    local.call("notebook.focus.set", body="New")
    assert requirements(local) == ["Semicolons", "Umlauts"]


def test_a_write_puts_back_markers_that_were_removed(local, folder):
    clean = (folder / "focus.md").read_text()
    edit(folder / "focus.md", {ACTIVE: "", LEDGER: ""})
    local.call("notebook.focus.set", body="Export")
    assert (folder / "focus.md").read_text() == clean


@pytest.mark.parametrize(
    "line", [FIRST.strip(), "- REQ-002 [open] Never use commas", "- REQ-003 Never use commas"]
)
def test_a_requirement_in_the_focus_outlasts_that_focus_as_a_note(local, folder, line):
    edit(folder / "focus.md", {FIRST: "", "Export\n": f"Export\n{line}\n"})
    assert warned(local) == [("ignored_line", 5)]
    reply = local.call("notebook.focus.set", body="New")
    assert reply["body"] == "New"
    assert [each["message"].endswith(line) for each in reply["warnings"]] == [True]
    assert (folder / "focus.md").read_text().endswith(f"\nWas in the focus: {line}\n")
    assert requirements(local) == ["Umlauts"]
    assert places(local) == []


def test_a_focus_that_may_have_swallowed_the_ledger_is_not_replaced(local, folder):
    edit(folder / "focus.md", {ACTIVE: "", LEDGER: "", FIRST: "", "Export\n": f"Export {FIRST}"})
    assert local.refusal("notebook.focus.set", body="New")["line"] == 4


@pytest.mark.parametrize(
    "body",
    [
        'Working on REQ-001 [open] "Semicolons" today',
        '- REQ-001 [confirmed] "Semicolons"\n- REQ-002 is next',
        "REQ-1234: a ticket",
        '```\n- REQ-009 [open] "Quoted"\n```',
        "<<<<<<< HEAD",
        "Title\n=======\n>>>>>>> topic",
        "```\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\n```",
        "top\n<!--crewhaus:requirements-->\nbottom",
        "top\n## Active plan\n<!-- CREWHAUS:active-plan -->\nplan-0009",
        "top\n<!-- crew haus:requirements -->\n## Requirements",
    ],
)
def test_a_focus_may_quote_a_requirement_a_conflict_or_a_loose_marker(local, folder, body):
    clean = (folder / "focus.md").read_text()
    local.call("notebook.focus.set", body=body)
    # Release 0.1.0 writes just the same.
    assert (folder / "focus.md").read_text() == clean.replace("Export", body)
    assert local.call("notebook.show")["focus"] == {"body": body, "active_plan_id": "plan-0001"}
    assert warned(local) == []
    local.call("notebook.focus.set", body="Export")
    assert (folder / "focus.md").read_text() == clean


def test_a_conflict_within_the_focus_is_named_and_stops_no_write(local, folder):
    edit(folder / "focus.md", {"Export\n": "<<<<<<< HEAD\nOurs\n=======\nTheirs\n>>>>>>> topic\n"})
    local.call("notebook.requirement.add", text="New")
    assert places(local) == ["focus.md:4"]
    local.call("notebook.focus.set", body="New")
    assert places(local) == []


def test_a_note_under_the_ledger_is_a_warning_and_no_damage(local, folder):
    edit(folder / "focus.md", {FIRST: f"{FIRST}- remember to ask Ann\n"})
    assert warned(local) == [("ignored_line", 13)]
    assert places(local) == []
    assert "Could not be read" not in local.call("resume")["text"]


def test_a_focus_file_cut_before_its_ledger_is_named(local, folder):
    (folder / "focus.md").write_text("<!-- crewhaus:focus -->\n# Focus\n\nExp")
    assert places(local) == ["focus.md:4"]
    assert local.refusal("notebook.focus.set", body="New")["error"] == "unusable_file"


@pytest.mark.parametrize("line", ["REQ-7: No commas", '- **REQ-007** [open] "x"'])
def test_what_looks_like_a_requirement_is_warned_of(local, folder, line):
    edit(folder / "focus.md", {FIRST: f"{FIRST}{line}\n"})
    assert places(local) == [f"focus.md:{line_of(folder / 'focus.md', line)}"]


@pytest.mark.parametrize(
    "line",
    [
        "1. Parse",
        "1) Parse",
        r"1. \[open] Parse",
        r"1. \[open\] Parse",
        "1. **[open]** Parse",
        "1. [**Open**] Parse",
        "1. `[open]` Parse",
        "1.[Open]Parse",
        "- [ ] Parse",
        "* [open] Parse",
    ],
)
def test_a_step_is_read_however_it_is_typed(local, plan, line):
    edit(plan, {"1. [open] Parse": line})
    assert steps(local) == [("open", "Parse"), ("proven", "Test"), ("open", "Ship")]
    assert places(local) == []


def test_a_ticked_box_is_a_claim_and_an_unknown_status_keeps_its_place(local, plan):
    edit(plan, {"1. [open]": "1. [wip]", "3. [open]": "- [x]"})
    assert steps(local) == [("open", "[wip] Parse"), ("proven", "Test"), ("claimed", "Ship")]
    assert places(local) == [f"{plan.name}:{line_of(plan, 'wip')}"]


@pytest.mark.parametrize(
    "line", ["[open] Parse", "1 [open] Parse", "> 1. [open] Parse", "### 1. [open] Parse", "```"]
)
def test_what_only_looks_like_a_step_is_warned_of(local, plan, line):
    edit(plan, {"1. [open] Parse": line})
    assert places(local) == [f"{plan.name}:{line_of(plan, line)}"]


@pytest.mark.parametrize("old", ["1. [open] Parse", "3. [open] Ship"])
@pytest.mark.parametrize(
    "start", ["- ", "1.", r"1\. ", "**1. ", "### 1. ", "(1) ", "1.1 ", "1: ", "a. ", "Step 1: "]
)
def test_what_may_be_a_step_or_a_note_is_a_warning_and_no_damage(local, plan, old, start):
    edit(plan, {old: f"{start}Pack"})
    assert warned(local) == [("ignored_line", line_of(plan, "Pack"))]
    assert places(local) == []


@pytest.mark.parametrize(("heading", "warnings"), [("### Notes", 0), ("### Questions", 1)])
def test_a_list_under_a_subheading_is_left_as_it_is(local, plan, heading, warnings):
    notes = f"\n{heading}\n\n1. Ask Bob first\n"
    edit(plan, {"Ship\n": f"Ship\n{notes}"})
    local.call("notebook.step.add", **PLAN, text="Rest")
    assert plan.read_text().endswith(f"4. [open] Rest\n{notes}")
    assert len(warned(local)) == warnings


def test_a_subheading_over_steps_opens_a_phase(local, plan):
    edit(plan, {"3. [open] Ship": "### Later\n3. [open] Ship\n4. Rest"})
    assert steps(local)[2:] == [("open", "Ship"), ("open", "Rest")]


def test_lists_in_notes_are_not_steps(local, plan):
    notes = "Ship\n   1. Pack\n   - a [x]\n\n"
    notes += "```\n1. Code\n<<<<<<< a\n=======\n>>>>>>> b\n```\n\n---\n\n## Notes\n\n1. One\n- Two"
    edit(plan, {"Ship": notes})
    assert len(steps(local)) == 3
    assert places(local) == []


def test_a_step_that_a_formatter_wrapped_is_still_whole(local, plan):
    local.call("notebook.step.add", **PLAN, text="Tell all the customers")
    edit(plan, {"all the customers": "all\n   the customers\n   A note"})
    assert steps(local)[3] == ("open", "Tell all the customers")
    local.call("notebook.step.add", **PLAN, text="Rest")
    assert plan.read_text().endswith("Tell all the customers\n   A note\n5. [open] Rest\n")


@pytest.mark.parametrize(
    ("name", "line", "method", "params"),
    [
        ("focus.md", FIRST, "requirement.add", {"text": "New"}),
        ("focus.md", "Export\n\n## Active plan\n" + ACTIVE, "focus.set", {"body": "New"}),
        ("focus.md", "plan-0001\n", "plan.activate", {}),
        (PLAN_FILE, "3. [open] Ship\n", "step.add", PLAN | {"text": "New"}),
    ],
)
def test_an_unfinished_merge_stops_writes_until_it_is_cured(
    local, folder, name, line, method, params
):
    path = folder / name
    edit(path, {line: f"<<<<<<< HEAD\n{line}=======\n>>>>>>> topic\n"})
    [problem] = local.call("check")["problems"]
    assert local.refusal(f"notebook.{method}", **params)["line"] == line_of(path, "<<<")
    assert "delete git's marker lines" in problem["next_step"]
    edit(path, {"<<<<<<< HEAD\n": "", "=======\n>>>>>>> topic\n": ""})
    assert places(local) == []


@pytest.mark.parametrize(
    ("name", "kind", "first", "second", "lines"),
    [
        ("focus.md", "requirement", "REQ-001", "REQ-002", (12, 13)),
        ("goals.yaml", "goal", "goal-0001", "goal-0002", (3, 8)),
    ],
)
def test_a_shared_id_is_warned_of_and_not_updated(local, folder, name, kind, first, second, lines):
    edit(folder / name, {second: first})
    refusal = local.refusal(f"notebook.{kind}.update", **{f"{kind}_id": first}, status="open")
    assert refusal["reason"].endswith(f"at {name}:{lines[0]} and {name}:{lines[1]}")
    assert [each["warning"] for each in local.call("notebook.show")["warnings"]] == ["duplicate_id"]
    assert places(local) == [f"{name}:{lines[1]}"]


def test_an_archived_requirement_is_not_hidden_by_another_with_its_id(local, folder):
    (folder / "requirements-archive.md").write_text('- REQ-001 [open] "Old"\n')
    listed, cursor = [], None
    for _ in range(3):
        page = local.call("notebook.requirement.list", limit=1, cursor=cursor)
        listed, cursor = [*listed, page["requirements"][0]["text"]], page["next_cursor"]
    assert listed == ["Old", "Semicolons", "Umlauts"]
    assert places(local) == ["focus.md:12"]


def test_two_plans_with_one_id_are_not_changed_until_one_is_renumbered(local, plan):
    twin = plan.with_name("plan-0001-twin.md")
    twin.write_text("---\nid: plan-0001\n---\n1. [open] Other\n")
    refusal = local.refusal("notebook.step.update", **PLAN, step=1, status="claimed")
    assert refusal["reason"].endswith(f"{plan.name} and {twin.name}")
    assert local.call("notebook.plan.get")["warnings"][0]["path"] == str(twin)
    assert "in its name and its `id:`" in local.call("check")["problems"][0]["next_step"]
    edit(twin.rename(twin.with_name("plan-0002-twin.md")), {"plan-0001": "plan-0002"})
    assert places(local) == []


@pytest.mark.parametrize("new", ["---\n  - id:", "later:\n  - id:", "    more:\n  - id:"])
def test_a_goal_that_slipped_out_of_the_list_is_named(local, folder, new):
    edit(folder / "goals.yaml", {'  - id: "goal-0002"': f'{new} "goal-0002"'})
    is_read = len(local.call("notebook.show")["goals"]) == 2
    assert bool(places(local)) != is_read


def slip(text, chance):
    """The text after one small edit."""
    lines = text.split("\n")
    at, other = chance.randrange(len(lines)), chance.randrange(len(lines))
    column = chance.randrange(len(lines[at]) + 1)
    match chance.randrange(7):
        case 0:
            del lines[at]
        case 1:
            lines.insert(other, lines[at])
        case 2:
            lines.insert(other, lines.pop(at))
        case 3:
            lines[at : at + 2] = [" ".join(lines[at : at + 2])]
        case 4:
            lines.insert(at, chance.choice(["<<<<<<< HEAD", "=======", "---", "```", "<!--"]))
        case 5:
            lines[at] = chance.choice(["  ", "> ", "# ", "\\", "- "]) + lines[at]
        case _:
            typed = chance.choice(["", "x", "\n", "*", '"', ":", " "])
            lines[at] = lines[at][:column] + typed + lines[at][column + 1 :]
    return "\n".join(lines)


WRITES = {
    "focus.md": [("focus.set", {"body": "New"}), ("requirement.add", {"text": "New"})],
    "requirements-archive.md": [("requirement.add", {"text": "New"})],
    "goals.yaml": [("goal.create", {"title": "New"})],
    PLAN_FILE: [("step.add", PLAN | {"text": "New"})],
    "plans/plan-0001.lifeloop.json": [("step.add", PLAN | {"text": "New"})],
}
ITEMS = re.compile("Semicolons|Umlauts|Archived|Greenness|Swiftness|Parse|Test|Ship|make ship")


@pytest.mark.parametrize("name", WRITES)
def test_after_any_small_edit_a_write_refuses_or_keeps_every_item(local, folder, name):
    local.call("notebook.step.update", **PLAN, step=3, command="make ship")
    (folder / "requirements-archive.md").write_text('- REQ-000 [open] "Archived"\n')
    clean = {path: path.read_text() for path in folder.rglob("*.*")}
    chance = random.Random(name)
    for _ in range(150 if name == "focus.md" else 40):
        for path, text in clean.items():
            path.write_text(text)
        edited = slip(slip(clean[folder / name], chance), chance)
        (folder / name).write_text(edited)
        method, params = chance.choice(WRITES[name])
        with allowing("unusable_file"):
            local.call(f"notebook.{method}", **params)
        kept = set(ITEMS.findall((folder / name).read_text()))
        assert set(ITEMS.findall(edited)) <= kept, edited
