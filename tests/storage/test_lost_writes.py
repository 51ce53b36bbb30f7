"""Acknowledged writes that go with a killed sidecar's log are noticed, and nothing else is."""

import os
import shutil

import pytest

from support.doors import OneShot
from support.goals import Goal
from support.stores import FAMILIES, Present, Stored


def with_a_flipped_bit(log):
    content = bytearray(log.read_bytes())
    content[1000] ^= 1
    log.write_bytes(content)


def cut(log):
    os.truncate(log, 1000)


def gone_with_its_neighbours(log):
    for path in log.parent.glob(log.name.replace("-wal", "-*")):
        path.unlink()


@pytest.fixture
def held(spawn):
    """A claim that only the log of a killed sidecar holds, and one from before that."""
    goal = Goal(OneShot())
    goal("goal.create", objective="Ship")
    for agent_id in ("ada", "bo"):
        goal("agent.register", agent_id=agent_id)
        goal.add()
    earlier = goal.claim("todo_1", "bo")
    sidecar = spawn()
    logged = Goal(sidecar).claim("todo_2")
    Goal(sidecar).add()
    sidecar.kill()
    return earlier, logged


@pytest.mark.parametrize("harm", [with_a_flipped_bit, cut, os.unlink, gone_with_its_neighbours])
@pytest.mark.parametrize("family", FAMILIES)
def test_check_names_the_loss_until_a_repair_has_counted_it(spawn, state, family, harm):
    stored, sidecar = Stored(family), spawn()
    stored.add(OneShot(), "folded")
    stored.add(sidecar, "logged")
    sidecar.kill()
    harm(state / f"{family}.db-wal")
    door = Present()
    assert stored.words(door) == {"folded"}
    [problem] = door.call("check")["problems"]
    assert "acknowledged write(s) before a kill have gone" in problem["problem"]
    assert not door.call("export", path="backup.tar")["ok"]
    [loss] = door.call("repair")["lost"]
    commits = 2 if family == "chain" else 1  # A turn is reserved first.
    assert (loss["family"], loss["kind"], loss["count"]) == (family, "writes", commits)
    assert door.call("check")["ok"]
    assert stored.words(door) == {"folded"}


def test_every_lease_is_void_and_no_revision_is_given_twice(state, held):
    with_a_flipped_bit(state / "work.db-wal")
    goal = Goal(Present())
    assert [goal.refusal("todo.complete", **claim) for claim in held] == ["lease_lost"] * 2
    assert goal("status")["revision"] > 10**15
    again = goal.claim("todo_2")
    assert again["lease"] != held[1]["lease"]
    assert Goal(OneShot())("todo.complete", **again)["status"] == "done"


def test_a_loss_that_damage_kept_from_voiding_leases_does_so_after_the_repair(state, held):
    (state / "work.db-wal").unlink()
    (state / "work.db-lost").write_text("2\n")
    with open(state / "work.db", "r+b") as file:
        file.write(bytes(100))
    goal = Goal(Present())
    goal.door.call("repair")
    assert goal.refusal("todo.complete", **held[0]) == "lease_lost"
    assert goal.door.call("check")["ok"]


def test_a_killed_sidecars_log_is_never_applied_to_a_restored_file(spawn, state):
    stored = Stored("work")
    stored.add(OneShot(), "saved")
    shutil.copy2(state / "work.db", "saved.db")
    stored.add(OneShot(), "folded")
    stored.add(sidecar := spawn(), "logged")
    sidecar.kill()
    os.replace("saved.db", state / "work.db")
    door = Present()
    assert stored.words(door) == {"saved"}
    [problem] = door.call("check")["problems"]
    assert problem["where"].endswith("work.db.replaced-1-wal")


def test_a_kill_alone_loses_nothing(held):
    goal = Goal(Present())
    assert goal.door.call("check")["ok"]
    assert [goal("todo.complete", **claim)["status"] for claim in held] == ["done"] * 2


@pytest.mark.parametrize("mark", ["older", "torn", "gone"])
def test_a_mark_that_a_power_loss_set_back_raises_no_alarm(sidecar, state, mark):
    stored, path = Stored("work"), state / ".work.mark"
    stored.add(sidecar, "first")
    older = path.read_bytes()
    stored.add(sidecar, "second")
    sidecar.kill()
    torn = b"[9" + path.read_bytes()[1:]
    path.write_bytes({"older": older, "torn": torn, "gone": b""}[mark])
    assert Present().call("check")["ok"]


@pytest.mark.parametrize("put_back", [os.replace, shutil.copyfile, shutil.copy2])
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_deliberate_restore_raises_no_alarm(spawn, state, put_back, is_killed):
    stored = Stored("work")
    stored.add(OneShot(), "saved")
    shutil.copy2(state / "work.db", "saved.db")
    sidecar = spawn()
    stored.add(sidecar, "later")
    sidecar.kill() if is_killed else sidecar.finish()
    for name in ("work.db-wal", "work.db-shm"):
        (state / name).unlink(missing_ok=True)
    put_back("saved.db", state / "work.db")
    door = Present()
    assert door.call("check")["ok"]
    assert stored.words(door) == {"saved"}
