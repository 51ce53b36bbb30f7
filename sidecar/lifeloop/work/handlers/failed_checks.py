"""Finds the commands that proved a goal's todos and have failed since.

A failure counts in the checkout where the proof was made, and in the main one, where the work ends
up. In any other, it is somebody else's work in progress.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NoReturn

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.evidence.key_words import could_run
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.evidence.relapses import last_failures
from lifeloop.project.locate import Project
from lifeloop.work.access.locate import reading_database
from lifeloop.work.views.board import FailedCheck
from lifeloop_protocol.errors import NotFound
from lifeloop_protocol.work.acceptance import Evidence


def failed_checks(
    context: Context, neighbours: Neighbours, project: Project, goal_id: str
) -> dict[str, FailedCheck]:
    """By todo id. One command may have proved hundreds, so only the latest of them is given."""
    runs = neighbours.runs(context, project)
    neighbours = replace(neighbours, runs=lambda context, project: runs)  # Read them only once.
    failed_lines: dict[Project, str] = {}
    for place in project.every_checkout():
        lines = {run.command for run in runs if run.exit_status and run.checkout == place.checkout}
        calls = neighbours.calls(context, place, 0)
        lines |= {call.command for call in calls if call.outcome == "failed" or call.hid_failure}
        if lines:
            failed_lines[place] = "\n".join(lines)
    if not failed_lines:
        return {}

    evidence = _standing_evidence(context, goal_id)
    failed = {}
    for place, text in failed_lines.items():
        proofs = {
            command: pieces
            for command, pieces in _by_command(evidence, place).items()
            if could_run(text, command)
        }
        if not proofs:
            continue
        proven_at = {command: pieces[0].recorded_at_epoch_s for command, pieces in proofs.items()}
        failures = last_failures(context, neighbours, place, proven_at, (), _no_log)
        for command, failed_at in failures.items():
            before = [each for each in proofs[command] if each.recorded_at_epoch_s <= failed_at]
            # A proof that is newer than the failure shows the command to pass again.
            if len(before) == len(proofs[command]):
                others = len({each.todo_id for each in before}) - 1
                latest = before[-1]
                failed[latest.todo_id] = FailedCheck(
                    command, place.checkout, latest.revision, others
                )
    return failed


def _standing_evidence(context: Context, goal_id: str) -> list[Evidence]:
    """The goal's evidence that nothing has replaced, oldest first."""
    with reading_database(context, goal_id) as goal:
        recorded = goal.records(Evidence)
    replaced = {each.supersedes for each in recorded}
    return [each for each in recorded if each.evidence_id not in replaced]


def _by_command(evidence: Sequence[Evidence], place: Project) -> dict[str, list[Evidence]]:
    """The evidence that a failure in this checkout bears on, by each command that it proves."""
    proofs = defaultdict(list)
    for each in evidence:
        if each.proof and (each.project == place.checkout or not place.is_worktree):
            for command in each.proof.satisfies or filter(None, [each.proof.command]):
                proofs[command].append(each)
    return proofs


def _no_log(session_id: str) -> NoReturn:
    """The board goes by the journal alone, since it cannot watch every session's log."""
    raise NotFound(f"The log of {session_id} is not read")
