"""Chooses a command's state folder, where `setup` recorded another than this shell's default.

A project's journal and goals are where its hooks keep them, unless only the default has any. Blobs
and chains belong to no project, and stay in the default. A flag or the variable settles everything.
"""

import os
from contextlib import closing, suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from lifeloop.agents.setup.records import state_dirs_of
from lifeloop.cli.output import print_warning
from lifeloop.config import Settings, load_settings, names_state_dir
from lifeloop.core.binding import Named
from lifeloop.core.context import Context
from lifeloop.project.locate import Project, find_project
from lifeloop.system.paths import realpath
from lifeloop.system.shell import quoted
from lifeloop_protocol.errors import LifeloopError, NotFound

_STORES = {
    "journal": "journal.db",
    "work": "work.db",
    "continuation": "continuation",
    "chain": "chain.db",
}
# The commands that span the families, and report what they leave out themselves.
_OF_EVERY_FAMILY = ("check", "export", "import", "repair")
_WARN_OF_THE_REST = ("work", "journal", "recall", "resume", "memory")
_ADD_TO_THE_JOURNAL = ("journal.record", "journal.import", "journal.pin", "journal.unpin")
# For the families that belong to projects, the paths under which a state folder has any.
_FILED_PATHS = {name: Named(f"lifeloop.{name}.upkeep.filed_paths") for name in ("journal", "work")}
_holds_goal = Named("lifeloop.work.upkeep.holds_goal")


def settings_for(method: str, given: dict[str, Any], params: object = None) -> Settings:
    """For a method, or a command that is none. Its params may name a project or a goal."""
    command, settings = method.partition(".")[0], load_settings(given)
    if names_state_dir(given):
        return settings
    try:
        project = find_project(getattr(params, "project", None) or given.get("project"))
    except (NotFound, OSError):
        return settings
    default = settings.state_dir
    recorded = [each for each in state_dirs_of(project) if realpath(each) != realpath(default)]
    if not recorded:
        return settings
    if command in ("hook", "mcp"):
        return replace(settings, state_dir=recorded[0])
    used, unused = dict.fromkeys(_STORES, default), {}
    for family, store in _STORES.items():
        holders = [each for each in (*recorded, default) if os.path.lexists(f"{each}/{store}")]
        if family in _FILED_PATHS:
            if command not in _OF_EVERY_FAMILY:
                has_any = partial(_has_any, settings, family, project, method, params)
                holders = list(filter(has_any, holders))
            used[family] = (holders or recorded)[0]
        if others := [each for each in holders if each != used[family]]:
            unused[family] = others[0]
    own = "work" if command in ("work", "board") else "journal"
    if own in unused and command in _WARN_OF_THE_REST and method != "journal.forget":
        message = f"{unused[own]} has more of this; see it with --state-dir {quoted(unused[own])}"
        print_warning("folder_left_out", message)
    # What is added must go where the hooks look for it.
    adds = command in ("run", "notebook") or method in _ADD_TO_THE_JOURNAL
    state_dir = recorded[0] if adds else used[own]
    return replace(settings, state_dir=state_dir, family_dirs=used, unused_dirs=unused)


def _has_any(
    settings: Settings, family: str, project: Project, method: str, params: object, folder: str
) -> bool:
    """Whether a folder holds the goal that is named, or else something of the project."""
    with closing(Context(replace(settings, state_dir=folder))) as context, suppress(LifeloopError):
        if family == "work" and (goal_id := getattr(params, "goal_id", None)):
            return bool(_holds_goal(context, goal_id))
        filed = _FILED_PATHS[family](context)
        is_of_every_project = method == "work.goal.list" and not getattr(params, "project", None)
        return bool(filed if is_of_every_project else filed & project.owned_paths())
    return True
