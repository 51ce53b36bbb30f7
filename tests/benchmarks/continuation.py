import os
import signal
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import diskcache
import redis
from langgraph.store.sqlite import SqliteStore

from benchmarks.measure import (
    IMPORT_MSGSPEC,
    Wire,
    command,
    compare,
    encode,
    fill_threads,
    one_shot,
    row,
    show,
)
from lifeloop.continuation.entry_file import ATTRIBUTE, crcs_of, save_checksum
from support.doors import MIB, b64, wait_until

BLOB = os.urandom(1024)
KEYS = [f"k{number}" for number in range(64)]


def start_redis(scratch, stack):
    socket = scratch / "redis.sock"
    flags = f"--port 0 --unixsocket {socket} --appendonly yes --appendfsync always --dir {scratch}"
    server = subprocess.Popen(["redis-server", *flags.split()], stdout=subprocess.DEVNULL)
    stack.enter_context(server)
    stack.callback(server.kill)
    wait_until(socket.exists)
    return redis.Redis(unix_socket_path=str(socket))


def redis_pipeline(client, name, *arguments):
    pipeline = client.pipeline(transaction=False)
    for key in KEYS:
        getattr(pipeline, name)(key, *arguments)
    pipeline.execute()


def put(wire):
    return lambda: wire.call("continuation.put", thread="t0", key="k0", blob=BLOB)


def get(wire):
    return lambda: wire.call("continuation.get", thread="t0", key="k0")


def pipelined(wire, method, **params):
    requests = b"".join(encode(method, thread="t0", key=key, **params) for key in KEYS)
    return lambda: wire.pipeline(requests, len(KEYS))


def run(scratch):
    with ExitStack() as stack:
        beside_peers(scratch, stack)
    among_many(scratch)
    checksums(scratch)
    with Wire() as ours:
        blob = os.urandom(16 * MIB)
        for _ in range(5):
            ours.call("continuation.put", thread="big", key="k", blob=blob)
            ours.call("continuation.get", thread="big", key="k")
        row("Peak memory with 16 MiB blobs", f"{ours.peak_mib():.0f} MiB")
    endings()


def beside_peers(scratch, stack):
    (scratch / "floor/t0").mkdir(parents=True)
    floor_program = [sys.executable, Path(__file__).with_name("floor.py"), scratch / "floor"]
    ours, floor = stack.enter_context(Wire()), stack.enter_context(Wire(program=floor_program))
    server = start_redis(scratch, stack)
    graph = stack.enter_context(SqliteStore.from_conn_string(str(scratch / "graph.db")))
    cache = stack.enter_context(closing(diskcache.Cache(scratch / "cache")))
    value = {"blob": b64(BLOB)}
    peers = {
        "floor": put(floor),
        "Redis": lambda: server.set("k0", BLOB),
        "SqliteStore, in process": lambda: graph.put(("t0",), "k0", value),
        "diskcache, in process and unsynced": lambda: cache.set("k0", BLOB),
    }
    compare("1 KiB durable put", put(ours), peers, 100)
    peers = {
        "floor": get(floor),
        "Redis": lambda: server.get("k0"),
        "SqliteStore, in process": lambda: graph.get(("t0",), "k0"),
        "diskcache, in process": lambda: cache.get("k0"),
    }
    compare("1 KiB get", get(ours), peers, 1000)
    peers = {
        "floor": pipelined(floor, "continuation.put", blob=BLOB),
        "Redis": lambda: redis_pipeline(server, "set", BLOB),
    }
    puts = pipelined(ours, "continuation.put", blob=BLOB)
    # Long turns, so that freeing the last replaced files hardly spills into the next contender's.
    compare("Pipelined put, 64 keys", puts, peers, 15, per=64)
    peers = {
        "floor": pipelined(floor, "continuation.get"),
        "Redis": lambda: redis_pipeline(server, "get"),
    }
    compare("Pipelined get, 64 deep", pipelined(ours, "continuation.get"), peers, 40, per=64)
    once = one_shot("continuation", "get", "--thread", "t0", "--key", "k0")
    compare("One-shot get", once, {"`import msgspec`": command(*IMPORT_MSGSPEC)}, 3)


def among_many(scratch):
    fill_threads(scratch / "many", 1, 100_000)
    fill_threads(scratch / "few", 1, 100)
    with Wire("--state-dir", "many") as many, Wire("--state-dir", "few") as few:
        compare("Put among 100,000", put(many), {"among 100": put(few)}, 100)
        compare("Get among 100,000", get(many), {"among 100": get(few)}, 1000)


def checksums(scratch):
    """What an entry's checksum costs: to make and set it, and to check it."""
    with Wire("--state-dir", "checked") as ours, open(scratch / "sample", "wb") as sample:
        for size, blob, calls in (("1 KiB", BLOB, 100), ("16 MiB", os.urandom(16 * MIB), 1)):
            store = partial(ours.call, "continuation.put", thread="t", blob=blob)
            read = partial(ours.call, "continuation.get", thread="t")

            def make_one(blob=blob):
                save_checksum(sample.fileno(), b"", len(blob), crcs_of(blob))

            whole = {"the whole put": partial(store, key="with")}
            compare(f"Making a checksum, {size}", make_one, whole, calls, rounds=7)
            store(key="without")
            os.removexattr(scratch / "checked/continuation/t/without", ATTRIBUTE)
            unchecked = {"without": partial(read, key="without")}
            compare(f"Get with a checksum, {size}", partial(read, key="with"), unchecked, calls)


def endings():
    for name, end in {
        "the end of input": lambda process: process.stdin.close(),
        "SIGTERM": lambda process: process.send_signal(signal.SIGTERM),
    }.items():
        times = []
        for _ in range(5):
            with Wire() as ours:
                put(ours)()
                start = time.perf_counter()
                end(ours.process)
                ours.process.wait()
                times.append(time.perf_counter() - start)
        row(f"Exit after {name}", show(statistics.median(times)))
