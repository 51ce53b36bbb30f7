"""Which session set which focus. Parallel sessions share `focus.md`, but each keeps its own.

It is kept in the state folder, since sessions are this machine's business. It is safe to remove.
"""

import hashlib
import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from lifeloop.evidence.expiry import sweep
from lifeloop.notebook.files.folder import NotebookFolder
from lifeloop.storage.files import read_text, write_files
from lifeloop_protocol.errors import UnusableFile
from lifeloop_protocol.limits import MIB

MAX_SESSIONS = 32


class SessionFocus(Struct, frozen=True):
    session_id: str
    body: str
    at_epoch_s: float


def read_session_foci(notebook: NotebookFolder) -> list[SessionFocus]:
    """Each session's latest focus, the newest last."""
    with suppress(UnusableFile, msgspec.DecodeError):
        text = read_text(_path(notebook), 16 * MIB)
        return msgspec.json.decode(text or "[]", type=list[SessionFocus])
    return []


def save_session_focus(notebook: NotebookFolder, focus: SessionFocus) -> None:
    """The caller holds the notebook's lock."""
    others = [each for each in read_session_foci(notebook) if each.session_id != focus.session_id]
    write_files({_path(notebook): msgspec.json.encode([*others, focus][-MAX_SESSIONS:]).decode()})
    sweep(notebook.context, "focus")


def _path(notebook: NotebookFolder) -> str:
    name = hashlib.sha256(os.fsencode(notebook.folder)).hexdigest()[:32]
    return f"{notebook.context.settings.state_dir}/focus/{name}"
