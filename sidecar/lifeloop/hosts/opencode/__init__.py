"""OpenCode, whose hooks are a plugin in its own process."""
