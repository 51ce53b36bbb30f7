"""What a release stored in the formats that came after 0.1.0 opens whole."""

import os
import shutil
from pathlib import Path

import pytest

from released.test_promises import assert_answers, load
from support.needs import linux

RECORDED = sorted(Path(__file__).parent.glob("*/later"))
each_release = pytest.mark.parametrize("recorded", RECORDED, ids=lambda path: path.parent.name)


def test_they_are_recorded_from_the_second_release_on():
    assert RECORDED[0].parent.name == "0.2.0"


@each_release
def test_the_journal_and_a_teams_goal_open_whole(local, state, recorded):
    shutil.copytree(recorded / "state", state)
    assert_answers(local, load(recorded / "state.json"))


@each_release
def test_the_journal_imports_whole(local, recorded):
    local.call("import", path=recorded / "backup.tar")
    calls = load(recorded / "state.json")
    assert_answers(local, [call for call in calls if not call[0].startswith("work.")])


@each_release
def test_an_archived_goal_keeps_its_id_and_comes_back(local, state, recorded):
    shutil.copytree(recorded / "state", state)
    refusal = local.refusal("work.goal.create", goal_id="old", objective="Again")
    assert refusal["error"] == "already_exists"
    local.call("import", path=recorded / "archived-goal.tar")
    assert local.call("work.goal.get", goal_id="old")["objective"] == "Done"


@each_release
def test_an_entrys_checksum_still_passes_it_and_still_catches_a_change(local, state, recorded):
    linux()
    shutil.copytree(recorded / "state", state)
    entry = state / "continuation/t/checked"
    for name, value in load(recorded / "attributes.json").items():
        os.setxattr(entry, name, bytes.fromhex(value))
    assert local.call("check")["ok"]
    entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    assert not local.call("check")["ok"]
