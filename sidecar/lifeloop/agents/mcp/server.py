"""Serves the tools over MCP's stdio transport, with the official SDK."""

from contextlib import suppress
from typing import Any

import anyio
import anyio.to_thread
from anyio.abc import TaskStatus
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from msgspec.structs import replace

from lifeloop.agents.mcp.tool import Reply, Workplace, call_tool
from lifeloop.agents.mcp.tools import TOOLS
from lifeloop.agents.session_ties import announced_session
from lifeloop.core.context import Context
from lifeloop.hosts.catalog import daily_tool_meta, session_of_call, session_of_shell
from lifeloop.hosts.hook_contract import OurToolCall
from lifeloop.project.locate import Project
from lifeloop.system.signals import die_of
from lifeloop.system.stopping import stop_signals
from lifeloop.version import __version__
from lifeloop_protocol.errors import LifeloopError

# How long a call may go on running after a signal.
SIGNAL_GRACE_S = 5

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

    async def on_call(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name[:99]!r}")
        reply = await anyio.to_thread.run_sync(_answer, workplace, params, limiter=in_order)
        content = types.TextContent(text=reply.text)
        return types.CallToolResult(content=[content], is_error=reply.is_error)

    server = Server(
        "lifeloop",
        version=__version__,
        instructions=_INSTRUCTIONS,
        on_list_tools=_list_tools,
        on_call_tool=on_call,
    )
    async with anyio.create_task_group() as watchers:
        await watchers.start(_end_on_signal, workplace, in_order)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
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


def _answer(workplace: Workplace, params: types.CallToolRequestParams) -> Reply:
    call = OurToolCall(params.name, params.arguments or {})
    session_id = session_of_call(params.meta or {})
    if session_id is None:
        with suppress(LifeloopError, OSError):  # The call itself will say what is wrong.
            session_id = announced_session(workplace.context, workplace.project, call)
    # A variable comes last, since the host may have begun another session since it started us.
    given = call.arguments.get("session_id")
    session_id = session_id or (None if given else session_of_shell())
    return call_tool(replace(workplace, session_id=session_id), TOOLS[call.tool], call.arguments)


async def _list_tools(context: Any, params: Any) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=name,
            description=tool.description(),
            input_schema=tool.input_schema(),
            _meta=daily_tool_meta() if tool.is_daily else None,
            annotations=types.ToolAnnotations(
                read_only_hint=tool.route.method.effect == "read",
                destructive_hint=tool.overwrites,
                open_world_hint=False,
            ),
        )
        for name, tool in TOOLS.items()
    ]
    return types.ListToolsResult(tools=tools)
