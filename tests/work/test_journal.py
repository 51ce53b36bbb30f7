import os
import subprocess
from pathlib import Path

from support.logs import claude, write_log
from support.needs import program


def test_recovery_at_each_point_of_a_turn(local, goal):
    goal.add(), goal.add()
    held = goal.claim(ttl_s=10)
    turn = {"turn_id": goal("turn.begin", **held, phases=["run", "push"])["turn_id"]}

    def recovery():
        decided = goal("turn.recover", **turn)
        return decided["action"], decided["phase"], decided["needs_claim"]

    assert goal.refusal("turn.begin", **goal.claim()) == "lane_busy"
    assert (
        goal.refusal("turn.checkpoint", **turn, lease=held["lease"], phase="push")
        == "precondition_failed"
    )
    goal("turn.checkpoint", **turn, lease=held["lease"], phase="run", result={"sha": "abc"})
    assert recovery() == ("continue", "push", False)
    goal("turn.intend", **turn, lease=held["lease"], phase="push", intent={"ref": "main"})
    local.now += 10
    assert recovery() == ("read_back", "push", True)
    assert (
        goal.refusal("turn.checkpoint", **turn, lease=held["lease"], phase="push") == "lease_lost"
    )
    held = goal.claim(held["todo_id"])
    push = {**turn, "lease": held["lease"], "phase": "push"}
    assert goal.refusal("turn.intend", **push) == "precondition_failed"
    goal("turn.intend", **push, read_back=True)
    goal("todo.complete", **held)
    goal("turn.checkpoint", **push)
    assert recovery() == ("reuse_result", None, False)
    assert goal("turn.recover", **turn)["turn"]["checkpoints"] == [{"sha": "abc"}, {}]


def test_quota_is_spent_once_a_turn_and_returns_after_a_day(local, goal):
    goal("goal.update", quota_slots=2)
    goal.add()
    held = goal.claim()
    ended = goal("turn.begin", **held)["turn_id"]
    goal("turn.end", turn_id=ended, status="failed")
    assert goal("turn.recover", turn_id=ended)["action"] == "begin_again"
    assert goal.refusal("turn.spend", turn_id=ended) == "precondition_failed"
    turn_id = goal("turn.begin", **held, phases=["only"])["turn_id"]
    goal("turn.checkpoint", turn_id=turn_id, lease=held["lease"], phase="only")
    assert goal("turn.spend", turn_id=turn_id, slots=2)["slots_left"] == 0
    assert goal.refusal("turn.spend", turn_id=turn_id) == "already_exists"
    assert goal.refusal("turn.begin", **held) == "quota_exhausted"
    local.now += 86_400
    assert goal("turn.begin", **goal.claim())["status"] == "running"


def test_history_is_paged_and_its_private_fields_stay_out_of_projections(goal, project):
    goal("goal.update", workbench="STATE.md")
    todo_id, secret = goal.add(), {"token": "s3cret"}
    held = goal.claim()
    turn_id = goal("turn.begin", **held)["turn_id"]
    goal("turn.intend", turn_id=turn_id, lease=held["lease"], phase="execute", intent=secret)
    runs = [
        goal("run.add", agent_id="ada", summary=f"{n}", turn_id=turn_id, private=secret)
        for n in range(3)
    ]
    reward = {"run_id": runs[2]["run_id"], "rating": "positive"}
    assert goal.refusal("run.reward", operator_id="ada", **reward) == "not_permitted"
    goal("run.reward", operator_id="ann", **reward)
    (last,) = goal(
        "run.list", cursor=goal("run.list", limit=2)["next_cursor"], include_private=True
    )["runs"]
    assert (last["private"], last["rewards"][0]["operator_id"]) == (secret, "ann")
    public = [goal(name) for name in ("status", "graph", "event.list", "run.list", "todo.list")]
    public += [goal("review", todo_id=todo_id), goal("agent.view", agent_id="ada")]
    assert "s3cret" not in str(public) + (project / "STATE.md").read_text()
    assert [run["summary"] for run in public[-2]["runs"]] == ["2", "1", "0"]


def cite(command, **more):
    return [
        {"transcript": write_log("log.jsonl", claude("c", command, **more)), "tool_use_id": "c"}
    ]


def test_a_todo_completes_only_when_every_criterion_is_met(goal, project):
    todo_id = goal.add(commands=["make test"], sign_offs=["Looks right"])
    held, signing = goal.claim(), {"todo_id": todo_id, "operator_id": "ann"}
    assert goal.refusal("todo.complete", **held, evidence=cite("make test")) == "criteria_unmet"
    assert goal.refusal("todo.sign_off", **signing | {"operator_id": "ada"}) == "not_permitted"
    goal("todo.sign_off", **signing)
    for evidence in ([], [{"summary": "make test passed"}], cite("make lint")):
        assert goal.refusal("todo.complete", **held, evidence=evidence) == "criteria_unmet"
    assert (
        goal.refusal("todo.complete", **held, evidence=cite("make test", failed=True))
        == "evidence_rejected"
    )
    assert goal("todo.get", todo_id=todo_id)["evidence"] == []
    request = {**held, "evidence": cite("make test"), "operation_id": "op"}
    goal("todo.complete", **request)
    (project / "log.jsonl").unlink()
    assert goal("todo.complete", **request)["replayed"]


def test_rewording_voids_sign_offs_and_evidence(goal):
    todo_id = goal.add(commands=["make test"], sign_offs=["Looks right"])
    held = goal.claim()
    goal("todo.sign_off", todo_id=todo_id, operator_id="ann")
    goal("evidence.add", **held, evidence=cite("make test"))
    assert goal("review", todo_id=todo_id)["unmet_commands"] == []
    goal("todo.update", todo_id=todo_id, text="Something else")
    assert goal.refusal("todo.complete", **held) == "reworded"
    refusal = goal.door.refusal("work.todo.complete", **held)
    assert (refusal["commands"], refusal["sign_offs"]) == (["make test"], ["Looks right"])


def test_the_three_questions_about_evidence_are_answered_apart(local, goal):
    def commit():
        git = [program("git"), "-c", "user.name=t", "-c", "user.email=t"]
        subprocess.run([*git, "init", "-q"], check=True)
        Path("code").write_text(os.urandom(8).hex())
        subprocess.run([*git, "add", "code"], check=True)
        subprocess.run([*git, "commit", "-qm", "m"], check=True)

    commit()
    goal.add()
    held = goal.claim()
    (evidence_id,) = goal("evidence.add", **held, evidence=[{"summary": "CI green", "ttl_s": 999}])[
        "evidence_ids"
    ]

    def check(**params):
        answer = goal("evidence.check", evidence_id=evidence_id, **params)
        return answer["superseded_by"], answer["reasons"], answer["freshly_observed"]

    assert check() == (None, [], False)
    tested_at = goal("evidence.check", evidence_id=evidence_id)["evidence"]["commit"]
    commit()
    goal("evidence.observe", agent_id="bo", evidence_id=evidence_id, summary="CI", confirms=True)
    assert (check(), check(commit=tested_at[:8])) == (
        (None, ["commit_moved", "content_changed"], True),
        (None, [], True),
    )
    local.now += 999
    goal("goal.update", objective="Something else")
    (newer,) = goal("evidence.add", **held, evidence=[{"summary": "x", "supersedes": evidence_id}])[
        "evidence_ids"
    ]
    assert check() == (
        newer,
        ["commit_moved", "content_changed", "goal_redirected", "window_passed"],
        False,
    )


def test_earlier_evidence_meets_nothing_once_its_commit_cannot_be_checked(goal):
    goal.add(commands=["make test"])
    held, evidence = goal.claim(), [cite("make test")[0] | {"commit": "abcdef0"}]
    goal("evidence.add", **held, evidence=evidence)
    assert goal.refusal("todo.complete", **held) == "criteria_unmet"
    assert goal("todo.complete", **held, evidence=evidence)["status"] == "done"


def test_whoever_takes_over_is_told_of_an_effect_in_doubt(local, goal):
    goal.add()
    first = goal.claim(ttl_s=3)
    turn_id = goal("turn.begin", **first)["turn_id"]
    goal("turn.intend", turn_id=turn_id, lease=first["lease"], phase="execute", intent={"pay": 1})
    local.now += 3
    second = goal.claim(agent_id="bo")
    assert local.refusal("work.turn.begin", **second)["turn_id"] == turn_id
    goal("turn.begin", **second, read_back=True)
    assert goal("turn.recover", turn_id=turn_id)["action"] == "begin_again"
    assert goal("agent.view", agent_id="ada")["turn_id"] is None
