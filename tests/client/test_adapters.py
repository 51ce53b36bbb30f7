"""What the adapters' logs do about a loss at either end. See also tests/frameworks."""

import asyncio

import pytest

from lifeloop.adapters.openai_agents import LifeloopSession
from lifeloop_protocol.errors import StorageFailure


@pytest.mark.parametrize("lost", [1, 3])
def test_a_lost_first_or_last_batch_raises_until_it_is_given_up(local, state, lost):
    session = LifeloopSession("s", client=local.client)
    for number in (1, 2, 3):
        asyncio.run(session.add_items([number]))
    key = f"items.{lost:012}"
    next(state.glob(f"continuation/*/{key}*")).unlink()
    with pytest.raises(StorageFailure, match=f"{key}.*With a backup"):
        asyncio.run(session.get_items())
    local.client.put("openai-agents.s", key, b"[]")
    assert asyncio.run(session.get_items()) == sorted({1, 2, 3} - {lost})
