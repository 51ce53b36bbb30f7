"""The ways into an implementation: its CLI, and its sidecar in either framing."""

import base64
import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Literal, cast

from msgspec import Struct

from lifeloop_conformance.processes import Process

KillPoint = int | Literal["half"]
# Variables that could lead to the user's own state, or to their agents' logs.
_OF_THE_USER = ("LIFELOOP_", "XDG_DATA_HOME", "CLAUDE_", "CODEX_", "GEMINI_", "OPENCODE_")


class Mismatch(Exception):
    def __init__(self, expected: Any, actual: Any) -> None:
        self.expected, self.actual = expected, actual


class Outcome(Struct):
    kind: Literal["result", "error"]
    value: Any
    exit: int | None = None


class Target(Struct):
    """The command under test, and the scratch folder that is all it should see."""

    command: list[str]
    scratch: Path
    timeout_s: float

    def spawn(self, arguments: list[str], stderr: int) -> Process:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_OF_THE_USER)}
        scratch = dict.fromkeys(("HOME", "USERPROFILE"), str(self.scratch))
        scratch |= dict.fromkeys(("XDG_STATE_HOME", "LOCALAPPDATA"), str(self.scratch / "state"))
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
    stdin = cast(IO[bytes], process.stdin)
    with suppress(OSError):  # The missing reply is the thing to report.
        stdin.write(data)
        stdin.flush()


def _end(process: Process) -> None:
    process.kill_tree()
    with suppress(OSError), process:
        pass


def _json(encoded: bytes) -> Any:
    try:
        return json.loads(encoded)
    except ValueError:
        return {"not JSON": encoded.decode(errors="replace")}


class Cli:
    def __init__(self, target: Target) -> None:
        self._target = target

    def call(self, method: str, params: dict[str, Any]) -> Outcome:
        process, stdin = self._start(method, params)
        with self._target.deadline(process):
            stdout, stderr = process.communicate(stdin)
        if process.was_killed:
            raise Mismatch("an exit in time", "none")
        if process.returncode < 0:
            raise Mismatch("an exit", f"signal {-process.returncode}")
        if process.returncode and not stdout:
            return Outcome("error", _json(stderr), process.returncode)
        if method == "continuation.get":
            metadata = _json(stderr)
            metadata = metadata if isinstance(metadata, dict) else {"stderr": metadata}
            result = {"blob": base64.b64encode(stdout).decode(), **metadata}
        else:
            result = _json(stdout)
        if method == "continuation.list" and stderr and isinstance(result, dict):
            result["skipped"] = [_json(line) for line in stderr.splitlines()]
        return Outcome("result", result, process.returncode)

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
        return self._target.spawn(arguments, subprocess.PIPE), stdin


class Sidecar:
    def __init__(self, target: Target, *, headers: bool) -> None:
        self._target = target
        self._headers = headers
        self._process: Process | None = None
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
        raise Mismatch({"jsonrpc": "2.0", "id": self._last_id, kind: "<any>"}, reply)

    def exchange(self, text: str, *, answered: bool = True) -> Any:
        process = self._running()
        with self._target.deadline(process):
            _send(process, self._frame(text))
            return self._receive(cast(IO[bytes], process.stdout)) if answered else None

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
            self._process = None

    def _running(self) -> Process:
        self._process = self._process or self._target.spawn(["serve"], subprocess.DEVNULL)
        return self._process

    def _request(self, method: str, params: dict[str, Any]) -> str:
        self._last_id += 1
        return json.dumps(
            {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        )

    def _frame(self, text: str) -> bytes:
        body = text.encode()
        return (
            b"Content-Length: %d\r\n\r\n%b" % (len(body), body) if self._headers else body + b"\n"
        )

    def _receive(self, stdout: IO[bytes]) -> Any:
        line = stdout.readline()
        if not line:
            raise Mismatch("a reply in time", "the end of stdout")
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
