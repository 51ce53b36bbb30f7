"""LoopX's Markdown format for todos."""
