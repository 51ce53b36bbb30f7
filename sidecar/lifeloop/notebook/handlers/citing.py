"""The notebook's side of the evidence package. Logs and git are read before any lock is taken.

Most of that package is imported only by the calls that judge evidence, since it is slow to load.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from lifeloop.core.context import Context
from lifeloop.evidence import relapses
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop_protocol.errors import Refusal
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.notebook import views as wire

if TYPE_CHECKING:
    from lifeloop.evidence.scene import Scene
    from lifeloop.evidence.sessions import Sessions


def cite(
    neighbours: Neighbours,
    notebook: NotebookFolder,
    evidence: tuple[Reference, ...],
    command: str | None = None,
) -> tuple[list[Proof], list[str]]:
    """Verify the cited calls. Gives their proofs, and the sessions whose logs must be kept.

    Those include each session's parents, since a child's log is reached only through theirs.
    """
    from lifeloop.evidence.proofs import verify

    required = [command] if command else []
    verified = verify(_scene(neighbours, notebook), _sessions(notebook), evidence, required)
    notebook.warnings += dict.fromkeys(warning for each in verified for warning in each.warnings)
    pins = [session_id for each in verified for session_id in reversed(each.lineage)]
    return [each.proof for each in verified], pins


def last_failures(
    neighbours: Neighbours,
    notebook: NotebookFolder,
    proven_at: dict[str, float],
    session_ids: list[str],
) -> dict[str, float]:
    """For each command whose latest attempt since it was proven failed, when that was."""
    return relapses.last_failures(
        notebook.context,
        neighbours,
        notebook.project,
        proven_at,
        session_ids,
        open_log=lambda session_id: _sessions(notebook).open(session_id, None),
    )


def calling_session(context: Context, named: str | None) -> str | None:
    """The session that a request names, or else that of the agent whose shell ran this command."""
    if named or context.long_lived:  # A sidecar's variables say nothing of a later request.
        return named
    from lifeloop.hosts.identify import session_of_shell

    return session_of_shell()


def latest_turn(notebook: NotebookFolder, session_id: str) -> int:
    """How many prompts the user has sent in this session; 0 if its log is unknown."""
    with suppress(Refusal, OSError):
        return _sessions(notebook).open(session_id, None).count_prompts()
    return 0


def list_calls(
    neighbours: Neighbours, context: Context, request: wire.ListCalls
) -> wire.RecentCalls:
    """A session's latest tool calls, or the project's runs, for a caller to choose among."""
    from lifeloop.evidence.listing import listed_run, recent_calls

    sessions = _sessions(NotebookFolder(context, request))
    if sessions.means_runs(request.session_id, request.transcript):
        runs = neighbours.runs(context, sessions.project)
        calls = [listed_run(run) for run in runs[: request.limit + 1]]
    else:
        root = sessions.open(request.session_id, request.transcript)
        calls = recent_calls(sessions, root, request.limit + 1)
    return wire.RecentCalls(calls=calls[: request.limit], truncated=len(calls) > request.limit)


def _scene(neighbours: Neighbours, notebook: NotebookFolder) -> "Scene":
    from lifeloop.evidence.scene import Scene

    return Scene(notebook.context, neighbours, notebook.project, takes_digest=False)


def _sessions(notebook: NotebookFolder) -> "Sessions":
    from lifeloop.evidence.sessions import Sessions

    return Sessions(
        notebook.context,
        notebook.project,
        notebook.root,
        is_tenant=bool(notebook.request.tenant_id),
        default_session_id=notebook.request.session_scope,
    )
