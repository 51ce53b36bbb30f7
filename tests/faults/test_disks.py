"""Disks that are full, read-only, failing or blind to case."""

import os
import resource

import pytest

from support.doors import MIB, OneShot, b64, request
from support.faults import RENAME, disk_image, injecting, mounted, run
from support.needs import program
from support.stores import FAMILIES, Stored


def assert_put_fails_cleanly(sidecar, state, cause, survivor=b"old"):
    refusal = sidecar.refusal("continuation.put", thread="t", key="k", blob=b64(b"n" * MIB))
    assert (refusal["error"], cause in refusal["reason"]) == ("storage_failure", True)
    assert sidecar.get("k") == survivor
    assert os.listdir(state / "continuation/t") == ["k"]


@pytest.fixture
def small_disk(tmp_path):
    with mounted(tmp_path / "small", "-t", "tmpfs", "-o", "size=256k", "tmpfs") as disk:
        OneShot("--state-dir", disk).put("k", b"old")
        yield disk


def test_a_full_disk(spawn, small_disk):
    sidecar = spawn("--state-dir", small_disk)
    assert_put_fails_cleanly(sidecar, small_disk, "No space left")
    assert sidecar.put("k", b"fits")["status"] == "ok"


def test_a_read_only_disk_still_reads(spawn, small_disk):
    run("mount", "-o", "remount,ro", small_disk)
    sidecar = spawn("--state-dir", small_disk)
    assert_put_fails_cleanly(sidecar, small_disk, "Read-only")
    assert sidecar.keys() == ["k"]
    assert sidecar.call("check")["ok"]


def test_a_short_write(spawn, local, state):
    local.put("k", b"old")
    sidecar = spawn(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99_999, 99_999)))
    assert_put_fails_cleanly(sidecar, state, "too large")


@pytest.mark.parametrize(
    ("calls", "nth", "survivor"),
    [("fsync", 1, b"old"), (RENAME, 1, b"old"), ("fsync", 2, b"n" * MIB)],
    ids=["file sync", "rename", "folder sync"],
)
def test_an_io_error(spawn, local, state, calls, nth, survivor):
    local.put("k", b"old")
    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    sidecar = spawn(prefix=injecting(calls, f"error=EIO:when={nth}"), env=quiet)
    assert_put_fails_cleanly(sidecar, state, "Input/output error", survivor)
    assert sidecar.put("k", b"again")["status"] == "ok"


@pytest.mark.parametrize("size", [1, 16 * MIB])
def test_a_slow_put_holds_up_no_get_of_another_key(spawn, local, size):
    local.put("other", b"quick")
    sidecar = spawn(prefix=injecting("fsync", "delay_enter=1s"))
    sidecar.send(
        request("continuation.put", {"thread": "t", "key": "k", "blob": b64(bytes(size))}, "slow"),
        request("continuation.get", {"thread": "t", "key": "other"}, "quick"),
    )
    assert sidecar.receive()["id"] == "quick"


@pytest.fixture
def caseless_disk(tmp_path):
    image = disk_image(tmp_path / "exfat", "mkfs.exfat")
    program("mount.exfat-fuse")
    with mounted(tmp_path / "caseless", "-t", "exfat-fuse", "-o", "loop", image) as disk:
        yield disk


@pytest.mark.parametrize("kind", ["sidecar", "one-shot"])
def test_on_a_disk_that_ignores_case_no_name_stands_for_another(spawn, caseless_disk, kind):
    door = (spawn if kind == "sidecar" else OneShot)("--state-dir", caseless_disk)
    door.put("key", b"mine", "chat")
    for thread, key, field in [("chat", "Key", "key"), ("Chat", "key", "thread")]:
        refusal = door.refusal("continuation.put", thread=thread, key=key, blob="")
        assert (refusal["field"], "ignores case" in refusal["reason"]) == (field, True)
        assert door.get(key, thread) is None
        door.call("continuation.drop", thread=thread, key=key)
    assert door.keys("Chat") == []
    assert door.call("continuation.drop_thread", thread="Chat")["dropped_count"] == 0
    assert door.get("key", "chat") == b"mine"
    door.put("key", b"still mine", "chat")
    door.call("continuation.drop", thread="chat", key="key")
    door.put("Key", b"now free", "chat")
    assert (door.get("key", "chat"), door.get("Key", "chat")) == (None, b"now free")


# What flock(2) says of NFS: an exclusive lock needs a descriptor that is open for writing.
AS_ON_NFS = """
import errno, fcntl, os, stat
real = fcntl.flock
def flock(fd, how):
    is_read_only = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
    if how & fcntl.LOCK_EX and stat.S_ISREG(os.fstat(fd).st_mode) and is_read_only:
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))
    return real(fd, how)
fcntl.flock = flock
"""


@pytest.mark.parametrize("family", FAMILIES)
def test_locks_are_taken_as_nfs_needs(spawn, tmp_path, monkeypatch, family):
    (tmp_path / "sitecustomize.py").write_text(AS_ON_NFS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    stored = Stored(family)
    stored.add(spawn(), "first")
    stored.add(OneShot(), "second")
    assert stored.words(OneShot()) == {"first", "second"}
    assert OneShot().call("check")["ok"]


def test_a_disk_without_locks_is_refused_by_name(small_disk):
    door = OneShot("--state-dir", small_disk, prefix=injecting("flock", "error=ENOLCK"))
    reason = door.refusal("work.goal.create", goal_id="g", objective="Ship")["reason"]
    assert f"The tmpfs file system of {small_disk}" in reason
    assert "--state-dir" in reason
