import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from lifeloop.adapters.langgraph import LifeloopSaver
from lifeloop_protocol.errors import StorageFailure


def config(thread_id="t"):
    return {"configurable": {"thread_id": thread_id}}


class State(TypedDict):
    log: Annotated[list, operator.add]


def chain(state_type, *nodes):
    graph = StateGraph(state_type).add_sequence([(f"n{n}", node) for n, node in enumerate(nodes)])
    return graph.add_edge(START, "n0")


def test_the_conformance_suite_passes_with_every_optional_capability():
    @checkpointer_test(name="Lifeloop")
    async def saver():
        yield LifeloopSaver()

    results = asyncio.run(validate(saver)).results
    assert {name: each.failures for name, each in results.items() if not each.passed} == {}
    assert all(each.tests_passed for each in results.values())
    assert {"prune", "copy_thread", "delete_for_runs"} <= results.keys()


def test_nested_interrupts_and_parallel_tasks_go_as_with_langgraphs_own_saver():
    def ask(state):
        return {"log": [interrupt("first?"), interrupt("second?")]}

    inner = chain(State, ask).compile()
    for _ in range(3):  # So deep that its namespace is shortened.
        inner = chain(State, inner).compile()
    graph = chain(State, inner)
    for name in "xyz":
        graph.add_node(name, lambda state, name=name: {"log": [name]}).add_edge(START, name)

    async def story(saver):
        compiled = graph.compile(saver)
        await compiled.ainvoke({"log": []}, config())
        await compiled.ainvoke(Command(resume="one"), config())
        result = compiled.invoke(Command(resume="two"), config())
        history = [(each.values, each.next) for each in compiled.get_state_history(config())]
        ids = [each.checkpoint["id"] async for each in saver.alist(config())]
        return result, history, len(ids), len([*saver.list(config(), limit=3)])

    assert asyncio.run(story(LifeloopSaver())) == asyncio.run(story(InMemorySaver()))


def test_any_ids_are_kept_apart_and_come_back_whole():
    ids = ["a/b", "Ann", "ann", "", "é" * 500 + "1", "é" * 500 + "2"]
    saver = LifeloopSaver()
    graph = chain(State, lambda state: {}).compile(saver)
    for thread_id in ids:
        graph.invoke({"log": [thread_id]}, config(thread_id))
    assert [graph.get_state(config(each)).values["log"] for each in ids] == [[i] for i in ids]
    assert {each.config["configurable"]["thread_id"] for each in saver.list(None)} == set(ids)


def extend(log, batches):
    return log + [item for batch in batches for item in batch]


class Deltas(TypedDict):
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=7)]
    unused: Annotated[list, DeltaChannel(extend)]


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_pruning_keeps_what_a_delta_channel_is_rebuilt_from(durability):
    saver = LifeloopSaver()
    graph = chain(Deltas, lambda state: {"log": ["b"]}).compile(saver)
    for turns in range(1, 17):
        asyncio.run(graph.ainvoke({"log": ["a"]}, config(), durability=durability))
        saver.prune(["t"])
        assert graph.get_state(config()).values["log"] == ["a", "b"] * turns
        assert len([*saver.list(config())]) <= 12


def test_a_forked_delta_channel_is_rebuilt_as_by_langgraphs_own_saver():
    def story(saver):
        graph = chain(Deltas, lambda state: {"log": ["b"]}).compile(saver)
        graph.invoke({"log": ["first"]}, config())
        earlier = graph.get_state(config()).config
        graph.invoke({"log": ["abandoned"]}, config())
        graph.invoke({"log": ["second"]}, earlier)
        graph.update_state(config(), {"log": ["edited"]})
        return [each.values for each in graph.get_state_history(config())]

    assert story(LifeloopSaver()) == story(InMemorySaver())


def test_a_delta_channel_that_lacks_an_ancestor_raises(state):
    graph = chain(Deltas, lambda state: {"log": ["b"]}).compile(LifeloopSaver())
    for _ in range(2):
        graph.invoke({"log": ["a"]}, config())
    sorted(state.glob("continuation/*/*.checkpoint"))[2].unlink()
    with pytest.raises(StorageFailure, match="lacks checkpoint"):
        graph.get_state(config())


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_delta_channel_that_lacks_any_tasks_writes_raises_or_is_whole(state, durability):
    graph = chain(Deltas, lambda state: {"log": [interrupt("?")]})
    graph.add_node("beside", lambda state: {"log": ["b"]}).add_edge(START, "beside")
    for given in ({"log": ["a"]}, Command(resume="c")):  # Each has a new saver, as after a restart.
        compiled = graph.compile(LifeloopSaver())
        whole = compiled.invoke(given, config(), durability=durability)
    raised = 0
    for path in sorted(state.glob("continuation/*/*.writes.*")):
        aside = path.rename(state / "aside")
        try:
            assert compiled.get_state(config()).values == whole
        except StorageFailure:
            raised += 1
        aside.rename(path)
    assert raised


def test_a_run_that_a_later_one_is_built_from_is_not_deleted():
    saver = LifeloopSaver()
    graph = chain(Deltas, lambda state: {}).compile(saver)
    for run_id in "abc":
        graph.invoke({"log": [run_id]}, config() | {"metadata": {"run_id": run_id}})
    with pytest.raises(ValueError, match="built from run a"):
        saver.delete_for_runs(["a", "c"])
    assert graph.get_state(config()).values["log"] == ["a", "b", "c"]
    saver.delete_for_runs(["b", "c"])
    assert graph.get_state(config()).values["log"] == ["a"]


def test_all_threads_are_listed_newest_first():
    saver = LifeloopSaver()
    graph = chain(State, lambda state: {}).compile(saver)
    for thread_id in "bacb":
        graph.invoke({"log": []}, config(thread_id))
    inputs = saver.list(None, filter={"source": "input"}, limit=3)
    assert [each.config["configurable"]["thread_id"] for each in inputs] == ["b", "c", "a"]


def test_a_thread_from_langgraphs_own_saver_goes_on():
    graph = chain(State, lambda state: {"log": [interrupt("?")]}, lambda state: {"log": ["c"]})
    old, new = InMemorySaver(), LifeloopSaver()
    graph.compile(old).invoke({"log": ["a"]}, config())
    newest = old.get_tuple(config())
    new.put(newest.parent_config, newest.checkpoint, newest.metadata, {})
    assert graph.compile(new).invoke(Command(resume="b"), config())["log"] == ["a", "b", "c"]


@pytest.mark.parametrize("newest", ["*.checkpoint", "*.writes.*"])
def test_damage_raises_and_no_older_state_is_served(state, newest):
    graph = chain(State, lambda state: {"log": [interrupt("?")]}).compile(LifeloopSaver())
    graph.invoke({"log": []}, config())
    max((state / "continuation/langgraph.t").glob(newest)).write_bytes(b"damaged")
    with pytest.raises(StorageFailure, match=r"langgraph\.t"):
        graph.get_state(config())


def test_a_copy_can_be_repeated_and_never_merges_into_another_thread():
    saver = LifeloopSaver()
    graph = chain(State, lambda state: {}).compile(saver)
    for thread_id in "ba":
        graph.invoke({"log": [thread_id]}, config(thread_id))
    for _ in range(2):
        saver.copy_thread("a", "new")
    with pytest.raises(ValueError, match="checkpoints of its own"):
        saver.copy_thread("a", "b")
    assert [graph.get_state(config(each)).values["log"] for each in ("new", "b")] == [["a"], ["b"]]
