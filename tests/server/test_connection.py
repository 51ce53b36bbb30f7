"""A connection over a channel in memory, and a bug in a handler."""

import subprocess
import sys
import threading

from support.doors import MIB, request, together, wait_until
from support.raw import RawProcess
from support.transports import close_memory_transports

PUT = {"thread": "t", "key": "k", "blob": ""}
SIDECAR_WITH_A_BROKEN_CLOCK = """
import sys
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.server.lifetime import serve
from lifeloop.system.processes import Host
def broken_clock():
    raise ValueError("private text")
sys.exit(serve(Context(load_settings({}), broken_clock), Host()))
"""


def test_a_handlers_unexpected_exception_is_an_internal_error_and_the_connection_goes_on():
    command = [sys.executable, "-c", SIDECAR_WITH_A_BROKEN_CLOCK]
    with RawProcess(command, stderr=subprocess.PIPE) as sidecar:
        failed = sidecar.exchange(request("continuation.put", PUT, id=7))
        later = sidecar.exchange(request("sidecar.info"))
        status = sidecar.finish()
        log = sidecar.process.stderr.read().decode()
    assert failed["id"] == 7
    assert failed["error"]["code"] == -32603
    assert failed["error"]["data"]["error"] == "internal_error"
    assert "private text" not in str(failed)
    assert "result" in later
    assert status == 0
    assert "continuation.put failed" in log
    assert "in broken_clock" in log
    assert "ValueError: private text" in log


def test_a_bug_in_an_inline_handler_leaves_the_connection_serving(local):
    local.put("k", b"v", ttl_s=60)
    now, local.now = local.now, "no time at all"
    assert local.refusal("continuation.get", thread="t", key="k")["error"] == "internal_error"
    local.now = now
    assert local.get("k") == b"v"


def test_a_connection_that_ends_leaves_no_thread(local):
    before = set(threading.enumerate())
    together(*(lambda key=key: local.put(key, bytes(2 * MIB)) for key in "abcd"))
    assert local.get("a") == bytes(2 * MIB)
    assert set(threading.enumerate()) - before
    close_memory_transports()
    wait_until(lambda: set(threading.enumerate()) <= before)
