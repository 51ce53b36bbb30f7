"""Puts that are pending together share their syncs, and lose nothing by it."""

import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from lifeloop.storage.folder import Folder
from support.doors import Local, b64, request, wait_until
from support.faults import RENAME, disk_image, injecting, mounted, strace
from support.needs import program


def puts(count, blob=b"new", threads=1, **options):
    """Requests to put k0, k1 and so on, which take turns among the threads t0, t1 and so on."""
    places = [{"thread": f"t{number % threads}", "key": f"k{number}"} for number in range(count)]
    return [
        request("continuation.put", {**place, "blob": b64(blob), **options}, number)
        for number, place in enumerate(places)
    ]


def send_together(sidecar, way, requests):
    """The replies in order of id."""
    if way == "batched":
        sidecar.send(requests)
        return sidecar.receive()
    sidecar.send(*requests)
    return sorted((sidecar.receive() for _ in requests), key=lambda reply: reply["id"])


@pytest.mark.parametrize("way", ["pipelined", "batched"])
def test_puts_that_come_together_sync_each_file_and_then_each_folder_once(spawn, local, way):
    for number in range(6):
        local.put(f"k{number}", b"old", f"t{number % 2}")
    trace = Path("trace").resolve()
    calls = f"trace=write,fsync,fadvise64,{RENAME}"
    sidecar = spawn(prefix=strace("-y", "-e", calls, output=trace))
    send_together(sidecar, way, puts(6, threads=2))
    sidecar.finish()
    wait_until(lambda: "jsonrpc" in trace.read_text())
    steps = {
        "start": r"fadvise64\(",
        "file": r"fsync\(\d+<[^>]*lifeloop-tmp-",
        "rename": r"rename\w*\([^\n]*lifeloop-tmp-",
        "folder": r"fsync\(\d+<[^>]*/t[01]>",
        "reply": r"write\([^\n]*jsonrpc",
    }
    any_step = "|".join(f"(?P<{name}>{pattern})" for name, pattern in steps.items())
    seen = [found.lastgroup for found in re.finditer(any_step, trace.read_text())]
    assert seen[:21] == ["start"] * 6 + ["file"] * 6 + ["rename"] * 6 + ["folder"] * 2 + ["reply"]


@pytest.mark.parametrize(
    ("calls", "nth", "renamed"),
    [("fadvise64", 3, 0), ("fsync", 4, 0), (RENAME, 1, 0), (RENAME, 3, 2), ("fsync", 5, 4)],
)
def test_a_group_killed_at_each_step_leaves_its_first_writes_whole(
    spawn, local, state, calls, nth, renamed
):
    for number in range(4):
        local.put(f"k{number}", b"old", "t0")
    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    sidecar = spawn(prefix=injecting(calls, f"signal=KILL:when={nth}"), env=quiet)
    sidecar.send(puts(4))
    assert sidecar.process.stdout.read() == b""
    stored = [local.get(f"k{number}", "t0") for number in range(4)]
    assert stored == [b"new"] * renamed + [b"old"] * (4 - renamed)
    assert local.call("check")["ok"]
    local.call("continuation.gc")
    assert len(os.listdir(state / "continuation/t0")) == 4


@pytest.mark.parametrize("way", ["pipelined", "batched"])
@pytest.mark.parametrize(
    ("calls", "nth", "failed"),
    [("fsync", 2, [1]), (RENAME, 3, [2]), ("fsync", 6, [1, 3])],
    ids=["a file's sync", "a rename", "a folder's sync"],
)
def test_a_failure_in_a_group_fails_only_what_it_touches(spawn, local, way, calls, nth, failed):
    for number in range(4):
        local.put(f"k{number}", b"old", f"t{number % 2}")
    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    sidecar = spawn(prefix=injecting(calls, f"error=EIO:when={nth}"), env=quiet)
    replies = send_together(sidecar, way, puts(4, threads=2))
    assert [reply["id"] for reply in replies if "error" in reply] == failed
    for number in {0, 1, 2, 3} - {*failed}:
        assert local.get(f"k{number}", f"t{number % 2}") == b"new"


def test_a_batch_of_puts_keeps_its_order_and_its_conditions(sidecar):
    sidecar.put("k1", b"old", "t0")
    first, refused, last = puts(3, b"first", if_absent=True)
    again = puts(1, b"again")[0]
    replies = send_together(sidecar, "batched", [first, refused, again, first, last])
    assert ["result" in reply for reply in replies] == [True, False, True, False, True]
    assert [sidecar.get(f"k{number}", "t0") for number in range(3)] == [b"again", b"old", b"first"]


@pytest.mark.parametrize("limits", [(64, 4096), (256, 256)], ids=["soft", "hard"])
def test_many_puts_at_once_fit_a_low_limit_on_open_files(spawn, limits):
    sidecar = spawn(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits))
    replies = send_together(sidecar, "pipelined", puts(500, threads=500))
    assert all("result" in reply for reply in replies)


@pytest.mark.parametrize("way", ["pipelined", "batched"])
def test_a_disk_copied_at_a_groups_replies_holds_all_of_it(spawn, tmp_path, way):
    image, copy = disk_image(tmp_path / "disk", "mkfs.ext4"), tmp_path / "copy"
    with mounted(tmp_path / "live", "-o", "loop,commit=600", image) as live:
        sidecar = spawn("--state-dir", live / "state")
        send_together(sidecar, way, puts(50, b"old", threads=3))
        send_together(sidecar, way, puts(100, threads=3))
        shutil.copyfile(image, copy)
        sidecar.kill()
    assert subprocess.run([program("e2fsck"), "-fy", copy], capture_output=True).returncode < 4
    with mounted(tmp_path / "after", "-o", "loop", copy) as after:
        store = Local(state_dir=after / "state")
        assert [store.get(f"k{n}", f"t{n % 3}") for n in range(100)] == [b"new"] * 100


def test_an_import_shares_its_syncs_and_is_on_disk_at_its_reply(spawn, local, tmp_path):
    for number in range(150):
        local.put(f"k{number}", b"%d" % number, f"t{number // 100}")
    local.call("export", path="backup.tar")
    image, copy, trace = (
        disk_image(tmp_path / "disk", "mkfs.ext4"),
        tmp_path / "copy",
        tmp_path / "trace",
    )
    with mounted(tmp_path / "live", "-o", "loop,commit=600", image) as live:
        tracing = strace("-y", "-e", "trace=fsync", output=trace)
        sidecar = spawn("--state-dir", live / "state", prefix=tracing)
        assert sidecar.call("import", path="backup.tar")["imported"] == 150
        shutil.copyfile(image, copy)
        sidecar.kill()
    assert len(re.findall(r"fsync\(\d+<[^>]*/t[01]>", trace.read_text())) == 4
    assert subprocess.run([program("e2fsck"), "-fy", copy], capture_output=True).returncode < 4
    with mounted(tmp_path / "after", "-o", "loop", copy) as after:
        store = Local(state_dir=after / "state")
        assert [int(store.get(f"k{n}", f"t{n // 100}")) for n in range(150)] == [*range(150)]


def test_a_stuck_thread_fails_only_its_own_puts_and_is_waited_for_once(sidecar, state):
    sidecar.put("k", b"", "t0")
    with Folder(str(state / "continuation/t0")) as folder, folder.lock(1):
        replies = send_together(sidecar, "batched", puts(8, threads=2))
    assert ["result" in reply for reply in replies] == [False, True] * 4
    waits = [re.search(r"for ([\d.]+) s", reply["error"]["message"])[1] for reply in replies[::2]]
    assert waits == ["5", "0.1", "0.1", "0.1"]
