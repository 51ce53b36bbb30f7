"""When each hook last fired in each project, which is how `doctor` knows that a host calls us.

An empty file's time says it. Nothing is synced, since losing one does no harm.
"""

import hashlib
import os
from contextlib import suppress

from lifeloop.core.context import Context
from lifeloop.evidence.expiry import KEEP_S, sweep
from lifeloop.project.locate import Project
from lifeloop.storage.folder import Folder


def note_firing(context: Context, project: Project, host: str, event_name: str) -> None:
    folder = _folder(context, project, host)
    path = f"{folder}/{event_name.replace('/', '_')}"
    try:
        os.utime(path)
    except FileNotFoundError:
        with Folder.make(folder):
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
        sweep(context, "fired", is_needed=lambda each: _has_fired_lately(context, each))


def last_firings(context: Context, project: Project, host: str) -> dict[str, float]:
    """By the host's name for an event, when it last fired, in seconds since the epoch."""
    return _firings_in(_folder(context, project, host))


def _has_fired_lately(context: Context, folder: str) -> bool:
    return any(context.clock() - at_s <= KEEP_S for at_s in _firings_in(folder).values())


def _firings_in(folder: str) -> dict[str, float]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        return {entry.name: entry.stat().st_mtime for entry in entries}
    return {}


def _folder(context: Context, project: Project, host: str) -> str:
    name = hashlib.sha256(os.fsencode(project.repository)).hexdigest()[:16]
    return f"{context.settings.state_dir}/fired/{name}-{host}"
