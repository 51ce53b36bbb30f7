"""What happened in a project: what was said, planned and run, and each session's record."""
