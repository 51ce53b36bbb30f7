"""Replays fixtures against any implementation. It never imports the one that ships with it."""
