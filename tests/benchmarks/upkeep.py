"""Jobs that walk the whole store. The quick ones take turns, and the long ones run once."""

import os
import time

from benchmarks.measure import Wire, fill_threads, medians, row, show

FEW, MANY = 10_000, 100_000
QUICK_JOBS = ("continuation.threads", "continuation.gc", "check")


def timed(state, method, **params):
    """Seconds and peak MiB of one call, in a sidecar of its own."""
    os.sync()
    with Wire("--state-dir", state) as wire:
        wire.call("sidecar.info")
        start = time.perf_counter()
        wire.call(method, **params)
        return time.perf_counter() - start, wire.peak_mib()


def show_growth(method, few_s, many_s, peak):
    ours, beside = f"{show(many_s)}, {peak:.0f} MiB", f"{FEW:,}: {show(few_s)}"
    row(f"`{method}`, {MANY:,} entries", ours, beside, f"{many_s / few_s:.1f}")


def take_turns(method):
    with Wire("--state-dir", f"from{FEW}") as few, Wire("--state-dir", f"from{MANY}") as many:
        # Ten small calls last as long as one large, so a noisy moment is as likely to hit either.
        contenders = {
            FEW: lambda: [few.call(method) for _ in range(10)],
            MANY: lambda: many.call(method),
        }
        times = medians(contenders, calls=1, rounds=3)
        show_growth(method, times[FEW] / 10, times[MANY], many.peak_mib())


def run(scratch):
    for entries in (FEW, MANY):
        fill_threads(scratch / f"from{entries}", 1, entries)
    for method in QUICK_JOBS:
        take_turns(method)
    seconds = {}
    for method, state in {"export": "from", "import": "to"}.items():
        few_s, _ = timed(f"{state}{FEW}", method, path="few.tar")
        seconds[method], peak = timed(f"{state}{MANY}", method, path="many.tar")
        show_growth(method, few_s, seconds[method], peak)
    row(
        "",
        "",
        f"`export`: {show(seconds['export'])}",
        f"{seconds['import'] / seconds['export']:.1f}",
    )
