"""The way to the backend, and the reading and mending of its answers."""
