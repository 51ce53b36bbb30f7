"""Real processes against each other."""

import fcntl
import hashlib
import os
import random
import signal
import subprocess
import sys
from itertools import count
from threading import Barrier, Event

from support.doors import OneShot, Sidecar, allowing, cli, together


def sha256(blob):
    return hashlib.sha256(blob).hexdigest()


def test_eight_writers_meet_no_torn_read_and_no_spurious_failure(spawn):
    writers = [spawn() for _ in range(6)] + [OneShot(), OneShot()]
    finished = Event()

    def write(door, number):
        rounds = 8 if isinstance(door, OneShot) else 150
        sizes = random.Random(number)
        for _ in range(rounds):
            size = sizes.randrange(1, 50_000)
            door.put("shared", bytes([number]) * size, "churn", client_id=f"w{number}-{size}")

    def write_all():
        try:
            together(*(lambda n=n, door=door: write(door, n) for n, door in enumerate(writers)))
        finally:
            finished.set()

    def read(door):
        hits = 0
        while not finished.is_set():
            assert "skipped" not in door.call("continuation.list", thread="churn")
            if blob := door.get("shared", "churn"):
                hits += 1
                assert blob == blob[:1] * len(blob)
            with allowing("not_found"):
                entry = door.call("continuation.stat", thread="churn", key="shared")
                assert entry["client_id"].endswith(f"-{entry['size_bytes']}")
        return hits

    def destroy(door):
        while not finished.is_set():
            door.call("continuation.drop_thread", thread="churn")
            door.call("continuation.gc")
            with allowing("client_id_mismatch"):
                door.call("continuation.drop", thread="churn", key="shared", require_client_id="x")

    reader, destroyer = spawn(), spawn()
    assert together(write_all, lambda: read(reader), lambda: destroy(destroyer))[1] > 0


def test_a_guarded_drop_never_takes_another_clients_entry(spawn):
    writer, droppers = spawn(), [spawn(), spawn()]
    finished = Event()

    def write():
        try:
            for _ in range(400):
                writer.put("k", b"theirs", client_id="them")
                writer.put("k", b"mine", client_id="me")
                assert writer.get("k") == b"mine"
        finally:
            finished.set()

    def drop(door):
        while not finished.is_set():
            with allowing("client_id_mismatch"):
                door.call("continuation.drop", thread="t", key="k", require_client_id="them")

    together(write, *(lambda door=door: drop(door) for door in droppers))


def test_conditional_increments_lose_none(spawn):
    def increment(door):
        done = count(1)
        while True:
            old = door.get("n")
            with allowing("precondition_failed"):
                door.put("n", b"%d" % (int(old) + 1), if_sha256=sha256(old))
                if next(done) == 100:
                    return

    first, second = spawn(), spawn()
    first.put("n", b"0")
    together(lambda: increment(first), lambda: increment(second))
    assert first.get("n") == b"200"


def test_exactly_one_of_eight_drops_a_token(spawn):
    doors, start = [spawn() for _ in range(8)], Barrier(8)

    def redeem(door):
        token = door.get("token")
        start.wait(30)
        with allowing("precondition_failed"):
            return bool(
                door.call("continuation.drop", thread="t", key="token", if_sha256=sha256(token))
            )
        return False

    for _ in range(20):
        doors[0].put("token", b"once")
        assert sum(together(*(lambda door=door: redeem(door) for door in doors))) == 1


def test_a_stopped_lock_holder_gives_an_error_and_a_killed_one_blocks_nobody(state):
    OneShot().put("k", b"old")
    hold = (
        "import fcntl, os, signal, sys;"
        f"fcntl.flock(os.open(sys.argv[1], 0), {fcntl.LOCK_EX});"
        "os.kill(os.getpid(), signal.SIGSTOP)"
    )
    with subprocess.Popen([sys.executable, "-c", hold, state / "continuation/t"]) as holder:
        try:
            os.waitpid(holder.pid, os.WUNTRACED)
            blocked = cli("continuation", "put", "--thread", "t", "--key", "k", stdin=b"new")
            assert (blocked.returncode, b"stopped or stuck" in blocked.stderr) == (3, True)
            assert os.listdir(state / "continuation/t") == ["k"]
            assert OneShot().get("k") == b"old"
        finally:
            holder.send_signal(signal.SIGKILL)
    with Sidecar() as sidecar:
        sidecar.put("k", b"new")
        assert sidecar.get("k") == b"new"
