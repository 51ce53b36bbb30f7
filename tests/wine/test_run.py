"""`lifeloop run` passes streams, arguments and the exit status through."""

import json
import os
import subprocess
import sys

import psutil
import pytest
import win32api
import win32event
import win32process
from programs import LIFELOOP, WAIT_S, in_a_console, python, started
from win32con import PROCESS_ALL_ACCESS

AWKWARD = [
    "a b",
    "",
    "x&echo y",
    'say "hi" & echo',
    "%PATH%",
    "100%",
    "a^b!c!",
    "C:\\a b\\",
    "(|>)",
]
ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """`tool` on the PATH, installed as npm is: a batch file beside a script for other systems."""
    folder = tmp_path / "my tools"
    folder.mkdir()
    (folder / "echo.py").write_text(ECHO)
    (folder / "tool").write_text("#!/bin/sh\n")
    (folder / "tool.cmd").write_text(f'@"{sys.executable}" "%~dp0echo.py" %*\n')
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def test_streams_and_status_pass_through_and_are_recorded(lifeloop):
    command = python("import os; os.write(1, os.read(0, 99)); os.write(2, b'broke'); exit(7)")
    done = lifeloop("run", "--", *command, stdin=b"\r\n\n\0\x1a")
    assert done.stdout == b"\r\n\n\0\x1a"
    assert done.stderr == b"broke"
    assert done.returncode == 7
    assert len(json.loads(lifeloop("journal", "list").stdout)["entries"]) == 1


def test_a_crashs_status_keeps_all_its_bits(lifeloop):
    done = lifeloop("run", "--", *python("import os; os._exit(0xC0000005 - 2**32)"))
    assert done.returncode == 0xC0000005


def test_merged_streams_stay_in_order():
    command = python("import os\nfor n in range(200): os.write(1 + n % 2, b'%d ' % n)")
    with started([*LIFELOOP, "run", "--", *command], stderr=subprocess.STDOUT) as process:
        assert process.stdout.read().split() == [b"%d" % n for n in range(200)]


def test_large_output_arrives_whole(lifeloop):
    done = lifeloop("run", "--", *python("import sys; sys.stdout.write('x' * 5_000_000)"))
    assert len(done.stdout) == 5_000_000


def test_a_programs_arguments_stay_text(lifeloop):
    assert json.loads(lifeloop("run", "--", *python(ECHO), *AWKWARD).stdout) == AWKWARD


def test_a_batch_file_is_found_and_its_arguments_stay_text(lifeloop, tool):
    arguments = [argument for argument in AWKWARD if "%" not in argument]
    assert json.loads(lifeloop("run", "--", "tool", *arguments).stdout) == arguments


@pytest.mark.parametrize("argument", ["a\necho b", "%PATH%"])
def test_what_a_batch_file_cannot_take_as_text_is_refused(lifeloop, tool, argument):
    done = lifeloop("run", "--", "tool", argument)
    assert done.returncode == 126
    assert b"line break" in done.stderr


def test_a_bare_name_is_never_looked_for_in_the_working_folder(lifeloop, project):
    (project / "planted.cmd").write_text("@exit /b 5\n")
    assert lifeloop("run", "--", "planted").returncode == 127
    assert lifeloop("run", "--", "./planted").returncode == 5


def test_killing_it_kills_the_command():
    command = python("import os; print(os.getpid(), flush=True); input()")
    with started([*LIFELOOP, "run", "--", *command]) as process:
        child = psutil.Process(int(process.stdout.readline()))
        process.kill()
        assert psutil.wait_procs([child], WAIT_S)[1] == []


def test_a_process_that_the_command_leaves_is_neither_awaited_nor_killed():
    source = "import subprocess, sys; print(subprocess.Popen(sys.argv[1:], stdin=0, stdout=1).pid)"
    leftover = python("exit(int(input()))")
    with started([*LIFELOOP, "run", "--", *python(source, *leftover)]) as process:
        assert process.wait(WAIT_S) == 0
        handle = win32api.OpenProcess(PROCESS_ALL_ACCESS, False, int(process.stdout.readline()))
        process.stdin.write(b"4\n")
        win32event.WaitForSingleObject(handle, WAIT_S * 1000)
        assert win32process.GetExitCodeProcess(handle) == 4


def test_ctrl_c_is_the_commands_to_handle():
    command = python("""
        import threading
        try:
            print(flush=True)
            while True:
                threading.Event().wait(0.05)
        except KeyboardInterrupt:
            exit(9)
    """)
    source = """
        import subprocess, sys, win32api
        win32api.SetConsoleCtrlHandler(None, False)  # Ctrl-C may have been ignored above us.
        win32api.SetConsoleCtrlHandler(lambda event: True, True)
        process = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
        process.stdout.readline()
        win32api.GenerateConsoleCtrlEvent(0, 0)
        print(process.wait())
    """
    assert in_a_console(source, *LIFELOOP, "run", "--", *command) == 9


def test_what_a_process_that_was_left_running_prints_still_arrives(tmp_path):
    go = tmp_path / "go"
    late = (
        f"import os, time\nwhile not os.path.exists({str(go)!r}): time.sleep(0.05)\nprint('late')"
    )
    command = python(f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {late!r}])")
    with started([*LIFELOOP, "run", "--", *command]) as process:
        assert process.wait(WAIT_S) == 0
        go.touch()
        assert process.stdout.readline().strip() == b"late"
