"""The Agents SDK's session, and through it what all adapters share. See also tests/frameworks."""

import asyncio
import json
import os
from uuid import UUID

import pytest

from lifeloop.adapters._store import Store
from lifeloop.adapters.openai_agents import LifeloopSession
from lifeloop.client import AsyncClient, Client
from lifeloop.continuation import upkeep
from lifeloop_protocol.errors import StorageFailure
from lifeloop_protocol.sidecar import INFO
from support.doors import LIFELOOP, MIB
from support.faults import injecting
from support.transports import MemoryTransport, client_over


@pytest.fixture
def client(local):
    return client_over(lambda: MemoryTransport(local.context))


def filled(client, *batches):
    session = LifeloopSession("s", client=client)
    for batch in batches:
        asyncio.run(session.add_items(batch))
    return session


def test_a_session_behaves_as_a_list(client):
    async def story(session):
        assert await session.get_items() == [1, 2, "\ud83d", 4, 5]
        assert await session.get_items(3) == ["\ud83d", 4, 5]
        assert await session.get_items(0) == []
        assert await session.get_items(-1) == await session.get_items()
        assert [await session.pop_item() for _ in range(3)] == [5, 4, "\ud83d"]
        await asyncio.gather(*(session.add_items([number]) for number in range(3, 9)))
        assert await session.get_items(99) == [*range(1, 9)]
        await session.clear_session()
        assert await session.pop_item() is None
        session.close()

    asyncio.run(story(filled(client, [1], [], [2, "\ud83d", 4], [5])))


@pytest.mark.parametrize("session_id", [7, UUID(int=7)])
def test_an_id_that_is_not_text_names_the_session_of_its_text(client, session_id):
    asyncio.run(LifeloopSession(session_id, client=client).add_items([1]))
    assert asyncio.run(LifeloopSession(str(session_id), client=client).get_items()) == [1]


def test_a_cancelled_write_has_ended_when_its_caller_goes_on(client):
    async def story(session):
        adding = asyncio.create_task(session.add_items([1]))
        await asyncio.sleep(0)
        adding.cancel()
        with pytest.raises(asyncio.CancelledError):
            await adding
        assert client.read_all("openai-agents.s", "items.") == [b"[1]"]

    asyncio.run(story(filled(client)))


def test_what_was_replaced_is_gone_even_if_it_was_never_trimmed(client):
    async def story(session):
        assert await session.get_items() == await session.get_items(9) == [3, 4]
        assert [await session.pop_item() for _ in range(3)] == [4, 3, None]
        assert await session.get_items() == []

    asyncio.run(story(filled(client, [1], [2], [None, 3], [4])))


def test_a_conversation_of_several_pages_is_read_whole(client):
    batches = [[letter * 2 * MIB] for letter in "abc"]
    assert asyncio.run(filled(client, *batches).get_items()) == [item for [item] in batches]
    assert list(map(json.loads, client.read_all("openai-agents.s", "items."))) == batches


@pytest.mark.parametrize("limit", [None, 2])
@pytest.mark.parametrize("harm", [os.remove, lambda path: path.write_bytes(b"damaged")])
def test_a_damaged_or_missing_batch_raises_until_it_is_replaced(client, state, harm, limit):
    session = filled(client, [1], [2], [3])
    middle = sorted(state.glob("continuation/*/items.*"))[1]
    harm(middle)
    with pytest.raises(StorageFailure, match=r"items\.000000000002"):
        asyncio.run(session.get_items(limit))
    assert asyncio.run(session.get_items(1)) == [3]
    client.put("openai-agents.s", middle.name, b"[]")
    assert asyncio.run(session.get_items(limit)) == [1, 3]


def test_a_batch_is_stored_once_though_the_sidecar_dies_before_its_reply():
    with Client() as client:
        filled(client, [1])
    # The syncs of the second append are the fourth and fifth, and a retry makes only three.
    dying = [*injecting("fsync", "signal=KILL:when=5"), LIFELOOP]
    client = AsyncClient(command=dying)
    pid = asyncio.run(client.call(INFO, INFO.params())).pid
    assert asyncio.run(filled(client, [2], [3]).get_items()) == [1, 2, 3]
    assert asyncio.run(client.call(INFO, INFO.params())).pid != pid


def test_a_backup_that_is_made_during_an_append_restores_a_whole_session(
    client, local, tmp_path, monkeypatch
):
    session, examine, late = filled(client, [1]), upkeep._examine, [[2]]

    def after_an_append(*arguments):
        if late:
            with Client() as other:
                filled(other, late.pop())
        return examine(*arguments)

    monkeypatch.setattr(upkeep, "_examine", after_an_append)
    local.call("export", path=tmp_path / "backup.tar")
    asyncio.run(session.clear_session())
    local.call("import", path=tmp_path / "backup.tar")
    assert asyncio.run(session.get_items()) == [1, 2]


def test_an_update_outlives_a_sidecar_that_dies_after_a_conflict(client):
    client.put("t", "k", b"a")
    # The first put is refused after one sync. Only the first sidecar dies, at its next.
    once = 'if mkdir died 2>&-; then exec "$@"; fi; exec "$0" serve'
    command = ["sh", "-c", once, LIFELOOP, *injecting("fsync", "signal=KILL:when=2"), LIFELOOP]
    with Client(command=command) as dying:
        pid = dying.call(INFO, INFO.params()).pid
        Store(None, dying).update("t", "k", lambda old: b"b", None)
        assert dying.call(INFO, INFO.params()).pid != pid
    assert client.get("t", "k").blob == b"b"
