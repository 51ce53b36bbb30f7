"""Closes a goal, once its own commands are proven by the rules that hold for a todo's."""

from contextlib import suppress

from msgspec.structs import asdict, replace

from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.work.access.locate import reading
from lifeloop.work.handlers.binding import write
from lifeloop.work.handlers.gathering import Gatherer
from lifeloop.work.rules import closing
from lifeloop.work.rules.facts import Facts
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredGoal
from lifeloop_protocol.errors import CriteriaUnmet, EvidenceRejected, Refusal
from lifeloop_protocol.work import goals as wire
from lifeloop_protocol.work.acceptance import Finding


class _ProofNeeded(Exception):
    """The goal has commands. Only its transaction can tell, and most goals have none."""

    def __init__(self, commands: tuple[str, ...]) -> None:
        self.commands = commands


def close_goal(
    neighbours: Neighbours, context: Context, request: wire.CloseGoal
) -> wire.GoalWritten:
    closed: list[StoredGoal] = []

    def commit(facts: Facts | None) -> wire.GoalWritten:
        def rule(goal: GoalTx, request: wire.CloseGoal) -> wire.GoalWritten:
            if goal.stored.commands:
                if facts is None:
                    raise _ProofNeeded(goal.stored.commands)
                warnings = closing.accept(goal, request, facts)
            else:
                warnings = []
            closed.append(goal.stored)
            return closing.close(goal, request, warnings)

        return write(context, wire.CLOSE_GOAL, request, rule, "settings")

    try:
        result = commit(None)
    except _ProofNeeded as needed:
        findings = _findings(request, needed.commands)
        try:
            result = Gatherer(neighbours, context, request.project, findings).run(commit)
        except EvidenceRejected as rejected:
            if request.evidence:
                raise
            reason = f"{closing.what_is_needed(needed.commands)}. {rejected.reason}"
            raise CriteriaUnmet(
                reason, commands=list(needed.commands), sign_offs=[], ran=[]
            ) from None
    if closed and closed[-1].is_markdown:
        # Its todos are in the file. One that cannot be read is no reason to fail a finished close.
        with suppress(Refusal), reading(context, result.goal_id) as goal:
            return replace(result, warnings=[*result.warnings, *closing.loose_ends(goal)])
    return result


def _findings(request: wire.CloseGoal, commands: tuple[str, ...]) -> list[Finding]:
    """The calls that the request cites; or else, short of a waiver, the latest of each command."""
    if request.evidence or request.operator_id:
        return [Finding(**asdict(reference)) for reference in request.evidence]
    return [Finding(match=command) for command in commands]
