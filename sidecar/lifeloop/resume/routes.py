"""`resume`: asks each family for its items, and lays them out."""

from typing import get_args

from lifeloop.continuation.brief import add_keys
from lifeloop.core.binding import Route
from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.context import Context
from lifeloop.journal.memory.brief import add_memory
from lifeloop.journal.sessions import read_session
from lifeloop.notebook.brief import add_notebook
from lifeloop.project.locate import Project, find_project
from lifeloop.resume.render import render_brief
from lifeloop.work.brief import add_goals
from lifeloop_protocol.resume import RESUME, Brief, Kind, Resume


def resume(context: Context, request: Resume) -> Brief:
    project = find_project(request.project)
    draft = BriefDraft(request.thread or project.thread)
    kinds = set(request.kinds or get_args(Kind))
    with draft.reading("notebook"):
        add_notebook(context, draft, _checkouts(context, project, request), request)
    with draft.reading("journal"):
        add_memory(context, draft, project, request.session_id, kinds)
    with draft.reading("work"):
        add_goals(context.of_family("work"), draft, project, request)
    with draft.reading(f"thread {draft.thread}"):
        add_keys(context, draft)
    draft.keep_only(kinds)
    return render_brief(request, draft)


def _checkouts(context: Context, project: Project, request: Resume) -> list[Project]:
    """This checkout, and the one that the session began in, where its tools keep its plans."""
    started_in = read_session(context, request.session_id).started_in
    if started_in in ("", project.checkout):
        return [project]
    return [project, *(each for each in project.every_checkout() if each.checkout == started_in)]


ROUTES = (Route(RESUME, resume, prose="text"),)
