"""Bytes pass unchanged, and text is UTF-8, whatever the code page."""

import base64
import json
import locale
import subprocess

from programs import LIFELOOP, WAIT_S, ask, in_a_console, python, request, started

EVERY_BYTE = b"\r\n\n\r\0\x1a" + bytes(range(256))
BEYOND_ANY_CODE_PAGE = "naïve Ελλάς 日本"
ENTRY = ("--thread", "t", "--key", "k")


def test_these_tests_run_under_a_code_page_that_is_not_utf8():
    assert locale.getpreferredencoding(False) == "cp1252"


def test_every_byte_passes_through_put_and_get(lifeloop):
    lifeloop("continuation", "put", *ENTRY, stdin=EVERY_BYTE, check=True)
    assert lifeloop("continuation", "get", *ENTRY).stdout == EVERY_BYTE


def test_a_frames_line_ends_are_not_translated(lifeloop):
    body = request("sidecar.info")
    output = lifeloop("serve", stdin=b"Content-Length: %d\r\n\r\n%b" % (len(body), body)).stdout
    header, reply = output.split(b"\r\n\r\n")
    assert header == b"Content-Length: %d" % len(reply)


def test_arguments_variables_and_errors_are_utf8(lifeloop, tmp_path, monkeypatch):
    monkeypatch.setenv("LIFELOOP_STATE_DIR", str(tmp_path / BEYOND_ANY_CODE_PAGE))
    assert BEYOND_ANY_CODE_PAGE in lifeloop("call", "sidecar.info").stdout.decode()
    assert BEYOND_ANY_CODE_PAGE in lifeloop("call", BEYOND_ANY_CODE_PAGE).stderr.decode()


def test_a_console_shows_text_beyond_its_code_page():
    source = """
        import json, msvcrt, os, subprocess, sys, win32console
        console = os.open("CONOUT$", os.O_RDWR)
        subprocess.run(sys.argv[1:], stdout=console, stderr=console)
        screen = win32console.PyConsoleScreenBufferType(msvcrt.get_osfhandle(console))
        print(json.dumps(screen.ReadConsoleOutputCharacter(800, win32console.PyCOORDType(0, 0))))
    """
    assert "Ελλάς" in in_a_console(source, *LIFELOOP, "call", "Ελλάς")


def test_the_null_device_is_no_terminal():
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    assert subprocess.run([*LIFELOOP, "call", "sidecar.info"], **streams).returncode == 0


def test_a_reader_that_has_gone_ends_a_command_quietly():
    with started([*LIFELOOP, "call", "sidecar.info", "-"]) as process:
        process.stdout.close()
        process.stdin.close()
        assert process.wait(WAIT_S) == 141
        assert process.stderr.read() == b""


def test_unread_replies_do_not_stall_later_requests():
    blob = base64.b64encode(b"x" * 20_000).decode()
    with started([*LIFELOOP, "serve"]) as stalled, started([*LIFELOOP, "serve"]) as watcher:
        ask(stalled, "continuation.put", thread="t", key="k", blob=blob)
        stalled.stdin.write(request("continuation.get", thread="t", key="k") * 50)
        stalled.stdin.write(request("continuation.put", thread="t", key="later", blob=""))
        while "error" in ask(watcher, "continuation.get", thread="t", key="later"):
            assert stalled.poll() is None


def test_the_hook_gives_up_at_its_deadline_though_it_waits_on_a_pipe():
    source = """
        import lifeloop.cli.own.hook, lifeloop.cli.main
        lifeloop.cli.own.hook.DEADLINE_S = 3
        exit(lifeloop.cli.main.main())
    """
    with started(python(source, "hook")) as process:
        assert process.wait(WAIT_S) == 1
        assert json.loads(process.stderr.read())["limit"] == "hook_deadline_s"
