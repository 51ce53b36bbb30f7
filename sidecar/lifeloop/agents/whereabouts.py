"""Which project a hook event belongs to.

A session keeps the project that it began in, wherever its shell wanders: into a submodule, another
repository, or a folder that has since been removed. It does follow a move into another checkout of
that project.
"""

import os
from contextlib import suppress

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.evidence.known_sessions import (
    KnownSession,
    known_session,
    remember_session,
    renew_session,
)
from lifeloop.hosts.hook_contract import HookEvent
from lifeloop.project.git_layout import superproject_of
from lifeloop.project.locate import Project, find_project
from lifeloop_protocol.errors import LifeloopError, NotFound


class Whereabouts(Struct, frozen=True):
    """Two checkouts of one project, which are the same unless the session has moved."""

    started_in: Project
    now_in: Project
    started_at_epoch_s: float


def locate_session(context: Context, event: HookEvent, *, remember: bool) -> Whereabouts:
    known = known_session(context, event.session_id) if event.session_id else None
    remembered = None if event.is_new else known
    first = _project_at(remembered.started_in) if remembered else None
    last = _project_at(remembered.last_in) if remembered else None
    home = _project_at(event.start_folder) or first or last or _guess_home(event)

    def within_home(project: Project | None) -> Project | None:
        return project if project and project.repository == home.repository else None

    found = Whereabouts(
        started_in=within_home(first) or home,
        now_in=within_home(_project_at(event.cwd or ".")) or within_home(last) or home,
        started_at_epoch_s=remembered.started_at_epoch_s if remembered else context.clock(),
    )
    session = KnownSession(
        found.started_in.checkout, found.now_in.checkout, found.started_at_epoch_s
    )
    if remember and event.session_id and session != known:
        with suppress(LifeloopError, OSError, ValueError):  # The brief matters more.
            remember_session(context, event.session_id, session)
    elif remember and event.session_id:
        renew_session(context, event.session_id)
    return found


def _project_at(folder: str | None) -> Project | None:
    with suppress(NotFound):
        return find_project(folder) if folder else None
    return None


def _guess_home(event: HookEvent) -> Project:
    """For a session first seen here. A submodule without notes gives way to a parent with some."""
    here = project = find_project(event.cwd)
    while not os.path.isdir(project.main.notebooks_root):
        outer = superproject_of(project.checkout)
        if outer is None:
            return here
        project = find_project(outer)
    return project
