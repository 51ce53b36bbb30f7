"""Ranges, appends and trims, beyond what the conformance fixtures show."""

import os
import re
import signal
import time
from pathlib import Path
from threading import Event

import pytest

from lifeloop.continuation import ranges
from lifeloop.continuation.entry_file import SCHEMA_VERSION, Metadata
from lifeloop.storage.folder import Folder
from support.doors import MIB, Local, b64, cli, together
from support.faults import RENAME, injecting, strace

ENTRY = Metadata(SCHEMA_VERSION, "other", 1).header()
UNLINK = "unlink,unlinkat"


def append(door, blob=b"", **options):
    return door.call("continuation.append", thread="t", prefix="m.", blob=b64(blob), **options)[
        "key"
    ]


def numbers(keys):
    return [int(key[2:14]) for key in keys]


def plant(state, count):
    """A thread of entries like appended ones, as another program would write them."""
    folder = state / "continuation/t"
    folder.mkdir(parents=True)
    for number in range(1, count + 1):
        (folder / f"m.{number:012}").write_bytes(ENTRY)
    return folder


def killed(calls, nth, *arguments):
    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    fault = injecting(calls, f"signal=KILL:when={nth}")
    done = cli("continuation", *arguments, "--thread", "t", prefix=fault, env=quiet)
    assert done.returncode == -signal.SIGKILL


def test_a_listing_opens_only_its_answer(state):
    plant(state, 50)
    tracing = strace("-e", "trace=openat", output=Path("trace").resolve())
    newest = ("--reverse", "--limit", "2", "--include-blobs")
    cli("continuation", "list", "--thread", "t", *newest, prefix=tracing)
    assert numbers(re.findall(r'"(m\.\d+)"', Path("trace").read_text())) == [50, 49]


def test_blobs_come_in_pages_of_bounded_size(local):
    for key, size in {"a": 5 * MIB, "b": 3 * MIB, "c": 2 * MIB, "d": 1}.items():
        local.put(key, bytes(size))
    pages, page = [], {"next_cursor": None}
    while "next_cursor" in page:
        cursor = page["next_cursor"]
        page = local.call("continuation.list", thread="t", include_blobs=True, cursor=cursor)
        pages.append("".join(row["key"] for row in page["keys"]))
    assert pages == ["a", "bc", "d"]


def test_a_damaged_newest_entry_is_reported_and_no_older_one_takes_its_place(local, state):
    append(local, b"old")
    newest = state / "continuation/t" / append(local, b"new")
    newest.write_bytes(newest.read_bytes().replace(b"new", b"nex"))
    page = local.call("continuation.list", thread="t", reverse=True, limit=1, include_blobs=True)
    assert page["keys"] == []
    assert str(newest) in page["skipped"][0]["reason"]


def test_remembered_keys_show_another_programs_write(local, state):
    folder = plant(state, 1)
    local.keys()
    time.sleep(2 * ranges._TICK_S)
    local.keys()
    (folder / "new").write_bytes(ENTRY)
    assert local.keys() == ["m.000000000001", "new"]


def test_appenders_a_trimmer_and_a_reader_meet_no_gap(state, spawn):
    plant(state, 1500)
    finished = Event()

    def write(door, name):
        return [append(door, operation_id=f"{name}{n // 2}") for n in range(60)]

    def write_all():
        try:
            doors = [spawn(), Local(), Local()]
            return together(*(lambda n=n: write(doors[n], f"w{n}-") for n in range(3)))
        finally:
            finished.set()

    def trim(door):
        for keep_last in range(1400, 100, -100):
            door.call("continuation.drop_range", thread="t", prefix="m.", keep_last=keep_last)

    def read(door):
        while not finished.is_set():
            rows = door.call("continuation.list", thread="t", prefix="m.")["keys"]
            seen = numbers(row["key"] for row in rows)
            assert seen == list(range(seen[0], seen[-1] + 1))

    written = together(write_all, lambda: trim(Local()), lambda: read(Local()))[0]
    for keys in written:
        assert keys[::2] == keys[1::2] == sorted(keys[::2])
    assert sorted(numbers(key for keys in written for key in keys[::2])) == [*range(1501, 1591)]


@pytest.mark.parametrize(("calls", "nth"), [(RENAME, 1), ("write", 3)], ids=["before", "after"])
def test_an_append_killed_around_its_rename_is_retried_without_a_gap_or_a_twin(local, calls, nth):
    append(local)
    killed(calls, nth, "append", "--prefix", "m.", "--operation-id", "op")
    assert len(local.keys()) == (1 if calls == RENAME else 2)
    append(local, operation_id="op")
    append(local)
    assert numbers(local.keys()) == [1, 2, 3]


def test_order_and_retries_outlast_an_export_into_a_running_sidecar(local, tmp_path):
    keys = [append(local, operation_id=name) for name in "abc"]
    local.call("continuation.drop_range", thread="t", prefix="m.", keep_last=1)
    assert local.call("check")["ok"]
    assert local.call("export", path="backup.tar")["exported"] == {"continuation": 1}
    other = Local(state_dir=tmp_path / "other")
    append(other)
    other.call("import", path="backup.tar")
    assert append(other, operation_id="c") == keys[-1]
    assert numbers([append(other)]) == [4]


@pytest.mark.parametrize(
    ("choice", "kept"), [("skip", [b"new", b"2"]), ("overwrite", [b"1", b"2"])]
)
@pytest.mark.parametrize("operation_id", ["other", None])
def test_an_import_puts_no_two_entries_in_one_place(local, operation_id, choice, kept):
    keys = [append(local, blob, operation_id=blob.decode()) for blob in (b"1", b"2")]
    local.call("export", path="backup.tar")
    local.call("continuation.drop_thread", thread="t")
    append(local, b"new", operation_id=operation_id)
    assert local.refusal("import", path="backup.tar")["conflict_count"] == 1
    local.call("import", path="backup.tar", on_conflict=choice)
    rows = local.call("continuation.list", thread="t", include_blobs=True)["keys"]
    assert [row["blob"] for row in rows] == [b64(blob) for blob in kept]
    assert append(local, b"2", operation_id="2") == keys[1]


def test_an_append_overwrites_no_other_programs_entry(local, state):
    append(local)
    (state / "continuation/t/m.000000000002").write_bytes(ENTRY + b"theirs")
    assert append(local) == "m.000000000003"


def test_gc_removes_a_thread_that_was_trimmed_to_nothing(local, state):
    append(local)
    local.call("continuation.drop_range", thread="t", prefix="", keep_last=0)
    assert local.call("continuation.gc")["empty_threads"] == 1
    assert os.listdir(state / "continuation") == []


def test_a_killed_trim_has_removed_only_the_oldest(local, state):
    plant(state, 30)
    killed(UNLINK, 11, "drop-range", "--prefix", "m.", "--keep-last", "5")
    assert numbers(local.keys()) == [*range(11, 31)]


@pytest.mark.parametrize(
    ("calls", "nth", "left", "cure"),
    [(RENAME, 1, 30, "drop_thread"), (UNLINK, 11, 0, "drop_thread"), (UNLINK, 11, 0, "gc")],
)
def test_a_killed_drop_leaves_the_thread_whole_or_gone(local, state, calls, nth, left, cure):
    plant(state, 30)
    killed(calls, nth, "drop-thread")
    assert len(local.keys()) == left
    assert local.call("check")["ok"]
    local.call(f"continuation.{cure}", **({} if cure == "gc" else {"thread": "t"}))
    assert os.listdir(state / "continuation") == []


def test_a_write_that_waited_through_a_drop_lands_in_the_new_thread(local, state):
    folder = plant(state, 1)

    def hide():
        with held:
            while len(os.listdir(folder)) == 1:  # Until the writer's draft is there.
                time.sleep(0.001)
            folder.rename(folder.with_name(".lifeloop-dropped-0"))

    held = Folder(str(folder))
    assert held.try_lock()
    together(hide, lambda: local.put("k", b"kept"))
    assert local.keys() == ["k"]
