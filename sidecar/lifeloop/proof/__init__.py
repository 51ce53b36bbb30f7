"""Judges whether a call proves a command, for steps and todos alike."""
