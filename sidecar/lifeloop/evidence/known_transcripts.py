"""Remembers each session's transcript, so that a proof needs only the session's id.

One small file a session, so parallel sessions never touch each other's. It describes this machine
alone, and is left out of exports. A path is kept for as long as its transcript is there, since
proofs are rechecked against it.
"""

import hashlib
import os

from lifeloop.core.context import Context
from lifeloop.evidence.expiry import sweep
from lifeloop.project.locate import Project
from lifeloop.storage.files import read_text, write_files
from lifeloop_protocol.errors import UnusableFile
from lifeloop_protocol.limits import KIB

_FOLDER = "transcripts"


def remembered_transcript(context: Context, project: Project, session_id: str) -> str | None:
    # Release 0.1.0 filed it under a worktree's own path.
    for each in project.every_checkout():
        if transcript := read_text(_path(context, each.checkout, session_id), 64 * KIB):
            return transcript
    return None


def remember_transcript(
    context: Context, project: Project, session_id: str, transcript: str
) -> None:
    if remembered_transcript(context, project, session_id) != transcript:
        write_files({_path(context, project.repository, session_id): transcript})
        sweep(context, _FOLDER, is_needed=_names_a_transcript)


def _names_a_transcript(path: str) -> bool:
    try:
        return os.path.exists(read_text(path, 64 * KIB) or "")
    except UnusableFile:
        return False


def _path(context: Context, checkout: str, session_id: str) -> str:
    name = hashlib.sha256(os.fsencode(f"{checkout}\0{session_id}")).hexdigest()[:32]
    return f"{context.settings.state_dir}/{_FOLDER}/{name}"
