"""Every kind of stdin, and every way to end. The benchmark times the endings."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

from support.doors import LIFELOOP, request

PUT = request("continuation.put", {"thread": "t", "key": "k", "blob": "dg=="})
LINE = json.dumps(PUT).encode() + b"\n"


def test_the_end_of_input_answers_all_that_was_accepted(sidecar):
    replies, _ = sidecar.process.communicate(LINE * 300 + LINE.strip(), timeout=60)
    assert (sidecar.process.returncode, replies.count(b'"ok"')) == (0, 301)


def test_stdin_and_stdout_as_files(spawn, tmp_path):
    (tmp_path / "in").write_bytes(LINE * 3)
    with open(tmp_path / "in") as stdin, open(tmp_path / "out", "w") as stdout:
        assert spawn(stdin=stdin, stdout=stdout).process.wait(30) == 0
    assert (tmp_path / "out").read_bytes().count(b'"ok"') == 3
    assert spawn(stdin=subprocess.DEVNULL).process.wait(30) == 0


def test_stdin_and_stdout_as_one_socket(spawn):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        sidecar = spawn(stdin=theirs, stdout=theirs)
        ours.sendall(LINE)
        assert b'"ok"' in ours.recv(4096)
        ours.shutdown(socket.SHUT_WR)
        assert sidecar.process.wait(30) == 0
        assert os.get_blocking(theirs.fileno())


def test_stdin_as_a_terminal(spawn):
    ours, theirs = pty.openpty()
    sidecar = spawn(stdin=theirs)
    os.write(ours, LINE)
    assert sidecar.receive()["result"]["status"] == "ok"
    os.write(ours, b"\x04")
    assert sidecar.process.wait(30) == 0
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("headers", [False, True])
def test_input_that_ends_in_mid_frame_stores_nothing(spawn, local, headers):
    sidecar = spawn(headers=headers)
    sidecar.write(sidecar.frame(PUT)[:-9])
    assert sidecar.finish() == 0
    reply = sidecar.receive()
    assert (reply["id"], reply["error"]["code"], local.get("k")) == (1, -32700, None)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_quietly(spawn, number):
    sidecar = spawn(stderr=subprocess.PIPE)
    sidecar.put("k", b"v")
    sidecar.process.send_signal(number)
    assert (sidecar.process.wait(4), sidecar.process.stderr.read()) == (0, b"")


def test_it_ends_with_its_parent_though_its_input_stays_open():
    start = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", start, LIFELOOP, "serve"], **pipes) as host:
        os.write(host.stdin.fileno(), LINE)
        assert b'"ok"' in host.stdout.readline()
        host.kill()
        assert host.stdout.read() == b""


def test_it_ends_when_nobody_is_left_to_read(spawn):
    sidecar = spawn(stderr=subprocess.PIPE)
    sidecar.process.stdout.close()
    sidecar.send(PUT)
    assert (sidecar.process.wait(30), sidecar.process.stderr.read()) == (0, b"")
