"""Goals and todos that several agents share.

These modules postpone their annotations, so that a command builds the types and descriptions of
the few structs that it decodes, and not of them all.
"""
