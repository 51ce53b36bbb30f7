"""The methods that need more than a goal: logs, git, files or a second database."""
