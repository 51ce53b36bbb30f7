"""Other processes, as `system.processes` describes them."""

import ctypes
import errno
import msvcrt
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from ctypes.wintypes import HANDLE
from typing import Any, cast

import win32api
import win32con
import win32job
import win32pipe
import win32process

assert sys.platform == "win32"

from lifeloop.system.windows.streams import is_terminal, write_stream

_BATCH_FILES = (".bat", ".cmd")
# PATHEXT may list others, such as `.js`, which only a shell can open.
_STARTABLE = (".com", ".exe", *_BATCH_FILES)
_LAUNCHERS = {"lifeloop.exe", "py.exe", "pyw.exe"}
_STDOUT, _STDERR = 1, 2
# Large, so that a command which prints much seldom has to wait for our next look.
_PIPE_BYTES = 1024 * 1024
# A pipe cannot be waited on with a timeout, so it is looked at this often while it is empty.
_POLL_S = 0.005


def start_unseen(arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    return _start(arguments, creationflags=_without_window(), **options)


def start_apart(arguments: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    return _start(arguments, creationflags=_apart(), **options)


def _apart() -> int:
    return subprocess.CREATE_NEW_PROCESS_GROUP | _without_window()


def _without_window() -> int:
    """A child shares our console. If we have none it gets its own, which must not show."""
    try:
        os.close(os.open("CONOUT$", os.O_WRONLY))
    except OSError:
        return subprocess.CREATE_NO_WINDOW
    return 0


def _start(
    arguments: Sequence[str], env: Mapping[str, str] | None = None, **options: Any
) -> subprocess.Popen[bytes]:
    """Find and start a program, which may be a batch file such as `npm.cmd`.

    Left to itself, Windows tries `.exe` alone, looks in the working folder first, and lets
    `cmd.exe` read a batch file's arguments as commands.
    """
    variables = os.environ if env is None else env
    program = _find(os.fspath(arguments[0]), variables, options.get("cwd") or ".")
    if not program.lower().endswith(_BATCH_FILES):
        return subprocess.Popen([program, *arguments[1:]], env=env, **options)
    line = " ".join(map(_quoted_for_batch, [program, *arguments[1:]]))
    shell = os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")
    return subprocess.Popen(f'"{shell}" /d /v:off /s /c "{line}"', env=env, **options)


def _find(name: str, variables: Mapping[str, str], working_folder: str) -> str:
    if os.path.dirname(name):
        folders = [working_folder]
    else:
        listed = (folder.strip('"') for folder in os.get_exec_path(variables))
        folders = [folder for folder in listed if folder]
    preferred = variables.get("PATHEXT", "").lower().split(";")
    endings = [
        ending for ending in dict.fromkeys([*preferred, *_STARTABLE]) if ending in _STARTABLE
    ]
    names = [name] if name.lower().endswith(_STARTABLE) else [name + ending for ending in endings]
    for folder in folders:
        for each in names:
            if os.path.lexists(path := os.path.join(folder, each)) and not os.path.isdir(path):
                return os.path.abspath(path)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


def _quoted_for_batch(argument: str) -> str:
    """Text both to cmd.exe, and to the program to which a batch file hands it on."""
    if re.search(r"[%\r\n]", argument):  # No quoting hides these from cmd.exe.
        raise OSError(errno.EINVAL, "A batch file cannot be given a % or a line break as text")
    if re.fullmatch(r"[\w@+:./\\-]+", argument):
        return argument
    # A doubled quote keeps cmd.exe inside the quotes. A backslash before one must be doubled too.
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", argument).replace('"', '""') + '"'


class _Job:
    """A program in a job object, which is how Windows holds a process with all that it starts.

    They are killed when our process ends, however that comes about, unless the job is released.
    """

    def __init__(self, arguments: Sequence[str], creationflags: int = 0, **options: Any) -> None:
        import psutil  # Slow to load, and a hook never needs it.

        job = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value]
        self._job = cast(int, job)
        self._limit(win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
        # Suspended, so that it starts nothing before it is in the job.
        self.root: subprocess.Popen[bytes] = _start(
            arguments, creationflags=creationflags | win32con.CREATE_SUSPENDED, **options
        )
        with suppress(win32api.error):  # A sandbox may forbid it. The program runs all the same.
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            process = win32api.OpenProcess(rights, False, self.root.pid)
            win32job.AssignProcessToJobObject(self._job, process)
        psutil.Process(self.root.pid).resume()

    def kill(self) -> None:
        win32job.TerminateJobObject(self._job, 1)
        self.root.kill()

    def release(self) -> None:
        """Let what is still running outlive us."""
        self._limit(0)

    def _limit(self, flags: int) -> None:
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(self._job, kind)
        # A program that asks to leave the job, as a build's daemon may, would otherwise not start.
        limits["BasicLimitInformation"]["LimitFlags"] = (
            flags | win32job.JOB_OBJECT_LIMIT_BREAKAWAY_OK
        )
        win32job.SetInformationJobObject(self._job, kind, limits)


class ProcessTree(_Job):
    def __init__(self, arguments: Sequence[str], **options: Any) -> None:
        super().__init__(arguments, _apart(), **options)


class Host:
    """Our parent's id may be given to another process, so `psutil` goes by start times too.

    The parent may be a launcher: `lifeloop.exe` starts a virtual environment's `python.exe`, which
    starts the real one. The host is the first process above those. To it, the launcher is the
    sidecar, so the end of any of them counts.
    """

    def __init__(self) -> None:
        import psutil  # Slow to load, and a hook never needs it.

        self._watched: list[psutil.Process] = []
        with suppress(psutil.Error, win32api.error, OSError):  # What we may not see is no launcher.
            process = psutil.Process().parent()
            while process:
                self._watched.append(process)
                process = process.parent() if _is_launcher(process.pid) else None

    def is_gone(self) -> bool:
        return not all(process.is_running() for process in self._watched)


def _is_launcher(pid: int) -> bool:
    # Not `psutil`'s `exe`, which rests on an undocumented call that Wine lacks.
    rights = win32con.PROCESS_QUERY_INFORMATION | win32con.PROCESS_VM_READ
    program = win32process.GetModuleFileNameEx(win32api.OpenProcess(rights, False, pid), 0)
    if os.path.basename(program).lower() in _LAUNCHERS:
        return True
    return sys.prefix != sys.base_prefix and os.path.samefile(program, sys.executable)


_COPY = "import os\nwhile data := os.read(0, 65536): os.write(1, data)"


class _Outlet:
    """The way from one of the command's streams to the same one of ours."""

    def __init__(self, target: int) -> None:
        self._target = target
        ends: Any = win32pipe.CreatePipe(None, _PIPE_BYTES)  # type: ignore[arg-type]
        ours, theirs = ends
        self._ours = msvcrt.open_osfhandle(ours.Detach(), os.O_RDONLY)
        self.theirs = msvcrt.open_osfhandle(theirs.Detach(), os.O_WRONLY)

    def pass_on(self, see: Callable[[bytes], None], exited: threading.Event) -> None:
        """Until the command has exited, though a process that it left may hold the pipe open."""
        with suppress(OSError, win32pipe.error):  # Either end may have gone.
            is_last_look = False
            while not is_last_look:
                is_last_look = exited.is_set()
                _, waiting_bytes, _ = win32pipe.PeekNamedPipe(msvcrt.get_osfhandle(self._ours), 0)
                if waiting_bytes:
                    data = os.read(self._ours, waiting_bytes)
                    see(data)
                    write_stream(self._target, data)
                else:
                    exited.wait(_POLL_S)
            # This fails unless the command has left a process running, whose output needs a reader.
            win32pipe.PeekNamedPipe(msvcrt.get_osfhandle(self._ours), 0)
            copier = [sys.executable, "-I", "-S", "-c", _COPY]
            start_apart(copier, stdin=self._ours, stdout=self._target, stderr=subprocess.DEVNULL)
        os.close(self._ours)


class Relay:
    """Output to a pipe or a file passes through a pipe of ours, with a thread for each.

    A console is handed over as it is, so that colours and prompts work, and what is printed there
    is not seen. The console itself sends Ctrl-C to the command. If we are killed, so is it.
    """

    def __init__(self, arguments: Sequence[str]) -> None:
        outlets = {each: _Outlet(each) for each in (_STDOUT, _STDERR) if not is_terminal(each)}
        streams = {target: outlet.theirs for target, outlet in outlets.items()}
        if len(outlets) == 2 and _is_one_stream():  # One way keeps the two in order.
            streams[_STDERR] = streams[_STDOUT]
        self._outlets = outlets.values()
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda number, frame: None)
        self._job = _Job(
            arguments,
            stdin=0,
            stdout=streams.get(_STDOUT, _STDOUT),
            stderr=streams.get(_STDERR, _STDERR),
        )
        for outlet in self._outlets:
            os.close(outlet.theirs)

    def wait(self, see: Callable[[bytes], None]) -> int:
        exited = threading.Event()
        threads = [
            threading.Thread(target=outlet.pass_on, args=(see, exited)) for outlet in self._outlets
        ]
        for thread in threads:
            thread.start()
        # No deadline: how long the command and our reader may take is their user's business.
        status = self._job.root.wait()
        self._job.release()
        exited.set()
        for thread in threads:
            thread.join()
        return status


def _is_one_stream() -> bool:
    """As after `2>&1`. To `os.path.sameopenfile`, all pipes are the same."""
    handles = (HANDLE(msvcrt.get_osfhandle(each)) for each in (_STDOUT, _STDERR))
    return bool(ctypes.WinDLL("kernelbase").CompareObjectHandles(*handles))


def end_as(status: int) -> int:
    """A status has 32 bits, and Python exits with a signed one."""
    return ctypes.c_int32(status).value
