"""Reads the facts that a rule needs, from git, the journal and session logs."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.project.git import head_commit
from lifeloop.project.locate import Project, find_project
from lifeloop.proof.checkouts import Checkouts, Unchecked, note_workbench
from lifeloop.proof.failures import failed_since, known_calls, passed_at_s, runs_on_these_files
from lifeloop.proof.judge import verify
from lifeloop.proof.logs import Logs
from lifeloop.shell.call import Call
from lifeloop.work.access.locate import every_goal
from lifeloop.work.rules.applying import Facts, Needs
from lifeloop_protocol.errors import InvalidParams, StorageFailure, printable
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.work.acceptance import Finding


def gather(context: Context, checkout: str, needs: Needs, findings: Sequence[Finding]) -> Facts:
    """The facts of a checkout's files, and of the calls that are cited."""
    repository = find_project(checkout).repository if os.path.isdir(checkout) else checkout
    checkouts = Checkouts(context, Project(checkout, repository), takes_digest=True)
    _note_workbenches(context, checkouts.project)
    facts = _verified(checkouts, findings, needs.commands)
    content = checkouts.content(facts.checkout)
    if not isinstance(content, Unchecked):
        facts = replace(facts, digest=content.digest)
    elif not content.is_outside_git:
        facts = replace(facts, problem=printable(content.why))

    # Evidence of other files does not count in any case.
    recorded = [each for each in needs.evidence if each.content in (None, facts.digest)]
    cited = [(each.proof, each.recorded_at_epoch_s) for each in recorded]
    cited += [(proof, context.clock()) for proof in facts.proofs]
    checkouts.project = Project(facts.checkout, repository)
    failed = _failed_since(checkouts, needs.commands, cited)
    return replace(facts, commit=head_commit(facts.checkout), failed_since=failed)


def _note_workbenches(context: Context, project: Project) -> None:
    """Tell `proof` of those that this machine has not written yet, as after an import."""
    owned = project.owned_paths()
    with suppress(StorageFailure):  # Then one counts as content, which is the safe side.
        for goal in every_goal(context):
            if goal.stored.workbench and goal.stored.project in owned:
                note_workbench(context, goal.stored.goal_id, goal.stored.workbench)


def _verified(checkouts: Checkouts, findings: Sequence[Finding], commands: Sequence[str]) -> Facts:
    references = {
        index: Reference(
            tool_use_id=finding.tool_use_id,
            match=finding.match,
            session_id=finding.session_id,
            transcript=finding.transcript,
        )
        for index, finding in enumerate(findings)
        if finding.tool_use_id or finding.match
    }
    cited = list(references.values())
    verified = (
        verify(checkouts, _logs(checkouts), cited, commands, allow_others=True) if cited else []
    )
    judged_by = {each.checkout for each in verified} or {checkouts.project.checkout}
    if len(judged_by) > 1:
        reason = f"The cited calls are of work in different checkouts: {sorted(judged_by)}"
        raise InvalidParams(reason, field="evidence")
    proofs = {index: each.proof for index, each in zip(references, verified, strict=True)}
    return Facts(
        checkout=judged_by.pop(),
        proofs=[proofs.get(index) for index in range(len(findings))],
        warnings=list(dict.fromkeys(warning for each in verified for warning in each.warnings)),
    )


def _failed_since(
    checkouts: Checkouts, commands: Sequence[str], cited: Iterable[tuple[Proof | None, float]]
) -> set[tuple[str, Proof]]:
    """Those commands that have failed on the same files since a proof, each with that proof."""
    calls_of: dict[str, list[Call]] = {}
    failed = set()
    for proof, cited_at_s in cited:
        proven = [command for command in commands if proof and proof.proves(command)]
        if not (proof and proven):
            continue
        if proof.session_id not in calls_of:
            runs = runs_on_these_files(checkouts)
            calls_of[proof.session_id] = known_calls(_logs(checkouts), runs, [proof.session_id])
        calls = calls_of[proof.session_id]
        at_s = passed_at_s([*checkouts.runs, *calls], proof, cited_at_s)
        failed |= {
            (command, proof)
            for command in proven
            if failed_since(checkouts.project, calls, command, at_s)
        }
    return failed


def _logs(checkouts: Checkouts) -> Logs:
    return Logs(checkouts.context, checkouts.project, checkouts.project.notebooks_root)
