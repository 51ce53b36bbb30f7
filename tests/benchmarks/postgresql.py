import statistics
import time
from contextlib import ExitStack
from functools import partial

from benchmarks.chain import turn
from benchmarks.measure import Wire, compare, row
from benchmarks.work import Agent, compare_writes
from support.doors import together
from support.postgres import private_server

CYCLES = 60


def writes_a_second(agents):
    def cycle(agent):
        for _ in range(CYCLES):
            agent.add(), agent.claim(), agent.complete()

    start = time.perf_counter()
    together(*(partial(cycle, agent) for agent in agents))
    return 3 * CYCLES * len(agents) / (time.perf_counter() - start)


def run(scratch):
    with private_server() as server, ExitStack() as stack:
        flags = ["--database-url", server.url, "--state-dir"]
        wires = [stack.enter_context(Wire(*flags, f"machine{n}")) for n in range(4)]
        local = stack.enter_context(Wire())
        compare_writes(
            Agent(wires[0], "g", 1000), {"SQLite": Agent(local, "g", 1000)}, "on a local server"
        )
        compare(
            "Reserve and commit on it", lambda: turn(wires[0]), {"SQLite": lambda: turn(local)}, 20
        )
        agents = [Agent(wire, "g", 0, f"agent{n}") for n, wire in enumerate(wires)]
        rounds = [{count: writes_a_second(agents[:count]) for count in (1, 2, 4)} for _ in range(5)]
        for count in (1, 2, 4):
            rate = statistics.median(each[count] for each in rounds)
            row(f"{count} sidecar(s) on one goal", f"{rate:.0f} writes a second")
