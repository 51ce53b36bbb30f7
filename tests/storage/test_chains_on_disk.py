"""What only SQLite's own file can show."""

import sqlite3
from contextlib import closing

import pytest

from support.chains import NOT_FOUND, Chains, said
from support.doors import Local


@pytest.fixture
def chains(local):
    return Chains(local)


@pytest.fixture
def database(chains, state):
    chains.reserve()
    with closing(sqlite3.connect(state / "chain.db", isolation_level=None)) as connection:
        yield connection


def test_a_delete_leaves_no_copy_in_any_file(sidecar, state):
    chains = Chains(sidecar)
    secret = chains.turn("s3cret " * 5000)
    chains.turn("child", after=secret)
    chains("delete", secret)
    assert [path.name for path in state.iterdir() if b"s3cret" in path.read_bytes()] == []


def test_storage_grows_with_the_turns_and_not_their_square(chains, state):
    tip = None
    for _ in range(200):
        tip = chains.turn("x" * 4000, after=tip)
    chains("delete", chains.turn("empties the log"))
    assert sum(path.stat().st_size for path in state.iterdir()) < 200 * 4000 * 2


def test_a_cycle_in_a_tampered_file_is_caught(chains, database):
    tip = chains.turn("a")
    database.execute("UPDATE chain_records SET parent_id = response_id")
    assert chains.refusal("materialize", tip, bounds={"max_chain_depth": 1}) == "cycle_detected"
    assert chains.refusal("resolve", request={"previous_response_id": tip}) == NOT_FOUND


def test_damage_is_a_storage_failure_and_never_a_miss(local, chains, database):
    tip = chains.turn("a")
    database.execute("UPDATE chain_records SET input_items = x'7b' WHERE depth > 0")
    assert chains.refusal("resolve", request={"previous_response_id": tip}) == "storage_failure"
    assert local.call("check")["problems"][0]["where"].endswith(tip)


def test_the_recorder_reports_a_storage_failure_and_stores_on_the_next_call(database):
    chains = Chains(Local())
    chains.door.context.patience_s = 0.05
    response_id, end = chains.reserve(), [{"type": "response.completed"}]
    database.execute("BEGIN IMMEDIATE")
    failed = chains("record", response_id, input_items=[said("a")], events=end)
    assert (failed["state"], failed["storage_error"]["error"]) == ("recording", "storage_failure")
    database.execute("ROLLBACK")
    assert (chains("record", response_id)["state"], chains.texts(response_id)) == ("stored", ["a"])


def test_a_backup_holds_whole_chains_and_their_item_ids(local, chains, tmp_path):
    root = chains.turn(output_items=[{"id": "msg_1", **said("a" * 5_000_000)}], policy={"ttl_s": 5})
    tip = chains.turn("c", after=chains.turn("b" * 5_000_000, after=root))
    local.now += 5
    local.call("export", path="backup.tar")
    elsewhere = Local(state_dir=tmp_path / "elsewhere")
    elsewhere.now = local.now
    assert elsewhere.call("import", path="backup.tar")["imported"] == 2
    assert elsewhere.call("import", path="backup.tar")["unchanged"] == 2
    Chains(elsewhere).reserve()
    assert [text[0] for text in Chains(elsewhere).texts(tip, new_input=[{"id": "msg_1"}])] == [
        *"abca"
    ]
    assert elsewhere.call("check")["ok"]
