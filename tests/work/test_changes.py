"""What a todo changed, from its first claim to its completion, and what follows from that."""

import pytest

from support.doors import Local
from support.goals import Goal
from support.repositories import Repository, Session

CHECK = "sh check"
TESTS = "def test_a():\n    assert add(1, 2) == 3\n\n\ndef test_b():\n    assert sub(9, 5) == 4\n"


@pytest.fixture
def local():
    return Local()


@pytest.fixture
def ada(repo, tmp_path):
    repo.write("check", "exit 0\n")
    repo.write("tests/test_sums.py", TESTS)
    repo.commit()
    return repo.worktree(tmp_path / "ada")


def start(goal: Goal, checkout: Repository, agent_id="ada", **fields):
    todo_id = goal.add(commands=[CHECK], **fields)
    where = {"checkout": checkout.folder}
    return goal.claim(todo_id, agent_id, **where) | where


def changed(goal, held):
    return goal("review", todo_id=held["todo_id"])["changes"]["files"]


def placed(goal, group):
    return [(item["todo_id"], item["why"]) for item in goal("board")[group]]


def test_the_reply_the_review_and_the_board_name_the_files(goal, ada):
    ada.write("before", "there at the claim")
    held = start(goal, ada)
    ada.write("app/new.py", "new\n")
    ada.git("add", "app")
    ada.git("commit", "-qm", "New")
    ada.write("app/code.py", "better\n")
    ada.git("rm", "-q", "README")
    ada.run("sh", "check")
    files = ["README", "app/code.py", "app/new.py"]
    assert goal("todo.complete", **held)["changes"]["files"] == files
    ada.write("after", "made since")
    assert changed(goal, held) == files
    assert goal("board")["to_merge"][0]["files"] == files
    assert "-good\n+better\n" in goal("todo.diff", todo_id="todo_1")["text"]


def test_no_change_is_refused_and_with_a_reason_is_suspect_until_accepted(goal, ada):
    held = start(goal, ada)
    ada.run("sh", "check")
    assert goal.refusal("todo.complete", **held) == "no_change"
    assert goal("todo.complete", **held, no_change_reason="Fixed already")["status"] == "done"
    assert goal("board")["suspect"][0]["reason"] == "changed nothing: Fixed already"
    assert goal.refusal("todo.accept", todo_id="todo_1", operator_id="ada") == "not_permitted"
    goal("todo.accept", todo_id="todo_1", operator_id="ann")
    assert placed(goal, "suspect") == []


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_what_the_main_branch_brings_is_not_the_todos(goal, repo, ada, how):
    held = start(goal, ada)
    repo.write("tests/test_sums.py", TESTS.partition("\n\n")[0] + "\n")
    repo.commit()
    ada.write("mine", "x")
    ada.commit()
    ada.git(how, "main")
    assert changed(goal, held) == ["mine"]
    ada.write("tests/test_sums.py", "import sums\n" + TESTS.partition("\n\n")[0] + "\n")
    assert goal("review", todo_id="todo_1")["changes"]["weakened"] == []


def test_work_that_was_merged_before_its_completion_is_still_its_own(goal, repo, ada):
    held = start(goal, ada)
    ada.write("mine", "x")
    ada.commit()
    repo.git("merge", "ada")
    assert changed(goal, held) == ["mine"]


def test_in_the_main_checkout_its_own_commits_count_and_merged_ones_do_not(goal, repo, ada):
    held = start(goal, repo)
    ada.write("theirs", "x")
    ada.commit()
    repo.write("mine", "x")
    repo.commit()
    repo.git("merge", "--no-edit", "ada")
    assert changed(goal, held) == ["mine"]


def test_a_worktree_that_is_made_after_the_claim_is_judged_from_the_claim(goal, repo, tmp_path):
    held = start(goal, repo)
    later = repo.worktree(tmp_path / "later")
    later.write("mine", "x")
    later.commit()
    review = goal("review", todo_id=held["todo_id"], project=later.folder)
    assert review["changes"]["files"] == ["mine"]


def test_a_later_holder_is_told_of_earlier_work_which_still_counts(goal, repo, ada):
    held = start(goal, ada, write_scopes=["half"])
    ada.write("half", "done")
    ada.commit()
    goal("todo.free", todo_id="todo_1")
    repo.git("merge", "ada")
    claimed = goal("todo.claim", agent_id="bo")
    assert claimed["write_scopes"] == ["half"]
    assert claimed["earlier_work"] == {
        "agent_id": "ada",
        "checkout": str(ada.folder),
        "branch": "ada",
    }
    assert changed(goal, held) == ["half"]


def test_a_file_outside_its_own_makes_it_suspect_unless_a_neighbour_has_it(goal, ada):
    held = start(goal, ada, write_scopes=["app/**/*.{py,txt}"])
    start(goal, ada, "bo", write_scopes=["docs"])
    for name in ("app/code.py", "app/deep/a.txt", "app/b.md", "docs/theirs"):
        ada.write(name, "x")
    ada.run("sh", "check")
    assert goal("todo.complete", **held)["changes"]["outside"] == ["app/b.md"]
    assert placed(goal, "suspect") == [("todo_1", "outside_files")]


def test_a_weakened_check_waits_for_a_sign_off(goal, ada):
    held = start(goal, ada, write_scopes=["app"])
    ada.write("check", "true\n")
    ada.run("sh", "check")
    assert goal.refusal("todo.complete", **held) == "criteria_unmet"
    (item,) = goal("board")["needs_you"]
    assert item["reason"] == "to sign off: It edited the check's script check"
    assert item["files"] == ["check"]
    goal("todo.release", todo_id="todo_1", agent_id="ada", lease=held["lease"])
    assert goal.refusal("todo.claim", agent_id="bo") == "nothing_ready"
    assert (
        goal("todo.sign_off", todo_id="todo_1", operator_id="ann", complete=True)["status"]
        == "done"
    )
    assert placed(goal, "to_merge") == [("todo_1", "unmerged")]


def test_undoing_the_weakening_lifts_the_hold(goal, ada):
    held = start(goal, ada)
    ada.write("app/code.py", "better")
    ada.git("rm", "-q", "tests/test_sums.py")
    ada.run("sh", "check")
    assert goal.refusal("todo.complete", **held) == "criteria_unmet"
    ada.git("checkout", "HEAD", "tests")
    ada.run("sh", "check")
    assert goal("todo.complete", **held)["status"] == "done"


def test_a_rewording_is_refused_once_with_the_new_words(goal, local, ada):
    held = start(goal, ada)
    goal("todo.update", todo_id="todo_1", text="And pears")
    ada.write("apples", "7")
    ada.run("sh", "check")
    refusal = local.refusal("work.todo.complete", **held)
    assert (refusal["error"], refusal["text"]) == ("reworded", "And pears")
    assert goal("todo.complete", **held)["status"] == "done"


def test_with_only_a_log_named_each_command_is_cited_there(goal, repo, tmp_path):
    held = start(goal, repo)
    repo.write("check", "exit 0\n")
    session = Session(tmp_path / "main.jsonl")
    session.ran(CHECK)
    assert goal.refusal("todo.complete", **held) == "criteria_unmet"
    done = goal("todo.complete", **held, evidence=[{"transcript": session.path}])
    assert len(done["evidence_ids"]) == 1


def test_reading_changes_stores_nothing_and_shows_odd_names_as_text(goal, repo):
    objects = set((repo.folder / ".git/objects").rglob("*"))
    held = start(goal, repo)
    repo.write("a\x1b[2J\nb", "\x1b]0;title\x07\n")
    repo.write("picture", "\0")
    assert changed(goal, held) == ["a\x1b[2J\nb", "picture"]
    assert "\x1b" not in goal("todo.diff", todo_id="todo_1")["text"]
    assert set((repo.folder / ".git/objects").rglob("*")) == objects


@pytest.mark.parametrize("verb", ["reopen", "assign", "cancel", "free"])
def test_a_goal_that_names_its_operators_is_steered_only_by_them(goal, local, verb):
    goal("goal.update", operator_ids=["ann"])
    held = goal.claim(goal.add())
    if verb == "reopen":
        goal("todo.complete", **held)
    params = {"todo_id": "todo_1"} | ({"agent_id": "bo"} if verb == "assign" else {})
    refusal = local.refusal(f"work.todo.{verb}", **params)
    assert refusal["error"] == "not_permitted"
    assert "operator_id" not in refusal["reason"]
    assert goal(f"todo.{verb}", **params, operator_id="ann")["todo_id"] == "todo_1"


def test_a_submodule_is_one_file_which_lands_with_its_commit(goal, repo, tmp_path):
    library = Repository.with_a_commit(tmp_path / "library")
    repo.git("submodule", "add", "-q", library.folder, "library")
    repo.commit()
    held = goal.claim(goal.add())
    inner = Repository(repo.folder / "library")
    inner.write("README", "edited")
    assert goal("review", todo_id="todo_1")["changes"]["uncommitted"]
    inner.commit()
    repo.commit()
    assert goal("todo.complete", **held)["changes"]["files"] == ["library"]
    assert placed(goal, "to_merge") == []


def test_a_claim_from_outside_the_project_starts_from_its_main_checkout(
    goal, repo, ada, tmp_path, monkeypatch
):
    (tmp_path / "away/.crewhaus").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "away")
    held = goal.claim(goal.add(commands=[CHECK]))
    repo.run("sh", "check")
    assert goal.refusal("todo.complete", **held) == "no_change"
    repo.write("mine", "x")
    assert changed(goal, held) == ["mine"]


def test_claiming_again_where_the_work_is_keeps_the_first_start(goal, repo, ada):
    held = start(goal, repo)
    ada.write("mine", "x")
    goal("todo.free", todo_id="todo_1")
    goal.claim(checkout=ada.folder)
    assert changed(goal, held) == ["mine"]


def test_in_a_bare_repository_the_main_branch_is_its_head(local, repo, tmp_path):
    repo.git("clone", "-q", "--bare", ".", tmp_path / "bare")
    bare = Repository(tmp_path / "bare")
    ada, goal = bare.worktree(tmp_path / "ada"), Goal(local, "bare")
    goal("goal.create", objective="Count", project=ada.folder)
    goal("agent.register", agent_id="ada")
    held = goal.claim(goal.add(), checkout=ada.folder)
    ada.write("mine", "x")
    ada.commit()
    goal("todo.complete", **held)
    assert placed(goal, "to_merge") == [("todo_1", "unmerged")]
    bare.git("branch", "-f", "main", "ada")
    assert placed(goal, "to_merge") == []


def test_only_an_operator_widens_the_files_that_a_claimed_todo_is_judged_by(goal, ada):
    held = start(goal, ada, write_scopes=["app"])
    ada.write("app/code.py", "better")
    ada.git("rm", "-q", "tests/test_sums.py")
    ada.run("sh", "check")
    goal("todo.update", todo_id="todo_1", write_scopes=["app", "tests"])
    assert goal.refusal("todo.complete", **held) == "criteria_unmet"
    goal("todo.update", todo_id="todo_1", write_scopes=["app", "tests"], operator_id="ann")
    assert goal("todo.complete", **held)["status"] == "done"


@pytest.mark.parametrize(
    "output", ["--junitxml=out.xml", "-o ./out.xml", "--cov-report xml:out.xml"]
)
def test_a_checks_own_output_is_no_work(goal, ada, output):
    todo_id = goal.add(commands=[f"sh check {output}"])
    held = goal.claim(todo_id, checkout=ada.folder)
    ada.write("out.xml", "<passed/>")
    ada.run("sh", "check", *output.split())
    assert goal.refusal("todo.complete", **held, checkout=ada.folder) == "no_change"


def test_a_reopened_todo_counts_from_its_first_claim_without_the_work_of_others(goal, ada):
    for names in (["app/code.py", "stray"], ["theirs"]):
        held = start(goal, ada, write_scopes=["app"] if "stray" in names else [])
        for name in names:
            ada.write(name, "x")
        ada.commit()
        ada.run("sh", "check")
        goal("todo.complete", **held)
    goal("todo.reopen", todo_id="todo_1")
    held = goal.claim("todo_1", checkout=ada.folder)
    assert changed(goal, held) == ["app/code.py", "stray"]
    ada.git("rm", "-q", "stray")
    assert changed(goal, held) == ["app/code.py"]


@pytest.mark.parametrize("commits", [True, False])
@pytest.mark.parametrize("cure", ["edit", "reason"])
def test_a_reopened_todo_needs_a_new_edit(goal, ada, commits, cure):
    held = start(goal, ada)
    ada.write("app/code.py", "wrong")
    if commits:
        ada.commit()
    ada.run("sh", "check")
    goal("todo.complete", **held)
    goal("todo.reopen", todo_id="todo_1")
    held |= goal.claim("todo_1", checkout=ada.folder)
    ada.run("sh", "check")
    assert goal.refusal("todo.complete", **held) == "no_change"
    if cure == "edit":
        ada.write("app/code.py", "right")
        ada.run("sh", "check")
        goal("todo.free", todo_id="todo_1")
        held |= goal.claim("todo_1", "bo", checkout=ada.folder)
    done = goal("todo.complete", **held, no_change_reason="It was right")
    assert done["changes"]["files"] == ["app/code.py"]
    assert placed(goal, "suspect") == ([] if cure == "edit" else [("todo_1", "no_change")])


def test_a_completion_that_cites_nothing_is_told_what_to_run(goal, local, ada):
    held = start(goal, ada)
    ada.run("sh", "check")
    ada.write("app/code.py", "edited since")
    refusal = local.refusal("work.todo.complete", **held)
    assert (refusal["error"], refusal["verdict"]) == ("criteria_unmet", "stale")
    assert refusal["ran"] == [CHECK]
    assert refusal["run_instead"].endswith(f"lifeloop run -- {CHECK}")


def test_a_reopened_todo_needs_a_new_edit_though_it_is_claimed_elsewhere(goal, repo, ada):
    held = start(goal, ada)
    ada.write("app/code.py", "wrong")
    ada.commit()
    ada.run("sh", "check")
    goal("todo.complete", **held)
    goal("todo.reopen", todo_id="todo_1")
    held |= goal.claim("todo_1", checkout=repo.folder) | {"checkout": ada.folder}
    ada.run("sh", "check")
    assert goal.refusal("todo.complete", **held) == "no_change"
    ada.write("app/code.py", "right")
    ada.run("sh", "check")
    assert goal("todo.complete", **held)["status"] == "done"
