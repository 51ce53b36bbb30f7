"""Reads agents' session logs, to tell whether a cited tool call really succeeded."""
