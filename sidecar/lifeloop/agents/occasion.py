"""One hook event, with all that the actions need to know about it."""

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.hosts.hook_contract import HookDialect, HookEvent
from lifeloop.project.locate import Project


class Occasion(Struct, frozen=True, kw_only=True):
    context: Context
    dialect: HookDialect
    event: HookEvent
    spec: str
    # The checkout that the session is in now, and the one that it began in.
    project: Project
    started_in: Project
    started_at_epoch_s: float
    # Where the shell was before this event, if that is known.
    previous_cwd: str | None = None
    # The name under which the session works on the project's goals, if it does.
    agent_id: str | None = None

    @property
    def checkouts(self) -> list[Project]:
        """Those whose notebooks may hold the session's plans."""
        return list(dict.fromkeys([self.project, self.started_in]))
