"""Session ids in the one shape that the notebook's files can hold: `sess_` and 16 hex digits."""

import hashlib
import re

is_native_id = re.compile(r"sess_[0-9a-f]{16}").fullmatch


def native_id(session_id: str) -> str:
    """The id itself, or one derived from it: the TypeScript package erases any other shape."""
    if is_native_id(session_id):
        return session_id
    return "sess_" + hashlib.sha256(session_id.encode()).hexdigest()[:16]
