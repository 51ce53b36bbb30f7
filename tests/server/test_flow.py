"""Ordering, and clients that read late or never."""

import os
import select
import subprocess

from support.doors import MIB, b64, request
from support.needs import linux


def entry(method, request_id=1, **params):
    return request(f"continuation.{method}", {"thread": "t", "key": "k", **params}, request_id)


def test_pipelined_requests_see_the_writes_before_them(sidecar):
    for round_number in range(50):
        blob = b64(b"%d" % round_number)
        sidecar.send(
            entry("put", "put", blob=blob),
            entry("get", "get"),
            request("continuation.list", {"thread": "t"}, "list"),
            [entry("put", "in a batch", key="second", blob="")],
            request("continuation.drop_thread", {"thread": "t"}, "drop_thread"),
            entry("get", "gone"),
        )
        replies = [sidecar.receive() for _ in range(6)]
        by_id = {reply["id"]: reply for reply in replies if isinstance(reply, dict)}
        assert by_id["get"]["result"]["blob"] == blob
        assert [listed["key"] for listed in by_id["list"]["result"]["keys"]] == ["k"]
        assert by_id["drop_thread"]["result"]["dropped_count"] == 2
        assert by_id["gone"]["error"]["data"] == {"error": "not_found"}


def test_a_client_may_write_30000_requests_before_it_reads(sidecar):
    sidecar.put("k", bytes(1024))
    sidecar.send(*(entry("get", number) for number in range(30_000)))
    assert sorted(sidecar.receive()["id"] for _ in range(30_000)) == [*range(30_000)]


def test_a_client_that_never_reads_cannot_grow_memory(sidecar):
    linux()
    sidecar.put("k", bytes(MIB))
    os.set_blocking(sidecar.process.stdin.fileno(), False)
    flood, sent = sidecar.frame(entry("get")) * 40, 0
    while select.select((), (sidecar.process.stdin,), (), 2)[1]:
        sent += os.write(sidecar.process.stdin.fileno(), flood)
        assert sent < 64 * MIB, "the sidecar never pushed back"
    assert sidecar.peak_mib() < 140


def test_an_unread_stderr_stalls_nothing(spawn):
    sidecar = spawn(stderr=subprocess.PIPE)
    sidecar.send(*[{"jsonrpc": "2.0", "method": "no.such.method"}] * 5000)
    assert sidecar.put("k", b"v")["status"] == "ok"
    assert sidecar.finish() == 0
    assert b"no.such.method" in sidecar.process.stderr.readline()


def test_a_cancelled_request_still_gets_its_one_reply(spawn):
    sidecar = spawn(stderr=subprocess.PIPE)
    sidecar.send(
        entry("put", blob=""),
        {"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": 1}},
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}},
    )
    replies, log = sidecar.process.communicate(timeout=30)
    assert (replies.count(b"\n"), b'"ok"' in replies, log) == (1, True, b"")


def test_pipelined_gets_keep_no_folder_from_before_they_were_sent(sidecar, local):
    for blob in (b"first", b"second"):
        for thread in "tu":
            local.call("continuation.drop_thread", thread=thread)
            local.put("k", blob + thread.encode(), thread)
        sidecar.send(*(entry("get", thread=thread) for thread in "utuut"))
        blobs = [sidecar.receive()["result"]["blob"] for _ in range(5)]
        assert blobs == [b64(blob + thread.encode()) for thread in "utuut"]
        assert sidecar.get("k") == blob + b"t"
