"""Jobs that walk the whole store, once each: they are too long for rounds."""

import time

from benchmarks.measure import Wire, fill_threads, row, show

JOBS = {
    "continuation.threads": {},
    "continuation.gc": {},
    "check": {},
    "export": {"path": "backup.tar", "overwrite": True},
    "import": {"path": "backup.tar"},
}


def run(scratch):
    measured = {}
    for entries in (10_000, 100_000):
        fill_threads(scratch / f"from{entries}", 1, entries)
        for method, params in JOBS.items():
            folder = f"{'to' if method == 'import' else 'from'}{entries}"
            with Wire("--state-dir", folder) as wire:
                wire.call("sidecar.info")
                start = time.perf_counter()
                wire.call(method, **params)
                measured[method, entries] = time.perf_counter() - start, wire.peak_mib()
    for method in JOBS:
        (few_s, _), (many_s, peak) = measured[method, 10_000], measured[method, 100_000]
        ours, beside = f"{show(many_s)}, {peak:.0f} MiB", f"10,000: {show(few_s)}"
        row(f"`{method}`, 100,000 entries", ours, beside, f"{many_s / few_s:.1f}")
