"""The family's part in `resume`: each open goal's turns, leases, ready todos and gates."""

import os

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.context import Context
from lifeloop.project.locate import Project
from lifeloop_protocol.resume import Resume

MAX_GOALS = 20


def open_goal_ids(context: Context, project: Project) -> list[str]:
    settings = context.settings
    if not (settings.database_url or os.path.lexists(f"{settings.state_dir}/work.db")):
        return []  # A hook in a project with only a notebook is spared the imports.
    from lifeloop.work.handlers import briefing

    return briefing.open_goal_ids(context, project)


def add_goals(context: Context, draft: BriefDraft, project: Project, request: Resume) -> None:
    goal_ids = [request.goal_id] if request.goal_id else open_goal_ids(context, project)
    if not goal_ids:
        return
    from lifeloop.work.handlers.briefing import read_goal

    draft.unread["goal"] += len(goal_ids[MAX_GOALS:])
    for goal_id in goal_ids[:MAX_GOALS]:
        with draft.reading(f"goal {goal_id}"):
            revision, items, unread = read_goal(context, goal_id, request.agent_id)
            draft.goal_revisions[goal_id] = revision
            draft.items += items
            draft.unread += unread
