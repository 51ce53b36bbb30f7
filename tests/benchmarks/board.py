import os
import statistics
import sys
import time
from pathlib import Path

from benchmarks.measure import Wire, command, compare, medians, one_shot, row, show
from benchmarks.work import Agent
from support.screen import Terminal

IDLE_S = 60
COMMITS = 20
IMPORT_TEXTUAL = [sys.executable, "-c", "import textual.app, textual.widgets._input"]


def cpu_s(pid):
    """The processor time of a process and its children so far. It needs Linux."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    own_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return own_s + sum(map(cpu_s, children.split()))


def watch(terminal, seconds):
    deadline = time.monotonic() + seconds
    while (left_s := deadline - time.monotonic()) > 0:
        terminal.read(left_s)


def open_the_screen():
    with Terminal() as terminal:
        terminal.wait_for("Parse the readings")


def run(scratch):
    with Wire() as wire:
        agent = Agent(wire, "g", 10_000)
        for _ in range(4):
            agent.claim()
        importing = {"importing Textual": command(*IMPORT_TEXTUAL)}
        compare("Open the screen among 10,000", open_the_screen, importing, 1, rounds=7)
        status = {"one-shot status": one_shot("work", "status")}
        compare("Piped board among 10,000", one_shot("board"), status, 1, rounds=7)
        times = medians({"whole": lambda: wire.call("work.board")}, 1)
        stamp = wire.call("work.board")["stamp"]
        times |= medians({"same": lambda: wire.call("work.board", unless_stamp=stamp)}, 20)
        ratio = f"{times['same'] / times['whole']:.3f}"
        row("An unchanged board", show(times["same"]), f"whole: {show(times['whole'])}", ratio)

        with Terminal() as terminal:
            terminal.wait_for("Parse the readings")
            delays = []
            for number in range(1, COMMITS + 1):
                watch(terminal, number / 37)  # Commits fall on every part of the polling cycle.
                agent.call("gate.create", text="Print it?")
                start = time.perf_counter()
                terminal.wait_for(f"Needs you {number} ")
                delays.append(time.perf_counter() - start)
            slowest = f"slowest of {COMMITS}: {show(max(delays))}"
            row("From a commit to the screen", show(statistics.median(delays)), slowest)
            if sys.platform == "linux":
                watch(terminal, 1)
                before_s = cpu_s(terminal.process.pid)
                watch(terminal, IDLE_S)
                share = (cpu_s(terminal.process.pid) - before_s) / IDLE_S
                row("Idle for a minute, with its sidecar", f"{share:.1%} of a core")
