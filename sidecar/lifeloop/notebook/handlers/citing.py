"""The notebook's side of the evidence package. Logs are read before any lock is taken."""

from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.evidence.calls import recent_calls
from lifeloop.evidence.prompts import count_prompts
from lifeloop.evidence.proofs import verify
from lifeloop.evidence.sessions import Sessions
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop_protocol.errors import Refusal
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.notebook import views as wire


def _sessions(notebook: NotebookFolder) -> Sessions:
    request = notebook.request
    return Sessions(
        notebook.context,
        notebook.project,
        notebook.root,
        bool(request.tenant_id),
        request.session_scope,
    )


def cite(
    notebook: NotebookFolder, evidence: tuple[Reference, ...]
) -> tuple[list[Proof], list[str]]:
    """Verify the cited calls. Gives their proofs, and the sessions whose logs must be kept.

    Those include each session's parents, since a child's log is reached only through theirs.
    """
    verified = verify(_sessions(notebook), evidence)
    pins = [session_id for each in verified for session_id in reversed(each.lineage)]
    return [each.proof for each in verified], pins


def latest_turn(notebook: NotebookFolder, session_id: str) -> int:
    """How many prompts the user has sent in this session; 0 if its log is unknown."""
    with suppress(Refusal, OSError):
        return count_prompts(_sessions(notebook).open(session_id, None).path)
    return 0


def list_calls(context: Context, request: wire.ListCalls) -> wire.RecentCalls:
    """A session's latest tool calls, from which a caller picks those to cite."""
    sessions = _sessions(NotebookFolder(context, request))
    root = sessions.open(request.session_id, request.transcript)
    found = recent_calls(sessions, root, request.limit + 1)
    calls = [
        wire.ListedCall(
            tool_use_id=call.tool_use_id,
            session_id=call.session_id,
            tool_name=call.tool_name,
            command=call.command,
            outcome=call.outcome,
        )
        for call in found[: request.limit]
    ]
    return wire.RecentCalls(calls=calls, truncated=len(found) > request.limit)
