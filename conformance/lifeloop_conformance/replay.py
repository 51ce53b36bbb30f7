"""Replays one case through one door, on fresh state."""

import base64
import json
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from lifeloop_conformance.doors import Cli, Sidecar, Target
from lifeloop_conformance.fixtures import Case, DoorName, Origin, Step
from lifeloop_conformance.mismatch import Mismatch, as_cli_output, quoted
from lifeloop_conformance.patterns import fill, matches
from lifeloop_conformance.replacement import replacing


class Failure(Struct):
    step: str
    request: str
    expected: str
    actual: dict[str, str]


def replay(
    case: Case, origin: Origin, door: DoorName, command: list[str], timeout_s: float
) -> Failure | None:
    with tempfile.TemporaryDirectory(
        prefix="lifeloop-conformance-", ignore_cleanup_errors=True
    ) as scratch:
        run = _Run(Target(command, Path(scratch).resolve(), timeout_s), origin, door)
        with closing(run.open_door()) as opened:
            for number, step in enumerate(case.steps, 1):
                try:
                    run.take(step, opened)
                except Mismatch as mismatch:
                    name = f"step {number} {step.call or step.read or ''}".strip()
                    return Failure(name, mismatch.request, mismatch.expected, mismatch.actual)
    return None


class _Run:
    def __init__(self, target: Target, origin: Origin, door: DoorName) -> None:
        self._origin = origin
        self._target = target
        self._door = door
        (target.scratch / "tmp").mkdir()
        project = target.scratch / "project"
        (project / ".git").mkdir(parents=True)  # So that no folder above counts as the project.
        self._saved: dict[str, Any] = {
            "state": (target.scratch / "state" / "lifeloop").as_posix(),
            "project": project.as_posix(),
        }

    def open_door(self, start: threading.Barrier | None = None) -> Cli | Sidecar:
        if self._door == "cli":
            return Cli(self._target, start, errors_on_either=self._origin == "specified")
        return Sidecar(self._target, start, headers=self._door == "headers")

    def take(self, step: Step, door: Cli | Sidecar) -> None:
        try:
            for number in range(step.times):
                if step.times > 1:
                    self._saved["nth"] = number + 1
                self._take_once(step, door)
        except Mismatch as mismatch:
            mismatch.request = mismatch.request or door.last_request
            raise

    def _take_once(self, step: Step, door: Cli | Sidecar) -> None:
        if step.call and step.killed_after_ms is not None:
            door.interrupt(step.call, fill(step.params, self._saved), step.killed_after_ms)
        elif step.call and step.replaces:
            with replacing(self._path(step.replaces), step.replaces, self._target.scratch):
                self._call(step.call, step, door)
        elif step.call:
            self._call(step.call, step, door)
        elif step.send:
            if not isinstance(door, Sidecar):
                raise Mismatch("a case that sends frames to leave the cli out of its doors", "cli")
            reply = door.exchange(step.send, answered=step.reply is not UNSET)
            if step.reply is not UNSET:
                self._expect(step.reply, reply)
        elif step.write:
            self._write(self._path(step.write), step)
        elif step.read:
            self._read(self._path(step.read), step)
        elif step.together:
            start = threading.Barrier(len(step.together))
            with ThreadPoolExecutor(len(step.together)) as pool:
                list(pool.map(lambda each: self._take_apart(each, start), step.together))
        elif step.restart:
            door.close()
        else:
            time.sleep(step.wait_s)

    def _take_apart(self, step: Step, start: threading.Barrier) -> None:
        with closing(self.open_door(start)) as door:
            self.take(step, door)

    def _call(self, method: str, step: Step, door: Cli | Sidecar) -> None:
        outcome = door.call(method, fill(step.params, self._saved))
        allowed = {"result": step.result, "error": step.error}
        choices = [{kind: pattern} for kind, pattern in allowed.items() if pattern is not UNSET]
        expected = choices[0] if len(choices) == 1 else {"$one_of": choices}
        expected, actual = fill(expected, self._saved), {outcome.kind: outcome.value}
        takes_any_status = outcome.kind == "error" and step.exit is None
        is_right_status = takes_any_status or outcome.exit in (None, step.exit or 0)
        if not (is_right_status and matches(expected, actual, self._saved)):
            if outcome.output:
                raise Mismatch(as_cli_output(method, expected, step.exit), outcome.output)
            raise Mismatch(json.dumps(expected), json.dumps(actual))
        if step.withholds and any(step.withholds in text for text in outcome.output.values()):
            raise Mismatch(f'no "{step.withholds}" in the output', outcome.output)
        if step.removes and outcome.kind == "result" and self._path(step.removes).exists():
            found = {"actual": "it is still there"} | outcome.output
            raise Mismatch(f"nothing at {step.removes} after a success", found)

    def _expect(self, pattern: Any, actual: Any) -> None:
        pattern = fill(pattern, self._saved)
        if not matches(pattern, actual, self._saved):
            raise Mismatch(json.dumps(pattern), json.dumps(actual))

    def _path(self, template: str) -> Path:
        path = Path(fill(template, self._saved)).resolve()
        if not path.is_relative_to(self._target.scratch):
            raise Mismatch("a path under <state> or <project>", template)
        return path

    def _write(self, path: Path, step: Step) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if step.metadata is UNSET:
            path.write_bytes(fill(step.text, self._saved).encode())
            return
        metadata = json.dumps(fill(step.metadata, self._saved)).encode()
        path.unlink(missing_ok=True)  # The specification has an entry replaced, never rewritten.
        path.write_bytes(len(metadata).to_bytes(4, "big") + metadata + base64.b64decode(step.blob))

    def _read(self, path: Path, step: Step) -> None:
        if not path.is_file():
            raise Mismatch(f"a file at {step.read}", "none")
        content = path.read_bytes()
        if step.metadata is UNSET:
            self._expect(step.text, content.decode(errors="replace"))
            return
        end = 4 + int.from_bytes(content[:4], "big")
        try:
            metadata = json.loads(content[4:end])
        except ValueError:
            raise Mismatch("a length, metadata JSON and a blob", quoted(content)) from None
        actual = {"metadata": metadata, "blob": base64.b64encode(content[end:]).decode()}
        self._expect({"metadata": step.metadata, "blob": step.blob}, actual)
