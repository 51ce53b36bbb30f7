"""`resume`: asks each family for its items, and lays them out."""

from lifeloop.continuation.brief import add_keys
from lifeloop.core.binding import Route
from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.context import Context
from lifeloop.notebook.brief import add_notebook
from lifeloop.project.locate import find_project
from lifeloop.resume.render import render_brief
from lifeloop.work.brief import add_goals
from lifeloop_protocol.resume import RESUME, Brief, Resume


def resume(context: Context, request: Resume) -> Brief:
    project = find_project(request.project)
    draft = BriefDraft(request.thread or project.thread)
    with draft.reading("notebook"):
        add_notebook(context, draft, project, request.spec)
    with draft.reading("work"):
        add_goals(context, draft, project, request)
    with draft.reading(f"thread {draft.thread}"):
        add_keys(context, draft)
    return render_brief(request, draft)


ROUTES = (Route(RESUME, resume, prose="text"),)
