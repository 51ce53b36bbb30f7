"""The one-shot door: one command is one request."""
