"""Serves the tools over MCP's stdio transport, with the official SDK."""

from typing import Any

import anyio
import anyio.to_thread
import msgspec
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from lifeloop.agents.mcp.tools import MAX_REPLY_CHARS, TOOLS, Toolbox
from lifeloop.version import __version__
from lifeloop_protocol.errors import LifeloopError

_INSTRUCTIONS = (
    "Lifeloop keeps what must outlast your context. Record the user's requirements word for word,"
    " keep a plan, and prove each step with a command that you ran. After a compaction or a"
    " restart, read the Lifeloop brief, or call resume."
)


async def _list_tools(context: Any, params: Any) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=name,
            description=tool.description(),
            input_schema=tool.input_schema(),
            annotations=types.ToolAnnotations(
                read_only_hint=tool.method.effect == "read",
                destructive_hint=name
                in ("focus_set", "state_put"),  # These replace what was there.
                open_world_hint=False,
            ),
        )
        for name, tool in TOOLS.items()
    ]
    return types.ListToolsResult(tools=tools)


def serve_tools(toolbox: Toolbox) -> None:
    async def run() -> None:
        # One at a time, so that a model's parallel calls take effect in the order sent.
        in_order = anyio.CapacityLimiter(1)

        async def call_tool(
            context: Any, params: types.CallToolRequestParams
        ) -> types.CallToolResult:
            if params.name not in TOOLS:
                raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name[:99]!r}")
            try:
                text, failed = (
                    await anyio.to_thread.run_sync(
                        toolbox.call, params.name, params.arguments or {}, limiter=in_order
                    ),
                    False,
                )
            except LifeloopError as error:
                text, failed = f"{error}\n{msgspec.json.encode(error.envelope).decode()}", True
            return types.CallToolResult(
                content=[types.TextContent(text=text[:MAX_REPLY_CHARS])], is_error=failed
            )

        server = Server(
            "lifeloop",
            version=__version__,
            instructions=_INSTRUCTIONS,
            on_list_tools=_list_tools,
            on_call_tool=call_tool,
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
