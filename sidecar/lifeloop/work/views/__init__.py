"""What readers see of a goal: a goal goes in, and a value comes out.

Invariant: nothing here changes the goal, reads a file, or gives away a lease's token.
"""
