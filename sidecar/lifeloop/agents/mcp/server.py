"""Serves the tools over MCP's stdio transport, with the official SDK."""

from contextlib import suppress
from typing import Any

import anyio
import anyio.to_thread
from anyio.abc import TaskStatus
from mcp import MCPError, types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from msgspec.structs import replace

from lifeloop.agents.mcp.tool import Reply, Workplace, call_tool
from lifeloop.agents.mcp.tools import DAILY_TOOLS, TOOLS
from lifeloop.agents.session_ties import Caller, announced_caller, renew_if_at_work
from lifeloop.core.context import Context
from lifeloop.hosts.catalog import caller_of, daily_tool_meta, hosts_of_shell, session_of_shell
from lifeloop.hosts.hook_contract import OurToolCall
from lifeloop.project.locate import Project
from lifeloop.system.signals import die_of
from lifeloop.system.stopping import stop_signals
from lifeloop.version import __version__
from lifeloop.work.brief import open_goal_ids
from lifeloop_protocol.errors import LifeloopError

# How long a call may go on running after a signal.
SIGNAL_GRACE_S = 5
_LOOK_FOR_ACTIVITY_S = 5
_LOOK_FOR_GOALS_S = 1

_INSTRUCTIONS = (
    "Lifeloop keeps what must outlast your context. Record the user's requirements word for word,"
    " keep a plan, and prove each step with a command that you ran. After a compaction or a"
    " restart, read the Lifeloop brief, or call resume."
)


def serve_tools(context: Context, project: Project, spec: str) -> None:
    anyio.run(_serve, Workplace(context, project, spec))


async def _serve(workplace: Workplace) -> None:
    # One at a time, so that a model's parallel calls take effect in the order sent.
    in_order = anyio.CapacityLimiter(1)
    served: set[str] = set()

    async def on_call(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name[:99]!r}")
        reply = await anyio.to_thread.run_sync(_answer, workplace, params, served, limiter=in_order)
        content = types.TextContent(text=reply.text)
        return types.CallToolResult(content=[content], is_error=reply.is_error)

    listing = _Listing(workplace)
    server = Server(
        "lifeloop",
        version=__version__,
        instructions=_INSTRUCTIONS,
        on_list_tools=listing.list_tools,
        on_subscriptions_listen=ListenHandler(listing.subscribers),
        on_call_tool=on_call,
    )
    async with anyio.create_task_group() as watchers:
        await watchers.start(_end_on_signal, workplace, in_order)
        watchers.start_soon(_keep_leases, workplace, served, in_order)
        watchers.start_soon(listing.tell_of_changes)
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, options)
        workplace.context.close()  # While signals are held: a host may send one right away.
        watchers.cancel_scope.cancel()


async def _end_on_signal(
    workplace: Workplace, in_order: anyio.CapacityLimiter, *, task_status: TaskStatus[None]
) -> None:
    """Let the running call finish, close the databases, and die of the signal.

    There is no gentler way out, since the SDK's read of stdin cannot be cancelled.
    """
    with stop_signals() as signals:
        task_status.started()
        number = await anext(signals)
        with anyio.move_on_after(SIGNAL_GRACE_S):
            await in_order.acquire()
        workplace.context.close()
        die_of(number)


async def _keep_leases(
    workplace: Workplace, session_ids: set[str], in_order: anyio.CapacityLimiter
) -> None:
    while True:
        await anyio.sleep(_LOOK_FOR_ACTIVITY_S)
        for session_id in list(session_ids):
            with suppress(LifeloopError, OSError):
                arguments = workplace.context, workplace.project, session_id
                await anyio.to_thread.run_sync(renew_if_at_work, *arguments, limiter=in_order)


def _answer(workplace: Workplace, params: types.CallToolRequestParams, served: set[str]) -> Reply:
    call = OurToolCall(params.name, params.arguments or {})
    named = caller_of(params.meta or {})
    caller = Caller(*named) if named else None
    if caller is None:
        with suppress(LifeloopError, OSError):  # The call itself will say what is wrong.
            caller = announced_caller(workplace.context, workplace.project, call)
    # A variable comes last, since the host may have begun another session since it started us.
    if caller is None and not call.arguments.get("session_id") and (given := session_of_shell()):
        caller = Caller(given, next(iter(hosts_of_shell()), None))
    served.update([caller.session_id] if caller else [])
    return call_tool(replace(workplace, caller=caller), TOOLS[call.tool], call.arguments)


class _Listing:
    """Which tools a host is shown. Any of them can be called, listed or not.

    Some hosts put every listed tool into every request, so those for todos wait for an open goal.
    """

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
            await anyio.sleep(_LOOK_FOR_GOALS_S)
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
        _meta=daily_tool_meta() if name in DAILY_TOOLS else None,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.route.method.effect == "read",
            # A host without a person cancels such a call, and a model only rewrites its own notes.
            destructive_hint=False,
            open_world_hint=False,
        ),
    )
