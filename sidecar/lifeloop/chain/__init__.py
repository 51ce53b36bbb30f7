"""Responses linked by `previous_response_id`. Each turn is stored once, and never changes."""
