"""The family's methods. A project's notebooks share a trash and pins, and so one subject."""

from contextlib import suppress

from lifeloop.core.binding import Route, Subject
from lifeloop.notebook.handlers import citing, focus, goals, handoff, plans, trash
from lifeloop.notebook.handlers import show as contents
from lifeloop.project.locate import find_project
from lifeloop_protocol.errors import NotFound
from lifeloop_protocol.notebook import focus as focus_wire
from lifeloop_protocol.notebook import goals as goals_wire
from lifeloop_protocol.notebook import plans as plans_wire
from lifeloop_protocol.notebook import trash as trash_wire
from lifeloop_protocol.notebook import views as views_wire
from lifeloop_protocol.notebook.common import InNotebook


def _notebooks(request: InNotebook) -> Subject:
    with suppress(NotFound, OSError):
        return "notebook", find_project(request.project).checkout
    return ("notebook",)


ROUTES = (
    Route(views_wire.SHOW, contents.show, _notebooks),
    Route(focus_wire.SET_FOCUS, focus.set_focus, _notebooks),
    Route(focus_wire.ADD_REQUIREMENT, focus.add_requirement, _notebooks),
    Route(focus_wire.UPDATE_REQUIREMENT, focus.update_requirement, _notebooks),
    Route(focus_wire.LIST_REQUIREMENTS, focus.list_requirements, _notebooks),
    Route(plans_wire.CREATE_PLAN, plans.create_plan, _notebooks),
    Route(plans_wire.GET_PLAN, plans.get_plan, _notebooks),
    Route(plans_wire.ACTIVATE_PLAN, plans.activate_plan, _notebooks),
    Route(plans_wire.ADD_STEP, plans.add_step, _notebooks),
    Route(plans_wire.UPDATE_STEP, plans.update_step, _notebooks),
    Route(plans_wire.PROVE_STEP, plans.prove_step, _notebooks),
    Route(goals_wire.CREATE_GOAL, goals.create_goal, _notebooks),
    Route(goals_wire.UPDATE_GOAL, goals.update_goal, _notebooks),
    Route(goals_wire.PROVE_GOAL, goals.prove_goal, _notebooks),
    Route(views_wire.EVIDENCE, citing.list_calls, _notebooks),
    Route(views_wire.HANDOFF, handoff.write_handoff, _notebooks),
    Route(trash_wire.CLEAR, trash.clear, _notebooks),
    Route(trash_wire.LIST_TRASH, trash.list_trash, _notebooks),
    Route(trash_wire.RESTORE, trash.restore, _notebooks),
    Route(trash_wire.PURGE, trash.purge, _notebooks),
)
