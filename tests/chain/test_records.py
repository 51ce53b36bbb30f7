import json

from lifeloop.chain.placement import is_response_id
from lifeloop_protocol.chain import NativeReference
from support.chains import NOT_FOUND, SCOPE, Chains, said
from support.doors import OneShot, request

UNRESERVED = "resp_" + "A" * 22
LOCAL = {"mode": "connection_local"}
NATIVE = [{"provider": "p", "kind": "k", "id": "s3cret", "opaque": "AA=="}]


def test_ids(chains):
    assert [n for n in (20, 21, 22, 25, 507, 508) if is_response_id("resp_" + "A" * n)] == [22, 507]
    odd = ["", "msg_" + "A" * 22, UNRESERVED + "==", UNRESERVED + "+", UNRESERVED + "\n", "\0"]
    assert {chains.refusal("get", each) for each in odd} == {NOT_FOUND}
    assert not any(map(is_response_id, odd))
    assert len(chains.reserve()) == 27


def test_reserving_checks_the_scope_and_then_the_policy(chains):
    assert chains.refusal("reserve", scope={"tenant_id": ""}, policy={"ttl_s": -1}) == NOT_FOUND
    for policy in ({"ttl_s": -1}, {"mode": "x"}, {"max_record_bytes": -1}):
        assert chains.refusal("reserve", policy=policy) == "invalid_policy"


def test_a_commit_is_refused_for_its_first_fault_and_keeps_its_reservation(chains):
    reserved = chains.reserve(max_record_bytes=1)
    assert chains.refusal("get", reserved) == chains.refusal("commit", UNRESERVED) == NOT_FOUND
    for params, name in [
        ({"status": "in_progress", "scope": {}}, "record_not_ready"),
        ({"scope": {}}, NOT_FOUND),
        ({"scope": {"tenant_id": "other"}}, NOT_FOUND),
        ({"status": "failed", "native_references": NATIVE}, "native_references_unprotected"),
        ({"status": "failed"}, "record_not_eligible"),
        ({"status": "cancelled"}, "record_not_eligible"),
        ({"status": "incomplete", "policy": {"allow_incomplete": True}}, "incomplete_not_eligible"),
        ({"policy": {"ttl_s": 5}}, "invalid_policy"),
        ({"previous_response_id": UNRESERVED}, NOT_FOUND),
        ({"previous_response_id": reserved}, NOT_FOUND),
        ({"input_items": ["text"]}, "invalid_params"),
        ({"input_items": [{"a": json.loads("[" * 128 + "]" * 128)}]}, "limit_exceeded"),
    ]:
        assert chains.refusal("commit", reserved, **params) == name
    assert (
        chains("commit", reserved, status="incomplete", incomplete_reason="steered")["chain_depth"]
        == 1
    )


def test_a_repeated_commit_changes_nothing_and_a_different_one_is_refused(chains):
    parent, reserved = chains.turn("a"), chains.reserve()
    turn = {"previous_response_id": parent, "input_items": [said("b")]}
    first = chains("commit", reserved, **turn)
    assert (
        chains("commit", reserved, **turn) == first == {"response_id": reserved, "chain_depth": 2}
    )
    for change in (
        {"input_items": [said("c")]},
        {"previous_response_id": None},
        {"input_items": [], "output_items": [said("b")]},
    ):
        assert chains.refusal("commit", reserved, **turn | change) == "already_exists"
    assert chains.texts(reserved) == ["a", "b"]


def test_missing_expired_foreign_and_unready_ids_give_the_very_same_bytes(local, spawn):
    sidecar = spawn()
    mine, theirs = Chains(sidecar), Chains(sidecar, SCOPE | {"session_id": "s"})
    gone = mine.turn("a")
    orphan = mine.turn("b", after=gone)
    mine("delete", gone)
    replies = set()
    for response_id in (
        UNRESERVED,
        "x",
        theirs.turn("a"),
        mine.reserve(),
        mine.turn("a", expires_at_epoch_s=1),
        orphan,
    ):
        for method, params in {
            "materialize": {"response_id": response_id},
            "resolve": {"request": {"previous_response_id": response_id}},
        }.items():
            sidecar.send(request(f"chain.{method}", {"scope": SCOPE, **params}))
            replies.add(sidecar.receive_bytes())
    assert [json.loads(reply)["error"]["data"] for reply in replies] == [{"error": NOT_FOUND}]


def test_delete_is_scoped_repeatable_and_takes_reservations(chains):
    stored, reserved = chains.turn("a"), chains.reserve()
    chains("delete", stored, scope=SCOPE | {"session_id": "s"})
    assert chains("delete", reserved) == chains("delete", reserved) == {"status": "ok"}
    assert (chains.texts(stored), chains.refusal("commit", reserved)) == (["a"], NOT_FOUND)


def test_limits_span_scopes_and_lowering_one_locks_nobody_out(limited):
    small = limited(chain_max_records=2)
    stored, _ = small.turn("a"), small.reserve()
    assert small.refusal("reserve", scope={"tenant_id": "other"}) == "storage_limit_exceeded"
    small("delete", stored)
    deep = limited().turn("c", after=small.turn("b"))
    tiny = limited(
        chain_max_records=1, chain_max_bytes=1, chain_max_record_bytes=1, chain_max_depth=1
    )
    assert tiny.texts(deep) == ["b", "c"]


def test_reaching_a_limit_exactly_is_allowed(chains, limited):
    size = chains("get", chains.turn("x" * 5000))["size_bytes"]
    tight = limited(chain_max_record_bytes=size, chain_max_bytes=3 * size - 1000)
    for length in (5000, 4000):
        reserved = tight.reserve()
        assert (
            tight.refusal("commit", reserved, input_items=[said("x" * (length + 1))])
            == "storage_limit_exceeded"
        )
        tight("commit", reserved, input_items=[said("x" * length)])


def test_expiry_runs_from_the_reservation_and_can_only_be_shortened(local, chains):
    start = local.now
    ids = [chains.reserve(ttl_s=60) for _ in range(3)]
    default, forever, unused = (
        chains.turn("a"),
        chains.turn("a", policy={"ttl_s": 0}),
        chains.reserve(),
    )
    local.now += 50
    for response_id, until in zip(ids, (None, start + 55, start + 3600), strict=True):
        chains("commit", response_id, expires_at_epoch_s=until)
    lives = [chains("get", each)["expires_at_epoch_s"] - start for each in (*ids, default)]
    assert lives == [60, 55, 60, 30 * 86_400]
    local.now = start + 60
    assert {chains.refusal("get", each) for each in ids} == {NOT_FOUND}
    local.now = start + 86_400
    assert chains.refusal("commit", unused) == NOT_FOUND
    local.now += 10**9
    assert chains.texts(forever) == ["a"]


def test_a_live_child_keeps_its_ancestors_until_they_are_deleted(local, chains):
    root = chains.turn("a", policy={"ttl_s": 60})
    child = chains.turn("c", after=chains.turn("b", after=root, policy={"ttl_s": 60}))
    local.now += 60
    chains.reserve()
    assert (chains.refusal("get", root), chains.texts(child)) == (NOT_FOUND, ["a", "b", "c"])
    chains("delete", root)
    assert (chains.refusal("materialize", child), chains("get", child)["chain_depth"]) == (
        NOT_FOUND,
        3,
    )


def test_steady_traffic_stays_bounded(local, chains):
    for _ in range(30):
        tip = None
        for _ in range(5):
            tip = chains.turn("x", after=tip, policy={"ttl_s": 10})
            local.now += 1
    assert len(chains.texts(tip)) == 5
    report = local.call("check")
    assert (report["ok"], report["checked"]["chain"] <= 15) == (True, True)


def test_connection_local_turns_stay_in_memory_with_their_native_references(spawn, state):
    chains = Chains(spawn(), SCOPE | {"connection_id": "c"})
    first = chains.turn("a", policy=LOCAL, native_references=NATIVE)
    second = chains.turn("b", after=first, policy=LOCAL)
    assert chains("get", first)["native_references"] == NATIVE
    resolved = chains("resolve", request={"previous_response_id": second})
    assert "s3cret" not in str(
        [resolved, chains("materialize", second), NativeReference(id="s3cret")]
    )
    assert not state.exists()
    assert Chains(spawn(), chains.scope).refusal("get", first) == NOT_FOUND
    assert (
        chains.refusal("commit", chains.reserve(), previous_response_id=second) == "invalid_policy"
    )
    assert chains.texts(chains.turn("d", after=chains.turn("c"), policy=LOCAL)) == ["c", "d"]
    assert chains("close") == chains("close")
    refusals = [
        chains.refusal(method, first) for method in ("commit", "get", "delete", "materialize")
    ]
    assert [chains.refusal("reserve"), *refusals] == ["store_closed"] * 4 + [NOT_FOUND]


def test_a_one_shot_command_refuses_connection_local_and_says_why():
    refusal = OneShot().refusal("chain.reserve", scope=SCOPE, policy=LOCAL)
    assert (refusal["error"], "lifeloop serve" in refusal["reason"]) == ("invalid_policy", True)


def test_a_full_connection_forgets_its_oldest_turn(limited):
    chains, (a, b, c) = limited(chain_max_records=2), ("resp_" + letter * 22 for letter in "ABC")
    for response_id, parent in ((a, None), (b, a), (c, b)):
        chains("commit", response_id, previous_response_id=parent, policy=LOCAL)
    assert chains.refusal("get", a) == chains.refusal("materialize", c) == NOT_FOUND
    assert chains("get", c)["chain_depth"] == 3
    assert (
        chains.refusal("reserve", scope={"tenant_id": "other"}, policy=LOCAL)
        == "storage_limit_exceeded"
    )


def test_a_local_turn_cannot_hide_another_scopes_or_defeat_its_delete(chains, limited):
    stored = chains.turn("mine")
    chains("commit", stored, scope={"tenant_id": "other"}, policy=LOCAL)
    assert chains.texts(chains.turn("more", after=stored)) == ["mine", "more"]
    chains("delete", stored)
    assert limited().refusal("get", stored) == NOT_FOUND
