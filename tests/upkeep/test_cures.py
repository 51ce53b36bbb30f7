"""Each cure that `check` names for a SQLite file works, when its commands are run as written."""

import os
import re
import subprocess

import pytest

from support.doors import OneShot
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


def follow_cure(number):
    cure = OneShot().call("check")["problems"][0]["next_step"]
    command = re.findall("`(.*?)`", cure)[number]
    subprocess.run(command, shell=True, check=True, capture_output=True, timeout=60)


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("family", FAMILIES)
def test_importing_a_backup_cures(local, state, family, harm):
    stored = backed_up(family)
    harm(state / f"{family}.db")
    assert not OneShot().call("export", path="partial.tar")["ok"]
    follow_cure(0)
    assert local.call("check")["ok"]
    assert stored.words(local) == {"harmed", "spared"}
    assert (state / f"{family}.db.damaged-1").exists()


@pytest.mark.parametrize(("harm", "left"), [(emptied, set()), (with_a_bad_row, {"spared"})])
@pytest.mark.parametrize("family", FAMILIES)
def test_without_a_backup_what_can_be_read_is_kept(local, state, family, harm, left):
    stored = backed_up(family)
    harm(state / f"{family}.db")
    damaged = (state / f"{family}.db").read_bytes()
    follow_cure(1)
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
    follow_cure(0)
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
