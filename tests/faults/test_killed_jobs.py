"""A job of several steps, killed at each rename and commit, leaves the old state or the new.

Migrations are in `released/test_migrating.py`.
"""

import json
import shutil
import signal
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from support.chains import SCOPE, Chains
from support.doors import Refused, cli
from support.faults import RENAME, injecting
from support.goals import Goal
from support.stores import Present, tamper

MARKDOWN = "## Agent Todo\n- [ ] Parse <!-- loopx:todo todo_id=a -->\n"


def todos_of(goal_id):
    return "work.todo.list", {"goal_id": goal_id}, lambda found: [t["text"] for t in found["todos"]]


def blob(key):
    return "continuation.get", {"thread": "t", "key": key}, lambda found: found["blob"]


def said_in(session_id):
    return "journal.list", {"session_id": session_id}, lambda found: found["entries"]


def say(door, session_id):
    door.call("journal.record", session_id=session_id, entries=[{"kind": "prompt", "text": "Hi"}])


def with_a_todo(door, goal_id):
    goal = Goal(door, goal_id)
    goal("goal.create", objective="Ship")
    goal.add(f"Work of {goal_id}")
    return goal


# Each prepares a job, and gives its method, its params, and the reads that show its effect.


def repair_of_a_database(door, state):
    for goal_id in ("sound", "bad"):
        with_a_todo(door, goal_id)
    tamper(state / "work.db", "UPDATE work_todos SET body = x'7b' WHERE goal_id = 'bad'")
    return "repair", {}, [todos_of("sound"), todos_of("bad")]


def repair_of_an_entry(door, state):
    door.put("k", b"saved")
    door.call("export", path="backup.tar")
    with (state / "continuation/t/k").open("ab") as file:
        file.write(b"!")
    return "repair", {"path": "backup.tar"}, [blob("k")]


def import_(door, state):
    with closing((other := Present(state_dir="other")).context):
        other.put("k", b"archived")
        with_a_todo(other, "g").add("More")
        say(other, "s")
        turn = {"scope": SCOPE, "response_id": Chains(other).turn("question")}
        other.call("export", path="backup.tar")
    door.put("k", b"stored")
    with_a_todo(door, "g")
    reads = [blob("k"), todos_of("g"), said_in("s"), ("chain.materialize", turn, str)]
    return "import", {"path": "backup.tar", "on_conflict": "overwrite"}, reads


def archive(door, state):
    with_a_todo(door, "g")("goal.close")
    return "work.goal.archive", {"goal_id": "g", "path": "g.tar"}, [todos_of("g")]


def cutover(door, state):
    Path("goal.md").write_text(MARKDOWN)
    goal = Goal(door)
    goal("goal.create", objective="Ship", markdown="goal.md")
    params = {"goal_id": "g", "plan_sha256": goal("cutover.preview")["plan_sha256"]}
    truth = "work.status", {"goal_id": "g"}, lambda found: found["source_of_truth"]
    return "work.cutover.apply", params, [todos_of("g"), truth]


def forget(door, state):
    say(door, "private")
    say(door, "other")
    door.call("notebook.focus.set", body="The parser", session_id="private")
    return "journal.forget", {"session_id": "private"}, [said_in("private"), said_in("other")]


def adoption(door, state):
    Path("old/.crewhaus").mkdir(parents=True)
    door.call("work.goal.create", goal_id="g", objective="Ship", project="old")
    door.call(
        "journal.record", project="old", session_id="s", entries=[{"kind": "prompt", "text": "Hi"}]
    )
    goals = "work.goal.list", {"project": "."}, lambda found: len(found["goals"])
    return "adopt", {"path": "old"}, [said_in("s"), goals]


def seen(reads):
    """Each read's answer or refusal, and whether `check` is content."""
    answers = []
    with closing((door := Present()).context):
        for method, params, essence in reads:
            try:
                answers.append(essence(door.call(method, **params)))
            except Refused as refused:
                answers.append(refused.name)
        return answers, door.call("check")["ok"]


def kills(method, params, reset):
    """Run the job from the start again and again, and kill it one step later each time."""
    for calls in (RENAME, "fsync", "fdatasync"):
        for nth in count(1):
            reset()
            killing = injecting(calls, f"signal=KILL:when={nth}")
            done = cli("call", method, json.dumps(params), prefix=killing)
            if done.returncode != -signal.SIGKILL:
                assert done.returncode == 0, done.stderr
                break
            yield f"{calls} {nth}"


def resetter(*folders):
    """A function that puts the folders back as they are now."""
    copies = [shutil.copytree(each, each.with_name(f"{each.name}.before")) for each in folders]

    def reset():
        for folder, copy in zip(folders, copies, strict=True):
            for path in folder.iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            shutil.copytree(copy, folder, dirs_exist_ok=True)

    return reset


def run_again(method, params):
    with closing((door := Present()).context):
        return door.call(method, **params)


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "prepare",
    [repair_of_a_database, repair_of_an_entry, import_, archive, cutover, forget, adoption],
)
def test_a_killed_job_leaves_old_or_new_and_can_be_run_again(state, project, prepare):
    with closing((door := Present()).context):
        method, params, reads = prepare(door, state)
    reset = resetter(state, project)
    old, was_ok = seen(reads)
    run_again(method, params)
    new, _ = seen(reads)
    assert old != new
    outcomes = []
    for step in kills(method, params, reset):
        left, is_ok = seen(reads)
        assert all(each in pair for each, *pair in zip(left, old, new, strict=True)), step
        assert is_ok == (was_ok or left == new), step
        again = run_again(method, params)
        assert seen(reads) == (new, True), step
        if prepare is repair_of_a_database and not again["lost"]:
            report = Path(again["text"].rpartition("report: ")[2].strip())
            assert "Lost todos of work: 1 (bad/todo_1)" in report.read_text(), step
        if prepare is archive:
            assert list(project.glob(".lifeloop-tmp-*")) == [], step
            run_again("import", {"path": "g.tar"})
            assert seen(reads) == (old, True), step
        outcomes.append(left)
    assert old in outcomes
    assert new in outcomes


@pytest.mark.timeout(300)
def test_a_killed_move_never_has_two_writers_and_can_be_run_again(
    postgres, monkeypatch, state, project
):
    with closing((door := Present()).context):
        with_a_todo(door, "g")
    reset_files = resetter(state)
    with postgres.schema() as url:
        with closing((there := Present(database_url=url)).context):
            Goal(there, "first")("goal.create", objective="So that the tables exist")
            plan = Goal(there)("cutover.preview", to="postgresql")
        params = {"goal_id": "g", "to": "postgresql", "plan_sha256": plan["plan_sha256"]}

        def reset():
            reset_files()
            for table in ("goals", "todos", "events", "receipts"):
                postgres.sql(f"DELETE FROM work_{table} WHERE goal_id = 'g'", url)
            monkeypatch.setenv("LIFELOOP_DATABASE_URL", url)

        steps = 0
        for steps, step in enumerate(kills("work.cutover.apply", params, reset), 1):  # noqa: B007
            [on_the_server], _ = seen([todos_of("g")])
            with monkeypatch.context() as unset:
                unset.delenv("LIFELOOP_DATABASE_URL")
                [in_the_folder], _ = seen([todos_of("g")])
            assert "wrong_authority" in (on_the_server, in_the_folder), step
            run_again("work.cutover.apply", params)
            assert seen([todos_of("g")]) == ([["Work of g"]], True), step
        assert steps > 1
