import pytest

from support.doors import cli
from support.repositories import Repository, Session, a_moment_later


@pytest.fixture
def repository(project):
    return Repository.with_a_commit(project)


@pytest.fixture
def session(goal, repository, tmp_path):
    """A session in a project whose goal must pass two commands."""
    goal("goal.update", commands=["make test", "make lint"])
    return Session(tmp_path / "log.jsonl")


def test_a_finished_goal_closes_without_a_word(goal):
    goal.finish(goal.add())
    assert goal("goal.close")["warnings"] == []


def test_closing_warns_of_live_leases_and_unfinished_todos(goal):
    goal.add(), goal.add(), goal.claim()
    warnings = {each["warning"]: each["message"] for each in goal("goal.close")["warnings"]}
    assert "ada on todo_1" in warnings["live_leases"]
    assert "1 leased, 1 ready" in warnings["unfinished_todos"]
    assert goal("goal.get")["status"] == "closed"


def test_a_goal_closes_only_when_each_of_its_commands_is_proven(goal, session):
    tested = session.ran("make test")
    assert goal.refusal("goal.close") == "criteria_unmet"
    assert goal.refusal("goal.close", evidence=[tested]) == "criteria_unmet"
    request = {"evidence": [tested, session.ran("make lint")], "operation_id": "op"}
    closed = goal("goal.close", **request)
    assert [proof["command"] for proof in goal("goal.get")["proofs"]] == ["make test", "make lint"]
    assert goal.door.call("work.goal.close", **request) == closed | {"replayed": True}
    goal("goal.reopen")
    assert goal("goal.get")["proofs"] == []


def test_a_run_on_other_files_proves_nothing(goal, session, repository):
    evidence = [session.ran("make test"), session.ran("make lint")]
    repository.write("app/code.py", "bad")
    assert goal.refusal("goal.close", evidence=evidence) == "evidence_rejected"


def test_only_an_operator_drops_or_waives_a_goals_command(goal, session):
    assert goal.refusal("goal.update", commands=["make test"]) == "not_permitted"
    assert goal.refusal("goal.close", operator_id="ada") == "not_permitted"
    goal("goal.update", commands=["make test"], operator_id="ann")
    assert goal("goal.close", operator_id="ann")["warnings"][0]["warning"] == "commands_waived"
    assert goal("goal.get")["waived_by"] == "ann"


def test_the_latest_run_of_each_command_is_cited_by_itself(repository):
    check = ("grep", "-q", "better", "app/code.py")
    cli("work", "goal", "create", "g", "--objective", "o", "--commands", " ".join(check))
    repository.run(*check)
    assert b"criteria_unmet" in cli("work", "goal", "close").stderr
    repository.write("app/code.py", "better")
    a_moment_later()
    repository.run(*check)
    assert cli("work", "goal", "close").returncode == 0
