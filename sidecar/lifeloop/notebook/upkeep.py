"""The family's part in `check`. Notebooks live in the project, so exports leave them out."""

import os
import re
from collections.abc import Iterator
from glob import glob
from itertools import count

from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage
from lifeloop.notebook.files.bindings_json import NOTEBOOK_FILE
from lifeloop.notebook.files.folder import IGNORED_LINE, NotebookFolder
from lifeloop.notebook.files.plan_md import OWN_SUFFIX
from lifeloop.notebook.handlers.requirements import project_requirements
from lifeloop.notebook.handlers.show import read_contents
from lifeloop.project.locate import find_project
from lifeloop.system.paths import spelled
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.notebook.common import InNotebook
from lifeloop_protocol.upkeep import Check

# Where notebooks lie under the root, and the fields of a request that each such path spells.
_PLACES = ("state/*", "state/*/sessions/*", "tenants/*/state/*", "tenants/*/state/*/sessions/*")
_SCOPE = re.compile(
    r"(?:tenants/(?P<tenant_id>[^/]+)/)?state/(?P<spec>[^/]+)(?:/sessions/(?P<session_scope>.+))?"
)
_BY_WARNING = {
    "unproven": "Prove it again, or mark it claimed.",
    "unreadable_line": "Mend that line by hand.",
    "duplicate_id": "Give the one on this line an id that no other has.",
    "merge_conflict": "Keep the lines that you want, and delete git's marker lines.",
}


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    """Read every notebook in the project. Gives each one's damage, or one None if it is sound."""
    project = find_project(request.project)
    root = project.notebooks_root
    places = (spelled(each) for pattern in _PLACES for each in glob(pattern, root_dir=root))
    for place in sorted(places):
        scope = _SCOPE.fullmatch(place)
        if not (scope and os.path.isdir(f"{root}/{place}")):
            continue
        try:
            named = InNotebook(project=project.checkout, **scope.groupdict())
            notebook = NotebookFolder(context, named)
            read_contents(notebook, project_requirements(notebook))
            with notebook.tolerating_damage():
                notebook.retention_with([])  # Only to read the file.
            with notebook.tolerating_damage():
                _warn_of_lost_plans(notebook)
        except (LifeloopError, OSError) as error:
            yield Damage(f"{root}/{place}", str(error), _cure_for_file(f"{root}/{place}"))
            continue
        problems = [each for each in notebook.warnings if each.warning != IGNORED_LINE]
        for each in dict.fromkeys(problems):
            where = f"{each.path}:{each.line}" if each.line else str(each.path)
            yield Damage(where, each.message, _cure_for(each))
        if not problems:
            yield None


def _warn_of_lost_plans(notebook: NotebookFolder) -> None:
    """Name each plan of which only our own file is left. One that was set aside is not lost."""
    names = notebook.names_in("plans")
    present = {name[: len("plan-0000")] for name in names if OWN_SUFFIX not in name}
    for name in names:
        plan_id = name.removesuffix(OWN_SUFFIX)
        if plan_id != name and plan_id not in present:
            notebook.warn("missing_file", f"The file of {plan_id} is gone", f"plans/{name}")


def _cure_for(problem: Diagnostic) -> str:
    """What `check` tells a person to do about a problem. No cure deletes a file."""
    path = problem.path or ""
    if problem.warning == "missing_file":
        return f"Put the plan back from git or a backup. Or {_set_aside(path)}."
    if problem.warning == "ignored_file":
        return (
            "Give it a number that no other plan has, in its name and its `id:`. If it has a"
            f" `lifeloop:` line, renumber its {OWN_SUFFIX} too. Or {_set_aside(path)}."
        )
    return _BY_WARNING.get(problem.warning) or _cure_for_file(path)


def _cure_for_file(path: str) -> str:
    """The cure for a file that cannot be used at all, or that is gone."""
    cure = "Put back a copy from git or a backup, if there is one."
    if os.path.lexists(path):
        cure = f"Mend it by hand, or else {_set_aside(path)}. {cure}"
    if path.endswith(OWN_SUFFIX):
        return (
            f"{cure} If not, delete the plan's `lifeloop:` line, mark its proven steps claimed,"
            " and give its steps their commands again."
        )
    if os.path.basename(path) == NOTEBOOK_FILE:
        return f"{cure} If not, mark the proven goals claimed."
    return cure


def _set_aside(path: str) -> str:
    candidates = (f"{path}.damaged{number or ''}" for number in count())
    free = next(each for each in candidates if not os.path.lexists(each))
    return f"rename it to `{os.path.basename(free)}`"
