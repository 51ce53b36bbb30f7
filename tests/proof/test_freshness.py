"""A pass counts only for the files as they are."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from support.doors import OneShot
from support.goals import Goal
from support.logs import claude, write_log
from support.repositories import Repository, a_moment_later

CHANGES = {
    "echo bad > app/code.py": "app/code.py",
    "echo bad > app/code.py; commit": "app/code.py",
    "cp -p README app/code.py": "app/code.py",
    "chmod +x README": "README",
    "echo new > app/new.py": "app/new.py",
    "ln -s README link": "link",
    "rm app/code.py": "app/code.py",
    "git rm -qr app; commit; touch later.log": "app/code.py",
    "git mv README READ": "READ",
    "git checkout -q dirty.py": "dirty.py",
    "git update-index --assume-unchanged README; echo bad > README": "README",
    "rm untracked.py": "./",
}
NO_CHANGES = [
    "git add -A",
    "commit",
    "commit; git -c user.name=t -c user.email=t commit -q --amend -m Reworded",
    "git checkout -qb other",
    "touch out.log; mkdir build; touch build/out",
    "git init -q nested",
]


def shell(script):
    commit = "commit() { git add -A; git -c user.name=t -c user.email=t commit -qm m; }"
    subprocess.run(["bash", "-ec", f"{commit}; {script}"], check=True)


@contextmanager
def session_in_call(session, line, cwd, **details):
    """Logs a call that lasts for as long as the block does."""
    use, _ = session.records(line, cwd, **details)
    a_moment_later()
    yield
    a_moment_later()
    _, end = session.records(line, cwd, **details)
    end["message"]["content"][0]["tool_use_id"] = use["message"]["content"][0]["id"]
    session.append([use, end])


@pytest.fixture
def dirty(repo):
    """A checkout with a modified, a deleted, an executable and an untracked file, and a link."""
    shell("touch dirty.py app/gone.py; commit; echo edited > dirty.py; rm app/gone.py")
    shell("echo x > untracked.py; chmod +x untracked.py; ln -s README 'app/a \"link\"'")
    repo.write("app/odd\nname é", "x")
    return repo


@pytest.fixture(params=["transcript", "run"])
def passes(request, session):
    """Gives the reference to a pass of `true`, made in either way."""

    def passes(repository):
        if request.param == "transcript":
            return session.ran("true", cwd=repository.folder)
        a_moment_later()
        repository.run("true")
        a_moment_later()
        return {"match": "true"}

    return passes


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_the_call_makes_it_stale(cite, dirty, passes, change):
    cite({"match": "makes the notebook"})
    reference = passes(dirty)
    shell(change)
    refusal = cite(reference, "true")
    assert refusal["verdict"] == "stale"
    assert CHANGES[change] in refusal["files"]


@pytest.mark.parametrize("script", NO_CHANGES)
def test_what_changes_no_content_changes_nothing(cite, dirty, passes, script):
    reference = passes(dirty)
    shell(script)
    assert cite(reference, "true") == {"verdict": "proven", "warnings": []}


def test_other_evidence_is_only_warned_of_and_meets_no_later_command(local, cite, repo, passes):
    reference = passes(repo)
    repo.write("README", "changed")
    assert cite(reference, command=None) == {"verdict": "proven", "warnings": ["stale"]}
    plan = local.call("notebook.step.update", plan_id="plan-0001", step=1, command="true")
    assert plan["steps"][0]["status"] == "claimed"


@pytest.mark.parametrize(("item", "verdict"), [("[x] Parse", "proven"), ("[x] Print", "stale")])
def test_a_tick_in_a_loaded_plan_is_no_change(local, cite, repo, passes, item, verdict):
    repo.write("PLAN.md", "# Export\n\n- [ ] Parse\n")
    local.call("work.plan.load", path=str(repo.folder / "PLAN.md"))
    reference = passes(repo)
    repo.write("PLAN.md", f"# Export\n\n- {item}\n")
    assert cite(reference, "true")["verdict"] == verdict


def test_the_workbench_and_the_state_folder_are_not_content(local, cite, repo, passes):
    goal = Goal(local)
    goal("goal.create", objective="o", workbench="GOAL.md")
    repo.commit()
    reference = passes(repo)
    goal.add()
    assert cite(reference, "true")["verdict"] == "proven"


def test_a_submodules_files_are_content(cite, repo, passes, tmp_path):
    repo.git("submodule", "add", Repository.with_a_commit(tmp_path / "lib").folder, "lib")
    reference = passes(repo)
    assert cite(reference, "true")["verdict"] == "proven"
    repo.write("lib/README", "changed")
    assert cite(reference, "true")["files"] == ["lib/README"]


def test_a_repository_with_no_commit_has_content_too(cite, project, passes):
    repo = Repository(project)
    repo.git("init", "-q")
    repo.write("code.py", "good")
    reference = passes(repo)
    assert cite(reference, "true") == {"verdict": "proven", "warnings": []}
    repo.write("code.py", "bad")
    assert cite(reference, "true")["files"] == ["code.py"]


def test_converted_line_ends_are_the_same_content_once_committed(cite, repo):
    repo.write(".gitattributes", "app/*.txt text\n")
    repo.write("app/notes.txt", "one\r\ntwo\r\n")
    repo.run("true")
    repo.commit()
    assert cite({"match": "true"}, "true")["verdict"] == "proven"


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("make test && git stash pop", "stale"),
        ("git stash; make test && git stash pop", "stale"),
        ("bash -c 'make test && git stash pop'", "stale"),
        ("fix && make test", "proven"),
        ("fix; timeout 9 make test && echo ok", "proven"),
    ],
)
def test_a_line_that_goes_on_to_change_the_files_is_stale(cite, repo, session, line, verdict):
    with session_in_call(session, line, repo.folder):
        repo.write("README", line)
    assert cite(session.match("make test"))["verdict"] == verdict


def test_a_run_that_tests_other_files_and_puts_these_back_is_stale(cite, repo):
    repo.write("app/code.py", "bad")
    check = "grep -q good app/code.py"
    git = "git -c user.name=t -c user.email=t"
    repo.run("sh", "-c", f"sleep 0.03 && {git} stash && {check} && git stash pop")
    assert cite({"match": check}, check)["files"] == ["app/code.py"]


def test_a_run_that_goes_into_another_worktree_tested_the_files_there(cite, repo, tmp_path):
    other = repo.worktree(tmp_path / "other")
    repo.write("app/code.py", "bad")
    check = "grep -q good app/code.py"
    repo.run("sh", "-c", f"cd {other.folder} && {check}")
    assert cite({"match": check}, check)["files"] == ["app/code.py"]


@pytest.mark.parametrize(
    ("line", "failed", "wanted", "verdict"),
    [
        ("lifeloop run -- true && false", True, "false", "error_result"),
        ("lifeloop run -- true | tail; lifeloop run -- ls", False, "true", "proven"),
        ("MAKEFLAGS=-i lifeloop run -- true", False, "true", "wrong_command"),
    ],
)
def test_a_run_stands_only_for_its_own_part_of_a_line(
    cite, repo, session, line, failed, wanted, verdict
):
    with session_in_call(session, line, repo.folder, failed=failed):
        repo.run("true")
        repo.run("ls")
    assert cite(session.match(wanted), wanted)["verdict"] == verdict


def test_another_worktrees_run_is_not_taken_for_the_sessions(cite, repo, session, tmp_path):
    other = repo.worktree(tmp_path / "other")
    repo.write("new", "x")
    with session_in_call(session, "lifeloop run -- ls new | tail", repo.folder):
        repo.run("ls", "new")
        other.run("ls", "new")
    assert cite(session.match("ls new"), "ls new")["verdict"] == "proven"


def test_a_sparse_checkouts_absent_files_were_not_removed(cite, repo, passes):
    repo.git("sparse-checkout", "set", "docs")
    reference = passes(repo)
    repo.write("out.log", "ignored")
    assert cite(reference, "true") == {"verdict": "proven", "warnings": []}


def test_an_older_folder_that_is_moved_in_is_a_change(cite, repo, passes, tmp_path):
    Repository(tmp_path).write("old/code.py", "bad")
    reference = passes(repo)
    shell(f"rm -r app; mv {tmp_path}/old app; touch out.log")
    assert cite(reference, "true")["files"] == ["app/"]


def test_a_change_that_is_added_at_once_is_seen_by_a_server_that_read_the_index(cite, repo):
    repo.run("true")
    assert cite({"match": "true"}, "true")["verdict"] == "proven"
    shell("echo bad > README; git add README")
    assert cite({"match": "true"}, "true")["verdict"] == "stale"


def test_a_merge_in_progress_has_content_like_any_other(cite, repo, passes):
    shell("git checkout -qb side; echo a > README; commit; git checkout -q main")
    shell("echo b > README; commit; ! git -c user.name=t -c user.email=t merge -q side")
    repo.write("README", "resolved")
    reference = passes(repo)
    repo.commit()
    assert cite(reference, "true")["verdict"] == "proven"


def test_what_cannot_be_checked_is_accepted_and_says_so(cite, project, session):
    unchecked = {"verdict": "proven", "warnings": ["unchecked"]}
    assert cite(session.ran("make test")) == unchecked
    Repository.with_a_commit(project)
    timeless = [{"message": record["message"]} for record in claude("c", "make test")]
    assert cite({"transcript": write_log("a.log", timeless), "match": "make"}) == unchecked


def test_another_users_checkout_is_unchecked_unless_git_is_told_that_it_is_safe(
    cite, repo, session, monkeypatch
):
    reference = session.ran("make test")
    repo.write("README", "changed")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert cite(reference)["warnings"] == ["unchecked"]
    for name, value in (("COUNT", "1"), ("KEY_0", "safe.directory"), ("VALUE_0", "*")):
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert cite(reference)["verdict"] == "stale"


def test_nothing_under_git_is_written(cite, dirty, session):
    def snapshot():
        return {path: path.stat().st_ctime_ns for path in (dirty.folder / ".git").rglob("*")}

    os.utime(dirty.folder / "README")
    before = snapshot()
    dirty.run("true")
    assert cite({"match": "true"}, "true")["verdict"] == "proven"
    assert cite(session.ran("make test"))["verdict"] == "proven"
    assert snapshot() == before


@pytest.mark.parametrize("command", ["sh check", None])
def test_the_brief_names_a_proofs_command_and_flags_a_later_failure(cite, repo, tmp_path, command):
    def brief():
        return OneShot().call("resume")["text"]

    repo.write("check", f"test ! -e {tmp_path}/broken")
    repo.run("sh", "check")
    cite({"match": "sh check"}, command, door=OneShot())
    assert "## Proven\n\n- plan-0001 step 1, proven by `sh check`: Test" in brief()
    assert "`sh check`" in OneShot().call("notebook.handoff")["text"]
    (tmp_path / "broken").touch()
    repo.run("sh", "check")
    assert "proven by `sh check`, which has failed since" in brief()
    (tmp_path / "broken").unlink()
    repo.run("sh", "check")
    assert "failed since" not in brief()


def test_a_later_failure_in_the_cited_log_is_flagged_too(cite, repo, session):
    cite(session.ran("make test"), door=OneShot())
    session.ran("make test 2>&1", failed=True)
    assert [item["kind"] for item in OneShot().call("resume")["items"]] == ["failing_step"]


def test_the_index_of_a_git_hook_is_not_taken_for_the_checkouts(local, repo, tmp_path, monkeypatch):
    repo.write(".gitignore", "forced.txt\n")
    repo.write("forced.txt", "one")
    repo.git("add", "--force", "forced.txt")
    local.call("notebook.plan.create", title="p", steps=["s"])
    local.call("notebook.step.update", plan_id="plan-0001", step=1, command="true")
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "another-index"))
    repo.run("true")
    repo.write("forced.txt", "two")
    cited = {"plan_id": "plan-0001", "step": 1, "evidence": [{"match": "true"}]}
    assert local.refusal("notebook.step.prove", **cited)["verdict"] == "stale"
