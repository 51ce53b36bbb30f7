"""The sidecar ends with its host, finishes what it accepted, and may be killed at any moment."""

import base64
import ctypes
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import psutil
import pytest
import win32api
import win32con
import win32process
from programs import (
    LIFELOOP,
    WAIT_S,
    in_a_console,
    installed,
    python,
    request,
    sidecar_behind,
    started,
)

from lifeloop.client import Client
from lifeloop_protocol.errors import PreconditionFailed

# It hands its own pipes on, which the test holds open, so the sidecar's input never ends.
HOST = "import subprocess, sys; subprocess.run(sys.argv[1:], stdin=0, stdout=1, stderr=2)"


@pytest.mark.parametrize("through_launchers", [False, True])
def test_the_sidecar_ends_with_its_host(through_launchers):
    command = [installed("lifeloop")] if through_launchers else LIFELOOP
    with started(python(HOST, *command, "serve")) as host:
        sidecar = sidecar_behind(host)
        assert (sidecar.ppid() != host.pid) == through_launchers
        host.kill()
        assert sidecar.wait(WAIT_S) == 0


def test_killing_the_launcher_leaves_no_sidecar():
    with started([installed("lifeloop"), "serve"]) as launcher:
        sidecar = sidecar_behind(launcher)
        launcher.kill()
        assert psutil.wait_procs([sidecar], WAIT_S)[1] == []


def test_at_ctrl_c_the_sidecar_finishes_what_it_accepted():
    source = """
        import json, subprocess, sys, win32api
        win32api.SetConsoleCtrlHandler(None, False)  # Ctrl-C may have been ignored above us.
        win32api.SetConsoleCtrlHandler(lambda event: True, True)
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        sidecar = subprocess.Popen(sys.argv[2:], **pipes)
        sidecar.stdin.write(sys.argv[1].encode() * 20)
        first = sidecar.stdout.readline()
        win32api.GenerateConsoleCtrlEvent(0, 0)
        print(json.dumps([(first + sidecar.stdout.read()).count(b'"ok"'), sidecar.wait()]))
    """
    put = request("continuation.put", thread="t", key="k", blob="").decode()
    assert in_a_console(source, put, *LIFELOOP, "serve") == [20, 0]


@pytest.mark.parametrize("event", [win32con.CTRL_BREAK_EVENT, win32con.CTRL_CLOSE_EVENT])
def test_at_ctrl_break_or_a_closing_console_it_finishes_too(event):
    # Wine's console sends neither, so they are delivered as Windows does it: on a new thread.
    routine = ctypes.cast(ctypes.windll.kernelbase.CtrlRoutine, ctypes.c_void_p).value
    with started([*LIFELOOP, "serve"]) as sidecar:
        sidecar.stdin.write(request("continuation.put", thread="t", key="k", blob="") * 20)
        first = sidecar.stdout.readline()
        handle = win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, sidecar.pid)
        win32process.CreateRemoteThread(handle, None, 0, routine, event, 0)
        assert (first + sidecar.stdout.read()).count(b'"ok"') == 20
        assert sidecar.wait(WAIT_S) == 0


def test_a_kill_in_mid_write_leaves_the_old_blob_or_the_new(lifeloop, state):
    old, new = b"o" * 100, b"n" * 4_000_000
    lifeloop("continuation", "put", "--thread", "t", "--key", "k", stdin=old, check=True)
    folder = state / "continuation"
    at_rest = set(folder.rglob("*"))

    put = request("continuation.put", thread="t", key="k", blob=base64.b64encode(new).decode())
    with started([*LIFELOOP, "serve"]) as sidecar, ThreadPoolExecutor(1) as pool:
        pool.submit(sidecar.stdin.write, put * 20)
        while set(folder.rglob("*")) <= at_rest:  # Until a temporary file shows.
            assert sidecar.poll() is None
        sidecar.kill()
    assert lifeloop("continuation", "get", "--thread", "t", "--key", "k").stdout in (old, new)
    assert lifeloop("check").returncode == 0


def test_two_processes_racing_for_one_lock_lose_no_update(state):
    def count_up(times):
        with Client(state, timeout_s=WAIT_S) as client:
            while times:
                entry = client.get("t", "count")
                try:
                    client.put(
                        "t",
                        "count",
                        b"%d" % (int(entry.blob) + 1),
                        if_sha256=sha256(entry.blob).hexdigest(),
                    )
                    times -= 1
                except PreconditionFailed:
                    continue

    with Client(state, timeout_s=WAIT_S) as client, ThreadPoolExecutor(2) as pool:
        client.put("t", "count", b"0")
        list(pool.map(count_up, [15, 15]))
        assert client.get("t", "count").blob == b"30"
