"""The one `work` method that writes an export, which a family cannot do alone."""

from lifeloop.core.binding import Route
from lifeloop.core.context import Context
from lifeloop_protocol.work import goals as wire


def _archive_goal(context: Context, request: wire.ArchiveGoal) -> wire.GoalArchived:
    # Every work command loads this route, and tarfile is slow to import.
    from lifeloop.upkeep.goal_archive import archive_goal

    return archive_goal(context, request)


# Its subject is everything, as an export's is, so that an `import` sent after it finds the file.
ROUTES = (Route(wire.ARCHIVE_GOAL, _archive_goal, positional="goal_id"),)
