"""Which session is calling, and where a notebook finds sessions' logs."""

from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.hosts.catalog import session_of_shell
from lifeloop.hosts.log_contract import count_prompts
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.proof.logs import Logs
from lifeloop_protocol.errors import Refusal


def calling_session(context: Context, named: str | None) -> str | None:
    """The session that a request names, or else that of the agent whose shell ran this command."""
    if named or context.long_lived:  # A sidecar's variables say nothing of a later request.
        return named
    return session_of_shell()


def latest_turn(notebook: NotebookFolder, session_id: str) -> int:
    """How many prompts the user has sent in this session; 0 if its log is unknown."""
    with suppress(Refusal, OSError):
        return count_prompts(logs_of(notebook).open(session_id, None))
    return 0


def logs_of(notebook: NotebookFolder) -> Logs:
    return Logs(
        notebook.context,
        notebook.project,
        notebook.root,
        is_tenant=bool(notebook.request.tenant_id),
        default_session_id=notebook.request.session_scope,
    )
