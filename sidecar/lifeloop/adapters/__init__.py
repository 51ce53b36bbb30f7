"""Stores for agent frameworks, behind the client. Each module needs only its own framework."""
