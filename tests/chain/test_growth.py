"""A call's work does not grow with what is stored. Work is counted, and never timed."""

from collections import Counter

import pytest

from lifeloop.chain.placement import Stores
from lifeloop.chain.store.queries import Table
from support.chains import NOT_FOUND, Chains, said
from support.doors import Local

BOUND = {"provider_bound": True, "provider_id": "p", "model": "m"}
IN_MEMORY = {"mode": "connection_local"}


@pytest.fixture
def reads(monkeypatch):
    """Counts the rows that each of the table's reads gives."""
    counts = Counter()

    def count(name):
        read = getattr(Table, name)

        def counted(*arguments):
            rows = read(*arguments)
            counts[name] += len(rows)
            return rows

        monkeypatch.setattr(Table, name, counted)

    for name in ("ancestry", "_stored_turns", "holders_of"):
        count(name)
    return counts


def chain_of(chains, length, after=None, **fields):
    ids = [after]
    for _ in range(length):
        ids.append(chains.turn("a", after=ids[-1], **fields))
    return ids[1:]


def commit_refusal(chains, parent_id, policy=None, **fields):
    reserved = chains.reserve(**policy or {})
    return chains.refusal("commit", reserved, previous_response_id=parent_id, **fields)


@pytest.mark.parametrize(
    "fields",
    [{}, {"lineage": BOUND}, {"policy": IN_MEMORY}, {"input_items": [{"id": "msg_0"}]}],
    ids=["plain", "bound", "in memory", "referring"],
)
def test_a_commit_reads_as_much_at_any_depth(chains, reads, fields):
    root = chains.turn(output_items=[said("a") | {"id": "msg_0"}])
    costs = []
    for length in (5, 50):
        tip = chain_of(chains, length, root, **fields)[-1]
        reads.clear()
        chains.turn("b", after=tip, **fields)
        costs.append(reads.total())
    assert 0 < costs[1] <= costs[0]


def test_a_break_costs_another_chain_one_whole_walk(chains, reads):
    tip = chain_of(chains, 40)[-1]
    chains("delete", chain_of(chains, 2)[0])
    tip = chains.turn("b", after=tip)
    reads.clear()
    chains.turn("c", after=tip)
    assert reads["ancestry"] == 2


@pytest.mark.parametrize("deleted", [[0], [3], [1, 2], [2, 1], [0, 1, 2, 3]], ids=str)
def test_a_commit_is_refused_once_another_sidecar_has_broken_its_chain(chains, deleted):
    ids = chain_of(chains, 7)
    for index in deleted:
        Chains(Local())("delete", ids[index])
    assert commit_refusal(chains, ids[-1]) == NOT_FOUND
    assert commit_refusal(chains, ids[-1]) == NOT_FOUND


def test_a_break_is_still_seen_when_an_earlier_one_and_a_fork_have_gone(chains):
    first, orphan = chain_of(chains, 2)
    chains("delete", first)
    ids = chain_of(chains, 6)
    fork = chains.turn("x", after=ids[1])
    for response_id in (orphan, ids[1], fork):
        chains("delete", response_id)
    assert commit_refusal(chains, ids[-1]) == NOT_FOUND


def test_a_chain_in_memory_is_broken_when_its_stored_start_is_reclaimed(local, chains):
    root = chains.turn("a", policy={"ttl_s": 5})
    tip = chain_of(chains, 5, root, policy=IN_MEMORY)[-1]
    local.now += 5
    chains.reserve()
    assert commit_refusal(chains, tip, IN_MEMORY) == NOT_FOUND


def test_a_binding_far_back_still_refuses_another_backend(chains):
    tip = chain_of(chains, 6, chains.turn("a", lineage=BOUND))[-1]
    assert commit_refusal(chains, tip, lineage=BOUND | {"model": "n"}) == "lineage_mismatch"


def test_an_id_that_is_used_again_in_memory_keeps_nothing_of_its_old_chain(chains):
    first, second = chain_of(chains, 2, policy=IN_MEMORY, lineage=BOUND)
    chains("delete", second)
    chains("delete", first)
    chains("commit", first, policy=IN_MEMORY)
    child = chains.turn("b", after=first, policy=IN_MEMORY, lineage=BOUND | {"model": "n"})
    assert chains.texts(child) == ["b"]


def test_the_note_of_a_break_goes_with_the_broken_chain(local, chains):
    for response_id in chain_of(chains, 3):
        chains("delete", response_id)
    with local.context.shared(Stores).persistent.read() as tx:
        assert tx.value("SELECT count(*) FROM chain_items") == 0


@pytest.mark.parametrize("method", ["resolve", "commit"])
def test_references_that_alternate_read_each_turn_and_look_up_each_id_once(chains, reads, method):
    ids = [f"msg_{number}" for number in range(20)]
    for half in (ids[::2], ids[1::2]):
        chains.turn(output_items=[said(item_id) | {"id": item_id} for item_id in half])
    references = [{"id": item_id} for item_id in ids * 2]
    if method == "resolve":
        items = chains("resolve", request={"input": references})["input_items"]
        cost = dict(reads)
    else:
        stored = chains.turn(input_items=references)
        cost = dict(reads)
        items = chains("get", stored)["input_items"]
    assert [item["content"] for item in items] == ids * 2
    assert cost["_stored_turns"] == 2
    assert cost["holders_of"] == 20


def test_a_reused_id_is_still_found_far_back_in_its_own_chain(chains):
    root = chains.turn(output_items=[said("ours") | {"id": "msg_0"}])
    chain_of(chains, 3, output_items=[said("theirs") | {"id": "msg_0"}])
    stored = chains.turn(after=chain_of(chains, 8, root)[-1], input_items=[{"id": "msg_0"}])
    assert chains.texts(stored)[-1] == "ours"


def test_closing_a_scope_takes_as_many_steps_however_much_memory_holds(local, chains):
    def steps_to_close():
        steps = []
        memory = local.context.shared(Stores).memory
        with memory.read() as tx:
            tx._connection.set_progress_handler(lambda: steps.append(1), 1)
        Chains(local, {"tenant_id": "other"})("close")
        return len(steps)

    chain_of(chains, 4, policy=IN_MEMORY)
    among_few = steps_to_close()
    chain_of(chains, 36, policy=IN_MEMORY)
    assert 0 < steps_to_close() <= among_few * 2


@pytest.mark.parametrize("on_each_database", ["sqlite"], indirect=True)
def test_a_commit_is_refused_once_a_repair_has_dropped_a_turn_of_its_chain(local, chains):
    tip = chain_of(chains, 6)[-1]
    with local.context.shared(Stores).persistent.write("") as tx:
        tx.run("UPDATE chain_records SET input_items = ? WHERE depth = 2", b"[]")
    Local().call("repair")
    assert commit_refusal(chains, tip) == NOT_FOUND


def test_a_chain_that_is_imported_without_its_start_is_known_to_be_broken(local, chains):
    ids = chain_of(chains, 7)
    chains("delete", ids[0])
    local.call("export", path="backup.tar")
    for response_id in reversed(ids[1:]):
        chains("delete", response_id)
    local.call("import", path="backup.tar")
    assert commit_refusal(chains, ids[-1]) == NOT_FOUND
    assert local.call("check")["ok"]
