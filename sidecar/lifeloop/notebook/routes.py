"""The family's methods. A project's notebooks share a trash and pins, and so one subject."""

from contextlib import suppress
from functools import partial

from lifeloop.core.binding import AnyRoute, Route, Subject
from lifeloop.evidence.neighbours import Neighbours
from lifeloop.notebook.handlers import (
    citing,
    focus,
    goals,
    handoff,
    plans,
    requirements,
    show,
    trash,
)
from lifeloop.project.locate import find_project
from lifeloop_protocol.errors import NotFound
from lifeloop_protocol.notebook import focus as focus_wire
from lifeloop_protocol.notebook import goals as goals_wire
from lifeloop_protocol.notebook import plans as plans_wire
from lifeloop_protocol.notebook import trash as trash_wire
from lifeloop_protocol.notebook import views as views_wire
from lifeloop_protocol.notebook.common import InNotebook


def _project_subject(request: InNotebook) -> Subject:
    """Order a request with the others for its project. A bad project is the handler's to refuse."""
    with suppress(NotFound, OSError):
        return "notebook", find_project(request.project).repository
    return ("notebook",)


def routes(neighbours: Neighbours) -> tuple[AnyRoute, ...]:
    return (
        Route(views_wire.SHOW, show.show, _project_subject),
        Route(focus_wire.SET_FOCUS, focus.set_focus, _project_subject),
        Route(focus_wire.ADD_REQUIREMENT, requirements.add_requirement, _project_subject),
        Route(focus_wire.UPDATE_REQUIREMENT, requirements.update_requirement, _project_subject),
        Route(focus_wire.LIST_REQUIREMENTS, requirements.list_requirements, _project_subject),
        Route(plans_wire.CREATE_PLAN, plans.create_plan, _project_subject),
        Route(plans_wire.GET_PLAN, plans.get_plan, _project_subject),
        Route(plans_wire.ACTIVATE_PLAN, plans.activate_plan, _project_subject),
        Route(plans_wire.ADD_STEP, plans.add_step, _project_subject),
        Route(plans_wire.UPDATE_STEP, plans.update_step, _project_subject),
        Route(plans_wire.PROVE_STEP, partial(plans.prove_step, neighbours), _project_subject),
        Route(goals_wire.CREATE_GOAL, goals.create_goal, _project_subject),
        Route(goals_wire.UPDATE_GOAL, goals.update_goal, _project_subject),
        Route(goals_wire.PROVE_GOAL, partial(goals.prove_goal, neighbours), _project_subject),
        Route(views_wire.EVIDENCE, partial(citing.list_calls, neighbours), _project_subject),
        Route(views_wire.HANDOFF, handoff.write_handoff, _project_subject),
        Route(trash_wire.CLEAR, trash.clear, _project_subject),
        Route(trash_wire.LIST_TRASH, trash.list_trash, _project_subject),
        Route(trash_wire.RESTORE, trash.restore, _project_subject),
        Route(trash_wire.PURGE, trash.purge, _project_subject),
    )
