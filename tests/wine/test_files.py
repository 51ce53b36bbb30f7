"""What Windows does differently with names, open files and links, through the installed command."""

import _winapi
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from lifeloop.client import Client
from lifeloop_protocol import errors, upkeep
from lifeloop_protocol.notebook.focus import SET_FOCUS, SetFocus
from lifeloop_protocol.work import goals

UNSAFE_NAMES = ["CON", "nul", "aux.txt", "COM1", "lpt9.tar.gz", "key.", "key.."]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state é"


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "checkout/.git").mkdir(parents=True)
    return tmp_path / "checkout"


@pytest.fixture
def client(state, checkout):
    with Client(state, cwd=checkout, timeout_s=120) as client:
        yield client


def keys(client, thread="t"):
    return [entry.key for entry in client.list(thread).keys]


def test_an_unsafe_name_is_refused_and_reaches_nothing(client, state):
    client.put("t", "key", b"mine")
    client.put("key", "k", b"mine")
    for name in UNSAFE_NAMES:
        for field, place in {"key": ("t", name), "thread": (name, "k")}.items():
            with pytest.raises(errors.InvalidIdentifier, match="On Windows") as refused:
                client.put(*place, b"theirs")
            assert refused.value.fields["field"] == field
            with pytest.raises(errors.NotFound):
                client.get(*place)
            client.drop(*place)
        assert keys(client, name) == []
        assert client.drop_thread(name).dropped_count == 0
    assert client.get("t", "key").blob == client.get("key", "k").blob == b"mine"
    assert sorted(os.listdir(state / "continuation")) == ["key", "t"]


def test_a_name_that_only_resembles_a_device_is_stored(client):
    names = ["CONSOLE", "a.con", "com10", "nul-x"]
    for name in names:
        client.put("t", name, b"v")
    assert keys(client) == names


def test_a_name_in_another_case_never_stands_for_the_first(client):
    client.put("chat", "key", b"mine")
    for place in [("chat", "Key"), ("Chat", "key")]:
        with pytest.raises(errors.InvalidIdentifier, match="ignores case"):
            client.put(*place, b"theirs")
        with pytest.raises(errors.NotFound):
            client.get(*place)
        client.drop(*place)
    assert client.drop_thread("Chat").dropped_count == 0
    assert client.get("chat", "key").blob == b"mine"


def test_a_notebook_cannot_be_named_for_a_device_or_another_notebook(client):
    for spec in ("NUL", "default."):
        with pytest.raises(errors.InvalidIdentifier):
            client.call(SET_FOCUS, SetFocus(body="Lost", spec=spec))


def test_the_longest_names_work(client, checkout):
    thread, key = "t" * 255, "k" * 255
    client.put(thread, key, b"v")
    client.call(upkeep.EXPORT, upkeep.Export(path="backup.tar"))
    assert client.drop_thread(thread).dropped_count == 1
    assert client.call(upkeep.IMPORT, upkeep.Import(path="backup.tar")).imported == 1
    assert client.get(thread, key).blob == b"v"
    assert client.call(upkeep.CHECK, upkeep.Check()).ok


@pytest.mark.parametrize("change", ["put", "drop"])
def test_a_change_waits_for_another_programs_open_handle(client, state, change):
    client.put("t", "k", b"old")
    with ThreadPoolExecutor(1) as pool:
        with open(state / "continuation/t/k", "rb"):
            blob = [b"new"] if change == "put" else []
            pending = pool.submit(getattr(client, change), "t", "k", *blob)
            with pytest.raises(TimeoutError):
                pending.result(1)
        pending.result()
    assert [client.get("t", key).blob for key in keys(client)] == blob


def test_a_handle_that_stays_open_fails_the_put_and_leaves_no_temporary_file(client, state):
    client.put("t", "k", b"old")
    with open(state / "continuation/t/k", "rb"), pytest.raises(errors.StorageFailure, match="open"):
        client.put("t", "k", b"new")
    assert client.get("t", "k").blob == b"old"
    assert os.listdir(state / "continuation/t") == ["k"]


def test_readers_and_writers_of_one_key_never_fail_or_see_a_part(client, state):
    blobs = [bytes([number]) * 100_000 for number in range(20)]
    client.put("t", "k", blobs[0])
    written = threading.Event()

    def write():
        with Client(state, timeout_s=120) as writer:
            for blob in blobs:
                writer.put("t", "k", blob)

    def read():
        while not written.is_set():
            assert client.get("t", "k").blob in blobs

    with ThreadPoolExecutor(3) as pool:
        reader, writers = pool.submit(read), [pool.submit(write) for _ in range(2)]
        try:
            for writer in writers:
                writer.result()
        finally:
            written.set()
        reader.result()


def test_puts_survive_their_thread_being_dropped_under_them(client, state):
    with Client(state, timeout_s=120) as other, ThreadPoolExecutor(1) as pool:
        other.list("t")
        puts = pool.submit(lambda: [client.put("t", f"k{number}", b"v") for number in range(40)])
        dropped = 0
        while not puts.done():
            dropped += other.drop_thread("t").dropped_count
        puts.result()
    assert dropped + len(keys(client)) == 40


def test_gc_removes_what_expired_and_a_dead_writers_draft(client, state):
    client.put("t", "k", b"v", ttl_s=0)
    (state / "continuation/t/.lifeloop-tmp-dead").write_bytes(b"half")
    collected = client.gc()
    assert (collected.expired_entries, collected.temporary_files, collected.empty_threads) == (
        1,
        1,
        1,
    )


def test_a_project_is_the_same_however_its_path_is_spelled(client, checkout):
    client.call(goals.CREATE_GOAL, goals.CreateGoal(goal_id="g", objective="Ship"))
    for spelling in (str(checkout).lower(), str(checkout).upper(), checkout.as_posix() + "/"):
        page = client.call(goals.LIST_GOALS, goals.ListGoals(project=spelling))
        assert [goal.goal_id for goal in page.goals] == ["g"]


def test_the_last_sidecar_leaves_one_file_which_repair_can_replace(client, state, checkout):
    client.call(goals.CREATE_GOAL, goals.CreateGoal(goal_id="g", objective="Ship"))
    client.call(upkeep.EXPORT, upkeep.Export(path="backup.tar"))
    client.close()
    left = sorted(os.listdir(state))
    assert left == [".work.mark", "projects.json", "projects.json-lock", "work.db", "work.db-lock"]
    os.truncate(state / "work.db", 0)
    with Client(state, cwd=checkout, timeout_s=120) as later:
        assert later.call(upkeep.REPAIR, upkeep.Repair(path="backup.tar")).imported == 1
        assert later.call(goals.GET_GOAL, goals.GetGoal(goal_id="g")).objective == "Ship"


def link_folder(link, target):
    """A junction. Wine cannot make one, but shows a Unix symlink as a link to follow."""
    try:
        _winapi.CreateJunction(str(target), str(link))
    except OSError:
        link.rmdir()  # The attempt leaves a plain folder.
        relative = os.path.relpath(target, link.parent).replace("\\", "/")
        with suppress(OSError):  # Wine starts a Unix program, but gives no handle to wait on.
            subprocess.Popen(["Z:/bin/ln", "-s", relative, link.name], cwd=link.parent)
    deadline = time.monotonic() + 30
    while not link.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_link_that_leads_out_of_the_notebook_is_refused(client, checkout, tmp_path):
    (tmp_path / "outside").mkdir()
    (checkout / ".crewhaus/state").mkdir(parents=True)
    link_folder(checkout / ".crewhaus/state/default", tmp_path / "outside")
    with pytest.raises(errors.OutsideFence):
        client.call(SET_FOCUS, SetFocus(body="Lost"))
    assert os.listdir(tmp_path / "outside") == []
