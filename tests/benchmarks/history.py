"""A thread as a conversation: its ranges and appends, and LangGraph on top of it."""

import os
import statistics
import time
from itertools import count
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from benchmarks.measure import Wire, compare, encode, medians, row, show
from lifeloop.adapters.langgraph import LifeloopSaver

BLOB = os.urandom(1024)
STEPS_A_RUN = 20


def run(scratch):
    for entries in (1000, 10_000):
        with Wire("--state-dir", f"state-{entries}") as wire:
            ranges(wire, entries)
    for steps in (1000, 10_000):
        langgraph(scratch, steps)


def ranges(wire, entries):
    numbers = count()

    def appending():
        params = {"prefix": "m.", "blob": BLOB, "operation_id": str(next(numbers))}
        return encode("continuation.append", thread="t", **params)

    def append():
        return wire.pipeline(appending(), 1)[0]

    def put():
        wire.call("continuation.put", thread="t", key=f"k{next(numbers)}", blob=BLOB)

    def newest():
        wire.call("continuation.list", thread="t", reverse=True, limit=1, include_blobs=True)

    def everything():
        page = {"next_cursor": None}
        while "next_cursor" in page:
            cursor = page["next_cursor"]
            page = wire.call("continuation.list", thread="t", include_blobs=True, cursor=cursor)

    key = [append()["key"] for _ in range(entries)][-1]
    get = {"one get": lambda: wire.call("continuation.get", thread="t", key=key)}
    compare(f"The newest of {entries:,}", newest, get, 200)
    # A write makes the sidecar read the thread's names again.
    changed, alone = [], []
    for _ in range(50):
        for times, call in ((changed, newest), (alone, get["one get"])):
            wire.call("continuation.put", thread="t", key="a", blob=BLOB)
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    ours, theirs = statistics.median(changed), statistics.median(alone)
    row(
        "The same, just after a write",
        show(ours),
        f"one get: {show(theirs)}",
        f"{ours / theirs:.2f}",
    )
    many_gets = {"200 gets": lambda: [get["one get"]() for _ in range(200)]}
    times = medians({"": everything, **many_gets}, 1)
    ours, theirs = times[""], times["200 gets"] / 200
    row(
        f"All {entries:,} with their blobs",
        show(ours),
        f"one get: {show(theirs)}",
        f"{ours / theirs:.0f}",
    )
    compare(f"Append among {entries:,}", append, {"a put of a new key": put}, 10)


class Counter(TypedDict):
    count: int
    text: str


def langgraph(scratch, steps):
    graph = StateGraph(Counter)
    graph.add_node("step", lambda state: {"count": state["count"] + 1, "text": BLOB[:512].hex()})
    graph.add_edge(START, "step")
    graph.add_conditional_edges(
        "step", lambda state: "step" if state["count"] % STEPS_A_RUN else END
    )
    config = {"configurable": {"thread_id": "t"}}
    with SqliteSaver.from_conn_string(str(scratch / f"graph-{steps}.db")) as sqlite:
        ours = graph.compile(LifeloopSaver(state_dir=scratch / f"graph-{steps}"))
        theirs = graph.compile(sqlite)
        for _ in range(steps // STEPS_A_RUN):
            for compiled in (ours, theirs):
                compiled.invoke({"count": 0}, config)
        compare(
            f"A LangGraph step after {steps:,}, in runs of {STEPS_A_RUN}",
            lambda: ours.invoke({"count": 0}, config),
            {"its SQLite saver": lambda: theirs.invoke({"count": 0}, config)},
            1,
            per=STEPS_A_RUN,
        )
