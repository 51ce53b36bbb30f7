"""Whether a command that once passed has since failed on the same files."""

from msgspec.structs import replace

from lifeloop.evidence.neighbours import Neighbours, Run
from lifeloop.evidence.relapses import last_failures
from lifeloop.evidence.scene import Scene, Unchecked
from lifeloop.evidence.sessions import Sessions
from lifeloop.system.paths import join_path, normpath, relpath
from lifeloop.work.rules.facts import Pass
from lifeloop_protocol.evidence import RUNS_SESSION_ID


def has_failed_since(scene: Scene, neighbours: Neighbours, passed: Pass) -> bool:
    """Whether the last that runs, hooks and the pass's own log know of its command is a failure."""
    context, project, proof = scene.context, scene.project, passed.proof
    runs = _runs_on_these_files(scene)
    sessions = Sessions(context, project, project.notebooks_root)
    failures = last_failures(
        context,
        replace(neighbours, runs=lambda context, project: runs),
        project,
        {passed.command: _ended_at_s(scene, neighbours, passed)},
        [] if proof.session_id == RUNS_SESSION_ID else [proof.session_id],
        lambda session_id: sessions.open(session_id, None),
    )
    return bool(failures)


def _runs_on_these_files(scene: Scene) -> list[Run]:
    """The runs that tested what the checkout now holds, each as though it had run there.

    A failure on other files, as when a fix is taken out to see a test fail, does not count.
    """
    checkout = scene.project.checkout
    content = scene.content(checkout)
    if isinstance(content, Unchecked):
        return scene.runs
    return [
        replace(run, checkout=checkout, cwd=_same_place(run, checkout))
        for run in scene.runs
        if content.digest in (run.content_before, run.content_after)
    ]


def _same_place(run: Run, checkout: str) -> str:
    return normpath(join_path(checkout, relpath(run.cwd, run.checkout)))


def _ended_at_s(scene: Scene, neighbours: Neighbours, passed: Pass) -> float:
    """When the cited call ended, if a run or a hook says; it was no later than it was cited."""
    proof = passed.proof
    for run in scene.runs:
        if run.run_id == proof.tool_use_id and run.ended_at_epoch_s:
            return run.ended_at_epoch_s
    ends = (
        call.ended_at_epoch_s
        for call in neighbours.calls(scene.context, scene.project, 0)
        if (call.session_id, call.command) == (proof.session_id, proof.command)
        and call.outcome == "succeeded"
    )
    return max((end for end in ends if end <= passed.recorded_at_s), default=passed.recorded_at_s)
