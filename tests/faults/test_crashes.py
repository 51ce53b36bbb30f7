"""Killed processes and lost power."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time

import msgspec
import pytest

from support.doors import Local, b64, cli, request, wait_until
from support.faults import RENAME, disk_image, injecting, mounted, strace
from support.needs import program

PUT = ("continuation", "put", "--thread", "t", "--key", "k")


@pytest.mark.parametrize(
    ("calls", "nth", "survivor"),
    [
        ("flock", 1, b"old"),
        ("write", 1, b"old"),
        ("write", 2, b"old"),
        ("fsync", 1, b"old"),
        (RENAME, 1, b"old"),
        ("fsync", 2, b"new"),
        ("write", 3, b"new"),
    ],
)
def test_a_put_killed_at_each_step_leaves_one_whole_write(local, state, calls, nth, survivor):
    local.put("k", b"old")
    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    killed = cli(*PUT, stdin=b"new", prefix=injecting(calls, f"signal=KILL:when={nth}"), env=quiet)
    assert (killed.returncode, killed.stdout) == (-signal.SIGKILL, b"")
    assert local.get("k") == survivor
    assert local.call("check")["ok"]
    local.call("continuation.gc")
    assert os.listdir(state / "continuation/t") == ["k"]


# Forks a real sidecar for each line that it reads, since 200 cold starts would take a minute.
NURSERY = """
import os, signal, sys
import lifeloop.continuation.routes, lifeloop.server.lifetime, anyio._backends._asyncio
from lifeloop.cli.commands import run_command
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for _ in sys.stdin:
    if not os.fork():
        os.dup2(os.open("in", os.O_RDONLY), 0)
        os.dup2(os.open("out", os.O_WRONLY), 1)
        os._exit(run_command([], ["serve"]))
"""


def versioned(version):
    return b"%08d" % version * (1 + version % 7 * 2000)


def test_two_hundred_random_kills_lose_no_acknowledged_put(local):
    chance = random.Random(3)
    acknowledged, cut_short = {}, 0
    with subprocess.Popen([sys.executable, "-c", NURSERY], stdin=subprocess.PIPE) as nursery:
        for round_number in range(200):
            os.mkfifo("in"), os.mkfifo("out")
            os.write(nursery.stdin.fileno(), b"\n")
            with open("in", "wb", buffering=0) as requests, open("out", "rb") as replies:
                requests.write(msgspec.json.encode(request("sidecar.info")) + b"\n")
                pid = msgspec.json.decode(replies.readline())["result"]["pid"]
                versions = range(6 * round_number, 6 * round_number + 6)
                for version in versions:
                    params = {
                        "thread": "t",
                        "key": f"k{version % 3}",
                        "blob": b64(versioned(version)),
                    }
                    requests.write(
                        msgspec.json.encode(request("continuation.put", params, version)) + b"\n"
                    )
                answered = [replies.readline() for _ in range(chance.randrange(5))]
                time.sleep(chance.random() / 500)
                os.kill(pid, signal.SIGKILL)
                answered += replies.readlines()
            os.remove("in"), os.remove("out")
            cut_short += len(answered) < len(versions)
            for reply in map(msgspec.json.decode, answered):
                assert reply["result"]["status"] == "ok"
                acknowledged[f"k{reply['id'] % 3}"] = reply["id"]
            for key, version in acknowledged.items():
                stored = local.get(key)
                assert int(stored[:8]) >= version
                assert stored == versioned(int(stored[:8]))
    assert cut_short
    assert local.call("check")["ok"]


def test_the_reply_comes_after_write_sync_rename_and_folder_sync(spawn, state, tmp_path):
    trace = tmp_path / "trace"
    sidecar = spawn(prefix=strace("-y", "-e", f"trace=write,fsync,{RENAME}", output=trace))
    sidecar.put("k", b"payload")
    sidecar.finish()
    wait_until(lambda: "jsonrpc" in trace.read_text())
    steps = [
        rf"fsync\(\d+<{tmp_path}/state>",
        rf"fsync\(\d+<{state}>",
        rf"fsync\(\d+<{state}/continuation>",
        r'write\(\d+<[^>]*lifeloop-tmp-\w+>, "payload"',
        r"fsync\(\d+<[^>]*lifeloop-tmp-",
        r'rename\w*\([^\n]*"k"',
        rf"fsync\(\d+<{state}/continuation/t>",
        r"write\([^\n]*jsonrpc",
    ]
    assert re.search(".*".join(steps), trace.read_text(), re.DOTALL)


def test_a_disk_copied_at_the_reply_holds_every_acknowledged_put(spawn, tmp_path):
    image, copy = disk_image(tmp_path / "disk", "mkfs.ext4"), tmp_path / "copy"
    with mounted(tmp_path / "live", "-o", "loop,commit=600", image) as live:
        sidecar = spawn("--state-dir", live / "new" / "state")
        sidecar.put("dropped", b"", "t0")
        for number in range(12):
            sidecar.put(f"k{number % 6}", b"%d" % number, f"t{number % 3}")
        sidecar.call("continuation.drop", thread="t0", key="dropped")
        shutil.copyfile(image, copy)
        sidecar.kill()
    assert subprocess.run([program("e2fsck"), "-fy", copy], capture_output=True).returncode < 4
    with mounted(tmp_path / "after", "-o", "loop", copy) as after:
        store = Local(state_dir=after / "new" / "state")
        assert [int(store.get(f"k{n % 6}", f"t{n % 3}")) for n in range(6, 12)] == [*range(6, 12)]
        assert store.get("dropped", "t0") is None


def test_a_notebook_write_is_answered_after_its_folder_is_synced(spawn, project, tmp_path):
    trace = tmp_path / "trace"
    sidecar = spawn(prefix=strace("-y", "-e", f"trace=write,fsync,{RENAME}", output=trace))
    sidecar.call("notebook.focus.set", body="Ship it")
    sidecar.finish()
    wait_until(lambda: "jsonrpc" in trace.read_text())
    steps = [
        r"fsync\(\d+<[^>]*lifeloop-tmp-",
        r'rename\w*\([^\n]*"focus.md"',
        rf"fsync\(\d+<{project}/.crewhaus/state/default>",
        r"write\([^\n]*jsonrpc",
    ]
    assert re.search(".*".join(steps), trace.read_text(), re.DOTALL)
