"""The notebook's side of the evidence package. Logs are read before any lock is taken."""

from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.evidence.calls import recent_calls
from lifeloop.evidence.prompts import count_prompts
from lifeloop.evidence.proofs import verify
from lifeloop.evidence.sessions import Sessions
from lifeloop.notebook.files.folder import Store
from lifeloop_protocol.errors import Refusal
from lifeloop_protocol.evidence import Proof, Reference
from lifeloop_protocol.notebook import views as wire


def _sessions(store: Store) -> Sessions:
    request = store.request
    return Sessions(
        store.context, store.project, store.root, bool(request.tenant_id), request.session_scope
    )


def cite(store: Store, evidence: tuple[Reference, ...]) -> tuple[list[Proof], list[str]]:
    """The proofs, and the sessions to pin: a child's log is reached only through its parents'."""
    verified = verify(_sessions(store), evidence)
    pins = [session_id for each in verified for session_id in reversed(each.lineage)]
    return [each.proof for each in verified], pins


def latest_turn(store: Store, session_id: str) -> int:
    """Or 0 if the session's log is not known."""
    with suppress(Refusal, OSError):
        return count_prompts(_sessions(store).open(session_id, None).path)
    return 0


def list_calls(context: Context, request: wire.ListCalls) -> wire.RecentCalls:
    sessions = _sessions(Store(context, request))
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
