"""An attempt: one tool call from a log, or one run, in the form in which either is judged."""

import json
from collections.abc import Callable

from msgspec import Raw, Struct

from lifeloop.evidence.commands import Line
from lifeloop.evidence.neighbours import Run
from lifeloop.hosts.log_contract import ABSENT, ToolEnd, ToolUse, epoch_s
from lifeloop_protocol.evidence import RUNS_SESSION_ID, Outcome


class Attempt(Struct, kw_only=True):
    call_id: str
    tool_name: str
    input: Raw
    output: Raw = ABSENT
    # None unless it is a shell call.
    line: Line | None
    outcome: Outcome = "unknown"
    has_ended: bool = False
    hid_failure: bool = False
    started_s: float | None
    ended_s: float | None = None
    # The sessions from the cited one down to the one that made the call.
    lineage: tuple[str, ...]
    # Its log, and its place among that log's events.
    log_path: str = ""
    position: int = 0
    run: Run | None = None

    @property
    def at_s(self) -> float:
        return self.ended_s or self.started_s or 0

    @property
    def went_wrong(self) -> bool:
        return self.outcome == "failed" or self.hid_failure

    def is_after(self, other: "Attempt") -> bool:
        """Where two logs cannot say which came last, the one that did not succeed counts as it."""
        if self.log_path and self.log_path == other.log_path:
            return self.position > other.position
        mine = self.at_s, self.outcome != "succeeded"
        return mine > (other.at_s, other.outcome != "succeeded")


class Query(Struct, frozen=True):
    """Asks for the latest attempt whose line `accepts` takes. Every such line holds `hint`."""

    hint: str
    accepts: Callable[[Line], bool]

    def takes(self, attempt: Attempt) -> bool:
        line = attempt.line
        return line is not None and self.hint in line.text and self.accepts(line)


def from_log(
    use: ToolUse, end: ToolEnd | None, lineage: tuple[str, ...], log_path: str, position: int
) -> Attempt:
    command = use.command()
    cwd = end.cwd if end and end.cwd else use.cwd
    attempt = Attempt(
        call_id=use.id,
        tool_name=use.name,
        input=use.input,
        line=None if command is None else Line(command.text, cwd, command.shell),
        started_s=epoch_s(use.at),
        lineage=lineage,
        log_path=log_path,
        position=position,
    )
    if end:
        attempt.has_ended = True
        attempt.output = end.output
        attempt.outcome = end.outcome
        attempt.hid_failure = end.hid_failure
        attempt.ended_s = epoch_s(end.at)
    return attempt


def from_run(run: Run) -> Attempt:
    outcomes: dict[int | None, Outcome] = {None: "unknown", 0: "succeeded"}
    return Attempt(
        call_id=run.run_id,
        tool_name="lifeloop run",
        input=Raw(json.dumps({"command": run.command})),
        output=Raw(json.dumps(run.output_end)),
        line=Line(run.command, run.cwd, run.shell, is_run=True),
        outcome=outcomes.get(run.exit_status, "failed"),
        has_ended=run.exit_status is not None,
        started_s=run.started_at_epoch_s,
        ended_s=run.ended_at_epoch_s,
        lineage=(RUNS_SESSION_ID,),
        run=run,
    )
