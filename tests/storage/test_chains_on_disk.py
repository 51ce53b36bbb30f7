"""What only SQLite's own file can show."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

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


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_released_store_is_repaired_unmigrated_and_then_listed_and_purged(local, state, release):
    state.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "released" / release / "state/chain.db", state)
    with closing(sqlite3.connect(state / "chain.db")) as database, database:
        [(turns,)] = database.execute("SELECT count(*) FROM chain_records WHERE depth > 0")
        database.execute("CREATE TABLE chain_pieces (stops_the_migration)")
    local.call("repair")
    assert sum(scope["turns"] for scope in local.call("chain.list")["scopes"]) == turns > 0
    assert local.call("chain.purge", all=True)["purged"] == turns
    assert local.call("check")["ok"]
