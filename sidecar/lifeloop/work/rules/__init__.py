"""The rules of work. Each is `(goal, request) -> result`, and refuses by raising.

Invariant: nothing here has a context, reads a file or starts a process. What a rule needs from
outside the goal, a handler reads and hands to it.
"""
