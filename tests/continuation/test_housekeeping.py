import os

from lifeloop.storage.folder import Draft, Folder
from support.doors import Local


def test_threads_are_paged_and_summed(local):
    for thread in "abc":
        local.put("k", b"123", thread)
    local.now += 5
    local.put("gone", b"12345", "a", ttl_s=0)
    first = local.call("continuation.threads", limit=2)
    assert first["threads"][0] == {
        "thread": "a",
        "entry_count": 1,
        "expired_count": 1,
        "damaged_count": 0,
        "size_bytes": 3,
        "last_written_at_epoch_s": local.now,
    }
    second = local.call("continuation.threads", limit=2, cursor=first["next_cursor"])
    assert [row["thread"] for row in first["threads"] + second["threads"]] == ["a", "b", "c"]
    assert second["next_cursor"] is None


def test_a_dry_run_counts_just_what_gc_then_removes(local, state):
    local.put("live", b"1")
    local.put("old", b"1", ttl_s=0)
    local.put("old", b"1", "emptied", ttl_s=0)
    (state / "continuation/t/.lifeloop-tmp-left").write_bytes(b"123")
    before = sorted(state.rglob("*"))
    planned = local.call("continuation.gc", dry_run=True)
    assert sorted(state.rglob("*")) == before
    assert local.call("continuation.gc") == planned | {"dry_run": False}
    assert [planned[name] for name in ("expired_entries", "temporary_files")] == [2, 1]
    assert [path.name for path in sorted(state.rglob("*"))] == ["continuation", "t", "live"]


def test_gc_leaves_a_live_writers_file(local, state):
    local.put("old", b"", ttl_s=0)
    with Folder(f"{state}/continuation/t") as folder, Draft(folder) as draft:
        collected = local.call("continuation.gc")
        assert (collected["temporary_files"], collected["empty_threads"]) == (0, 0)
        draft.publish("new")
    assert os.listdir(state / "continuation/t") == ["new"]


def test_gc_leaves_an_entry_that_was_rewritten_after_it_looked(local):
    local.put("k", b"old", ttl_s=0)
    local.context.progress = lambda label: Local().put("k", b"new")
    assert local.call("continuation.gc")["expired_entries"] == 0
    assert local.get("k") == b"new"
