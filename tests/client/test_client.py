import asyncio
import gc
import os
import signal
import subprocess
import sys
import threading

import anyio
import pytest

from lifeloop.client import AsyncClient, Client, ClientError, NoReply, OutcomeUnknown
from lifeloop_protocol import errors
from lifeloop_protocol.continuation import PUT, Put
from lifeloop_protocol.notebook.focus import SET_FOCUS, SetFocus
from lifeloop_protocol.sidecar import INFO, GetInfo
from support.doors import LIFELOOP, together, wait_until
from support.faults import injecting


def pid_of(client):
    return client.call(INFO, GetInfo()).pid


def state_of(pid):
    shown = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return shown.strip()[:1]


def is_gone(pid):
    return state_of(pid) in (b"", b"Z")


def stop(pid):
    """Until one of its threads gets a turn in which to take the signal, the others still answer."""
    os.kill(pid, signal.SIGSTOP)
    assert wait_until(lambda: state_of(pid) == b"T")


def test_blobs_are_bytes_and_refusals_are_exceptions(tmp_path):
    with Client(tmp_path / "mine", max_blob_bytes=9) as client:
        client.put("t", "k", b"\0\xff\n", client_id="me")
        assert client.get("t", "k", offset=1).blob == b"\xff\n"
        assert [entry.key for entry in client.list("t").keys] == ["k"]
        assert client.threads().threads[0].size_bytes == client.stat("t", "k").size_bytes == 3
        with pytest.raises(errors.BlobTooLarge) as caught:
            client.put("t", "k", bytes(10))
        assert caught.value.envelope == {"error": "blob_too_large", "max_bytes": 9}
        with pytest.raises(errors.PreconditionFailed, match="The entry exists"):
            client.put("t", "k", b"", if_absent=True)
        with pytest.raises(TypeError, match="must be bytes"):
            client.put("t", "k", "text")
        client.drop("t", "k")
        with pytest.raises(errors.NotFound):
            client.get("t", "k")
        pid = pid_of(client)
    assert is_gone(pid)
    with pytest.raises(ClientError, match="closed"):
        client.list("t")


def test_threads_share_a_client():
    def round_trips(key):
        for number in range(30):
            blob = f"{key}{number}".encode() * 9000
            client.put("t", key, blob)
            assert client.get("t", key).blob == blob

    with Client() as client:
        together(*(lambda key=key: round_trips(key) for key in "abcdefgh"))


def test_tasks_share_a_client():
    async def main():
        async with AsyncClient() as client:
            async with anyio.create_task_group() as tasks:
                for number in range(60):
                    tasks.start_soon(client.put, "t", f"k{number}", b"%d" % number)
            assert (await client.get("t", "k59")).blob == b"59"
            assert (await client.drop_thread("t")).dropped_count == 60
            return (await client.call(INFO, GetInfo())).pid

    assert is_gone(anyio.run(main))


def test_a_dead_sidecar_is_replaced():
    with Client() as client:
        client.put("t", "k", b"v")
        os.kill(pid_of(client), signal.SIGKILL)
        assert client.get("t", "k").blob == b"v"


def test_a_write_cut_off_is_reported_and_never_resent(local, state):
    local.put("k", b"old")
    with Client(command=[*injecting("fsync", "signal=KILL"), LIFELOOP]) as client:
        with pytest.raises(OutcomeUnknown):
            client.put("t", "k", b"new")
        assert client.get("t", "k").blob == b"old"
    assert local.call("continuation.gc")["temporary_files"] == 1  # Each attempt would leave one.


def test_a_stuck_sidecar_times_out_and_does_not_outlive_the_client():
    with Client(timeout_s=0.3) as client:
        pid = client.call(INFO, GetInfo(), timeout_s=30).pid
        stop(pid)
        with pytest.raises(NoReply):
            client.get("t", "k")
        with pytest.raises(OutcomeUnknown):
            client.put("t", "k", bytes(1_000_000))
        with pytest.raises(NoReply):  # The pipe is full, so this one never left.
            client.put("t", "k", b"")
    assert is_gone(pid)


def test_a_forgotten_client_leaves_no_orphan():
    pid = pid_of(Client())
    gc.collect()
    assert is_gone(pid)


def test_a_killed_host_leaves_no_orphan():
    host = (
        "import os; from lifeloop.client import Client; from lifeloop_protocol.sidecar import *;"
        "client = Client(); print(client.call(INFO, GetInfo()).pid, flush=True);"
        "os.kill(os.getpid(), 9)"
    )
    pid = int(subprocess.run([sys.executable, "-c", host], stdout=subprocess.PIPE).stdout)
    assert wait_until(lambda: is_gone(pid))


def test_a_command_that_cannot_start_is_named():
    with Client(command=["no-such-program"]) as client, pytest.raises(NoReply, match="no-such"):
        client.list("t")


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_thousand_pending_calls_take_no_threads(backend):
    async def main():
        async with AsyncClient() as client:
            await client.put("t", "k", b"v")
            pid = (await client.call(INFO, GetInfo(), timeout_s=float("inf"))).pid
            threads_before, blobs = threading.active_count(), []

            async def get():
                blobs.append((await client.get("t", "k")).blob)

            stop(pid)
            async with anyio.create_task_group() as tasks:
                for _ in range(1000):
                    tasks.start_soon(get)
                await anyio.wait_all_tasks_blocked()
                threads_while_pending = threading.active_count()
                os.kill(pid, signal.SIGCONT)
        assert threads_while_pending <= threads_before
        assert blobs == [b"v"] * 1000

    anyio.run(main, backend=backend)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_an_async_call_that_times_out_or_is_cancelled_unsent_is_withdrawn(backend):
    async def main():
        async with AsyncClient() as client:
            pid = (await client.call(INFO, GetInfo())).pid
            stop(pid)
            with pytest.raises(OutcomeUnknown):  # It fills the pipe.
                await client.call(
                    PUT, Put(thread="t", key="sent", blob=bytes(2**20)), timeout_s=0.5
                )
            with pytest.raises(NoReply):
                await client.call(PUT, Put(thread="t", key="late", blob=b""), timeout_s=0.1)
            with anyio.move_on_after(0.1):
                await client.put("t", "cancelled", b"")
            os.kill(pid, signal.SIGCONT)
            return [entry.key for entry in (await client.list("t")).keys]

    assert anyio.run(main, backend=backend) == ["sent"]


def test_the_async_client_replaces_a_dead_sidecar_and_never_resends_a_write(local):
    async def main():
        async with AsyncClient(command=[*injecting("fsync", "signal=KILL"), LIFELOOP]) as client:
            with pytest.raises(OutcomeUnknown):
                await client.put("t", "k", b"new")
            return (await client.get("t", "k")).blob

    local.put("k", b"old")
    assert anyio.run(main) == b"old"
    assert local.call("continuation.gc")["temporary_files"] == 1


def test_a_restarted_sidecar_works_on_the_project_that_the_client_was_built_in(project, tmp_path):
    with Client() as client:
        os.chdir(tmp_path / "home")
        os.kill(pid_of(client), signal.SIGKILL)
        pid_of(client)
        client.call(SET_FOCUS, SetFocus(body="Here"))
    assert "Here" in (project / ".crewhaus/state/default/focus.md").read_text()


def test_without_its_folder_a_client_keeps_blobs_and_touches_no_other_project(project, tmp_path):
    with Client(cwd=tmp_path / "gone") as client:
        client.put("t", "k", b"v")
        with pytest.raises(errors.LifeloopError):
            client.call(SET_FOCUS, SetFocus(body="Lost"))
    assert os.listdir(project) == [".git"]


def test_an_earlier_write_never_lands_after_a_later_one_across_a_restart():
    async def main():
        async with AsyncClient() as client:
            pid = (await client.call(INFO, GetInfo())).pid
            stop(pid)
            fills_the_pipe = asyncio.create_task(client.put("t", "large", bytes(2**20)))
            earlier = asyncio.create_task(client.put("t", "k", b"earlier"))
            await anyio.wait_all_tasks_blocked()
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: not client._link._transport.is_alive())  # No task runs meanwhile.
            await client.put("t", "k", b"later")
            _, outcome = await asyncio.gather(fills_the_pipe, earlier, return_exceptions=True)
            assert isinstance(outcome, NoReply)
            assert (await client.get("t", "k")).blob == b"later"

    asyncio.run(main())


def test_a_methods_name_in_place_of_its_constant_is_explained():
    with Client() as client, pytest.raises(TypeError, match="lifeloop_protocol"):
        client.call("work.todo.claim", {"agent_id": "ada"})


def test_whatever_a_wrapper_prints_goes_to_the_log_and_the_calls_work(caplog):
    printed = r"""Welcome\n\n\377\n{"id":1,"result":7}\n\033[0m"""
    with Client(command=["sh", "-c", f"printf '{printed}'; exec lifeloop $1", "sh"]) as client:
        assert client.put("t", "k", b"v").status == "ok"
    logged = [message.partition("printed: ")[2] for message in caplog.messages]
    assert logged == ["Welcome", "\ufffd", '{"id":1,"result":7}', r"\x1b[0m"]


def answering(*lines):
    """A client whose sidecar answers the first request with these lines, and ends."""
    return Client(command=["sh", "-c", 'read request; printf %s "$0"', "\n".join(lines)])


def test_a_reply_in_any_order_is_found_after_a_banner(caplog):
    with answering('Loading...{"id": 1, "jsonrpc": "2.0", "result": {"status": "ok"}}') as client:
        assert client.drop("t", "k").status == "ok"
    assert caplog.messages == ["The sidecar's command printed: Loading..."]


@pytest.mark.parametrize("head", ['"jsonrpc":"2.0","id":1', '"id":1,"jsonrpc":"2.0"'])
def test_a_reply_that_was_cut_off_is_not_quoted_in_the_log(caplog, head):
    cut_off = "{" + head + ',"result":{"blob":"c2VjcmV0'
    with answering(cut_off) as client, pytest.raises(NoReply):
        client.get("t", "k")
    assert set(caplog.messages) == {"The sidecar sent 50 bytes that are no whole reply"}


def test_what_a_newer_sidecar_adds_breaks_nothing():
    notification = '{"jsonrpc":"2.0","method":"progress"}'
    reply = '{"jsonrpc":"2.0","id":1,"result":{"status":"queued","written_at_epoch_s":1,"new":2}}'
    with answering(notification, reply) as client:
        assert client.put("t", "k", b"").status == "queued"


def test_a_result_of_another_shape_is_explained():
    reply = '{"jsonrpc":"2.0","id":1,"result":{"status":"ok"}}'
    with answering(reply) as client, pytest.raises(ClientError, match=r"succeeded.*written_at"):
        client.put("t", "k", b"")
