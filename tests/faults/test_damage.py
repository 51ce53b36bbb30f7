"""Every kind of stored file, harmed in every way, gives the right data or a named problem.

The exceptions are in `UNDETECTABLE`, and in docs/guides/backups.md under "What cannot be detected".
"""

import os
import random
import shutil

import pytest

from support.chains import SCOPE, Chains
from support.doors import Refused
from support.goals import Goal
from support.hooks import Hooked
from support.stores import Present

SEED = 1
NOTEBOOK = "project/.crewhaus/state/default"
KINDS = {
    "entry": "state/lifeloop/continuation/t/k",
    "work.db": "state/lifeloop/work.db",
    "chain.db": "state/lifeloop/chain.db",
    "journal.db": "state/lifeloop/journal.db",
    "work.db-wal": "state/lifeloop/work.db-wal",
    "chain.db-wal": "state/lifeloop/chain.db-wal",
    "journal.db-wal": "state/lifeloop/journal.db-wal",
    "locks": "state/lifeloop/*.db-[lo][op]*",
    "log indexes": "state/lifeloop/*.db-shm",
    "session hints": "state/lifeloop/sessions/*",
    "focus.md": f"{NOTEBOOK}/focus.md",
    "plan.md": f"{NOTEBOOK}/plans/plan-0001-*.md",
    "plan.lifeloop.json": f"{NOTEBOOK}/plans/plan-0001.lifeloop.json",
    "goals.yaml": f"{NOTEBOOK}/goals.yaml",
    "handoff.md": f"{NOTEBOOK}/handoff.md",
}
# These exist only while a sidecar runs, or after one was killed.
LOGS = ("work.db-wal", "chain.db-wal", "journal.db-wal")
LEFT_BY_A_KILL = ("locks", "log indexes")


def cut(path, chance):
    os.truncate(path, int(path.stat().st_size * chance.uniform(0.1, 0.9)))


def emptied(path, chance):
    os.truncate(path, 0)


def zeroed(path, chance):
    path.write_bytes(bytes(path.stat().st_size))


def changed(path, chance):
    """One bit, and not in the zeros that pad a database's pages."""
    content = bytearray(path.read_bytes())
    if used := [offset for offset, byte in enumerate(content) if byte]:
        content[chance.choice(used)] ^= 1 << chance.randrange(8)
    path.write_bytes(content)


def deleted(path, chance):
    path.unlink()


HARMS = [cut, emptied, zeroed, deleted, *[changed] * 8]
UNDETECTABLE = {
    "entry": {deleted},
    "work.db": {deleted},
    "chain.db": {deleted},
    "journal.db": {deleted},
    "focus.md": {changed, cut, deleted},
    "plan.md": {changed, cut},
    "plan.lifeloop.json": {changed},
    "goals.yaml": {changed, cut, deleted},
}


def fill(door, hooked):
    """Store something in every kind of file, and give the reads that show it all."""
    door.put("k", b"blob " * 99)
    goal = Goal(door)
    goal("goal.create", objective="Ship")
    goal.add("Parse")
    response_id = Chains(door).turn("question", "answer")
    door.call("notebook.focus.set", body="The parser", session_id="s1")
    door.call("notebook.requirement.add", text="Keep the order")
    door.call("notebook.plan.create", title="Parser", steps=["Parse"])
    door.call("notebook.step.add", plan_id="plan-0001", text="Test", command="make test")
    door.call("notebook.goal.create", title="Shops", target=12)
    door.call("notebook.handoff")
    door.call("journal.list")  # Held open, the journal keeps what follows in its log.
    hooked.says("Always keep the order")
    return [
        ("continuation.get", {"thread": "t", "key": "k"}),
        ("work.todo.list", {"goal_id": "g"}),
        ("chain.materialize", {"scope": SCOPE, "response_id": response_id}),
        ("journal.list", {}),
        ("notebook.show", {}),
        ("notebook.plan.get", {"plan_id": "plan-0001"}),
    ]


def answers(door, reads):
    found = []
    for method, params in reads:
        try:
            found.append(door.call(method, **params))
        except Refused as refused:
            found.append(refused.name)
    return found


def begin_session():
    hooked = Hooked()
    hooked.says("Begin")
    return hooked


def files_of(kind, folder):
    paths = sorted(path for path in folder.glob(KINDS[kind]) if path.is_file())
    assert paths
    return paths


@pytest.mark.parametrize(("seed", "harm"), list(enumerate(HARMS)))
def test_harm_to_a_log_gives_the_right_data_or_is_named(sidecar, tmp_path, seed, harm):
    """Each harm has a fresh store, since the mark of the last commit does not count in a copy."""
    reads = fill(sidecar, begin_session())
    right = answers(sidecar, reads)
    sidecar.kill()
    for kind in LOGS:
        harm(*files_of(kind, tmp_path), random.Random(f"{SEED} {seed}"))
    door = Present()
    named = {problem["family"] for problem in door.call("check")["problems"]}
    for (method, _), found, wanted in zip(reads, answers(door, reads), right, strict=True):
        assert found == wanted or method.partition(".")[0] in named


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in LOGS])
def test_harm_gives_the_right_data_or_a_named_problem(sidecar, tmp_path, state, project, kind):
    reads = fill(sidecar, begin_session())
    right = answers(sidecar, reads)
    if kind in LEFT_BY_A_KILL:
        sidecar.kill()
    else:
        sidecar.process.terminate()
        sidecar.process.wait(30)
    folders = (state, project / ".crewhaus")
    copies = [shutil.copytree(folder, tmp_path / "sound" / folder.name) for folder in folders]
    chance = random.Random(f"{SEED} {kind}")
    silent = set()
    for harm in HARMS:
        for path in files_of(kind, tmp_path):
            harm(path, chance)
        door = Present()
        is_named = not door.call("check")["ok"]
        found = answers(door, reads)
        assert "internal_error" not in found
        if found != right and not is_named:
            silent.add(harm)
        door.context.close()
        for folder, copy in zip(folders, copies, strict=True):
            shutil.rmtree(folder)
            shutil.copytree(copy, folder)
    assert silent <= UNDETECTABLE.get(kind, set())


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_replaced_under_a_sidecar_reads_alike_to_all(sidecar, tmp_path, kind):
    reads = fill(sidecar, begin_session())
    older = {
        path: shutil.copy2(path, tmp_path / f"older-{number}")
        for number, path in enumerate(files_of(kind, tmp_path))
    }
    sidecar.put("k", b"newer")
    Goal(sidecar).add("Newer")
    sidecar.call("notebook.requirement.add", text="Newer")
    sidecar.call("notebook.step.add", plan_id="plan-0001", text="Newer", command="make")
    sidecar.call("notebook.goal.create", title="Newer")
    answers(sidecar, reads)
    for path, copy in older.items():
        copy.replace(path)
    seen = answers(sidecar, reads)
    assert "internal_error" not in seen
    assert seen == answers(Present(), reads)
    Goal(sidecar, "last")("goal.create", objective="Acknowledged")
    sidecar.kill()
    assert "last" in [goal["goal_id"] for goal in Present().call("work.goal.list")["goals"]]
