import hashlib
import json
import re

import pytest

from lifeloop.work.harness.loopx_document import Document
from support.goals import Goal
from support.needs import sample

SAVED_AS = {
    "clean": lambda text: text,
    "crlf and bom": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "double spaced": lambda text: "\n" + text.replace("\n", "\n\n"),
    "stars and cases": lambda text: (
        text.replace("- [", "* [").replace("[x]", "[X]").replace("[P", "[p")
    ),
    "shouting": lambda text: re.sub("## .*", lambda heading: heading[0].upper(), text),
    "unindented": lambda text: text.replace("  <!--", "<!--"),
}


@pytest.fixture
def path(project):
    return project / "ACTIVE_GOAL_STATE.md"


@pytest.fixture
def legacy(local, path):
    path.write_bytes(sample("loopx/ACTIVE_GOAL_STATE.md").read_bytes())
    goal = Goal(local)
    goal("goal.create", objective="Tides", markdown=path)
    goal("agent.register", agent_id="ada")
    return goal


@pytest.mark.parametrize("variant", SAVED_AS)
def test_the_sample_reads_as_loopx_reads_it(local, path, variant):
    path.write_bytes(SAVED_AS[variant](sample("loopx/ACTIVE_GOAL_STATE.md").read_text()).encode())
    expected, read = (
        json.loads(sample("loopx/expected.json").read_text()),
        local.call("work.markdown.read", path=path),
    )
    for name in ("todos", "archived_todos"):
        ours = {todo["todo_id"]: todo for todo in read[name]}
        assert len(ours) == len(expected[name])
        for theirs in expected[name]:
            todo = ours[theirs["todo_id"]]
            assert {key: todo[key] for key in theirs if key in todo} == {
                key: theirs["title" if key == "text" else key] for key in theirs if key in todo
            }
    assert (read["objective"], read["diagnostics"]) == (
        "Publish tide tables for the harbour <north & south>",
        [],
    )


def test_bad_items_are_named_and_hide_no_others(local, path):
    path.write_text(
        "## Agent Todo\n"
        "- [x] By hand\n  and more\n"
        "- [ ] One <!-- loopx:todo todo_id=a status=wat -->\n"
        "- [ ] Two <!-- loopx:todo todo_id=a -->\n"
        "- [ ]\n"
        "```\n- [ ] in a code block\n```\n<!--\n- [ ] hidden\n-->\n- [link](x)\n"
    )
    read = local.call("work.markdown.read", path=path)
    generated = "todo_" + hashlib.sha1(b"agent|Agent Todo|1|By hand and more").hexdigest()[:12]
    assert [(todo["todo_id"], todo["status"]) for todo in read["todos"]] == [
        (generated, "done"),
        ("a", "open"),
        ("a", "open"),
    ]
    assert [(each["warning"], each["line"]) for each in read["diagnostics"]] == [
        ("missing_section", 1),
        ("generated_id", 2),
        ("unreadable_line", 4),
        ("duplicate_id", 5),
        ("unreadable_line", 6),
        ("missing_section", None),
    ]


def test_a_markdown_goal_is_read_from_its_file_and_never_written(legacy, path):
    status = legacy("status")
    assert (status["source_of_truth"], status["gates"][0]["text"]) == (
        "markdown",
        "Approve the print run?",
    )
    assert legacy.refusal("todo.add", text="x") == legacy.refusal("workbench") == "wrong_authority"
    path.write_text(path.read_text().replace("f264c6 status=open", "f264c6 status=done"))
    assert legacy.ready() == ["todo_ccf10604ec0f"]
    assert legacy("freshness", revision=status["revision"])["behind"]


def test_a_cutover_keeps_ids_prose_and_gates_and_is_safe_to_repeat(legacy, path):
    original, before = path.read_bytes(), legacy("todo.list")["todos"]
    plan = legacy("cutover.preview")
    assert (path.read_bytes(), sum(plan["counts"].values())) == (original, 8)
    first = legacy("cutover.apply", plan_sha256=plan["plan_sha256"])
    assert legacy("cutover.apply", plan_sha256=plan["plan_sha256"]) == first | {"replayed": True}
    assert path.with_name(plan["backup"].rpartition("/")[2]).read_bytes() == original
    after = legacy("todo.list")["todos"]
    deferred = next(todo for todo in before if todo["status"] == "deferred")
    deferred.update(status="open", state="ready")  # What it was deferred for is done.
    assert legacy("status")["counts"] == plan["counts"]
    assert [todo | {"revision": 0} for todo in after] == [todo | {"revision": 0} for todo in before]
    prose = [
        line
        for line in original.decode().splitlines()
        if not re.match(r"- \[|  <!--|## .*Todo", line)
    ]
    assert [line for line in prose if line not in path.read_text()] == []
    assert path.read_text().count("] Review the parser") == 1
    legacy("agent.register", agent_id="bo")
    assert legacy.refusal("todo.claim", agent_id="bo", todo_id="todo_cbc1143c4428") == "gated"
    legacy("gate.decide", gate_id="todo_5e3445eee2fe", operator_id="ann", decision="approve")
    assert legacy.claim("todo_cbc1143c4428", "bo")


def test_a_cutover_refuses_a_changed_file_generated_ids_and_duplicates(legacy, path):
    def apply(**params):
        return {"plan_sha256": legacy("cutover.preview")["plan_sha256"], **params}

    stale, text = apply(), path.read_text()
    path.write_text(text + "- [ ] Twice <!-- loopx:todo todo_id=todo_5a2641f264c6 -->\n")
    assert legacy.refusal("cutover.apply", **stale) == "precondition_failed"
    assert legacy.refusal("cutover.apply", **apply()) == "unusable_file"
    assert not legacy.door.call("check")["ok"]
    path.write_text(text + "- [ ] No id\n- [ ] Ours <!-- loopx:todo todo_id=todo_11 -->\n")
    assert legacy.refusal("cutover.apply", **apply()) == "precondition_failed"
    assert list(path.parent.glob("*.bak")) == []
    legacy("cutover.apply", **apply(keep_generated_ids=True))
    assert legacy.add() == "todo_12"


def test_a_retired_event_log_is_refused_by_name_and_kept(local, legacy, path):
    events = path.with_name("events.jsonl")
    events.touch()
    plan = legacy("cutover.preview")
    events.write_text("{}\n")
    for method, params in {
        "status": {},
        "markdown.read": {"path": path},
        "cutover.apply": {"plan_sha256": plan["plan_sha256"]},
    }.items():
        assert (
            local.refusal(f"work.{method}", **params)["error"] == "legacy_todo_event_source_retired"
        )
    assert events.read_text() == "{}\n"


def test_what_loopx_holds_back_is_not_ready_here(local, path):
    path.write_text(
        "## User Todo\n- [x] No <!-- loopx:todo task_class=user_gate decision_outcome=reject"
        " unblocks_todo_id=a -->\n## Agent Todo\n- [ ] Rejected <!-- loopx:todo todo_id=a -->\n"
        "- [ ] Waits <!-- loopx:todo resume_when=todo_done:old -->\n"
        "- [x] Old <!-- loopx:todo todo_id=old superseded_by=new -->\n"
        "- [ ] New <!-- loopx:todo todo_id=new -->\n## Todo Archive\n- [ ] Archived\n"
    )
    Goal(local)("goal.create", objective="o", markdown=path)
    assert Goal(local).ready() == ["new"]


def cut_over(local, path, text):
    """The goal after its cutover, and the preview's warnings."""
    path.write_text("---\n---\n## Next Action\n## Agent Todo\n" + text)
    goal = Goal(local)
    goal("goal.create", objective="o", markdown=path)
    goal("agent.register", agent_id="ada")
    plan = goal("cutover.preview")
    goal("cutover.apply", plan_sha256=plan["plan_sha256"])
    return goal, plan["warnings"]


def test_a_cutover_keeps_validation_commands_as_criteria(local, path):
    goal, warnings = cut_over(
        local,
        path,
        "- [ ] A <!-- loopx:todo todo_id=a validation_command=make%20test -->\n"
        "- [ ] B <!-- loopx:todo todo_id=b"
        " validation_command_argv=%5B%22pytest%22%2C%22-k%22%2C%22a%20b%22%5D -->\n",
    )
    assert warnings == []
    assert goal("todo.get", todo_id="a")["commands"] == ["make test"]
    assert goal("todo.get", todo_id="b")["commands"] == ["pytest -k 'a b'"]
    assert goal.refusal("todo.complete", **goal.claim("a")) == "criteria_unmet"


def test_a_validation_command_that_cannot_be_read_stops_a_cutover(legacy, path):
    path.write_text(
        "## Agent Todo\n- [ ] A <!-- loopx:todo todo_id=a validation_command_argv=[ -->"
    )
    plan = legacy("cutover.preview")
    assert legacy.refusal("cutover.apply", plan_sha256=plan["plan_sha256"]) == "unusable_file"


def test_a_todo_deferred_until_another_is_done_wakes_then(local, path):
    goal, _ = cut_over(
        local,
        path,
        "- [-] Later <!-- loopx:todo todo_id=later resume_when=todo_done:old -->\n"
        "- [x] Old <!-- loopx:todo todo_id=old superseded_by=newer -->\n"
        "- [x] Newer <!-- loopx:todo todo_id=newer superseded_by=newest -->\n"
        "- [ ] Newest <!-- loopx:todo todo_id=newest -->\n"
        "- [-] Never <!-- loopx:todo todo_id=never resume_when=todo_done:absent -->\n",
    )
    assert goal.ready() == ["newest"]
    goal.finish("newest")
    assert goal.ready() == ["later"]


def test_the_preview_lists_what_is_not_carried(local, path):
    goal, warnings = cut_over(
        local,
        path,
        "- [-] A <!-- loopx:todo todo_id=a resume_when=pr_merged:7 -->\n"
        "- [ ] B <!-- loopx:todo todo_id=b task_class=continuous_monitor cadence=daily -->\n"
        "## User Todo\n- [ ] C <!-- loopx:todo todo_id=c validation_command=true -->\n",
    )
    assert {each["warning"] for each in warnings} == {"not_carried"}
    assert [(each["line"], each["message"].split(": ")[0]) for each in warnings] == [
        (5, "a loses resume_when=pr_merged:7"),
        (6, "b loses task_class=continuous_monitor"),
        (8, "c loses its validation command, true"),
        (None, "Only the backup keeps"),
    ]
    assert warnings[-1]["message"].endswith("cadence")
    assert goal("todo.get", todo_id="a")["status"] == "deferred"


def test_closing_a_markdown_goal_warns_of_the_files_unfinished_todos(legacy):
    assert [each["warning"] for each in legacy("goal.close")["warnings"]] == ["unfinished_todos"]


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("1. [ ] Parse", "unreadable_line"),
        (r"- \[ \] Parse", "unreadable_line"),
        ("- **[x]** Parse", "unreadable_line"),
        ("- [done] Parse", "unreadable_line"),
        ("[ ] Parse", "unreadable_line"),
        ("<<<<<<< HEAD", "unreadable_line"),
        ("<!-- loopx:todo todo_id=a -->", "unreadable_line"),
        ("- Parse", "not_a_todo"),
        ("## Agnet Todo\n- [ ] Parse", "not_a_todo"),
    ],
)
def test_what_only_looks_like_a_todo_is_warned_of(local, path, line, warning):
    path.write_text(f"---\nstatus: active\n---\n## Next Action\n## Agent Todo\n{line}\n")
    read = local.call("work.markdown.read", path=path)
    assert [each["warning"] for each in read["diagnostics"]] == [warning]


def test_a_preview_parses_the_file_once(local, project, monkeypatch):
    (project / "STATE.md").write_text("## Agent Todo\n\n- [ ] Parse\n")
    local.call("work.goal.create", goal_id="once", objective="o", markdown="STATE.md")
    parsed = []
    parse = Document.__init__
    monkeypatch.setattr(Document, "__init__", lambda *given: parsed.append(parse(*given)))
    assert local.call("work.cutover.preview", goal_id="once")["counts"] == {"ready": 1}
    assert len(parsed) == 1
