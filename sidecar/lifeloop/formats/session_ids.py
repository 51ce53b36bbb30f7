"""Session ids in the one shape that the notebook's files can hold: `sess_` and 16 hex digits.

CrewHaus shares those files, and erases an id of any other shape.
"""

import hashlib
import re

is_native_id = re.compile(r"sess_[0-9a-f]{16}").fullmatch


def native_id(session_id: str) -> str:
    """The id to store for a session: its own if it has the shape, else one derived from it."""
    if is_native_id(session_id):
        return session_id
    return "sess_" + hashlib.sha256(session_id.encode()).hexdigest()[:16]
