import asyncio
import os
from itertools import count

import pytest
from claude_agent_sdk.testing import run_session_store_conformance

from lifeloop.adapters.claude_agent import LifeloopSessionStore
from lifeloop.client import Client


def test_the_conformance_suite_passes(tmp_path):
    folders = (tmp_path / str(number) for number in count())
    asyncio.run(
        run_session_store_conformance(lambda: LifeloopSessionStore(state_dir=next(folders)))
    )


def test_long_ids_come_back_whole_and_a_repeated_uuid_is_one_entry():
    main = {"project_key": "/Ann/" * 99, "session_id": "É" * 300}
    sub, entry = {**main, "subpath": "a/" * 300}, {"type": "user", "uuid": "1", "text": "\ud83d"}

    async def story(store):
        for key in (main, main, sub):
            await store.append(key, [entry])
        [listed] = await store.list_sessions(main["project_key"])
        assert listed["session_id"] == main["session_id"]
        assert await store.list_subkeys(main) == [sub["subpath"]]
        assert await store.load(main) == await store.load(sub) == [entry]

    asyncio.run(story(LifeloopSessionStore()))


def test_two_hosts_lose_no_entry_and_leave_the_last_ones_summary():
    key = {"project_key": "p", "session_id": "s"}

    async def story():
        stores = [LifeloopSessionStore(client=Client()) for _ in range(2)]
        batches = [[{"type": "x", "customTitle": str(number)}] for number in range(40)]
        await asyncio.gather(*(stores[n % 2].append(key, batches[n]) for n in range(40)))
        titles = [int(entry["customTitle"]) for entry in await stores[0].load(key)]
        assert sorted(titles, key=lambda title: title % 2) == [*range(0, 40, 2), *range(1, 40, 2)]
        [summary] = await stores[0].list_session_summaries("p")
        assert str(titles[-1]) in summary["data"].values()

    asyncio.run(story())


@pytest.mark.parametrize("harm", [os.remove, lambda path: path.write_bytes(b"damaged")])
def test_a_damaged_or_lost_summary_stops_neither_a_listing_nor_a_turn(state, harm):
    key = {"project_key": "p", "session_id": "Ann"}
    entries = [{"type": "x", "customTitle": title} for title in ("first", "second")]
    summary_file = state / "continuation/claude-agent.p/_Ann"

    async def story(store):
        await store.append(key, entries[:1])
        [before] = await store.list_session_summaries("p")
        harm(summary_file)
        [after] = await store.list_session_summaries("p")
        assert after | {"mtime": 0} == before | {"mtime": 0}
        assert 0 <= before["mtime"] - after["mtime"] < 60_000
        await store.append(key, entries[1:])
        assert await store.load(key) == entries
        assert "second" in summary_file.read_text(errors="replace")

    asyncio.run(story(LifeloopSessionStore()))


def test_a_subpath_is_listed_without_its_entry_and_starts_afresh_once_deleted(state):
    main = {"project_key": "p", "session_id": "s"}
    sub, entries = {**main, "subpath": "a/b"}, [{"type": "x"}, {"type": "y"}]

    async def story(store):
        await store.append(sub, entries[:1])
        next(state.glob("continuation/*/subpath.*")).unlink()
        assert await store.list_subkeys(main) == ["a/b"]
        await store.delete(sub)
        assert await store.list_subkeys(main) == await store.list_sessions("p") == []
        await store.append(sub, entries[1:])
        assert await store.load(sub) == entries[1:]

    asyncio.run(story(LifeloopSessionStore()))
