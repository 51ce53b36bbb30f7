"""Some of the methods, offered to a model as MCP tools."""
