"""Where finished work is, by real merges, squashes and rebases; and `lifeloop verify`."""

import json

import pytest

from lifeloop.journal.sessions import HeldLease
from lifeloop.work.watching import keep_alive, note_session_end, still_held
from lifeloop_protocol.errors import StorageFailure
from support.doors import Local, cli
from support.goals import Goal

LINES = [f"line {number}" for number in range(20)]


def edit(checkout, number, text):
    lines = (checkout.folder / "table").read_text().splitlines()
    lines[number] = text
    checkout.write("table", "\n".join(lines) + "\n")


@pytest.fixture
def ada(repo, tmp_path):
    repo.write("table", "\n".join(LINES) + "\n")
    repo.commit()
    return repo.worktree(tmp_path / "ada")


def finish(goal, checkout, *, commits=True, line=0, check=()):
    todo_id = goal.add(commands=[" ".join(check)] if check else [])
    held = goal.claim(todo_id, checkout=checkout.folder)
    edit(checkout, line, f"by {todo_id}")
    if commits:
        checkout.git("commit", "-qam", f"Do {todo_id}")
    if check:
        checkout.run(*check)
    goal("todo.complete", **held, checkout=checkout.folder)


def reasons(goal, group="to_merge", **params):
    return [item["reason"] for item in goal("board", **params)[group]]


def state(goal):
    return goal("review", todo_id="todo_1")["landing"]["state"]


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_work_is_to_merge_until_it_lands_among_other_changes(goal, repo, ada, how):
    finish(goal, ada)
    edit(repo, 19, "meanwhile")
    repo.commit()
    before = goal("board")
    assert reasons(goal) == ["on ada"]
    assert goal("board", unless_stamp=before["stamp"])["unchanged"]
    if how == "rebase":
        ada.git("rebase", "main")
        assert reasons(goal) == ["on ada"]
    repo.git("merge", "--squash" if how == "squash" else "--no-edit", "ada")
    repo.commit()
    edit(repo, 0, "line 0")
    repo.commit()
    repo.git("worktree", "remove", ada.folder)
    repo.git("branch", "-D", "ada")
    board = goal("board", unless_stamp=before["stamp"])
    assert board["counts"]["finished"] == 1


def test_a_conflict_is_foreseen_and_its_resolution_lands(goal, repo, ada):
    finish(goal, ada)
    edit(repo, 0, "otherwise")
    repo.commit()
    objects = set((repo.folder / ".git/objects").rglob("*"))
    assert reasons(goal) == ["would conflict, on ada"]
    assert set((repo.folder / ".git/objects").rglob("*")) == objects
    ada.git("rebase", "-Xtheirs", "main")
    edit(ada, 0, "both")
    ada.git("commit", "-qa", "--amend", "--no-edit")
    repo.git("merge", "ada")
    repo.git("worktree", "remove", ada.folder)
    assert state(goal) == "landed"


def test_uncommitted_work_is_followed_into_a_commit_with_later_edits(goal, repo, ada):
    finish(goal, ada, commits=False)
    assert reasons(goal) == ["uncommitted, on ada"]
    edit(ada, 0, "polished")
    ada.commit()
    assert reasons(goal) == ["on ada"]
    repo.git("merge", "ada")
    assert state(goal) == "landed"


def test_a_branch_keeps_work_whose_worktree_has_gone(goal, repo, ada):
    finish(goal, ada)
    repo.git("worktree", "remove", ada.folder)
    assert reasons(goal) == ["on ada"]
    assert "+by todo_1" in goal("todo.diff", todo_id="todo_1")["text"]
    repo.git("branch", "-D", "ada")
    assert state(goal) == "vanished"


def test_work_that_was_reset_away_has_vanished_though_its_file_moved_on(goal, repo, ada):
    finish(goal, ada)
    edit(repo, 19, "meanwhile")
    repo.commit()
    ada.git("reset", "--hard", "main")
    assert state(goal) == "vanished"


@pytest.mark.parametrize("cure", ["accept", "reopen"])
def test_vanished_work_holds_its_dependents(goal, repo, ada, cure):
    finish(goal, ada, commits=False)
    goal.add(depends_on=["todo_1"])
    goal.add()
    repo.git("worktree", "remove", "--force", ada.folder)
    assert reasons(goal, "suspect") == ["vanished; it was uncommitted on ada; holds todo_2"]
    assert reasons(goal, "waiting") == ["after todo_1, whose work has vanished"]
    assert [each["todo_id"] for each in goal("todo.ready", limit=1)["todos"]] == ["todo_3"]
    for view in (goal("status"), goal("agent.view", agent_id="bo")):
        assert [card["todo_id"] for card in view["ready"]] == ["todo_3"]
    ready = [each for each in goal.door.call("resume")["items"] if each["kind"] == "ready_todo"]
    assert [each["label"] for each in ready] == [
        "g todo_2, P1, unless the work of todo_1 has vanished",
        "g todo_3, P1",
    ]
    assert goal.refusal("todo.claim", agent_id="bo", todo_id="todo_2") == "not_ready"
    assert goal.claim()["todo_id"] == "todo_3"
    assert goal.refusal("todo.claim", agent_id="bo") == "nothing_ready"
    if cure == "accept":
        goal("todo.accept", todo_id="todo_1", operator_id="ann", as_landed=True)
    else:
        goal("todo.reopen", todo_id="todo_1")
        goal.finish("todo_1")
    assert goal.claim(agent_id="bo")["todo_id"] == "todo_2"


def test_work_from_another_machine_is_unknown_and_holds_nothing(goal, repo, ada, monkeypatch):
    finish(goal, ada, commits=False)
    goal.add(depends_on=["todo_1"])
    repo.git("worktree", "remove", "--force", ada.folder)
    monkeypatch.setattr("platform.node", lambda: "elsewhere")
    assert reasons(goal) == ["not known to have landed; was on ada"]
    assert goal.ready() == ["todo_2"]


def test_closing_names_what_has_not_landed_and_a_backup_keeps_it(goal, local, repo, ada, tmp_path):
    finish(goal, ada)
    (warning,) = goal("goal.close")["warnings"]
    assert warning["message"] == "Done, but not in the main branch: todo_1 (on ada)"
    goal("goal.archive", path=tmp_path / "g.tar")
    local.call("import", path=tmp_path / "g.tar")
    assert local.call("check")["ok"]
    assert reasons(goal) == ["on ada"]


@pytest.fixture
def live(sidecar, goal):
    """The goal by the real clock, which runs are recorded by."""
    return type(goal)(sidecar)


def test_verify_runs_each_landed_check_once_and_lights_what_a_merge_broke(live, repo, ada):
    check = ("test", "!", "-e", "clash")
    finish(live, ada, check=check)
    assert b"nothing was verified" in cli("verify").stderr
    finish(live, ada, check=check, line=1)
    repo.git("merge", "ada")
    finish(live, ada, check=("test", "-e", "table"), line=2)
    passed = cli("verify", cwd=repo.folder / "app")
    assert passed.stderr == b"$ test ! -e clash    # todo_1, todo_2\n"
    assert passed.returncode == 0
    repo.write("clash", "")
    failed = cli("verify")
    assert failed.returncode == 1
    assert json.loads(failed.stdout)["failed"][0]["todo_ids"] == ["todo_1", "todo_2"]
    assert [item["why"] for item in live("board")["suspect"]] == ["check_failed"]
    assert cli("verify", "todo_3").returncode == 0
    elsewhere = cli("verify", "--goal-id", "g", cwd=repo.folder.parent)
    assert f"belongs to {repo.folder}".encode() in elsewhere.stderr


def test_the_board_names_a_holder_by_its_host_and_says_when_its_session_ends(goal, local, ada):
    goal("agent.register", agent_id="agent-1f")
    claimed = goal.claim(goal.add("Count"), "agent-1f", checkout=ada.folder, host="codex")
    token = claimed.pop("lease")
    held = HeldLease(
        goal_id="g", **claimed, token=token, ttl_s=None, renew_every_s=1, renewed_at_s=0
    )
    stamp = goal("board")["stamp"]
    note_session_end(local.context, held)
    assert reasons(goal, "suspect", unless_stamp=stamp) == ["session ended: codex in ada"]
    keep_alive(local.context, held)
    assert reasons(goal, "working") == ["codex in ada"]
    assert still_held(local.context, held) == "Count"
    goal("todo.free", todo_id="todo_1")
    assert still_held(local.context, held) is None


def test_a_claim_warns_of_a_dependency_only_until_its_checkout_has_the_work(goal, repo, ada):
    def warned():
        claimed = goal("todo.claim", agent_id="bo", todo_id="todo_2")
        return [each["message"] for each in claimed["warnings"]]

    finish(goal, ada)
    goal.add(depends_on=["todo_1"])
    assert "Merge it first" in warned()[0]
    repo.git("merge", "--squash", "ada")
    repo.commit()
    assert warned() == []


def clean_up(repo, ada):
    repo.git("worktree", "remove", "--force", ada.folder)
    repo.git("branch", "-D", "ada")


@pytest.mark.parametrize("how", ["merge", "squash"])
def test_work_that_was_polished_and_merged_stays_landed_after_a_clean_up(goal, repo, ada, how):
    finish(goal, ada, commits=False)
    edit(ada, 0, "polished")
    ada.commit()
    repo.git("merge", "--squash" if how == "squash" else "--no-edit", "ada")
    repo.write("other", "x")
    repo.commit()
    if how == "squash":  # Only its branch shows this one, so it has to be seen.
        assert reasons(goal) == []
    clean_up(repo, ada)
    assert Goal(Local())("review", todo_id="todo_1")["landing"]["state"] == "landed"


def test_a_landing_that_cannot_be_noted_is_still_shown(goal, repo, ada, monkeypatch):
    def fail(*arguments):
        raise StorageFailure("The disk is full")

    finish(goal, ada)
    edit(repo, 19, "meanwhile")
    repo.commit()
    repo.git("merge", "--squash", "ada")
    repo.commit()
    monkeypatch.setattr("lifeloop.work.handlers.changes.note_aside", fail)
    assert state(goal) == "landed"


@pytest.mark.parametrize(
    ("merged", "expected"),
    [("a = 1\nb = 2\nfixed", "landed"), ("a=1\nb=2\nc=3", "landed"), ("other", "unknown")],
)
def test_work_that_nobody_saw_land_is_known_by_most_of_its_lines(goal, repo, ada, merged, expected):
    held = goal.claim(goal.add(), checkout=ada.folder)
    edit(ada, 0, "a = 1\nb = 2\nc = 3")
    goal("todo.complete", **held, checkout=ada.folder)
    edit(repo, 0, merged)
    repo.commit()
    clean_up(repo, ada)
    assert state(goal) == expected


@pytest.mark.parametrize("commits", [True, False])
def test_a_squash_lands_a_todo_whose_line_the_next_one_edited(goal, repo, ada, commits):
    for _ in range(2):
        finish(goal, ada, commits=commits)
        if not commits:
            ada.commit()
    assert reasons(goal) == ["on ada", "on ada"]
    edit(repo, 19, "meanwhile")
    repo.commit()
    repo.git("merge", "--squash", "ada")
    repo.commit()
    clean_up(repo, ada)
    assert goal("board")["counts"]["finished"] == 2


@pytest.mark.parametrize(("name", "expected"), [(".coverage", "landed"), ("new.py", "to_merge")])
def test_a_checks_leftover_need_not_land_but_a_forgotten_file_must(goal, repo, ada, name, expected):
    held = goal.claim(goal.add(), checkout=ada.folder)
    edit(ada, 0, "work")
    ada.write(name, "x")
    goal("todo.complete", **held, checkout=ada.folder)
    ada.git("commit", "-qam", "Work")
    repo.git("merge", "ada")
    assert state(goal) == expected


def test_a_small_fix_to_reopened_work_has_yet_to_land(goal, repo, ada):
    for lines in (range(5), [9]):
        held = goal.claim("todo_1" if lines == [9] else goal.add(), checkout=ada.folder)
        for line in lines:
            edit(ada, line, f"work {line}")
        ada.commit()
        goal("todo.complete", **held, checkout=ada.folder)
        assert state(goal) == "to_merge"
        repo.git("merge", "ada")
        goal("todo.reopen", todo_id="todo_1")


def test_the_brief_asks_git_nothing_about_work(goal, repo, ada, monkeypatch):
    finish(goal, ada, commits=False)
    goal.add(depends_on=["todo_1"])
    monkeypatch.delattr("lifeloop.project.git.start_unseen")
    assert "g todo_2, P1" in [each["label"] for each in goal.door.call("resume")["items"]]


@pytest.mark.parametrize("how", ["--squash", "--no-edit"])
def test_a_claim_warns_of_work_that_was_committed_after_its_completion(
    goal, repo, ada, tmp_path, how
):
    def advice():
        claimed = goal("todo.claim", agent_id="bo", todo_id="todo_2", checkout=bo.folder)
        return " ".join(each["message"] for each in claimed["warnings"])

    bo = repo.worktree(tmp_path / "bo")
    finish(goal, ada, commits=False)
    goal.add(depends_on=["todo_1"])
    ada.commit()
    assert "todo_1 is on the branch ada" in advice()
    repo.git("merge", how, "ada")
    repo.commit()
    assert "todo_1 is in the main branch" in advice()
    bo.git("merge", "main")
    edit(repo, 19, "meanwhile")
    repo.commit()
    assert advice() == ""
