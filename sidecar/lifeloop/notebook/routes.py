"""The family's methods. A project's notebooks share a trash and pins, and so one subject."""

from contextlib import suppress

from lifeloop.notebook import citing, contents, focus, goals, handoff, plans, trash
from lifeloop.route import Route, Subject
from lifeloop.storage.files import find_project
from lifeloop_protocol import notebook as wire
from lifeloop_protocol.errors import NotFound


def _notebooks(request: wire.InNotebook) -> Subject:
    with suppress(NotFound, OSError):
        return "notebook", find_project(request.project)
    return ("notebook",)


ROUTES = (
    Route(wire.SHOW, contents.show, _notebooks),
    Route(wire.SET_FOCUS, focus.set_focus, _notebooks),
    Route(wire.ADD_REQUIREMENT, focus.add_requirement, _notebooks),
    Route(wire.UPDATE_REQUIREMENT, focus.update_requirement, _notebooks),
    Route(wire.LIST_REQUIREMENTS, focus.list_requirements, _notebooks),
    Route(wire.CREATE_PLAN, plans.create_plan, _notebooks),
    Route(wire.GET_PLAN, plans.get_plan, _notebooks),
    Route(wire.ACTIVATE_PLAN, plans.activate_plan, _notebooks),
    Route(wire.ADD_STEP, plans.add_step, _notebooks),
    Route(wire.UPDATE_STEP, plans.update_step, _notebooks),
    Route(wire.PROVE_STEP, plans.prove_step, _notebooks),
    Route(wire.CREATE_GOAL, goals.create_goal, _notebooks),
    Route(wire.UPDATE_GOAL, goals.update_goal, _notebooks),
    Route(wire.PROVE_GOAL, goals.prove_goal, _notebooks),
    Route(wire.EVIDENCE, citing.list_calls, _notebooks),
    Route(wire.HANDOFF, handoff.write_handoff, _notebooks),
    Route(wire.CLEAR, trash.clear, _notebooks),
    Route(wire.LIST_TRASH, trash.list_trash, _notebooks),
    Route(wire.RESTORE, trash.restore, _notebooks),
    Route(wire.PURGE, trash.purge, _notebooks),
)
