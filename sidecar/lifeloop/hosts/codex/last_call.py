"""Finds how a command ended, in the last lines of a rollout of any size."""

import os

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.formats.jsonl import Gap, records_and_gaps
from lifeloop.hosts.codex.calls import ABOUT_A_CALL, CallReader, Item
from lifeloop.hosts.hook_contract import ShellCall
from lifeloop.hosts.log_contract import ToolUse, epoch_s

# How far back to look, first and then at most. A command's record holds all its output.
_REACHES_BYTES = (2**16, 2**22)


class _Record(Struct, gc=False):
    payload: Item | None = None
    timestamp: str | None = None


def find_near_the_end(path: str, call: ShellCall) -> ShellCall:
    """The call with its outcome, folder, shell and duration, as far as the log has them."""
    for reach in _REACHES_BYTES:
        start = max(0, os.path.getsize(path) - reach)
        call = _as_logged(path, start, call)
        if call.outcome != "unknown" or not start:
            break
    return call


def _as_logged(path: str, start: int, call: ShellCall) -> ShellCall:
    reader, started_s = CallReader(), None
    for record in records_and_gaps(path, _Record, ABOUT_A_CALL, start):
        if isinstance(record, Gap) or record.payload is None:
            continue
        for event in reader.read(record.payload, record.timestamp):
            if event.id != call.call_id:
                continue
            if isinstance(event, ToolUse):
                shell = command.shell if (command := event.command()) else call.shell
                call, started_s = replace(call, cwd=event.cwd, shell=shell), epoch_s(event.at)
            else:
                ended_s = epoch_s(event.at)
                duration_s = ended_s - started_s if ended_s and started_s else None
                call = replace(call, outcome=event.outcome, duration_s=duration_s)
    return call
