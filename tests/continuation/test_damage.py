"""What the store does with files that it did not write."""

import os
import random

import pytest

from lifeloop.continuation.entry_file import ATTRIBUTE, BLOCK_BYTES, SCHEMA_VERSION, Metadata
from support.doors import Local, cli

DAMAGE = {
    "corrupt": lambda path: path.write_bytes(b"\0\0\0\2{]"),
    "empty": lambda path: path.touch(),
    "oversized": lambda path: path.write_bytes(b"\xff" * 8),
    "folder": lambda path: (path / "inside").mkdir(parents=True),
    "pipe": os.mkfifo,
    "symlink": lambda path: path.symlink_to("good"),
}


@pytest.fixture
def thread(local, state):
    local.put("good", b"good")
    return state / "continuation" / "t"


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_entry_hides_no_other_and_a_drop_heals_it(local, thread, kind):
    DAMAGE[kind](thread / "bad")
    listing = local.call("continuation.list", thread="t")
    assert [entry["key"] for entry in listing["keys"] + listing["skipped"]] == ["good", "bad"]
    assert local.refusal("continuation.get", thread="t", key="bad")["error"] == "storage_failure"
    guarded = local.refusal("continuation.drop", thread="t", key="bad", require_client_id="me")
    assert guarded["error"] == "storage_failure"
    local.call("continuation.drop", thread="t", key="bad")
    assert os.listdir(thread) == ["good"]
    assert "skipped" not in local.call("continuation.list", thread="t")


@pytest.mark.parametrize("kind", sorted(set(DAMAGE) - {"folder"}))
def test_a_put_heals_a_bad_entry(local, thread, kind):
    DAMAGE[kind](thread / "bad")
    local.put("bad", b"healed")
    assert (local.get("bad"), local.get("good")) == (b"healed", b"good")


def test_a_symlinked_thread_is_never_followed(local, thread):
    (thread.parent / "link").symlink_to(thread)
    for method, params in {
        "get": {"key": "good"},
        "drop": {"key": "good"},
        "put": {"key": "good", "blob": ""},
        "list": {},
    }.items():
        assert (
            "symlink" in local.refusal(f"continuation.{method}", thread="link", **params)["reason"]
        )
    assert local.call("continuation.drop_thread", thread="link")["dropped_count"] == 0
    assert (os.listdir(thread.parent), local.get("good")) == (["t"], b"good")


def test_the_state_folder_itself_may_be_a_symlink(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    Local(state_dir=tmp_path / "link").put("k", b"v")
    assert Local(state_dir=tmp_path / "real").get("k") == b"v"


def test_dropped_count_includes_expired_and_corrupt_entries(local, thread):
    local.put("expired", b"", ttl_s=0)
    DAMAGE["corrupt"](thread / "corrupt")
    (thread / ".lifeloop-tmp-left").touch()
    assert local.call("continuation.drop_thread", thread="t")["dropped_count"] == 3
    assert not thread.exists()


def test_a_lowered_limit_leaves_stored_entries_readable(local):
    local.put("k", b"12345")
    strict = Local(max_blob_bytes=4)
    assert strict.get("k") == b"12345"
    refusal = strict.refusal("continuation.put", thread="t", key="k", blob="MTIzNDU=")
    assert refusal == {"error": "blob_too_large", "max_bytes": 4}


def test_files_and_folders_are_private(thread, state):
    modes = [
        path.stat().st_mode & 0o777 for path in (thread / "good", thread, thread.parent, state)
    ]
    assert modes == [0o600, 0o700, 0o700, 0o700]


def test_the_longest_names_work(local):
    local.put("k" * 255, b"v", thread="t" * 255, client_id="c" * 255)
    assert local.get("k" * 255, thread="t" * 255) == b"v"


def change_last_byte(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


DAMAGE_TO_A_BLOB = {
    "cut": lambda path: os.truncate(path, path.stat().st_size - 1),
    "longer": lambda path: path.write_bytes(path.read_bytes() + b"\n"),
    "changed": change_last_byte,
}


@pytest.mark.parametrize("size", [1, 5000, BLOCK_BYTES, BLOCK_BYTES + 1])
@pytest.mark.parametrize("kind", DAMAGE_TO_A_BLOB)
def test_a_damaged_blob_is_never_served_or_exported(local, thread, kind, size):
    local.put("bad", b"x" * size)
    DAMAGE_TO_A_BLOB[kind](thread / "bad")
    for method in ("get", "stat"):
        refusal = local.refusal(f"continuation.{method}", thread="t", key="bad")
        assert refusal["error"] == "storage_failure"
        assert str(thread / "bad") in refusal["reason"]
    assert [problem["where"] for problem in local.call("check")["problems"]] == [
        str(thread / "bad")
    ]
    exported = local.call("export", path="backup.tar")
    assert exported["problem_count"] == 1
    assert exported["exported"] == {"continuation": 1}


def test_a_range_is_checked_by_the_blocks_that_it_touches(local, thread):
    blob = random.Random(1).randbytes(2 * BLOCK_BYTES + 10)
    local.put("k", blob)
    change_last_byte(thread / "k")
    start = BLOCK_BYTES - 3
    assert local.get("k", offset=start, length=6) == blob[start : start + 6]
    refusal = local.refusal(
        "continuation.get", thread="t", key="k", offset=2 * BLOCK_BYTES, length=1
    )
    assert refusal["error"] == "storage_failure"


def test_another_programs_write_is_not_damage(local, thread):
    header = Metadata(SCHEMA_VERSION, "other", int(local.now)).header()
    (thread / "draft").write_bytes(header + b"theirs")
    (thread / "draft").replace(thread / "good")
    assert local.get("good") == b"theirs"
    assert local.call("check")["ok"]


@pytest.mark.parametrize("blob", [b"mine", b"mind"])
def test_changed_metadata_is_damage_and_hides_none(local, thread, blob):
    local.put("k", b"mine", client_id="editor")
    written = (thread / "k").read_bytes()
    (thread / "k").write_bytes(written.replace(b"editor", b"editos").replace(b"mine", blob))
    assert "checksum" in local.refusal("continuation.get", thread="t", key="k")["reason"]
    assert not local.call("check")["ok"]


def test_an_imported_entry_gets_a_checksum(local, thread):
    blob = random.Random(2).randbytes(BLOCK_BYTES + 10)
    local.put("k", blob)
    os.removexattr(thread / "k", ATTRIBUTE)
    local.call("export", path="backup.tar")
    local.call("continuation.drop_thread", thread="t")
    local.call("import", path="backup.tar")
    assert local.get("k") == blob
    change_last_byte(thread / "k")
    assert not local.call("check")["ok"]


@pytest.mark.parametrize("kind", ["cut", "changed"])
def test_the_cure_for_a_damaged_entry_works_and_keeps_newer_ones(local, thread, kind):
    local.put("bad", b"saved")
    cli("export", "--path", "BACKUP")
    local.put("good", b"newer")
    DAMAGE_TO_A_BLOB[kind](thread / "bad")
    [problem] = local.call("check")["problems"]
    damaged = (thread / "bad").read_bytes()
    assert cli(*problem["next_step"].split("`")[1].split()[1:]).returncode == 0
    assert (thread.parents[1] / "continuation.damaged-1/t/bad").read_bytes() == damaged
    assert local.get("bad") == b"saved"
    assert local.get("good") == b"newer"
    assert local.call("check")["ok"]
