"""Which tools a host is shown. Any of them can be called, listed or not.

Some hosts put every listed tool into every request, so those for todos wait for an open goal.
"""

from contextlib import suppress
from typing import Any

import anyio
import anyio.to_thread
from mcp import types
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ToolsListChanged

from lifeloop.agents.mcp.tool import Workplace
from lifeloop.agents.mcp.tools import TOOLS
from lifeloop.hosts.catalog import daily_tool_meta
from lifeloop.work.brief import open_goal_ids
from lifeloop_protocol.errors import LifeloopError

LOOK_FOR_GOALS_S = 1


class Listing:
    def __init__(self, workplace: Workplace) -> None:
        self._workplace = workplace
        # Newer hosts subscribe to changes, and older ones are simply told.
        self.subscribers = InMemorySubscriptionBus()
        self._host: ServerSession | None = None
        self._shows_todos = False

    async def list_tools(self, request: Any, params: Any) -> types.ListToolsResult:
        self._shows_todos = await anyio.to_thread.run_sync(self._has_a_goal)
        self._host = request.session
        names = (name for name in TOOLS if self._shows_todos or not name.startswith("todo_"))
        return types.ListToolsResult(tools=list(map(_described, names)))

    async def tell_of_changes(self) -> None:
        while True:
            await anyio.sleep(LOOK_FOR_GOALS_S)
            if self._host and self._shows_todos != await anyio.to_thread.run_sync(self._has_a_goal):
                self._shows_todos = not self._shows_todos
                await self.subscribers.publish(ToolsListChanged())
                await self._host.send_tool_list_changed()

    def _has_a_goal(self) -> bool:
        with suppress(LifeloopError, OSError):
            return bool(open_goal_ids(self._workplace.context, self._workplace.project))
        return True  # A call will say what is wrong.


def _described(name: str) -> types.Tool:
    tool = TOOLS[name]
    return types.Tool(
        name=name,
        description=tool.description(),
        input_schema=tool.input_schema(),
        _meta=daily_tool_meta() if tool.is_daily else None,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.route.method.effect == "read",
            # A host without a person cancels such a call, and a model only rewrites its own notes.
            destructive_hint=False,
            open_world_hint=False,
        ),
    )
