"""What a client sends again is stored once in its scope, and goes when nothing needs it."""

import json
import random

import pytest

from lifeloop.chain.placement import Stores
from lifeloop.chain.store.packing import packed, unpacked
from support.chains import Chains, history, said, talk
from support.doors import Local

on_sqlite = pytest.mark.parametrize("on_each_database", ["sqlite"], indirect=True)
CLIENTS = {
    "whole": lambda items: items,
    "a window": lambda items: items[-31:],
    "a new system prompt": lambda items: [said(f"It is {len(items)} o'clock"), *items],
    "a reminder": lambda items: [*items, said("Be brief. " * 30)],
}


def sql(local, statement, *arguments):
    with local.context.shared(Stores).persistent.write("") as tx:
        cursor = tx.run(statement, *arguments)
        return cursor.fetchall() if cursor.description else None


def piece_with(local, item):
    """The key and the stored bytes of the piece that holds an item."""
    pieces = sql(local, "SELECT piece_key, body FROM chain_pieces")
    [found] = [row for row in pieces if item["content"].encode() in unpacked(row[1])]
    return found


def damage(local, item):
    key, body = piece_with(local, item)
    changed = body[:99] + bytes([body[99] ^ 1]) + body[100:]
    sql(local, "UPDATE chain_pieces SET body = ? WHERE piece_key = ?", changed, key)


@on_sqlite
@pytest.mark.parametrize("client", CLIENTS)
def test_the_store_grows_with_what_was_said(local, chains, state, client):
    items = history(120)
    ids = talk(chains, items, CLIENTS[client])
    assert local.call("chain.list")["size_bytes"] < 2.5 * len(json.dumps(items))
    local.context.close()
    assert (state / "chain.db").stat().st_size < 3 * len(json.dumps(items))
    assert chains("get", ids[-1])["input_items"] == CLIENTS[client](items[:-1])


def test_any_history_comes_back_exactly_and_deleting_all_leaves_nothing(local, chains):
    pick = random.Random(1)
    stock = [{}, said("yes"), {"type": "x", "n": [1, '"i"']}, *history(12)]
    stored = {}
    for length in (2, 5, 17, 300, 300, 40):
        items = pick.choices(stock[: pick.randint(1, len(stock))], k=length)
        stored[chains.turn(input_items=items)] = items
        stored[chains.turn(input_items=items[1:] * 2)] = items[1:] * 2
    assert local.call("check")["ok"]
    for response_id in pick.sample(list(stored), len(stored)):
        assert chains("materialize", response_id)["items"] == stored[response_id]
        chains("delete", response_id)
    for table in ("chain_pieces", "chain_piece_uses", "chain_items"):
        assert sql(local, f"SELECT * FROM {table}") == []
    assert local.call("chain.list")["size_bytes"] == 0


def test_scopes_share_nothing(local, chains):
    items = history(6)
    chains.turn(input_items=items)
    others = Chains(local, {"tenant_id": "other"})
    assert others.refusal("resolve", request={"input": [{"id": "msg_1"}]}) == "not_found"
    others.turn(input_items=items)
    sizes = [scope["size_bytes"] for scope in local.call("chain.list")["scopes"]]
    assert min(sizes) > len(json.dumps(items)) * 0.9
    assert len(sizes) == 2


def test_a_responses_settings_are_stored_once_and_stay_out_of_its_history(local, chains):
    settings = {"instructions": "Be brief. " * 2000, "tools": history(9), "temperature": 0.5}
    for number in range(5):
        fields = settings | {"id": str(number), "usage": {"n": number, "crc32": "00000000"}}
        response_id = chains.turn("a", response_fields=fields)
        assert chains("get", response_id)["response_fields"] == fields
    assert chains.texts(response_id, bounds={"max_bytes": 1000}) == ["a"]
    assert local.call("chain.list")["size_bytes"] < 1.3 * len(json.dumps(settings))
    assert local.call("check")["ok"]


@on_sqlite
def test_deleted_text_leaves_the_files_when_the_last_turn_that_sent_it_goes(state, chains):
    items = history(12)
    ids = talk(chains, items)

    def is_on_disk(item):
        text = json.dumps(item, separators=(",", ":")).encode()
        forms = [form[99:139] for form in (text, packed(text), packed(b"[%b]" % text))]
        return any(form in path.read_bytes() for form in forms for path in state.iterdir())

    assert all(map(is_on_disk, items))
    chains("delete", ids.pop(0))
    chains("delete", ids.pop())
    assert [is_on_disk(item) for item in items] == [True] * 10 + [False] * 2
    for response_id in ids:
        chains("delete", response_id)
    assert not any(map(is_on_disk, items))


def test_a_shared_item_resolves_while_a_live_turn_or_its_own_chain_has_it(local, chains):
    items = history(20)
    chains.turn(input_items=items[:10], policy={"ttl_s": 5})
    later = chains.turn(input_items=items, policy={"ttl_s": 10})
    child = chains.turn("more", after=later)
    request = {"input": [{"id": "msg_1"}]}
    local.now += 5
    assert chains("resolve", request=request)["input_items"] == [items[1]]
    local.now += 5
    assert chains.refusal("resolve", request=request) == "not_found"
    chains.turn(output_items=[said("another") | {"id": "msg_1"}])
    assert chains("materialize", child, new_input=request["input"])["items"][-1] == items[1]


def test_the_store_counts_what_is_new_and_a_turns_limits_count_all_of_it(local, limited):
    items = history(20)
    size = len(json.dumps(items))
    chains = limited(chain_max_bytes=size * 2, chain_max_record_bytes=size * 3 // 2)
    ids = [chains.turn(input_items=items) for _ in range(4)]
    bounds = {"max_bytes": size // 2}
    assert chains.refusal("materialize", ids[0], bounds=bounds) == "materialized_size_exceeded"
    for refused, limit in ((items * 2, "record_bytes"), (history(20, seed=2), "bytes")):
        turn = {"scope": chains.scope, "response_id": chains.reserve(), "input_items": refused}
        assert chains.door.refusal("chain.commit", **turn)["limit"] == f"chain_max_{limit}"
    assert local.call("check")["ok"]


@on_sqlite
def test_a_full_memory_evicts_turns_and_keeps_what_the_newest_shares_with_them(limited, state):
    items = history(40)
    chains = limited(chain_max_bytes=len(json.dumps(items)) * 6 // 5)
    ids = talk(chains, items, policy={"mode": "connection_local"})
    assert chains.refusal("get", ids[0]) == "previous_response_not_found"
    assert chains("materialize", ids[-1])["items"] == items
    assert not (state / "chain.db").exists()


def test_a_changed_piece_is_named_never_served_and_can_be_purged(local, chains):
    items = history(8)
    ids = talk(chains, items)
    damage(local, items[4])
    assert chains.refusal("get", ids[2]) == "storage_failure"
    assert {each["where"][-27:] for each in local.call("check")["problems"]} == {*ids[2:]}
    assert local.call("chain.list")["scopes"][0]["turns"] == 4
    assert local.call("chain.purge", all=True)["purged"] == 4
    assert local.call("check")["ok"]


@on_sqlite
def test_a_repair_recounts_uses_and_takes_a_lost_piece_from_an_older_backup(local, chains):
    items = history(12)
    chains.turn(input_items=items[:4])
    local.call("export", path="backup.tar")
    newer = chains.turn(input_items=items, response_fields={"tools": items[6:]})
    sql(local, "UPDATE chain_piece_uses SET uses = 9")
    assert "miscounted" in local.call("check")["problems"][0]["problem"]
    sql(local, "DELETE FROM chain_pieces WHERE piece_key = ?", piece_with(local, items[0])[0])
    Local().call("repair", path="backup.tar")
    assert chains("get", newer)["input_items"] == items
    assert chains("get", newer)["response_fields"] == {"tools": items[6:]}
    assert local.call("check")["ok"]


@on_sqlite
def test_a_backup_stays_small_restores_whole_and_mends_a_piece(
    local, chains, tmp_path, monkeypatch
):
    monkeypatch.setattr("lifeloop.chain.upkeep.FILE_BYTES", 50_000)
    items = history(80)

    def a_second_later(sent):
        local.now += 1  # Turns of one instant are exported in the order of their random ids.
        return sent

    ids = talk(chains, items, as_sent=a_second_later)
    local.call("export", path=tmp_path / "backup.tar")
    assert (tmp_path / "backup.tar").stat().st_size < 6 * len(json.dumps(items))  # Not 21.
    elsewhere = Local(state_dir=tmp_path / "elsewhere")
    assert elsewhere.call("import", path=tmp_path / "backup.tar")["imported"] > 1
    assert elsewhere.call("import", path=tmp_path / "backup.tar")["imported"] == 0
    damage(elsewhere, items[2])
    elsewhere.call("import", path=tmp_path / "backup.tar", on_conflict="overwrite")
    assert Chains(elsewhere)("materialize", ids[-1])["items"] == items
    assert elsewhere.call("chain.list") == local.call("chain.list")
    assert elsewhere.call("check")["ok"]
