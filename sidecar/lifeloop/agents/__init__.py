"""The doors for coding agents: their hooks, MCP, and the settings that connect the two."""
