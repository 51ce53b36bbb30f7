"""Lifeloop Sidecar. Only `lifeloop.client` is public."""
