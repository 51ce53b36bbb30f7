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
    mixed = chain_of(bound, b, bound | {"model": "m2"})
    assert chains.refusal("materialize", mixed) == "lineage_mismatch"
    assert chains.refusal("resolve", request={"previous_response_id": mixed}) == NOT_FOUND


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
