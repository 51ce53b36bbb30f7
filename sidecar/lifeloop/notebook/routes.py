"""The family's methods. A project's notebooks share a trash and pins, and so one subject."""

from contextlib import suppress
from typing import TypeVar

from lifeloop.core.binding import AnyRoute, Route, Subject
from lifeloop.notebook.blanking import Blanking
from lifeloop.project.locate import find_project
from lifeloop_protocol.errors import NotFound
from lifeloop_protocol.method import Method, R
from lifeloop_protocol.notebook import focus as focus_wire
from lifeloop_protocol.notebook import goals as goals_wire
from lifeloop_protocol.notebook import plans as plans_wire
from lifeloop_protocol.notebook import trash as trash_wire
from lifeloop_protocol.notebook import views as views_wire
from lifeloop_protocol.notebook.common import InNotebook

P = TypeVar("P", bound=InNotebook)


def _project_subject(request: InNotebook) -> Subject:
    """Order a request with the others for its project. A bad project is the handler's to refuse."""
    with suppress(NotFound, OSError):
        return "notebook", find_project(request.project).repository
    return ("notebook",)


def _route(method: Method[P, R], handler: str, positional: str | None = None) -> AnyRoute:
    named = Blanking(f"lifeloop.notebook.handlers.{handler}")
    return Route(method, named, _project_subject, positional=positional)


ROUTES = (
    _route(views_wire.SHOW, "show.show"),
    _route(focus_wire.SET_FOCUS, "focus.set_focus", "body"),
    _route(focus_wire.ADD_REQUIREMENT, "requirements.add_requirement", "text"),
    _route(focus_wire.UPDATE_REQUIREMENT, "requirements.update_requirement", "requirement_id"),
    _route(focus_wire.LIST_REQUIREMENTS, "requirements.list_requirements"),
    _route(plans_wire.CREATE_PLAN, "plans.create_plan", "title"),
    _route(plans_wire.GET_PLAN, "plans.get_plan", "plan_id"),
    _route(plans_wire.ACTIVATE_PLAN, "plans.activate_plan", "plan_id"),
    _route(plans_wire.ADD_STEP, "plans.add_step", "text"),
    _route(plans_wire.UPDATE_STEP, "plans.update_step", "step"),
    _route(plans_wire.PROVE_STEP, "citing.prove_step", "step"),
    _route(goals_wire.CREATE_GOAL, "goals.create_goal", "title"),
    _route(goals_wire.UPDATE_GOAL, "goals.update_goal", "goal_id"),
    _route(goals_wire.PROVE_GOAL, "citing.prove_goal", "goal_id"),
    _route(views_wire.EVIDENCE, "citing.list_calls"),
    _route(views_wire.HANDOFF, "handoff.write_handoff"),
    _route(trash_wire.CLEAR, "trash.clear", "part"),
    _route(trash_wire.LIST_TRASH, "trash.list_trash"),
    _route(trash_wire.RESTORE, "trash.restore", "snapshot_id"),
    _route(trash_wire.PURGE, "trash.purge"),
)
