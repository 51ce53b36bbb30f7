"""What the terminal screens, `board` and `memory`, have in common."""
