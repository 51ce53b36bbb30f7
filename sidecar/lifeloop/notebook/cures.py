"""What `check` tells a person to do about each problem in a notebook. No cure deletes a file."""

import os
from itertools import count

from lifeloop.notebook.files.bindings_json import NOTEBOOK_FILE
from lifeloop.notebook.files.plan_md import OWN_SUFFIX
from lifeloop_protocol.method import Diagnostic

_BY_WARNING = {
    "unproven": "Prove it again, or mark it claimed.",
    "unreadable_line": "Mend that line by hand.",
    "duplicate_id": "Give the one on this line an id that no other has.",
    "merge_conflict": "Keep the lines that you want, and delete git's marker lines.",
}


def cure_for(problem: Diagnostic) -> str:
    path = problem.path or ""
    if problem.warning == "missing_file":
        return f"Put the plan back from git or a backup. Or {_set_aside(path)}."
    if problem.warning == "ignored_file":
        return (
            "Give it a number that no other plan has, in its name and its `id:`. If it has a"
            f" `lifeloop:` line, renumber its {OWN_SUFFIX} too. Or {_set_aside(path)}."
        )
    return _BY_WARNING.get(problem.warning) or cure_for_file(path)


def cure_for_file(path: str) -> str:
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
