"""The clients over a transport that they did not spawn, and what importing them loads."""

import subprocess
import sys

import anyio
import pytest

from lifeloop.client import AsyncClient
from lifeloop_protocol import errors
from support.transports import MemoryTransport, client_over, close_memory_transports


@pytest.fixture
def client(local):
    with client_over(lambda: MemoryTransport(local.context)) as client:
        yield client


def test_a_client_in_memory_goes_by_the_tests_clock(client, local):
    client.put("t", "k", b"v", ttl_s=60)
    assert client.get("t", "k").blob == b"v"
    local.now += 61
    with pytest.raises(errors.NotFound):
        client.get("t", "k")


def test_a_transport_that_has_ended_is_replaced(client):
    client.put("t", "k", b"v")
    close_memory_transports()
    assert client.get("t", "k").blob == b"v"


def test_the_async_client_works_in_memory(client, local):
    async def main():
        async with AsyncClient() as wrapper:
            wrapper._link = client._link
            await wrapper.put("t", "k", b"v", ttl_s=60)
            return await wrapper.stat("t", "k")

    assert anyio.run(main).written_at_epoch_s == local.now


def modules_after(statement):
    program = f"import sys; {statement}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", program], text=True).split()


def test_only_the_async_client_imports_anyio():
    assert "anyio" not in modules_after("from lifeloop.client import Client")
    assert "anyio" in modules_after("from lifeloop.client import AsyncClient")


def test_the_client_imports_only_the_platform_layer_of_lifeloop():
    loaded = modules_after("from lifeloop.client import *")
    folders = {name.split(".")[1] for name in loaded if name.startswith("lifeloop.")}
    assert folders == {"client", "system"}


class OverBudget(errors.Refusal):
    """As a later release might add."""

    name, code = "over_budget", 9000
    next_step = "Ask for more."


def test_a_refusal_that_is_newer_than_the_client_is_still_a_refusal(client, monkeypatch):
    def refuse(*given):
        raise OverBudget("It costs 7", cost=7)

    monkeypatch.setattr("lifeloop.continuation.handlers._open_live", refuse)
    with pytest.raises(errors.Refusal) as caught:
        client.get("t", "k")
    assert caught.value.envelope == {"error": "over_budget", "cost": 7, "reason": "It costs 7"}
    assert caught.value.code == 9000
    assert str(caught.value) == "It costs 7. Ask for more."
