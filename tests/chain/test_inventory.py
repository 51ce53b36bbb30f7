"""A person sees what is stored, and frees it, without knowing any scope's fields."""

import pytest

from lifeloop.chain.placement import Stores
from support.chains import Chains, history, said
from support.doors import Refused

DAY_S = 86_400


def test_a_scopes_turns_are_paged_newest_first_with_the_users_words(local, chains):
    parts = [{"type": "input_image"}, {"type": "input_text", "text": "Why\n so? " + "x" * 99}]
    for policy, words in (({"ttl_s": 3}, "First"), ({"ttl_s": 0}, parts), ({}, "Last")):
        chains.turn(words, output_items=[said("So") | {"role": "assistant"}], policy=policy)
        chains.reserve()
        local.now += 1
    [scope] = local.call("chain.list")["scopes"]
    assert (scope["turns"], scope["preview"], scope["latest_epoch_s"]) == (3, "Last", local.now - 1)
    first = local.call("chain.list", scope_key=scope["scope_key"], limit=2)
    rest = chains("list", cursor=first["next_cursor"])
    turns = first["turns"] + rest["turns"]
    assert [turn["preview"] for turn in turns] == ["Last", "Why so? " + "x" * 52, "First"]
    assert [turn["is_expired"] for turn in turns] == [False, False, True]
    assert rest["next_cursor"] is None


@pytest.mark.parametrize("on_each_database", ["sqlite"], indirect=True)
def test_a_blank_choice_is_refused_and_never_means_everything(local, chains, state):
    assert local.call("chain.purge", all=True)["purged"] == 0
    assert not (state / "chain.db").exists()
    for blank in ({"scope": {}}, {"scope_key": ""}, {"response_id": ""}):
        assert local.refusal("chain.purge", **blank)["error"] == "invalid_params"
    assert local.refusal("chain.list", cursor="x")["error"] == "invalid_params"


def test_an_old_turn_stays_while_a_newer_one_follows_from_it(local, chains):
    start = chains.turn("b", after=chains.turn("a"))
    chains.turn("fork", after=start, policy={"ttl_s": 0})
    local.now += DAY_S
    tip, in_flight = chains.turn("c", after=start), chains.reserve()
    counted = local.call("chain.purge", older_than_s=DAY_S, dry_run=True)
    purged = local.call("chain.purge", older_than_s=DAY_S)
    assert (counted["purged"], counted["kept"]) == (purged["purged"], purged["kept"]) == (1, 2)
    assert chains.texts(tip) == ["a", "b", "c"]
    assert local.call("chain.purge", response_id=start)["purged"] == 2
    assert local.call("chain.purge", all=True)["purged"] == 1
    assert chains("commit", in_flight)["chain_depth"] == 1


def test_with_no_choice_only_the_expired_go_that_nothing_holds(local, chains):
    live, held = chains.turn("live"), chains.turn("held", policy={"ttl_s": 5})
    chains.turn("b", after=chains.turn("a", policy={"ttl_s": 5}), policy={"ttl_s": 5})
    chains("materialize", held, new_input=[said("next")])
    local.now += 5
    assert local.call("chain.purge")["purged"] == 2
    assert chains.texts(live) == ["live"]
    assert chains.texts(chains.turn("next", after=held)) == ["held", "next"]


def test_a_full_store_names_the_cure_which_gives_the_disk_space_back(local, limited, state):
    def disk_bytes():
        database = local.context.shared(Stores).persistent
        if database.kind == "sqlite":
            return sum(path.stat().st_size for path in state.glob("chain.db*"))
        with database.read() as tx:
            tables = ("chain_records", "chain_pieces")
            return sum(tx.value(f"SELECT pg_total_relation_size('{name}')") for name in tables)

    chains = limited(chain_max_records=2)
    chains.turn(input_items=history(600), output_items=history(600, seed=2))
    others = Chains(chains.door, {"tenant_id": "other"})
    theirs = others.turn("theirs")
    with pytest.raises(Refused) as refused:
        others.reserve()
    assert "`lifeloop chain list`" in refused.value.message
    assert "`lifeloop chain purge`" in refused.value.message
    before = disk_bytes()
    largest = local.call("chain.list")["scopes"][0]
    purged = local.call("chain.purge", scope_key=largest["scope_key"])
    assert purged["freed_bytes"] == largest["size_bytes"]
    assert disk_bytes() < before / 5
    assert others.texts(others.turn("more", after=theirs)) == ["theirs", "more"]
    assert local.call("check")["ok"]
