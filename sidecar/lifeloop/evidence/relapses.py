"""Which proven commands have failed since. It reads little, so that a hook can afford it.

It looks at the checkout's runs, at the calls that hooks have recorded, and at the end of the log of
any session without hooks. Nothing is parsed unless one of those failed and looks like a command.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.evidence.key_words import could_run
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.project.locate import Project
from lifeloop.system.shell import Shell
from lifeloop_protocol.errors import Refusal

if TYPE_CHECKING:
    from lifeloop.hosts.log_contract import Log

# How much of the end of each session's log is read, and of how many sessions.
LOG_END_BYTES = 2**20
MAX_SESSIONS = 4


class _Ending(Struct, frozen=True):
    line: str
    cwd: str | None
    at_s: float
    went_wrong: bool
    shell: Shell
    is_run: bool = False


def last_failures(
    context: Context,
    neighbours: Neighbours,
    project: Project,
    proven_at: Mapping[str, float],
    session_ids: Sequence[str],
    open_log: "Callable[[str], Log]",
) -> dict[str, float]:
    """For each command whose latest attempt since it was proven failed, when that was."""
    calls = neighbours.calls(context, project, min(proven_at.values()))
    endings = [
        _Ending(
            call.command,
            call.cwd,
            call.ended_at_epoch_s,
            call.outcome == "failed" or call.hid_failure,
            call.shell,
        )
        for call in calls
        if call.outcome != "unknown"
    ]
    endings += [
        _Ending(
            run.command, run.cwd, run.ended_at_epoch_s, run.exit_status != 0, run.shell, is_run=True
        )
        for run in neighbours.runs(context, project)
        if run.ended_at_epoch_s and run.checkout == project.checkout
    ]
    hooked = {call.session_id for call in calls}
    for session_id in list(dict.fromkeys(session_ids))[:MAX_SESSIONS]:
        if session_id not in hooked:
            with suppress(Refusal, OSError):  # Its log is unknown or gone.
                endings += _endings_in(open_log(session_id))
    endings.sort(key=lambda ending: ending.at_s, reverse=True)
    failures = {}
    for command, since_s in proven_at.items():
        later = [each for each in endings if each.at_s >= since_s and could_run(each.line, command)]
        if any(each.went_wrong for each in later):
            last = next((each for each in later if _tells_of(project, each, command)), None)
            if last and last.went_wrong:
                failures[command] = last.at_s
    return failures


def _tells_of(project: Project, ending: _Ending, command: str) -> bool:
    """Whether it shows the command to pass or fail in this checkout."""
    from lifeloop.evidence import commands

    line = commands.Line(ending.line, ending.cwd, ending.shell, ending.is_run)
    if commands.place_of_line(project, line).checkout not in (None, project.checkout):
        return False
    if commands.recorded_command(line):  # The run itself is among the endings.
        return False
    if ending.went_wrong:
        return commands.runs(project, line, command)
    return isinstance(commands.fit(project, line, command), commands.Fit)


def _endings_in(log: "Log") -> Iterator[_Ending]:
    from lifeloop.hosts.log_contract import ToolEnd, ToolUse, epoch_s

    uses: dict[str, ToolUse] = {}
    for event in log.events(max(0, os.path.getsize(log.path) - LOG_END_BYTES)):
        if isinstance(event, ToolUse):
            uses[event.id] = event
        elif isinstance(event, ToolEnd) and event.id in uses and event.outcome != "unknown":
            use = uses[event.id]
            if command := use.command():
                went_wrong = event.outcome == "failed" or event.hid_failure
                at_s = epoch_s(event.at) or 0
                yield _Ending(command.text, event.cwd or use.cwd, at_s, went_wrong, command.shell)
