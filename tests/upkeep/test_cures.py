"""Each cure that `check` names for a SQLite file works, when its commands are run as written."""

import os
import re
import shutil
import subprocess
import threading

import pytest

from support.doors import OneShot, together
from support.stores import FAMILIES, Present, Stored, tamper

BAD_ROWS = {
    "work": "UPDATE work_goals SET body = x'7b' WHERE goal_id = 'harmed'",
    "chain": "UPDATE chain_records"
    " SET input_items = CAST(replace(input_items, 'harmed', 'farmed') AS BLOB)",
    "journal": "UPDATE journal_entries SET details = '{' WHERE text LIKE '%harmed'",
}


def emptied(path):
    os.truncate(path, 0)


def halved(path):
    os.truncate(path, path.stat().st_size // 2)


def overwritten(path):
    path.write_bytes(b"not a database" * 99)


def with_a_renamed_column(path):
    path.write_bytes(re.sub(rb"(body|head|details) (BYTEA|TEXT)", _misspelled, path.read_bytes()))


def _misspelled(match):
    return b"x" + match[0][1:]


def with_a_garbled_schema(path):
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE", b"CREATE T\xffBLE"))


def with_a_bad_row(path):
    tamper(path, BAD_ROWS[path.stem])


HARMS = [emptied, halved, overwritten, with_a_renamed_column, with_a_garbled_schema, with_a_bad_row]


@pytest.fixture
def local(state):
    return Present()


@pytest.fixture
def state(tmp_path, monkeypatch):
    """A folder whose name a shell would misread."""
    folder = tmp_path / "it's $here"
    monkeypatch.setenv("LIFELOOP_STATE_DIR", str(folder))
    return folder


def backed_up(family):
    stored, door = Stored(family), Present()
    for word in ("harmed", "spared"):
        stored.add(door, word)
    door.call("export", path="BACKUP")
    door.context.close()
    return stored


def follow_cure(*, with_backup=True):
    """Run the cure as a person would who gave `check` the state folder by its flag."""
    cure = OneShot().call("check")["problems"][0]["next_step"]
    (command,) = re.findall("`(.*?)`", cure)
    command = command if with_backup else command.removesuffix(" --path BACKUP")
    elsewhere = os.environ | {"LIFELOOP_STATE_DIR": "elsewhere"}
    subprocess.run(command, shell=True, check=True, capture_output=True, timeout=60, env=elsewhere)


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("way", ["repair", "import"])
def test_a_backup_cures(local, state, family, harm, way):
    stored = backed_up(family)
    harm(state / f"{family}.db")
    assert not OneShot().call("export", path="partial.tar")["ok"]
    if way == "repair":
        follow_cure()
    else:
        OneShot().call("import", path="BACKUP", on_conflict="overwrite")
    assert local.call("check")["ok"]
    assert stored.words(local) == {"harmed", "spared"}
    assert (state / f"{family}.db.damaged-1").exists()


@pytest.mark.parametrize(("harm", "left"), [(emptied, set()), (with_a_bad_row, {"spared"})])
@pytest.mark.parametrize("family", FAMILIES)
def test_without_a_backup_what_can_be_read_is_kept(local, state, family, harm, left):
    stored = backed_up(family)
    harm(state / f"{family}.db")
    damaged = (state / f"{family}.db").read_bytes()
    follow_cure(with_backup=False)
    assert local.call("check")["ok"]
    assert stored.words(local) == left
    assert (state / f"{family}.db.damaged-1").read_bytes() == damaged


@pytest.mark.parametrize(
    ("family", "sql"),
    [
        ("chain", "UPDATE chain_usage SET records = 9"),
        ("journal", "INSERT INTO journal_words (rowid, words) VALUES (99, 'stray')"),
    ],
)
def test_a_wrong_total_or_index_is_rebuilt_under_a_running_sidecar(state, sidecar, family, sql):
    stored = backed_up(family)
    stored.words(sidecar)
    tamper(state / f"{family}.db", sql)
    follow_cure(with_backup=False)
    assert sidecar.call("check")["ok"]
    assert stored.words(sidecar) == {"harmed", "spared"}


def test_only_a_sound_archive_that_may_overwrite_moves_a_damaged_file(local, state, project):
    backed_up("work")
    overwritten(state / "work.db")
    (project / "cut.tar").write_bytes((project / "BACKUP").read_bytes()[:2048])
    local.refusal("import", path="cut.tar", on_conflict="overwrite")
    local.refusal("import", path="BACKUP", on_conflict="skip")
    assert list(state.glob("*damaged*")) == []
    imported = local.call("import", path="BACKUP", on_conflict="overwrite")
    assert imported["kept_aside"] == [f"{state}/work.db.damaged-1"]


def test_a_newer_schema_is_not_damage_to_be_overwritten(local, state):
    backed_up("work")
    tamper(state / "work.db", "PRAGMA user_version = 99")
    assert "backup" not in local.call("check")["problems"][0]["next_step"]
    assert "upgrade" in local.refusal("import", path="BACKUP", on_conflict="overwrite")["reason"]
    assert list(state.glob("*damaged*")) == []


@pytest.mark.parametrize("family", FAMILIES)
def test_the_cure_keeps_what_is_newer_than_the_backup(local, state, family):
    local.put("changed", b"old")
    local.put("dropped", b"old")
    stored = backed_up(family)
    stored.add(local, "newer")
    local.put("changed", b"new")
    local.call("continuation.drop", thread="t", key="dropped")
    local.context.close()
    with_a_bad_row(state / f"{family}.db")
    follow_cure()
    assert stored.words(local) == {"harmed", "spared", "newer"}
    assert local.get("changed") == b"new"
    assert local.get("dropped") is None


def test_a_bad_backup_repairs_nothing(local, state, project):
    backed_up("work")
    overwritten(state / "work.db")
    os.truncate("BACKUP", 2048)
    assert local.refusal("repair", path="BACKUP")["error"] == "invalid_archive"
    assert list(state.glob("*damaged*")) == []


def test_writers_wait_for_a_repair_and_lose_nothing(state, sidecar):
    stored = backed_up("work")
    with_a_bad_row(state / "work.db")
    acknowledged, repaired = set(), threading.Event()

    def write():
        while not repaired.is_set() and len(acknowledged) < 990:
            stored.add(sidecar, word := f"w{len(acknowledged)}")
            acknowledged.add(word)

    def repair():
        try:
            OneShot().call("repair", path="BACKUP")
        finally:
            repaired.set()

    together(write, repair)
    assert acknowledged
    assert stored.words(sidecar) >= acknowledged | {"harmed", "spared"}


@pytest.mark.parametrize(
    "harm", [emptied, halved, lambda path: path.write_bytes(bytes(path.stat().st_size))]
)
def test_no_write_is_acknowledged_into_a_harmed_log(state, sidecar, harm):
    stored = backed_up("work")
    stored.add(sidecar, "logged")
    harm(state / "work.db-wal")
    assert (
        sidecar.refusal("work.goal.create", goal_id="g", objective="o")["error"]
        == "storage_failure"
    )


def test_a_file_that_is_moved_while_in_use_takes_its_last_writes_along(
    spawn, local, state, project
):
    stored, sidecar = backed_up("work"), spawn()
    stored.add(sidecar, "logged")
    (state / "work.db").rename(project / "moved")
    sidecar.finish()
    (project / "moved").rename(state / "work.db")
    assert stored.words(local) == {"harmed", "spared", "logged"}


def test_writes_left_behind_by_a_replaced_file_are_named_and_can_be_had(
    spawn, local, state, project
):
    stored, sidecar = backed_up("work"), spawn()
    stored.add(sidecar, "logged")
    shutil.copy(state / "work.db", project / "copy")
    (project / "copy").rename(state / "work.db")
    sidecar.finish()
    (problem,) = OneShot().call("check")["problems"]
    os.rename(problem["where"], state / "work.db-wal")
    assert stored.words(local) == {"harmed", "spared", "logged"}
    assert local.call("check")["ok"]


def test_an_archived_goal_stays_archived_through_a_repair(state, local):
    stored = backed_up("work")
    local.call("work.goal.close", goal_id="spared")
    local.call("work.goal.archive", goal_id="spared", path="spared.tar")
    local.context.close()
    with_a_bad_row(state / "work.db")
    follow_cure()
    assert stored.words(local) == {"harmed"}
    refusal = local.refusal("work.goal.create", goal_id="spared", objective="Again")
    assert refusal["error"] == "already_exists"
