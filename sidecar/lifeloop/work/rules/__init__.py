"""The rules of work: `(goal, request) -> result`, with no context, file or subprocess."""
