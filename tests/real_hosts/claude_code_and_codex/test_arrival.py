"""The brief arrives once, however the host was set up and wherever it starts."""

import pytest

RULE = "Keep the old format"


@pytest.fixture(autouse=True)
def _a_requirement(machine):
    machine.lifeloop("notebook", "requirement", "add", "--text", RULE)


def assert_briefed_once(run):
    assert len(run.last.briefs) == 1
    assert RULE in run.last.briefs[0]


def test_the_brief_arrives_once_in_a_session_with_calls(host):
    assert_briefed_once(host.ask("Start.", host.shell("true"), host.shell("false")))


def test_a_resumed_session_gets_no_second_brief(host):
    host.ask("Start.")
    assert_briefed_once(host.ask("Carry on.", resume=True))


def test_a_session_resumed_after_a_compaction_gets_no_second_brief(host):
    host.ask("Start.")
    host.compact()
    assert_briefed_once(host.ask("Carry on.", resume=True))


def test_the_brief_arrives_once_in_a_subfolder(host, machine):
    assert_briefed_once(host.ask("Start.", cwd=machine.project / "app"))


def test_the_users_set_up_briefs_once_in_a_subfolder(bare_host, machine):
    bare_host.set_up("--user")
    assert_briefed_once(bare_host.ask("Start.", cwd=machine.project / "app"))


def test_the_brief_arrives_once_in_a_worktree(host, repo, tmp_path):
    repo.git("add", "--", ".", ":!.crewhaus")
    repo.git("commit", "-qm", "Set up Lifeloop")
    worktree = repo.worktree(tmp_path / "worktree").folder
    host.trust(worktree)
    assert_briefed_once(host.ask("Start.", cwd=worktree))


def test_hooks_of_both_the_user_and_the_project_act_once(host, machine):
    host.set_up("--user")
    assert_briefed_once(host.ask("Export the invoices."))
    assert_briefed_once(host.compact())
    assert len(machine.lifeloop("recall", "invoices")["excerpts"]) == 1


def test_doctor_finds_all_well_after_a_session(host, machine):
    host.ask("Start.", host.shell("make test"), host.mcp("resume"))
    assert machine.lifeloop("doctor")["ok"]
