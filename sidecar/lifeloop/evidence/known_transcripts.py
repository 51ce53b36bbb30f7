"""Remembers each session's transcript, so that a proof needs only the session's id.

One small file a session, so parallel sessions never touch each other's. It describes this machine
alone, and is left out of exports.
"""

import hashlib
import os

from lifeloop.core.context import Context
from lifeloop.project.locate import Project
from lifeloop.storage.files import read_text, write_files
from lifeloop_protocol.limits import KIB


def _path(context: Context, project: Project, session_id: str) -> str:
    name = hashlib.sha256(os.fsencode(f"{project.checkout}\0{session_id}")).hexdigest()[:32]
    return f"{context.settings.state_dir}/transcripts/{name}"


def remembered_transcript(context: Context, project: Project, session_id: str) -> str | None:
    return read_text(_path(context, project, session_id), 64 * KIB)


def remember_transcript(
    context: Context, project: Project, session_id: str, transcript: str
) -> None:
    if remembered_transcript(context, project, session_id) != transcript:
        write_files({_path(context, project, session_id): transcript})
