"""The notebook's side of `proof`. Logs and git are read before any lock is taken."""

from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.hosts.catalog import session_of_shell
from lifeloop.journal.reading import runs_of
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.proof.checkouts import Checkouts
from lifeloop.proof.judge import verify
from lifeloop.proof.logs import Logs, last_calls
from lifeloop.shell.call import Call, latest_first
from lifeloop_protocol.errors import Refusal
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.notebook import views as wire

MAX_COMMAND_CHARS = 500


def cite(
    notebook: NotebookFolder, evidence: tuple[Reference, ...], command: str | None = None
) -> tuple[list[Proof], list[str]]:
    """Verify the cited calls. Gives their proofs, and the sessions whose logs must be kept.

    Those include each session's parents, since a child's log is reached only through theirs.
    """
    checkouts = Checkouts(notebook.context, notebook.project, takes_digest=False)
    verified = verify(checkouts, logs_of(notebook), evidence, [command] if command else [])
    notebook.warnings += dict.fromkeys(warning for each in verified for warning in each.warnings)
    pins = [session_id for each in verified for session_id in reversed(each.lineage)]
    return [each.proof for each in verified], pins


def calling_session(context: Context, named: str | None) -> str | None:
    """The session that a request names, or else that of the agent whose shell ran this command."""
    if named or context.long_lived:  # A sidecar's variables say nothing of a later request.
        return named
    return session_of_shell()


def latest_turn(notebook: NotebookFolder, session_id: str) -> int:
    """How many prompts the user has sent in this session; 0 if its log is unknown."""
    with suppress(Refusal, OSError):
        return logs_of(notebook).open(session_id, None).count_prompts()
    return 0


def list_calls(context: Context, request: wire.ListCalls) -> wire.RecentCalls:
    """A session's latest tool calls, or the project's runs, for a caller to choose among."""
    logs = logs_of(NotebookFolder(context, request))
    calls: list[Call] = []
    if logs.means_runs(request.session_id, request.transcript):
        calls = runs_of(context, logs.project)
    else:
        for log, _ in logs.walk(logs.open(request.session_id, request.transcript)):
            newest = reversed(last_calls(log, request.limit + 1))
            calls = latest_first([*newest, *calls])[: request.limit + 1]
    listed = [
        wire.ListedCall(
            tool_use_id=call.call_id,
            session_id=call.session_id,
            tool_name=call.tool_name,
            command=call.command[:MAX_COMMAND_CHARS] or None,
            outcome=call.outcome,
        )
        for call in calls[: request.limit]
    ]
    return wire.RecentCalls(calls=listed, truncated=len(calls) > request.limit)


def logs_of(notebook: NotebookFolder) -> Logs:
    return Logs(
        notebook.context,
        notebook.project,
        notebook.root,
        is_tenant=bool(notebook.request.tenant_id),
        default_session_id=notebook.request.session_scope,
    )
