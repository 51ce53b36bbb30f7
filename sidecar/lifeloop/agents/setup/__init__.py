"""Connects a host to Lifeloop: its settings, and what this machine adds to them."""
