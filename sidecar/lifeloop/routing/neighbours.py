"""Introduces the families to each other's data, since they never import each other."""

from collections.abc import Sequence

from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import EndedCall, Neighbours, Run
from lifeloop.project.locate import Project


def _runs(context: Context, project: Project) -> list[Run]:
    from lifeloop.journal.brief import runs_of

    return runs_of(context, project)


def _calls(context: Context, project: Project, since_epoch_s: float) -> Sequence[EndedCall]:
    from lifeloop.journal.brief import latest_commands

    return latest_commands(context, project, since_epoch_s)


def _workbenches(context: Context, project: Project) -> list[str]:
    from lifeloop.work.brief import workbenches_of

    return workbenches_of(context, project)


NEIGHBOURS = Neighbours(runs=_runs, calls=_calls, workbenches=_workbenches)
