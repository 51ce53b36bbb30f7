"""The family's part in `resume`: each open goal's turns, leases, ready todos and gates.

The rest of the family is imported only once there may be a goal, so that a hook in a project with
only a notebook starts quickly. Git is asked nothing, since a hook cannot wait for it.
"""

import os

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.core.context import Context
from lifeloop.project.locate import Project
from lifeloop_protocol.resume import Resume

_MAX_GOALS = 20


def open_goal_ids(context: Context, project: Project, *, own_first: bool = False) -> list[str]:
    """The ids of the project's open goals. With `own_first`, only the likeliest of them."""
    settings = context.settings
    if not (settings.database_url or os.path.lexists(f"{settings.state_dir}/work.db")):
        return []
    from lifeloop.work.access.locate import nearest_goals, open_goals_under

    goals = [each.stored for each in open_goals_under(context, project.owned_paths())]
    if own_first:
        goals = nearest_goals(goals, project)
    return [goal.goal_id for goal in goals]


def add_goals(context: Context, draft: BriefDraft, project: Project, request: Resume) -> None:
    """Add to the draft the goal that the request names, or else the project's open ones."""
    goal_ids = [request.goal_id] if request.goal_id else open_goal_ids(context, project)
    if not goal_ids:
        return
    from lifeloop.work.access.locate import reading
    from lifeloop.work.views.brief_items import goal_brief

    draft.unread["goal"] += len(goal_ids[_MAX_GOALS:])
    for goal_id in goal_ids[:_MAX_GOALS]:
        with draft.reading(f"goal {goal_id}"):
            with reading(context, goal_id) as goal:
                part = goal_brief(request.agent_id, goal)
            draft.goal_revisions |= part.goal_revisions
            draft.offers += part.offers
            draft.unread += part.unread
