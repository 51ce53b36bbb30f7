import re
from datetime import datetime

import msgspec

from support.goals import Goal

NASTY = (
    '"]; click n0 call x() %% <script> `a`\n- [x] fake\n<!-- lifeloop:work end -->\n## Agent Todo'
)


def test_a_cached_view_is_known_to_be_behind_by_revision_and_never_by_age(local, goal):
    todo_id = goal.add()
    cached = goal("status")
    assert (cached["projection_is_writable"], cached["ready"][0]["todo_id"]) == (False, todo_id)
    local.now += 10**6
    assert not goal("freshness", revision=cached["revision"])["behind"]
    goal.finish(todo_id)
    fresh = goal("freshness", revision=cached["revision"])
    changes = [(event["kind"], event["ids"]["todo_id"]) for event in fresh["events"]]
    assert (fresh["behind"], changes) == (
        True,
        [("todo.claim", todo_id), ("todo.complete", todo_id)],
    )
    assert goal.refusal("todo.claim", agent_id="bo", todo_id=todo_id) == "not_ready"


def test_status_stays_small_whatever_the_text(local):
    goal, text, agent_id = Goal(local, "g" * 255), "\1" * 4000, "a" * 64
    goal("goal.create", objective=text)
    goal("agent.register", agent_id=agent_id)
    for _ in range(20):
        goal.add(text), goal.add(text), goal("gate.create", text=text), goal.claim(None, agent_id)
    status = goal("status")
    assert status["counts"] == {"gate": 20, "leased": 20, "ready": 20}
    assert len(msgspec.json.encode(status)) < 16_000


def test_the_graph_keeps_text_as_text_and_says_when_it_is_cut(goal):
    first = goal.add(NASTY)
    second = goal.add(depends_on=[first])
    graph = goal("graph")
    assert graph["edges"] == [{"todo_id": second, "kind": "depends_on", "other_todo_id": first}]
    node, _, edge = graph["mermaid"].splitlines()[2:]
    assert re.fullmatch(r'  n0\["([\w ().,-]|#\d+;)*"\]', node)
    assert (edge, graph["truncated"], goal("graph", limit=1)["truncated"]) == (
        "  n0 --> n1",
        False,
        True,
    )


def test_the_workbench_follows_commits_keeps_prose_and_ignores_edits(local, goal, project):
    path = project / "STATE.md"
    path.write_text("My notes.\n")
    goal("goal.update", workbench="STATE.md")
    todo_id = goal.add(NASTY)
    path.write_text(path.read_text().replace("- [ ]", "- [x]") + "\nMore notes.\n")
    assert goal.ready() == [todo_id]
    goal.claim()
    assert re.fullmatch(r"My notes\.\n\n<!--.*-->\n\nMore notes\.\n", path.read_text(), re.DOTALL)
    read_back = local.call("work.markdown.read", path=path)["todos"]
    assert [(t["todo_id"], t["status"], t["claimed_by"]) for t in read_back] == [
        (todo_id, "open", "ada")
    ]
    assert not goal("freshness")["behind"]


def test_a_failed_render_leaves_the_commit_standing_and_can_be_repaired(goal, project):
    goal("goal.update", workbench="STATE.md")
    path = project / "STATE.md"
    good = path.read_text()
    path.write_text(broken := good.replace("lifeloop:work end", ""))
    added = goal("todo.add", text="Survives")
    assert (added["warnings"][0]["warning"], goal.ready()) == ("render_failed", [added["todo_id"]])
    assert (path.read_text(), goal("freshness")["behind"]) == (broken, True)
    path.write_text(good)
    assert goal("workbench")["revision"] == added["revision"]
    assert "Survives" in path.read_text()


def test_every_projection_says_its_format_and_when_it_was_made(local, goal):
    goal("goal.update", workbench="STATE.md")
    calls = {"agent.view": {"agent_id": "ada"}, "review": {"todo_id": goal.add()}}
    for method in ("status", "graph", "workbench", *calls):
        local.now += 1000
        projection = goal(method, **calls.get(method, {}))
        assert projection["schema_version"] == "lifeloop.projection.v1"
        assert abs(datetime.fromisoformat(projection["generated_at"]).timestamp() - local.now) < 1


def test_the_workbench_shows_the_next_action_and_the_progress(goal, project):
    def section(heading):
        text = (project / "STATE.md").read_text()
        return text.partition(f"\n## {heading}\n\n")[2].partition("\n\n")[0].splitlines()

    goal("goal.update", workbench="STATE.md")
    first, second = goal.add("Parse"), goal.add("Print")
    goal.finish(first)
    goal("run.add", agent_id="ada", todo_id=second, summary=NASTY, next_action="Order paper")
    assert section("Next Action") == ["- From ada's last run: Order paper", "- Claim todo_2: Print"]
    counts, run = section("Progress")
    assert counts == "- 1 of 2 done; 1 ready."
    assert "&lt;script&gt;" in run
    goal.finish(second)
    assert section("Next Action") == ["- Everything is finished. Close the goal."]


def test_a_workbench_keeps_its_line_ends_and_its_bom(goal, project):
    prose = "\ufeff# Mine\r\n\r\nWords\r\n".encode()
    (project / "BENCH.md").write_bytes(prose)
    goal("goal.update", workbench=project / "BENCH.md")
    goal.add()
    written = (project / "BENCH.md").read_bytes()
    assert written.startswith(prose)
    assert b"todo_1" in written
    assert written.count(b"\n") == written.count(b"\r\n")
