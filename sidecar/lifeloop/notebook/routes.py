"""The family's methods. A project's notebooks share a trash and pins, and so one subject."""

from contextlib import suppress
from typing import TypeVar

from lifeloop.core.binding import AnyRoute, Route, Subject
from lifeloop.notebook.blanking import Blanking
from lifeloop.project.locate import find_project
from lifeloop_protocol.errors import NotFound
from lifeloop_protocol.method import Method, R
from lifeloop_protocol.notebook import focus, goals, plans, trash, views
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
    _route(views.SHOW, "show.show"),
    _route(focus.SET_FOCUS, "focus.set_focus", "body"),
    _route(focus.ADD_REQUIREMENT, "requirements.add_requirement", "text"),
    _route(focus.UPDATE_REQUIREMENT, "requirements.update_requirement", "requirement_id"),
    _route(focus.LIST_REQUIREMENTS, "requirements.list_requirements"),
    _route(plans.CREATE_PLAN, "plans.create_plan", "title"),
    _route(plans.GET_PLAN, "plans.get_plan", "plan_id"),
    _route(plans.ACTIVATE_PLAN, "plans.activate_plan", "plan_id"),
    _route(plans.ADD_STEP, "plans.add_step", "text"),
    _route(plans.UPDATE_STEP, "plans.update_step", "step"),
    _route(plans.PROVE_STEP, "citing.prove_step", "step"),
    _route(goals.CREATE_GOAL, "goals.create_goal", "title"),
    _route(goals.UPDATE_GOAL, "goals.update_goal", "goal_id"),
    _route(goals.PROVE_GOAL, "citing.prove_goal", "goal_id"),
    _route(views.EVIDENCE, "citing.list_calls"),
    _route(views.HANDOFF, "handoff.write_handoff"),
    _route(trash.CLEAR, "trash.clear", "part"),
    _route(trash.LIST_TRASH, "trash.list_trash"),
    _route(trash.RESTORE, "trash.restore", "snapshot_id"),
    _route(trash.PURGE, "trash.purge"),
)
