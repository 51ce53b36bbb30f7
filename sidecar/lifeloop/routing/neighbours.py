"""Introduces the families to each other's data, since they never import each other."""

from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Neighbours, Run
from lifeloop.project.locate import Project


def _runs(context: Context, project: Project) -> list[Run]:
    from lifeloop.journal.brief import runs_of

    return runs_of(context, project)


def _workbenches(context: Context, project: Project) -> list[str]:
    from lifeloop.work.brief import workbenches_of

    return workbenches_of(context, project)


NEIGHBOURS = Neighbours(runs=_runs, workbenches=_workbenches)
