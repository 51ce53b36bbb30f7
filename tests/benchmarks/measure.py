"""Timing, and a client thin enough that the server is what gets measured."""

import os
import statistics
import subprocess
import sys
import time

import msgspec

from support.doors import LIFELOOP, request
from support.raw import RawProcess

IMPORT_MSGSPEC = [sys.executable, "-c", "import msgspec"]


def medians(contenders, calls, rounds=15):
    """Seconds a call for each contender. They take turns, so a noisy moment hits them all."""
    times = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, call in contenders.items():
            start = time.perf_counter()
            for _ in range(calls):
                call()
            times[name].append((time.perf_counter() - start) / calls)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def show(seconds):
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.3g} ms"


def row(measure, ours, beside="", ratio=""):
    print(f"| {measure} | {ours} | {beside} | {ratio} |", flush=True)


def compare(measure, ours, others, calls, *, per=1, rounds=15):
    times = medians({"": ours, **others}, calls, rounds)
    for name in others:
        ratio = f"{times[''] / times[name]:.2f}"
        row(measure, show(times[""] / per), f"{name}: {show(times[name] / per)}", ratio)
        measure = ""


def command(*arguments, stdin=b""):
    return lambda: subprocess.run(arguments, input=stdin, capture_output=True, check=True)


def one_shot(*arguments, stdin=b""):
    return command(LIFELOOP, *arguments, stdin=stdin)


def encode(method, **params):
    return msgspec.json.encode(request(method, params)) + b"\n"


class Wire(RawProcess):
    def __init__(self, *flags, program=None):
        super().__init__(program or [LIFELOOP, "serve", *flags])

    def call(self, method, /, **params):
        return self.pipeline(encode(method, **params), 1)[0]

    def pipeline(self, requests, count):
        self.write(requests)
        return [msgspec.json.decode(self.process.stdout.readline())["result"] for _ in range(count)]


def fill_threads(state, threads, keys):
    """Entries written straight to disk, since syncing each would take minutes."""
    metadata = b'{"schema_version":"lifeloop.continuation.v0.1","client_id":"c",'
    metadata += b'"written_at_epoch_s":1,"ttl_s":null}'
    entry = len(metadata).to_bytes(4) + metadata + bytes(1024)
    for thread in range(threads):
        folder = state / "continuation" / f"t{thread}"
        folder.mkdir(parents=True)
        for key in range(keys):
            (folder / f"k{key}").write_bytes(entry)
    os.sync()
