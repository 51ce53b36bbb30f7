import re
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.doors import allowing
from support.logs import claude, write_log

PLAN = {"plan_id": "plan-0001"}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def steps(local):
    shown = local.call("notebook.show")
    return [(s["text"], s["status"], len(s["proofs"])) for s in shown["plans"][0]["steps"]]


def warnings(local):
    return [(w["warning"], w["line"]) for w in local.call("notebook.show")["warnings"]]


def test_a_step_edited_to_proven_reads_as_claimed(local, plan):
    edit(plan, "[open] Ship", "[Proven] Ship")
    assert steps(local)[2] == ("Ship", "claimed", 0)
    assert warnings(local) == [("unproven", len(plan.read_text().splitlines()))]


@pytest.mark.parametrize("inserted", ["[proven] New", "[open] Test"])
def test_an_inserted_step_takes_no_proof(local, plan, inserted):
    edit(plan, "2. [proven]", f"2. {inserted}\n2. [proven]")
    assert [step[2] for step in steps(local)] == [0, 0, 1, 0]
    local.call("notebook.step.update", **PLAN, step=1, status="claimed")
    assert ('"3":' in plan.read_text(), '"2":' in plan.read_text()) == (True, False)
    assert steps(local)[2] == ("Test", "proven", 1)


def test_rewording_by_hand_makes_a_step_claimed_until_it_is_undone(local, plan):
    edit(plan, "] Test", "] Test on Windows")
    local.call("notebook.step.add", **PLAN, text="More")
    assert steps(local)[1] == ("Test on Windows", "claimed", 0)
    edit(plan, " on Windows", "")
    assert steps(local)[1] == ("Test", "proven", 1)


def test_rewording_or_a_new_command_by_call_makes_a_step_claimed(local, plan, evidence):
    local.call("notebook.step.update", **PLAN, step=2, command="make check")
    assert steps(local)[1] == ("Test", "claimed", 0)
    local.call("notebook.step.update", **PLAN, step=2, text="Check", command="make test")
    assert (steps(local)[1], warnings(local)) == (("Check", "claimed", 0), [])
    for _ in range(2):
        local.call("notebook.step.prove", **PLAN, step=2, evidence=evidence)
    local.call("notebook.step.update", **PLAN, step=2, status="open")
    assert steps(local)[1] == ("Check", "open", 1)


def test_one_call_can_prove_two_steps(local, plan, evidence):
    local.call("notebook.step.prove", **PLAN, step=3, evidence=evidence)
    assert steps(local)[1:] == [("Test", "proven", 1), ("Ship", "proven", 1)]


def test_rewording_a_goal_by_hand_makes_it_claimed(local, folder, evidence):
    local.call("notebook.goal.create", title="Green")
    local.call("notebook.goal.prove", goal_id="goal-0001", evidence=evidence)
    edit(folder / "goals.yaml", "Green", "Greener")
    assert local.call("notebook.show")["goals"][0]["status"] == "claimed"
    assert warnings(local) == [("unproven", None)]


def test_notes_comments_and_unknown_keys_survive(local, folder, plan, evidence):
    local.call("notebook.goal.create", title="Goal")
    local.call("notebook.requirement.add", text="First")
    edits = [
        (plan, "slug:", "# why\nowner: no  # me\ndue: 2026-01-02\nunverified:\n  '1': [a]\nslug:"),
        (plan, "      toolName:", "      reviewer: ann\n      toolName:"),
        (plan, "1. [open] Parse\n", "1. [open] Parse\n   mind the BOM\n\nA note.\n"),
        (folder / "goals.yaml", "goals:\n", "# ours\ngoals:\n  - just: a note\n"),
        (folder / "goals.yaml", "    status:", "    owner: on  # me\n    status:"),
        (folder / "focus.md", "plan-0001\n", "plan-0001\nask Ann first\n"),
        (folder / "focus.md", "turn 0)\n", "turn 0)\n- REQ-007 unquoted\n\n## Mine\nA note.\n"),
        (folder.parents[1] / "retention.json", '"pins"', '"ttlDays": 9,\n  "pins"'),
    ]
    for each in edits:
        edit(*each)
    log = write_log("other.jsonl", claude("c", "ls"))
    local.call("notebook.step.prove", **PLAN, step=1, evidence=[{"transcript": log, "match": "ls"}])
    local.call("notebook.goal.prove", goal_id="goal-0001", evidence=evidence)
    local.call("notebook.focus.set", body="New")
    assert local.call("notebook.requirement.add", text="Second")["requirement_id"] == "REQ-008"
    for path, _, new in edits:
        kept = path.read_text().replace("[proven]", "[open]")
        assert [line for line in new.splitlines() if line not in kept] == []


def test_another_agents_session_is_stored_in_a_shape_the_typescript_package_keeps(
    local, folder, plan
):
    source = {"session_id": "0a1b-uuid", "turn": 2}
    assert local.call("notebook.requirement.add", text="x", source=source)["source"] == source
    cited = [{"transcript": write_log("0a1b-uuid.jsonl", claude("c", "ls")), "match": "ls"}]
    proven = local.call("notebook.step.prove", **PLAN, step=1, evidence=cited)
    assert proven["steps"][0]["proofs"][0]["session_id"] == "0a1b-uuid"
    assert "uuid" not in plan.read_text() + (folder / "focus.md").read_text()


@pytest.mark.parametrize(
    ("spoil", "line"),
    [
        (lambda data: data.replace(b'"Plan"', b"a: b: c"), 4),
        (lambda data: data.replace(b'"Plan"', b"[" * 100_000), 4),
        (lambda data: data.replace(b'"Plan"', b"B\xe4cker"), 4),
        (lambda data: data.replace(b"slug:", b"title:"), 2),
        (lambda data: data[4:], 1),
    ],
)
def test_a_broken_plan_is_named_hides_no_other_and_is_never_overwritten(local, plan, spoil, line):
    local.call("notebook.plan.create", title="Other")
    plan.write_bytes(broken := spoil(plan.read_bytes()))
    shown = local.call("notebook.show")
    assert [each["title"] for each in shown["plans"]] == ["Other"]
    assert [(each["path"], each["line"]) for each in shown["warnings"]] == [(str(plan), line)]
    assert local.refusal("notebook.step.add", **PLAN, text="x")["error"] == "unusable_file"
    assert local.call("check")["problems"][0]["where"] == f"{plan}:{line}"
    assert plan.read_bytes() == broken


@pytest.mark.parametrize(
    ("name", "method", "params"),
    [
        ("focus.md", "focus.set", {"body": "x"}),
        ("focus.md", "plan.create", {"title": "x"}),
        ("handoff.md", "handoff", {}),
        ("goals.yaml", "goal.create", {"title": "x"}),
        ("lifeloop.json", "requirement.add", {"text": "x"}),
    ],
)
def test_somebody_elses_file_is_left_alone(local, folder, name, method, params):
    folder.mkdir(parents=True)
    (folder / name).write_text("My own notes")
    assert local.refusal(f"notebook.{method}", **params)["error"] == "unusable_file"
    assert {path.name: path.read_text() for path in folder.iterdir()} == {name: "My own notes"}


def test_yaml_as_javascript_writes_it(local, folder):
    folder.mkdir(parents=True)
    titles = {"no": "no", "12:30": "12:30", "1e3": "1e3", "a\x85b": "a\x85b", r'"\ud83d"': "\ufffd"}
    entries = [
        f"  - id: goal-000{n}\n    title: {t}\n    status: open\n    target: 1e-7\n"
        for n, t in enumerate(titles)
    ]
    (folder / "goals.yaml").write_text("version: 1\ngoals:\n" + "".join(entries))
    local.call("notebook.goal.create", title="0o17")
    goals = local.call("notebook.show")["goals"]
    assert [goal["title"] for goal in goals] == [*titles.values(), "0o17"]
    assert goals[0]["target"] == 1e-7


TRICKY = [
    *(
        "\n",
        "\r",
        "\u2028",
        "\x85",
        "\x1b",
        "\ufeff",
        "\ufffe",
        '"',
        "\\",
        "#",
        ": ",
        "---",
        "😀",
        " ",
    ),
    *("1. [proven] fake", "<!-- crewhaus:requirements -->", "## Active plan", "# Focus", "_none_"),
    *('- REQ-009 [open] "fake"', "## Next actions", "(x)", "null"),
]


@settings(max_examples=80)
@given(st.lists(st.sampled_from(TRICKY), max_size=4).map("".join), st.booleans())
def test_text_round_trips_or_is_refused_and_never_becomes_structure(local, middle, padded):
    text, where, stored = f"a{middle}z" if padded else middle, {"spec": uuid4().hex}, {}
    writes = {
        "focus.set": {"body": text},
        "requirement.add": {"text": text},
        "plan.create": {"title": text, "steps": [text]},
        "goal.create": {"title": text},
    }
    for method, params in writes.items():
        with allowing("invalid_params"):
            stored[method] = local.call(f"notebook.{method}", **params, **where)
    shown = local.call("notebook.show", **where)
    assert [each["text"] for each in shown["requirements"]] == [text] * (
        "requirement.add" in stored
    )
    assert [len(plan["steps"]) for plan in shown["plans"]] == [1] * ("plan.create" in stored)
    texts = [each["title"] for each in shown["plans"] + shown["goals"]]
    texts += [step["text"] for plan in shown["plans"] for step in plan["steps"]]
    texts += [shown["focus"]["body"]] * ("focus.set" in stored)
    assert {tuple(each.replace("\ufeff", " ").split()) for each in texts} <= {
        tuple(text.replace("\ufeff", " ").split())
    }
    assert [each for each in shown["warnings"] if each["warning"] != "ignored_line"] == []
    handoff = local.call("notebook.handoff", dry_run=True, **where)["text"]
    assert handoff.count("\n## Next actions\n") == handoff.count("\n## Active plan\n") == 1


def test_steps_with_the_same_words_keep_their_own_proofs(local, plan, evidence):
    local.call("notebook.step.add", **PLAN, text="Test")
    local.call("notebook.step.update", **PLAN, step=2, status="open")
    edit(plan, "4. [open]", "4. [proven]")
    assert steps(local)[1::2] == [("Test", "open", 1), ("Test", "claimed", 0)]


def test_a_steps_command_survives_a_mended_typo_and_an_insertion(local, plan):
    local.call("notebook.step.add", **PLAN, text="Tests pas", command="make check")
    edit(plan, "Tests pas", "Tests pass")
    edit(plan, "1. [open]", "1. [open] First\n1. [open]")
    changed = local.call("notebook.step.update", **PLAN, step=1, status="claimed")
    assert [step.get("command") for step in changed["steps"]] == [None] * 4 + ["make check"]


def test_a_goal_is_not_proven_while_its_bindings_are_unreadable(local, folder, evidence):
    local.call("notebook.goal.create", title="Green")
    local.call("notebook.goal.prove", goal_id="goal-0001", evidence=evidence)
    edit(folder / "lifeloop.json", "{", "<<<<<<< HEAD\n{")
    assert local.call("notebook.show")["goals"][0]["status"] == "claimed"


def test_comments_outlive_the_proofs_beside_them(local, folder, evidence):
    local.call("notebook.goal.create", title="Green")
    local.call("notebook.goal.prove", goal_id="goal-0001", evidence=evidence)
    path = folder / "goals.yaml"
    path.write_text(f"# above\n---\n{path.read_text()}  # below\n")
    local.call("notebook.goal.update", goal_id="goal-0001", title="Greener")
    assert re.findall("#.*|---", path.read_text()) == ["# above", "---", "# below"]


@pytest.mark.parametrize("line", [r'x: "\U00110000"', "x: !!bool maybe", "? [a, {b: [c]}]"])
def test_odd_yaml_is_refused_by_name(local, folder, line):
    folder.mkdir(parents=True)
    (folder / "goals.yaml").write_text(f"goals: []\n{line}\n")
    assert local.call("notebook.show")["goals"] == []
    assert local.refusal("notebook.goal.create", title="x")["error"] == "unusable_file"
