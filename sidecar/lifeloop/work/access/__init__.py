"""Finds a goal, and opens the transaction in which it is read or changed."""
