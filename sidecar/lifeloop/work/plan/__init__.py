"""Plan files: Markdown checklists that people write, and that are loaded as todos."""
