"""A program written for a release keeps working, and what it stored opens whole."""

import json
import shutil
from copy import deepcopy
from pathlib import Path

import psycopg
import pytest

from released.narrowing import breaks
from released.surface import surface
from support.postgres import WithServerClock

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/openrpc.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def load(path):
    return json.loads(path.read_text())


def as_far_as(promised, actual):
    """`actual` without the fields that later versions have added."""
    if isinstance(promised, dict) and isinstance(actual, dict):
        return {key: as_far_as(promised[key], actual[key]) for key in promised if key in actual}
    if isinstance(promised, list) and isinstance(actual, list) and len(promised) == len(actual):
        return [as_far_as(*pair) for pair in zip(promised, actual, strict=True)]
    return actual


def assert_answers(door, calls):
    assert calls
    for method, params, result in calls:
        if method == "recall":  # Its excerpts are promised, and not how its prose lays them out.
            result = {name: value for name, value in result.items() if name != "text"}
        assert as_far_as(result, door.call(method, **params)) == result, method
    assert door.call("check")["problems"] == []


def test_there_is_a_release():
    assert RELEASES[0].name == "0.1.0"


@each_release
def test_no_method_field_or_error_is_removed_or_narrowed(local, release):
    assert list(breaks(load(release / "openrpc.json"), local.call("rpc.discover"))) == []


@each_release
def test_no_command_flag_or_python_name_is_removed(release):
    now = surface()
    promised = load(release / "surface.json").items()
    assert [
        name for name, members in promised if name not in now or {*members} - {*now[name]}
    ] == []


def put_param(document, name):
    return next(param for param in document["methods"][0]["params"] if param["name"] == name)


@pytest.mark.parametrize(
    "narrow",
    [
        lambda d: d["methods"].pop(),
        lambda d: d["methods"][0]["params"].pop(),
        lambda d: put_param(d, "ttl_s").update(required=True),
        lambda d: put_param(d, "ttl_s")["schema"]["anyOf"][0].update(maximum=9),
        lambda d: put_param(d, "ttl_s")["schema"]["anyOf"].pop(),
        lambda d: put_param(d, "if_absent")["schema"].update(default=True),
        lambda d: d["components"]["schemas"]["ListedKey"]["properties"].pop("ttl_s"),
        lambda d: d["components"]["schemas"]["Scope"]["required"].append("tenant_id"),
        lambda d: d["components"]["schemas"]["Entry"]["properties"]["blob"].update(type="array"),
        lambda d: d["components"]["errors"]["not_found"].update(code=99),
    ],
)
def test_each_kind_of_break_is_caught(narrow):
    released = load(RELEASES[0] / "openrpc.json")
    narrow(later := deepcopy(released))
    assert list(breaks(released, later))


@each_release
def test_the_state_folder_and_the_notebook_open_whole(local, state, project, release):
    shutil.copytree(release / "state", state)
    shutil.copytree(release / "crewhaus", project / ".crewhaus")
    assert_answers(local, load(release / "state.json"))


@each_release
def test_the_backup_imports_whole(local, release):
    local.call("import", path=release / "backup.tar")
    # A restored goal has a new epoch, so what tells of revisions or leases differs on purpose.
    same = ("continuation.", "chain.", "work.run.", "work.evidence.", "work.todo.claim")
    assert_answers(
        local, [call for call in load(release / "state.json") if call[0].startswith(same)]
    )
    assert local.call("work.status", goal_id="g")["counts"] == {
        "gate": 1,
        "ready": 1,
        "superseded": 1,
        "waiting": 1,
    }


@each_release
def test_the_postgresql_tables_open_whole(postgres, monkeypatch, release):
    with postgres.schema(movable_clock=True) as url, psycopg.connect(url, autocommit=True) as clock:
        postgres.sql((release / "postgresql.sql").read_text(), url)
        monkeypatch.setenv("LIFELOOP_DATABASE_URL", url)
        assert_answers(WithServerClock(clock), load(release / "postgresql.json"))
