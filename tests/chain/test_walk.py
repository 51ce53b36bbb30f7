import pytest

from lifeloop.chain.placement import Stores
from lifeloop.chain.store.queries import LOCK
from support.chains import NOT_FOUND, SCOPE, Chains, said


def test_turns_come_in_order_and_forks_keep_apart(chains):
    root = chains.turn("i1", "o1")
    tip, fork = chains.turn("i2", "o2", after=root), chains.turn("i3", after=root)
    whole = chains("materialize", tip, new_input=[said("n")], split=True)
    lists = [
        [item["content"] for item in whole[name]]
        for name in ("items", "input_items", "output_items")
    ]
    assert lists == [["i1", "o1", "i2", "o2", "n"], ["i1", "i2"], ["o1", "o2"]]
    assert (whole["chain_depth"], chains.texts(fork)) == (2, ["i1", "o1", "i3"])


def test_bounds_may_be_reached_but_not_passed(chains):
    tip, new = chains.turn("i2", "o2", after=chains.turn("i1", "o1")), [said("n")]
    size = chains("materialize", tip)["total_bytes"]
    assert len(chains.texts(tip, new_input=new, bounds={"max_items": 5, "max_chain_depth": 2})) == 5
    assert len(chains.texts(tip, bounds={"max_bytes": size, "max_items": -1})) == 4
    for start, new_input, bounds, name in [
        (tip, new, {"max_items": 4}, "materialized_items_exceeded"),
        (tip, [], {"max_bytes": size - 1}, "materialized_size_exceeded"),
        (tip, new, {"max_bytes": size}, "materialized_size_exceeded"),
        ("unknown", new * 2, {"max_items": 1, "max_bytes": 1}, "materialized_items_exceeded"),
        (tip, [], {"max_items": 1, "max_bytes": 1}, "materialized_size_exceeded"),
        (tip, [], {"max_chain_depth": 1}, "chain_depth_exceeded"),
    ]:
        assert chains.refusal("materialize", start, new_input=new_input, bounds=bounds) == name


def test_the_resolver_refuses_a_turn_too_deep_to_store(limited):
    chains = limited(chain_max_depth=2)
    root = chains.turn("a")
    assert chains("resolve", request={"previous_response_id": root})["chain_depth"] == 1
    tip = chains.turn("b", after=root)
    assert (
        chains.refusal("resolve", request={"previous_response_id": tip}) == "chain_depth_exceeded"
    )
    assert (
        chains.refusal("commit", chains.reserve(), previous_response_id=tip)
        == "chain_depth_exceeded"
    )


def test_lineage(chains):
    def chain_of(*lineages):
        tip = None
        for lineage in lineages:
            tip = chains.turn("x", after=tip, lineage=lineage)
        return tip

    a, b, bound = {"model": "a"}, {"model": "b"}, {"model": "m", "provider_bound": True}
    rerouted = bound | {"route_selector": "r", "profile_id": "p"}
    for lineages, expected in [((a, b), b), ((bound, b), bound), ((bound, rerouted), rerouted)]:
        assert chains("materialize", chain_of(*lineages))["lineage"] == expected


BOUND = {"model": "m", "route_selector": "fast", "provider_bound": True}


@pytest.mark.parametrize("field", ["model", "provider_id", "candidate_key"])
@pytest.mark.parametrize("mode", ["persistent", "connection_local"])
def test_a_turn_bound_to_another_backend_is_refused_at_its_commit(chains, field, mode):
    tip = chains.turn("b", after=chains.turn("a", lineage=BOUND), lineage={"model": "free"})
    reserved, other = chains.reserve(mode=mode), BOUND | {field: "other"}
    refusal = chains.refusal("commit", reserved, previous_response_id=tip, lineage=other)
    assert refusal == "lineage_mismatch"
    assert chains("commit", reserved, previous_response_id=tip, lineage=BOUND)["chain_depth"] == 3


def test_another_model_is_refused_before_it_runs_only_on_a_bound_chain(chains):
    bound = {"previous_response_id": chains.turn("b", after=chains.turn("a", lineage=BOUND))}
    free = {"previous_response_id": chains.turn("a", lineage={"model": "m"})}
    assert chains.refusal("resolve", request=bound | {"model": "m2"}) == "lineage_mismatch"
    assert chains("resolve", request=bound | {"model": "m"})["request"]["model"] == "m"
    assert chains("resolve", request=bound | {"model": "fast"})["request"]["model"] == "fast"
    assert chains("resolve", request=free | {"model": "m2"})["request"]["model"] == "m2"


def test_a_mixed_chain_that_is_already_stored_does_not_resolve(local, chains):
    mixed = chains.turn("b", after=chains.turn("a", lineage=BOUND), lineage=BOUND)
    with local.context.shared(Stores).persistent.write(LOCK) as tx:
        head = tx.value("SELECT head FROM chain_records WHERE depth = 2").replace(b'"m"', b'"n"')
        tx.run("UPDATE chain_records SET head = ? WHERE depth = 2", head)
    assert chains.refusal("materialize", mixed) == "lineage_mismatch"
    assert chains.refusal("resolve", request={"previous_response_id": mixed}) == NOT_FOUND


def test_a_commit_onto_a_broken_chain_is_refused(chains):
    root = chains.turn("a")
    tip = chains.turn("b", after=root)
    chains("delete", root)
    assert chains.refusal("commit", chains.reserve(), previous_response_id=tip) == NOT_FOUND


@pytest.mark.parametrize("mode", ["persistent", "connection_local"])
@pytest.mark.parametrize("walk", ["resolve", "materialize"])
def test_a_turn_whose_parent_expires_while_the_model_runs_is_kept(local, chains, mode, walk):
    brief = {"ttl_s": 60, "mode": mode}
    parent = chains.turn("b", after=chains.turn("a", policy=brief), policy=brief)
    sibling = chains.turn("x", after=parent, policy=brief)
    if walk == "resolve":
        chains("resolve", request={"previous_response_id": parent})
    else:
        chains("materialize", parent, new_input=[said("c")])
    chains("delete", sibling)
    local.now += 600
    child = chains.turn("c", after=parent, policy={"mode": mode})
    assert chains.refusal("resolve", request={"previous_response_id": parent}) == NOT_FOUND
    local.now += 7200
    chains.reserve(mode=mode)
    assert chains.texts(child) == ["a", "b", "c"]


def test_an_expired_parent_is_held_only_for_an_hour_after_it_was_resolved(local, chains):
    resolved, unresolved = (chains.turn("a", policy={"ttl_s": 60}) for _ in range(2))
    reserved = chains.reserve()
    chains("resolve", request={"previous_response_id": resolved})
    local.now += 60
    assert chains.refusal("commit", reserved, previous_response_id=unresolved) == NOT_FOUND
    local.now += 3540
    assert chains.refusal("commit", reserved, previous_response_id=resolved) == NOT_FOUND
    chains.reserve()
    assert local.call("check")["checked"].get("chain", 0) == 0


def test_a_consumed_compaction_trigger_is_not_replayed(chains):
    trigger = {"type": "compaction_trigger"}
    compacted = {"type": "compaction", "encrypted_content": "gAAA"}
    about_it = said("compaction_trigger")
    tip = chains.turn(input_items=[about_it, trigger], output_items=[compacted])
    resolved = chains("resolve", request={"previous_response_id": tip, "input": [trigger]})
    assert resolved["request"]["input"] == [about_it, compacted, trigger]
    assert chains("materialize", tip)["items"] == [about_it, compacted]
    assert chains("get", tip)["input_items"] == [about_it, trigger]


def test_requirements_are_merged_and_native_ones_listed_newest_first(chains):
    x, y = {"backend_id": "x"}, {"backend_id": "y"}
    untidy = {
        "capabilities": ["vision", " "],
        "item_dialects": [{"kind": " Item ", "dialect": "V1"}],
    }
    tidy = {
        "capabilities": ["tools", "vision"],
        "item_dialects": [{"kind": "item", "dialect": "v1"}],
    }
    root = chains.turn("a", requirements=untidy, native_requirements=[x, y])
    whole = chains(
        "materialize", chains.turn("b", after=root, requirements=tidy, native_requirements=[y])
    )
    assert whole["requirements"] == tidy | {"capabilities": ["ordered_items", "tools", "vision"]}
    assert whole["native_requirements"] == [y, x, y]


def test_calls_images_and_encrypted_content_replay_and_imply_their_needs(chains):
    inputs = [{"role": "user", "content": [{"type": "input_image", "image_url": "data:,x"}]}]
    outputs = [
        {"type": "reasoning", "encrypted_content": "gAAA"},
        {"type": "function_call", "call_id": "c"},
    ]
    new = [
        {"type": "function_call_output", "call_id": "c", "output": [{"type": "input_file"}]},
        {"type": "Acme:Note", "id": 7.5},
        {"type": "Acme:Note"},
    ]
    whole = chains(
        "materialize", chains.turn(input_items=inputs, output_items=outputs), new_input=new
    )
    assert whole["items"] == inputs + outputs + new
    assert whole["requirements"] == {
        "capabilities": ["documents", "opaque_extensions", "ordered_items", "tools", "vision"],
        "extension_types": [{"namespace": "Acme", "type": "note"}],
    }


def test_unknown_kinds_fields_and_numbers_come_back_exactly(local, spawn):
    item = (
        rb'{"type":"new","z":[1.10,1e400,-0,123456789012345678901234567890],"a":"\u0000\u00e9\/"}'
    )
    framed = spawn(headers=True)
    response_id = Chains(framed).reserve().encode()
    where = b'"scope":{"tenant_id":"t","principal_id":"p"},"response_id":"%b"' % response_id
    call = b'{"jsonrpc":"2.0","id":1,"method":"chain.%b","params":{%b}}'
    assert "result" in framed.exchange(
        call % (b"commit", where + b',"input_items":[%b]' % item.replace(b",", b",\r\n "))
    )
    framed.kill()
    lines = spawn()
    lines.send(call % (b"materialize", where))
    assert b'"items":[%b]' % item in lines.receive_bytes()


def test_the_resolved_request_stands_alone_with_only_its_own_instructions(chains):
    first = chains("resolve", request={"input": "one", "instructions": "old", "model": "m"})
    root = chains.turn(
        input_items=first["input_items"], output_items=[said("two")], lineage={"model": "m"}
    )
    asked = {"previous_response_id": root, "input": "three", "metadata": {"a": 1}}
    resolved = chains("resolve", request=asked)
    assert resolved["request"] == {
        "input": [*map(said, ["one", "two", "three"])],
        "metadata": {"a": 1},
        "model": "m",
    }
    assert (resolved["previous_response_id"], resolved["input_items"]) == (root, [said("three")])
    assert (
        chains("resolve", request=asked | {"instructions": "new"})["request"]["instructions"]
        == "new"
    )
    for bad in ({"conversation": "conv_1"}, {"input": 5}, {"previous_response_id": 5}):
        assert chains.refusal("resolve", request=asked | bad) == "invalid_params"


def test_an_item_reference_resolves_within_its_scope(local, chains):
    item = {"type": "message", "id": "msg_1", "role": "assistant", "content": "kept"}
    source = chains.turn(output_items=[item], policy={"ttl_s": 60})
    child, other = chains.turn("child", after=source), chains.turn("other")
    for reference in ({"id": "msg_1"}, {"type": "item_reference", "id": "msg_1"}):
        assert chains.texts(other, new_input=[reference]) == ["other", "kept"]
    foreign = SCOPE | {"session_id": "s"}
    assert chains.refusal("resolve", scope=foreign, request={"input": [reference]}) == "not_found"
    local.now += 60
    assert chains.refusal("materialize", other, new_input=[reference]) == "not_found"
    assert chains.texts(child, new_input=[reference]) == ["kept", "child", "kept"]
    local.now -= 1
    referring = chains.turn(input_items=[reference])
    chains("delete", source)
    assert chains.texts(referring) == ["kept"]


def test_a_reference_prefers_its_own_chain_even_from_memory_and_after_expiry(local, chains):
    root = chains.turn(output_items=[said("ours") | {"id": "msg_0"}], policy={"ttl_s": 5})
    chains.turn(after=chains.turn(), output_items=[said("theirs") | {"id": "msg_0"}])
    child, reference = chains.turn(after=root), [{"id": "msg_0"}]
    local.now += 5
    assert chains.texts(child, new_input=reference) == ["ours", "ours"]
    for mode in ("persistent", "connection_local"):
        tip = chains.turn(after=child, input_items=reference, policy={"mode": mode})
        assert chains.texts(tip) == ["ours", "ours"]


def test_a_request_that_stores_nothing_gets_its_history_at_the_depth_limit(limited):
    chains = limited(chain_max_depth=2)
    body = {"previous_response_id": chains.turn("b", after=chains.turn("a"))}
    unstored = body | {"store": False}
    assert chains("resolve", request=unstored)["chain_depth"] == 2
    assert chains("resolve", request=body, will_store=False)["chain_depth"] == 2
    assert chains.refusal("resolve", request=body) == "chain_depth_exceeded"
    assert chains.refusal("resolve", request=unstored, will_store=True) == "chain_depth_exceeded"
