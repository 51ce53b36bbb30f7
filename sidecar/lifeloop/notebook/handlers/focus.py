"""Setting the focus: the free text that says what is being worked on now."""

from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.formats import javascript
from lifeloop.journal.sessions import Focus, editing_session, name_of
from lifeloop.notebook.files.focus_md import MARKER_START, FocusFile
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.notebook.handlers.sessions import calling_session
from lifeloop_protocol.errors import InvalidParams, StorageFailure, check_limit
from lifeloop_protocol.notebook import focus as wire


def set_focus(context: Context, request: wire.SetFocus) -> wire.Focus:
    check_limit("max_chars", javascript.length(request.body), request.max_chars, "The focus")
    body = request.body.replace("\r\n", "\n")
    if any(each in body for each in (MARKER_START, "\r", "\0")):
        reason = "body must hold no crewhaus marker, no NUL and no lone carriage return"
        raise InvalidParams(reason, field="body")
    notebook = NotebookFolder(context, request)
    session_id = calling_session(context, request.session_id)
    with notebook.locked():
        focus = FocusFile(notebook)
        focus.replace_body(body)
        notebook.save(focus.texts())
        if session_id:
            own = Focus(focus.body, context.clock(), notebook.project.repository)
            # An agent's sandbox may let it write only in the project.
            with suppress(OSError, StorageFailure), editing_session(context, session_id) as session:
                session.foci[name_of(notebook.folder)] = own
    return wire.Focus(
        body=focus.body, active_plan_id=focus.active_plan_id, warnings=notebook.warnings
    )
