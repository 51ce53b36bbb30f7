"""The ways into an implementation: its CLI, and its sidecar in either framing."""

import base64
import json
import os
import re
import shlex
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Literal, cast

from msgspec import Struct

from lifeloop_conformance.mismatch import Mismatch, quoted
from lifeloop_conformance.processes import Process

KillPoint = int | Literal["half"]
# Variables that could lead to the user's own state, or to their agents' logs.
_OF_THE_USER = ("LIFELOOP_", "XDG_DATA", "CLAUDE_", "CODEX_", "COPILOT_", "GEMINI_", "OPENCODE_")
# Calls that are to start together wait this long for one that does not take its input.
_START_WAIT_S = 2


class Outcome(Struct):
    kind: Literal["result", "error"]
    value: Any
    exit: int | None = None
    # A command's exit, stdout and stderr, as they are shown.
    output: dict[str, str] = {}


class Target(Struct):
    """The command under test, and the scratch folder that is all it should see."""

    command: list[str]
    scratch: Path
    timeout_s: float

    def spawn(self, arguments: list[str], stderr: int | IO[bytes]) -> Process:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_OF_THE_USER)}
        scratch = dict.fromkeys(("HOME", "USERPROFILE"), str(self.scratch))
        scratch |= dict.fromkeys(("XDG_STATE_HOME", "LOCALAPPDATA"), str(self.scratch / "state"))
        scratch |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(self.scratch / "tmp"))
        return Process(
            [*self.command, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=self.scratch / "project",
            env=inherited | scratch,
        )

    @contextmanager
    def deadline(self, process: Process) -> Iterator[None]:
        timer = threading.Timer(self.timeout_s, process.kill_tree)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _send(process: Process, data: bytes) -> None:
    """Past the buffer, where what a dead process never took would fail again at the close."""
    unsent = memoryview(data)
    with suppress(OSError):  # The missing reply is the thing to report.
        while unsent:
            unsent = unsent[os.write(cast(IO[bytes], process.stdin).fileno(), unsent) :]


def _all_but_the_end(process: Process, data: bytes, start: threading.Barrier | None) -> bytes:
    """If calls are to start together, send all but the last byte and wait. Gives what is left.

    A process has taken most of a large input by then, so its start-up no longer keeps them apart.
    """
    if start is None:
        return data
    _send(process, data[:-1])
    with suppress(threading.BrokenBarrierError):
        start.wait(_START_WAIT_S)
    return data[-1:]


def _as_typed(word: str) -> str:
    """One argument, as bash takes it."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + word.encode("unicode_escape").decode().replace("'", r"\'") + "'"


def _end(process: Process) -> None:
    process.kill_tree()
    with suppress(OSError), process:
        pass


def _json(encoded: bytes) -> Any:
    try:
        return json.loads(encoded)
    except ValueError:
        return {"not JSON": encoded.decode(errors="replace")}


def _json_values(encoded: bytes) -> list[Any]:
    """Values that follow one another, each on one line or on several."""
    text = encoded.decode(errors="replace")
    values: list[Any] = []
    while text := text.lstrip():
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except ValueError:
            return [*values, text]
        values.append(value)
        text = text[end:]
    return values


def _output(process: Process, stdout: bytes, stderr: bytes) -> dict[str, str]:
    status = process.returncode
    ending = f"signal {-status}" if status < 0 else str(status)
    return {
        "exit": "none in time" if process.was_killed else ending,
        "stdout": stdout.decode(errors="backslashreplace"),
        "stderr": stderr.decode(errors="backslashreplace"),
    }


class Cli:
    """Lifeloop's errors are on stderr alone. The specification names no stream for them."""

    def __init__(
        self, target: Target, start: threading.Barrier | None, *, errors_on_either: bool
    ) -> None:
        self._target = target
        self._errors_on_either = errors_on_either
        self._shared_start = start
        self.last_request = ""

    def call(self, method: str, params: dict[str, Any]) -> Outcome:
        process, stdin = self._start(method, params)
        with self._target.deadline(process):
            stdout, stderr = process.communicate(
                _all_but_the_end(process, stdin, self._shared_start)
            )
        status, output = process.returncode, _output(process, stdout, stderr)
        if process.was_killed or status < 0:
            raise Mismatch("an exit of its own", output)
        if status and (self._errors_on_either or not stdout):
            envelope = _json(stdout)
            if not (isinstance(envelope, dict) and "error" in envelope):
                envelope = _json(stderr)
            return Outcome("error", envelope, status, output)
        if method == "continuation.get":
            metadata = _json(stderr)
            metadata = metadata if isinstance(metadata, dict) else {"stderr": metadata}
            result = {"blob": base64.b64encode(stdout).decode(), **metadata}
        else:
            result = _json(stdout)
        if method == "continuation.list" and stderr and isinstance(result, dict):
            result["skipped"] = _json_values(stderr)
        return Outcome("result", result, status, output)

    def interrupt(self, method: str, params: dict[str, Any], point: KillPoint) -> None:
        process, stdin = self._start(method, params)
        with self._target.deadline(process):
            _send(process, stdin[: len(stdin) // 2] if point == "half" else stdin)
            if point != "half":
                with suppress(OSError):
                    cast(IO[bytes], process.stdin).close()
                time.sleep(point / 1000)
        _end(process)

    def close(self) -> None:
        """Nothing outlives a call."""

    def _start(self, method: str, params: dict[str, Any]) -> tuple[Process, bytes]:
        arguments = method.replace("_", "-").split(".")
        for name, value in params.items():
            flag = name.replace("_", "-")
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, bool):
                    arguments.append(f"--{flag}" if each else f"--no-{flag}")
                elif each is not None and name != "blob":
                    arguments += [f"--{flag}", each if isinstance(each, str) else json.dumps(each)]
        stdin = base64.b64decode(params.get("blob", ""))
        self.last_request = " ".join(map(_as_typed, arguments))
        if stdin:
            self.last_request += f", with stdin {quoted(stdin)}"
        return self._target.spawn(arguments, subprocess.PIPE), stdin


class Sidecar:
    def __init__(self, target: Target, start: threading.Barrier | None, *, headers: bool) -> None:
        self._target = target
        self._shared_start = start
        self.last_request = ""
        self._headers = headers
        self._process: Process | None = None
        self._log: IO[bytes] | None = None
        self._last_id = 0

    def call(self, method: str, params: dict[str, Any]) -> Outcome:
        reply = self.exchange(self._request(method, params))
        kind = "error" if isinstance(reply, dict) and "error" in reply else "result"
        match reply:
            case {"jsonrpc": "2.0", "id": self._last_id, "result": result} if len(reply) == 3:
                return Outcome("result", result)
            case {
                "jsonrpc": "2.0",
                "id": self._last_id,
                "error": {"code": int(), "message": str(), "data": envelope},
            } if len(reply) == 3:
                return Outcome("error", envelope)
        expected = {"jsonrpc": "2.0", "id": self._last_id, kind: "<any>"}
        raise Mismatch(json.dumps(expected), json.dumps(reply))

    def exchange(self, text: str, *, answered: bool = True) -> Any:
        process = self._running()
        with self._target.deadline(process):
            _send(process, _all_but_the_end(process, self._frame(text), self._shared_start))
            return self._receive(process) if answered else None

    def interrupt(self, method: str, params: dict[str, Any], point: KillPoint) -> None:
        process = self._running()
        frame = self._frame(self._request(method, params))
        with self._target.deadline(process):
            _send(process, frame[: len(frame) // 2] if point == "half" else frame)
        time.sleep(0 if point == "half" else point / 1000)
        self.close()

    def close(self) -> None:
        """Always by force: nothing may depend on a clean shutdown."""
        if self._process:
            _end(self._process)
            cast(IO[bytes], self._log).close()
            self._process = None

    def _running(self) -> Process:
        if not self._process:
            # Not a pipe, which would fill while nothing reads it.
            self._log = TemporaryFile()  # noqa: SIM115
            self._process = self._target.spawn(["serve"], self._log)
        return self._process

    def _request(self, method: str, params: dict[str, Any]) -> str:
        self._last_id += 1
        return json.dumps(
            {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        )

    def _frame(self, text: str) -> bytes:
        self.last_request = text
        body = text.encode()
        return (
            b"Content-Length: %d\r\n\r\n%b" % (len(body), body) if self._headers else body + b"\n"
        )

    def _receive(self, process: Process) -> Any:
        stdout, log = cast(IO[bytes], process.stdout), cast(IO[bytes], self._log)
        line = stdout.readline()
        if not line:
            process.wait()  # The deadline ends one that only closed its stdout.
            log.seek(0)
            raise Mismatch("a reply in time", _output(process, b"", log.read()))
        if not self._headers:
            return _json(line)
        while (
            line.endswith(b"\r\n")
            and not line.endswith(b"\r\n\r\n")
            and (more := stdout.readline())
        ):
            line += more
        length = re.search(rb"(?im)^Content-Length: (\d+)\r$", line)
        if not length:
            raise Mismatch("a Content-Length header", line.decode(errors="replace"))
        return _json(stdout.read(int(length[1])))
