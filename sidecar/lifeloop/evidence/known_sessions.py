"""Remembers where each session began and where it was last, as its hooks have told us.

One small file a session. It describes this machine alone, and is left out of exports.
"""

import hashlib
import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.evidence.expiry import renew, sweep
from lifeloop.storage.files import read_text, write_files
from lifeloop_protocol.errors import UnusableFile
from lifeloop_protocol.limits import KIB

_FOLDER = "sessions"


class KnownSession(Struct, frozen=True):
    # Two checkouts of one project.
    started_in: str
    last_in: str
    started_at_epoch_s: float


def known_session(context: Context, session_id: str) -> KnownSession | None:
    with suppress(UnusableFile, msgspec.DecodeError):  # The next event writes it afresh.
        text = read_text(_path(context, session_id), 64 * KIB)
        return msgspec.json.decode(text, type=KnownSession) if text else None
    return None


def remember_session(context: Context, session_id: str, session: KnownSession) -> None:
    write_files({_path(context, session_id): msgspec.json.encode(session).decode()})
    sweep(context, _FOLDER)


def renew_session(context: Context, session_id: str) -> None:
    """Keep a session that is still going from being forgotten."""
    renew(_path(context, session_id))


def forget_session(context: Context, session_id: str) -> None:
    """Let its next event place it afresh."""
    with suppress(FileNotFoundError):
        os.remove(_path(context, session_id))


def _path(context: Context, session_id: str) -> str:
    name = hashlib.sha256(session_id.encode()).hexdigest()[:32]
    return f"{context.settings.state_dir}/{_FOLDER}/{name}"
