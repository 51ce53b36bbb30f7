"""What the family tells the others. Its store is imported only once there is a journal."""

import os

from lifeloop.core.context import Context
from lifeloop.evidence.neighbours import Run
from lifeloop.project.locate import Project


def runs_of(context: Context, project: Project) -> list[Run]:
    """The runs in all of the project's checkouts, the latest first."""
    if not os.path.lexists(f"{context.settings.state_dir}/journal.db"):
        return []
    from lifeloop.journal import store

    return store.runs_of(context, project)
