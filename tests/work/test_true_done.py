"""No todo is done past an effect in doubt or a later failure, nor redone while a person decides."""

import pytest

from support.hooks import Hooked

CHECK = "sh check"
PASS = [{"match": CHECK}]


def refusal(goal, method, **params):
    return goal.door.refusal(f"work.{method}", goal_id="g", **params)


def warning_names(result):
    return [each["warning"] for each in result["warnings"]]


def intend(goal, held, phases=("send", "file")):
    turn_id = goal("turn.begin", **held, phases=phases)["turn_id"]
    goal("turn.intend", turn_id=turn_id, lease=held["lease"], phase="send", intent={"to": "s3cret"})
    return turn_id


@pytest.mark.parametrize("happened", [True, False])
def test_the_next_holder_is_warned_and_must_read_the_effect_back(local, goal, happened):
    turn_id = intend(goal, goal.claim(goal.add(), ttl_s=10))
    local.now += 10
    claimed = goal("todo.claim", agent_id="bo")
    held = {name: claimed[name] for name in ("agent_id", "todo_id", "lease")}
    assert warning_names(claimed) == ["effect_in_doubt"]
    assert "s3cret" not in str(claimed)
    assert turn_id in local.call("resume", agent_id="bo")["text"]
    assert refusal(goal, "todo.complete", **held)["turn_id"] == turn_id
    assert goal("turn.read_back", **held, turn_id=turn_id, happened=happened)["status"] == "stopped"
    assert goal("turn.recover", turn_id=turn_id)["phase"] == ("file" if happened else "send")
    assert goal("todo.complete", **held)["status"] == "done"


@pytest.mark.parametrize("phases", [["send"], ["send", "file"]])
def test_an_agent_cannot_complete_past_its_own_effect(goal, phases):
    held = goal.claim(goal.add())
    intend(goal, held, phases)
    assert goal.refusal("todo.complete", **held) == "precondition_failed"


def test_a_last_phase_is_in_doubt_once_its_agent_has_claimed_again(goal):
    held = goal.claim(goal.add())
    turn = {"turn_id": goal("turn.begin", **held, phases=["a", "b"])["turn_id"]}
    goal("turn.checkpoint", **turn, lease=held["lease"], phase="a")
    goal("turn.intend", **turn, lease=held["lease"], phase="b")
    held = goal.claim("todo_1")
    assert goal.refusal("todo.complete", **held) == "precondition_failed"
    assert goal("turn.read_back", **held, **turn, happened=True)["status"] == "committed"


def test_only_the_todos_own_holder_reads_its_effect_back(goal):
    turn_id = intend(goal, goal.claim(goal.add()))
    other = goal.claim(goal.add(), "bo")
    name = goal.refusal("turn.read_back", **other, turn_id=turn_id, happened=True)
    assert name == "precondition_failed"


@pytest.fixture
def outage(repo, tmp_path):
    """A file outside the checkout. While it exists, the check fails."""
    repo.write("check", f"test ! -e {tmp_path}/outage && test ! -e bug\n")
    repo.commit()
    return tmp_path / "outage"


@pytest.fixture
def passed(goal, repo, outage):
    held = goal.claim(goal.add(commands=[CHECK]))
    repo.write("work", "done")
    repo.commit()
    repo.run("sh", "check")
    goal("evidence.add", **held, evidence=PASS)
    return held


def test_a_later_failure_voids_a_pass_until_the_command_passes_again(goal, repo, outage, passed):
    outage.touch()
    repo.run("sh", "check")
    assert "has failed since" in refusal(goal, "todo.complete", **passed)["reason"]
    assert goal("review", todo_id="todo_1")["unmet_commands"] == [CHECK]
    outage.unlink()
    repo.run("sh", "check")
    assert goal("todo.complete", **passed)["status"] == "done"


def test_a_failure_that_a_hook_saw_voids_a_pass(goal, passed):
    Hooked().runs(CHECK, failed=True)
    assert goal.refusal("todo.complete", **passed) == "criteria_unmet"
    assert goal.refusal("todo.complete", **passed, evidence=PASS) == "criteria_unmet"


def test_a_failure_on_the_same_files_in_a_worktree_voids_a_pass(goal, repo, outage, passed):
    outage.touch()
    repo.worktree(outage.parent / "twin").run("sh", "check")
    assert goal.refusal("todo.complete", **passed) == "criteria_unmet"


def test_a_failure_on_other_files_leaves_a_pass_standing(goal, repo, project, passed):
    repo.write("bug", "")
    repo.run("sh", "check")
    (project / "bug").unlink()
    assert goal("todo.complete", **passed)["status"] == "done"


@pytest.fixture
def offered(goal, repo, outage):
    """Ada's lease on a todo that lacks only its sign-off."""
    held = goal.claim(goal.add(commands=[CHECK], sign_offs=["Fine"]), ttl_s=10)
    repo.write("work", "done")
    repo.run("sh", "check")
    assert goal.refusal("todo.complete", **held, evidence=PASS) == "criteria_unmet"
    return held


def sign(goal):
    return goal("todo.sign_off", todo_id="todo_1", operator_id="ann", complete=True)


@pytest.mark.parametrize("how", ["released", "expired"])
def test_finished_work_waits_for_its_sign_off_which_completes_it(local, goal, offered, how):
    if how == "released":
        goal("todo.release", **offered)
    local.now += 10
    assert goal.refusal("todo.claim", agent_id="bo") == "nothing_ready"
    assert goal.refusal("todo.claim", agent_id="bo", todo_id="todo_1") == "not_ready"
    assert goal("review", todo_id="todo_1")["unmet_commands"] == []
    assert "finished but for a sign-off" in local.call("resume")["text"]
    assert sign(goal)["status"] == "done"
    todo = goal("todo.get", todo_id="todo_1")
    assert todo["finished_by"] == "ada"
    assert [each["proof"]["command"] for each in todo["evidence"]] == [CHECK]
    assert local.call("check")["ok"]


def test_evidence_for_every_command_also_leaves_only_the_sign_off(goal, repo, outage):
    held = goal.claim(goal.add(commands=[CHECK], sign_offs=["Fine"]))
    repo.run("sh", "check")
    goal("evidence.add", **held, evidence=PASS)
    goal("todo.release", **held)
    assert goal.ready() == []


def test_unfinished_work_with_a_sign_off_is_handed_on(goal):
    goal("todo.release", **goal.claim(goal.add(sign_offs=["Fine"])))
    assert goal.ready() == ["todo_1"]


def test_a_holder_completes_its_own_todo_after_the_sign_off(goal, offered):
    assert sign(goal)["status"] == "open"
    assert goal("todo.complete", **offered, evidence=PASS)["status"] == "done"


def test_a_sign_off_does_not_complete_work_whose_files_have_changed(goal, repo, offered):
    goal("todo.release", **offered)
    repo.write("README", "changed")
    assert warning_names(sign(goal)) == ["not_completed"]
    assert warning_names(goal("todo.claim", agent_id="bo")) == ["signed_off"]


def test_reopening_sends_offered_work_back(goal, offered):
    goal("todo.reopen", todo_id="todo_1", note="The axis is wrong")
    assert goal("todo.claim", agent_id="bo")["note"] == "The axis is wrong"


def test_dropping_a_todo_warns_of_its_effect_in_doubt(goal):
    replaced, cancelled, new = goal.add(), goal.add(), goal.add()
    intend(goal, goal.claim(replaced))
    intend(goal, goal.claim(cancelled, "bo"))
    superseding = goal("todo.supersede", todo_id=replaced, by_todo_id=new)
    assert warning_names(superseding) == ["effect_in_doubt"]
    assert "effect_in_doubt" in warning_names(goal("todo.cancel", todo_id=cancelled))


def test_a_plain_sign_off_leaves_the_completion_to_an_agent(goal):
    held = goal.claim(goal.add(sign_offs=["It reads well"]))
    assert goal.refusal("todo.complete", **held) == "criteria_unmet"
    goal("todo.release", **held)
    goal("todo.sign_off", todo_id=held["todo_id"], operator_id="ann")
    assert goal.finish(held["todo_id"])["status"] == "done"


def test_a_claim_warns_of_what_another_agent_has_done(goal):
    held = goal.claim(goal.add())
    turn_id = goal("turn.begin", **held, phases=["mail"])["turn_id"]
    goal("turn.checkpoint", turn_id=turn_id, lease=held["lease"], phase="mail")
    goal("todo.release", **held)
    (warning,) = goal("todo.claim", agent_id="bo", todo_id=held["todo_id"])["warnings"]
    assert warning["message"].startswith(f"ada has done mail in {turn_id}.")
