"""Reads the facts that a rule needs, from git, the journal and session logs."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from lifeloop.core.context import Context
from lifeloop.project.content import Content
from lifeloop.project.git import GitFailed, head_commit
from lifeloop.project.locate import Project, find_project
from lifeloop.proof.checkouts import Checkouts, Unchecked, note_workbench, runs_on_these_files
from lifeloop.proof.failures import failed_since, known_calls, passed_at_s
from lifeloop.proof.judge import verify
from lifeloop.proof.logs import Logs
from lifeloop.shell.call import Call
from lifeloop.work.access.locate import every_goal, reading_database
from lifeloop.work.changes.comparing import Comparison, Others
from lifeloop.work.rules.applying import Facts, Needs
from lifeloop.work.store.stored import Starts, Work
from lifeloop_protocol.errors import EvidenceRejected, InvalidParams, StorageFailure, printable
from lifeloop_protocol.evidence import Reference
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.acceptance import Finding

# How many of the latest finished todos are told apart from the one at hand.
_MAX_OTHERS = 50


def gather(context: Context, checkout: str, needs: Needs) -> Facts:
    """The facts of a checkout's files, and of the calls that are cited or to be tried."""
    repository = find_project(checkout).repository if os.path.isdir(checkout) else checkout
    checkouts = Checkouts(context, Project(checkout, repository), takes_digest=True)
    _note_workbenches(context, checkouts.project)
    facts = _verified(checkouts, needs.findings, needs.commands)
    for command in needs.to_try:
        _add_latest_pass(facts, checkouts, command, needs.commands)
    content = checkouts.content(facts.checkout)
    if not isinstance(content, Unchecked):
        facts.digest = content.digest
        if needs.starts:
            with suppress(GitFailed):
                _add_work(facts, context, content, repository, needs, needs.starts)
    elif not content.is_outside_git:
        facts.problem = printable(content.why)
    checkouts.project = Project(facts.checkout, repository)
    _add_later_failures(facts, checkouts, needs)
    facts.commit = head_commit(facts.checkout)
    return facts


def _add_work(
    facts: Facts, context: Context, content: Content, repository: str, needs: Needs, starts: Starts
) -> None:
    proofs = [*facts.proofs, *(each.proof for each in needs.evidence)]
    lines = [*needs.commands, *(each.command or "" for each in proofs if each)]
    others = _others(context, needs, starts.revision)
    comparison = Comparison(content, repository, starts.snapshots, others)
    names = comparison.changed_files(needs.write_scopes, lines)
    facts.work = comparison.work(names, needs.write_scopes, needs.commands)
    if names and starts.restart:
        comparison = Comparison(content, repository, [starts.restart], others)
        names = comparison.changed_files(needs.write_scopes, lines)
        # A claim in another checkout noted nothing of this one, which may hold the earlier work.
        if starts.restart.checkout != content.checkout and _is_as_before(
            context, needs, facts.work
        ):
            names = []
    facts.is_unchanged = not names


def _is_as_before(context: Context, needs: Needs, work: Work) -> bool:
    """Whether a reopened todo leaves the files just as its last completion did."""

    def outcome(of: Work) -> object:
        versions = {name: file.after for name, file in of.files.items()}
        return of.checkout, of.changes.file_count, versions

    with reading_database(context, needs.goal_id) as goal:
        earlier = goal.find(Work, needs.todo_id)
    return earlier is not None and outcome(earlier) == outcome(work)


def _others(context: Context, needs: Needs, claimed_at: int) -> Others:
    with reading_database(context, needs.goal_id) as goal:
        earlier = goal.find(Work, needs.todo_id)  # If it was reopened.
        finished = goal.records(Work, limit=_MAX_OTHERS, newest_first=True)
        since = goal.records(Work, after=claimed_at, limit=_MAX_OTHERS)
        leased = [each for each in goal.leased() if each.todo_id != needs.todo_id]
    return Others(
        [each.commit for each in finished if each != earlier],
        [(each.checkout, each.judged_scopes) for each in leased]
        + [(each.checkout, each.write_scopes) for each in since if each != earlier],
        {
            (name, file.after)
            for each in since
            for name, file in each.files.items()
            if earlier and name not in earlier.files
        },
    )


def _add_latest_pass(
    facts: Facts, checkouts: Checkouts, command: str, required: Sequence[str]
) -> None:
    """Nobody cited this call, so one that proves nothing is only explained."""
    try:
        more = _verified(checkouts, [Finding(match=command)], required)
    except EvidenceRejected as rejected:
        facts.rejected[command] = rejected.fields
        if rejected.fields["ran"]:
            facts.warnings.append(Diagnostic(warning="not_proven", message=rejected.reason))
    else:
        facts.findings += more.findings
        facts.proofs += more.proofs
        facts.warnings = list(dict.fromkeys(facts.warnings + more.warnings))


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
        if finding.cites_a_call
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
        findings=list(findings),
        proofs=[proofs.get(index) for index in range(len(findings))],
        warnings=list(dict.fromkeys(warning for each in verified for warning in each.warnings)),
    )


def _add_later_failures(facts: Facts, checkouts: Checkouts, needs: Needs) -> None:
    """Find the commands that have failed on the same files since a proof of them."""

    @cache
    def calls_of(session_id: str) -> list[Call]:
        return known_calls(_logs(checkouts), runs_on_these_files(checkouts), [session_id])

    # Evidence of other files does not count in any case.
    recorded = [each for each in needs.evidence if each.content in (None, facts.digest)]
    cited = [(each.proof, each.recorded_at_epoch_s) for each in recorded]
    cited += [(proof, checkouts.context.clock()) for proof in facts.proofs]
    for proof, cited_at_s in cited:
        for command in needs.commands:
            if proof and proof.proves(command):
                calls = calls_of(proof.session_id)
                at_s = passed_at_s([*checkouts.runs, *calls], proof, cited_at_s)
                if failed_since(checkouts.project, calls, command, at_s):
                    facts.failed_since.add((command, proof))


def _logs(checkouts: Checkouts) -> Logs:
    return Logs(checkouts.context, checkouts.project, checkouts.project.notebooks_root)
